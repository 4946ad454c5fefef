"""One lab for each id, where files repeat, correct or replicate results."""

from collections import defaultdict
from collections.abc import Iterable
from statistics import fmean
from typing import NamedTuple

from trimtab.errors import UserError
from trimtab.files.formats import LabFormat
from trimtab.files.notes import Notes, quoted
from trimtab.times import format_time

_MOST_CORRECTIONS = 0.1  # of the samples; a file with more holds replicates, or mixes tests


class LabRow(NamedTuple):
    id: str
    sample_time: int | None  # None only for a lab that is matched by position
    result_time: int | None  # None where neither the file nor a delay gives it
    value: float
    position: float | None
    place: str  # file and line, for messages


def settle_repeats(rows: Iterable[LabRow], form: LabFormat, notes: Notes) -> list[LabRow]:
    """The latest result for an id stands, and is known from the time at which that value was first given."""
    by_id: dict[str, list[LabRow]] = defaultdict(list)
    for row in rows:
        by_id[row.id].append(row)
    groups = [group for rows_of_id in by_id.values() for group in _samples(rows_of_id, notes)]
    labs, undated = [], []
    for group in groups:
        # Sorting is stable, so the file's order decides between equal result times.
        group.sort(key=lambda row: row.result_time or 0)
        distinct = list({(row.result_time, row.value): row for row in group}.values())
        lab = next(row for row in group if row.value == group[-1].value)
        changes = len({row.value for row in group}) - 1
        notes.count("Repeated labs, read once", group[-1].place, len(group) - 1 - changes)
        if changes and form.repeats == "mean":
            lab = group[-1]._replace(value=fmean(row.value for row in distinct))
            notes.count("Samples with replicates, averaged", lab.place)
        elif changes:
            notes.count("Labs corrected by a later row", lab.place)
            if len({row.result_time for row in distinct}) < len(distinct):
                undated.append((next(row for row in group if row.value != lab.value), lab))
        labs.append(lab)
    if form.repeats is None and len(undated) > max(2, _MOST_CORRECTIONS * len(labs)):
        first, second = undated[0]
        raise UserError(
            f"{second.place}: sample {quoted(second.id)} has the value {second.value:g}, but {first.value:g} at "
            f"{first.place}; {len(undated):,} samples have several values. If they are different tests, choose "
            f"one: {form.advice('where', 'COLUMN=VALUE')}. If they are replicates or corrections, say which: "
            f"{form.advice('repeats', 'mean|last')}."
        )
    return labs


def _samples(rows: list[LabRow], notes: Notes) -> list[list[LabRow]]:
    """An id that comes back with another sample time is a counter that started again, not a correction."""
    by_sample: dict[tuple[int | None, float | None], list[LabRow]] = defaultdict(list)
    for row in rows:
        by_sample[row.sample_time, row.position].append(row)
    if len(by_sample) == 1:
        return [rows]
    notes.count("Ids used for several samples, kept apart", f"{rows[-1].place}: {quoted(rows[0].id)}")
    return [
        [row._replace(id=f"{row.id} {position if time is None else format_time(time)}") for row in group]
        for (time, position), group in by_sample.items()
    ]
