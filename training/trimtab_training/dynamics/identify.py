"""Searches for a forward model, and then for the inverse model that controls it best."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Literal

import numpy as np

from trimtab.control.law import Filter
from trimtab.errors import UserError
from trimtab.times import format_duration
from trimtab_training.dynamics import forward, inverse
from trimtab_training.dynamics.linear import best_arx, find_delay, longest_delay
from trimtab_training.dynamics.narx import Narx
from trimtab_training.dynamics.problem import Problem
from trimtab_training.dynamics.rig import LONGEST_RISE, Inverse, Rig
from trimtab_training.dynamics.series import Series
from trimtab_training.parallel import Workers
from trimtab_training.search.genetic import Effort, Result, evolve
from trimtab_training.search.space import Design, Regularisation, Space

Training = Literal["multi-step", "one-step"]

PAPER_LAGS = range(1, 5)
WINDOWS = range(1, 6)
# Narrower than the paper's ranges, which one-step training keeps: a multi-step iteration costs ten times more.
HIDDEN, ITERATIONS, DECAYS = range(1, 9), 40, tuple(np.logspace(-2.5, 0.5, 32).tolist())
COMMITTEE, HORIZONS = 8, 8
SPARE_PERIODS = 3  # keeps IMC stable on a plant that answers a period or two later than it did in the record


@dataclass(frozen=True)
class Options:
    training: Training = "multi-step"
    regularisation: Regularisation = "weight-decay"
    dead_time: int | None = None  # ms; None: found from the record
    effort: Effort = field(default_factory=Effort)
    seed: int = 0
    horizon: int | None = None  # ms; None: searched for

    def space(self, *lags: range | list[int]) -> Space:
        if self.training == "one-step":
            return Space(lags, self.regularisation)
        return Space(lags, self.regularisation, HIDDEN, ITERATIONS, DECAYS)


@dataclass(frozen=True)
class Identified:
    """The networks work in units standardised on `series`."""

    series: Series
    options: Options
    rig: Rig
    inverse: Inverse
    arx: Narx
    forward_search: Result[Narx]
    inverse_search: Result[Inverse]

    @property
    def filter(self) -> Filter:
        if self.options.training == "one-step":
            return Filter()  # the paper's IMC has none
        return Filter(self.inverse.horizon + SPARE_PERIODS, self.inverse.horizon)


def identify(
    series: Series,
    options: Options,
    workers: Workers,
    on_generation: Callable[[], object] = lambda: None,
) -> Identified:
    """`on_generation` is called for each generation of both searches."""
    _check_excitation(series)
    problem = Problem.of(series)
    delays = _delays(problem, options.dead_time)
    search = partial(
        evolve, seed=options.seed, effort=options.effort, map_over=workers.map, on_generation=on_generation
    )
    chosen = _chosen_horizon(series.period, options.horizon, delays)
    if options.training == "one-step":
        forward_search = search(
            options.space(PAPER_LAGS, PAPER_LAGS, delays), partial(forward.train_one_step, problem)
        )
        most = PAPER_LAGS[-1]  # the inverse may look further back than the forward model does
        rig = Rig(problem, forward_search.best.trial.model.widened(most, delays[-1] + most))
        space = options.space(PAPER_LAGS, PAPER_LAGS, chosen or [delay + 1 for delay in delays])
        inverse_search = search(space, partial(inverse.train_on_record, rig))
    else:
        space = options.space(PAPER_LAGS, WINDOWS, delays)
        forward_search = search(space, partial(forward.train_multi_step, problem))
        designs = [candidate.design for candidate in forward_search.ranking[:COMMITTEE]]
        members = workers.map(partial(_member, problem.whole(), options.seed), list(enumerate(designs)))
        rig = Rig(problem, forward.committee(problem.whole(), members))
        horizons = chosen or _horizons(designs[0].lags[2], rig.rise)
        space = options.space(range(1, rig.forward.outputs + 1), WINDOWS, horizons)
        inverse_search = search(space, partial(inverse.train_on_model, rig))
    best_inverse, arx = inverse_search.best.trial.model, best_arx(problem, delays)
    return Identified(series, options, rig, best_inverse, arx, forward_search, inverse_search)


def _horizons(delay: int, rise: int) -> list[int]:
    return sorted(
        {round(periods) for periods in np.geomspace(delay + 1, max(rise, delay + 2), HORIZONS).tolist()}
    )


def _chosen_horizon(period: int, horizon: int | None, delays: range) -> list[int]:
    if horizon is None:
        return []
    shortest, longest = (delays[-1] + 1) * period, (delays[-1] + LONGEST_RISE) * period
    if not shortest <= horizon <= longest:
        raise UserError(
            f"--horizon {format_duration(horizon)} does not suit a dead time of "
            f"{format_duration(delays[-1] * period)}. "
            f"Choose from {format_duration(shortest)} to {format_duration(longest)}, or correct --dead-time."
        )
    return [round(horizon / period)]


def _member(problem: Problem, seed: int, numbered: tuple[int, Design]) -> Narx:
    number, design = numbered
    return forward.train_multi_step(problem, design, seed * COMMITTEE + number, forward.FINAL_RUN_STEPS).model


def _check_excitation(series: Series) -> None:
    for name, values in (series.input_name, series.inputs), (series.output_name, series.outputs):
        if np.ptp(values) <= 1e-9 * np.abs(values).max():
            raise UserError(
                f"{name!r} stays at {values[0]:g} throughout the record, so there is nothing to learn. "
                "Record the plant while its input is stepped up and down."
            )


def _delays(problem: Problem, dead_time: int | None) -> range:
    """A linear fit mistakes slow lags for dead time, so the search may choose any delay up to its guess."""
    if dead_time is None:
        return range(find_delay(problem) + 1)
    delay = dead_time // problem.series.period
    if delay > (longest := longest_delay(problem)):
        raise UserError(
            f"--dead-time {format_duration(dead_time)} is more than this record can show at its period: at most "
            f"{format_duration(longest * problem.series.period)}. Use a longer record or a longer --period."
        )
    return range(delay, delay + 1)
