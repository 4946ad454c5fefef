"""Everything that is taken from a record before any member is trained, from what was known at one time."""

import difflib
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from trimtab.arrays import Floats
from trimtab.engine.screen import PlantState
from trimtab.engine.settings import Settings
from trimtab.engine.watch import Row, Watch
from trimtab.errors import UserError
from trimtab.models.lab_windows import Lab, LabWindows, Layout
from trimtab.models.manifest import Basics, Recipe
from trimtab.times import format_time
from trimtab_training.grid import choose_grid
from trimtab_training.limits import among_labs, describe_labs, describe_tag
from trimtab_training.record import LabTable, Record, TagTable
from trimtab_training.shortlist import shortlist
from trimtab_training.typos import plausible

FEWEST_LABS = 30
CHUNK = 8192  # rows


def known_at(record: Record, until: int | None) -> Record:
    if until is None:
        return record
    tags, rows = record.tags, slice(int(record.tags.times.searchsorted(until, side="right")))
    blank = None if tags.blank is None else tags.blank[rows]
    known = TagTable(tags.names, tags.times[rows], tags.values[rows], blank)
    return replace(record, tags=known, labs=record.labs.take(record.labs.result_times <= until))


def survey(
    record: Record, recipe: Recipe, drop: Sequence[str], on_change: bool, note: Callable[[str], None]
) -> Basics:
    tags, labs, running = record.tags, record.labs, recipe.running
    require_labs(len(labs), record, "are known by the end of training")
    require_labs(min(len(labs), len(tags.times)), record, "have a row of tags of their own")
    dropped = {_column(tags, name, "--drop") for name in drop}
    for name in recipe.dead_times:
        _column(tags, name, "--dead-time")
    runs = np.ones(len(tags.times), dtype=bool)
    if running:
        signal = tags.values[:, _column(tags, running.tag, "--running")]
        if not (runs := running.holds(signal)).any():
            raise UserError(f"--running: {running.tag} is never {running.comparison} {running.threshold:g}.")
        # A plant that is still warming up would widen every range.
        runs &= PlantState(running).conditions(tags.times, signal) == 0
    rows = tags.times.searchsorted(labs.sample_times, side="right") - 1
    inside = (rows >= 0) & (labs.sample_times <= tags.times[-1] + np.diff(tags.times).max()) & runs[rows]
    require_labs(int(inside.sum()), record, "were sampled while the tags cover a running, settled plant")
    sound = labs.take(inside)
    sound = sound.take(plausible(sound.values))
    if np.ptp(sound.values) == 0:
        raise UserError(f"Every lab is {sound.values[0]:g}: there is nothing to predict. Check --lab-column.")
    columns, left_out = shortlist(tags, sound, [i for i in range(len(tags.names)) if i not in dropped])
    if not columns:
        raise UserError("No tag is left to predict from: each is dropped, constant or missing at the labs.")
    if running:
        columns = sorted({*columns, tags.names.index(running.tag)})
    for column, reason in left_out.items():
        if column not in columns:
            note(f"{tags.names[column]} is not used: {reason}.")
    habits = describe_labs(labs, sound.values)
    grid = choose_grid(tags.times, habits.interval, recipe, on_change)
    sampled = among_labs(tags.times, sound.sample_times, habits.interval)
    described = tuple(
        describe_tag(tags.names[i], tags.times, np.where(runs, tags.values[:, i], np.nan), sampled, grid)
        for i in columns
    )
    # The spread of the tags needs screened values, so it is filled in once labs have been paired.
    centres, covariance = np.zeros(len(columns)), np.eye(len(columns))
    return Basics(
        target=record.target,
        recipe=recipe,
        grid=grid,
        tags=described,
        tag_centres=centres,
        tag_covariance=covariance,
        labs=habits,
    )


def require_labs(count: int, record: Record, which: str) -> None:
    if count >= FEWEST_LABS:
        return
    spans = [
        f"{name} run from {format_time(times.min())} to {format_time(times.max())}"
        for name, times in (("tags", record.tags.times), ("lab samples", record.labs.sample_times))
        if len(times)
    ]
    raise UserError(
        f"Only {count} labs {which}; training needs at least {FEWEST_LABS}"
        f"{' (' + '; '.join(spans) + ')' if spans else ''}. "
        "Give a longer history or a later end of training, and check that both files use one time zone."
    )


def input_values(tags: TagTable, basics: Basics, rows: slice) -> Floats:
    """The model's tags, in its order."""
    return tags.values[rows][:, input_columns(tags, basics)]


def input_columns(tags: TagTable, basics: Basics) -> list[int]:
    return [_column(tags, name, "The model") for name in basics.tag_names]


def pair_labs(tags: TagTable, labs: LabTable, basics: Basics, settings: Settings) -> LabWindows:
    """Each lab with the window that a running sensor would have given it. Unmatched labs are left out."""
    watch, seen, paired, columns = Watch(basics, settings), 0, [], input_columns(tags, basics)
    needed = tags.times.searchsorted(labs.result_times, side="right").tolist()
    for index, rows_needed in enumerate(needed):
        while seen < rows_needed:
            rows = slice(seen, seen + CHUNK)
            watch.see(tags.times[rows], input_values(tags, basics, rows))
            seen += CHUNK
        paired.append(paired_lab(watch, tags, columns, labs, index))
    return LabWindows.of(Layout(basics.grid.lags, basics.tag_names), paired)


def paired_lab(
    watch: Watch, tags: TagTable, columns: list[int], labs: LabTable, index: int, scan: int | None = None
) -> Lab:
    """With a `scan` period, the tags are as its last scan saw them."""
    sample_time, result_time = int(labs.sample_times[index]), int(labs.result_times[index])
    time = sample_time // scan * scan if scan else sample_time
    row = max(int(tags.times.searchsorted(time, side="right")) - 1, 0)
    scanned = Row(time if scan else int(tags.times[row]), tags.values[row, columns])
    window = watch.pair(sample_time, scanned, result_time)
    return Lab(str(labs.ids[index]), sample_time, result_time, float(labs.values[index]), window)


def _column(tags: TagTable, name: str, asker: str) -> int:
    if name in tags.names:
        return tags.names.index(name)
    near = difflib.get_close_matches(name, tags.names, n=1)
    hint = f"Did you mean {near[0]!r}?" if near else f"Its tags are: {', '.join(tags.names[:20])}."
    raise UserError(f"{asker} names the tag {name!r}, which the tags file does not have. {hint}")
