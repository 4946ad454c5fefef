"""A record of one input and one output, on an even grid. Input k is in force from sample k to sample k + 1."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from trimtab.arrays import Floats, Ints
from trimtab.errors import UserError
from trimtab.site.fields import did_you_mean
from trimtab.times import format_duration
from trimtab_training.record import TagTable

BRIDGED_PERIODS = 4
FEWEST_SAMPLES, MOST_SAMPLES = 100, 500_000
SHORTEST_STRETCH = 50  # samples


@dataclass(frozen=True)
class Series:
    """Gaps in the record cut it into stretches, which lie end to end here."""

    period: int
    times: Ints
    inputs: Floats
    outputs: Floats
    input_name: str = "u"
    output_name: str = "y"

    def __len__(self) -> int:
        return len(self.times)

    @cached_property
    def stretches(self) -> list[range]:
        cuts = [0, *(np.flatnonzero(np.diff(self.times) != self.period) + 1).tolist(), len(self)]
        return list(map(range, cuts[:-1], cuts[1:]))

    def with_history(self, memory: int) -> Ints:
        """The samples that have `memory` values up to themselves, and a next one, in their stretch."""
        return np.concatenate([np.arange(part.start + memory - 1, part.stop - 1) for part in self.stretches])

    def past(self, samples: Ints, outputs: int, inputs: int) -> Floats:
        """For each sample, a row of outputs and then inputs, each newest first."""
        at = samples[:, None]
        return np.hstack([self.outputs[at - np.arange(outputs)], self.inputs[at - np.arange(inputs)]])

    def take(self, which: slice) -> "Series":
        return replace(self, times=self.times[which], inputs=self.inputs[which], outputs=self.outputs[which])

    def standardised(self, like: "Series") -> "Series":
        inputs = (self.inputs - like.inputs.mean()) / like.inputs.std()
        return replace(self, inputs=inputs, outputs=(self.outputs - like.outputs.mean()) / like.outputs.std())


def to_series(
    table: TagTable,
    source: str,
    names: tuple[str, str],
    period: int | None = None,
    on_change: bool = False,
    fewest: int = FEWEST_SAMPLES,
) -> Series:
    """`names` are the input's and the output's. With `on_change`, a value holds until the next row."""
    columns = [_column(table, source, *named) for named in zip(names, ("--input", "--output"), strict=True)]
    good = np.flatnonzero(np.isfinite(columns).all(axis=0))
    if len(good) < 2:
        raise _too_short(source, len(good), fewest)
    times, inputs, outputs = table.times[good], columns[0][good], columns[1][good]
    cadence = _cadence(times)
    period = period or cadence
    if period < cadence and not on_change:
        raise UserError(
            f"{source}: has a row every {format_duration(cadence)}, which is too seldom for "
            f"--period {format_duration(period)}. Use a longer period."
        )
    gaps = np.diff(times) > BRIDGED_PERIODS * period
    if on_change:
        gaps &= np.diff(good) > 1
    cuts = np.flatnonzero(gaps) + 1
    spans = [(part[0], part[-1] + 1) for part in np.split(times, cuts)]
    if (count := sum((end - start) // period for start, end in spans)) > MOST_SAMPLES:
        raise UserError(
            f"{source}: makes {count:,} samples; the limit is {MOST_SAMPLES:,}. Use a longer --period."
        )
    grids = [np.arange(start, end, period) for start, end in spans]
    grids = [grid for grid in grids if len(grid) >= SHORTEST_STRETCH]
    if (count := sum(map(len, grids))) < fewest:
        raise _too_short(source, count, fewest)
    grid = np.concatenate(grids)
    held = outputs[np.searchsorted(times, grid, side="right") - 1]
    sampled = held if on_change else np.interp(grid, times, outputs)
    return Series(period, grid, _mean_over_period(times, inputs, grid, period), sampled, *names)


def _column(table: TagTable, source: str, name: str, option: str) -> Floats:
    if name not in table.names:
        raise UserError(
            f"{source}: has no column of numbers called {name!r}; name one with {option}. "
            + did_you_mean(name, table.names)
        )
    return table.values[:, table.names.index(name)]


def _too_short(source: str, count: int, fewest: int) -> UserError:
    return UserError(
        f"{source}: gives {count} samples of both input and output in unbroken stretches of {SHORTEST_STRETCH} "
        f"or more; at least {fewest} are needed. Use a longer record or a shorter --period."
    )


def _cadence(times: Ints) -> int:
    """The usual time between rows. A logger that drifts a little off a round period is taken to mean it."""
    usual = float(np.median(np.diff(times)))
    rounded = float(f"{usual:.2g}")
    return round(rounded if abs(rounded - usual) <= 0.01 * usual else usual)


def _mean_over_period(times: Ints, inputs: Floats, grid: Ints, period: int) -> Floats:
    """An actuator holds its value from one row to the next."""
    edges = np.append(times, times[-1] + period)
    integral = np.append(0, np.cumsum((inputs - inputs[0]) * np.diff(edges)))
    means = (np.interp(grid + period, edges, integral) - np.interp(grid, edges, integral)) / period
    return np.asarray(means + inputs[0])
