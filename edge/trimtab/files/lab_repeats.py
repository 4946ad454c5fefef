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


def default_id(sample_time: int | None, position: float | None) -> str:
    return f"at {position!r}" if sample_time is None else format_time(sample_time)


def settle_repeats(rows: Iterable[LabRow], form: LabFormat, notes: Notes) -> list[LabRow]:
    """The latest result for an id stands, and is known from the time at which that value was first given."""
    labs, undated = [], []
    for group in _samples(list(rows), notes):
        # Sorting is stable, so the file's order decides between equal result times.
        group.sort(key=lambda row: row.result_time or 0)
        distinct = list({(row.result_time, row.value): row for row in group}.values())
        lab = next(row for row in group if _result(row) == _result(group[-1]))
        changes = len(set(map(_result, group))) - 1
        notes.count("Repeated labs, read once", group[-1].place, len(group) - 1 - changes)
        if changes and form.repeats == "mean":
            lab = group[-1]._replace(value=fmean(row.value for row in distinct))
            notes.count("Samples with replicates, averaged", lab.place)
        elif changes:
            notes.count("Labs corrected by a later row", lab.place)
            if len({row.result_time for row in distinct}) < len(distinct):
                undated.append((next(row for row in group if _result(row) != _result(lab)), lab))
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


def _by_id(rows: Iterable[LabRow]) -> list[list[LabRow]]:
    groups: dict[str, list[LabRow]] = defaultdict(list)
    for row in rows:
        groups[row.id].append(row)
    return list(groups.values())


def _result(row: LabRow) -> tuple[int | None, float | None, float]:
    return row.sample_time, row.position, row.value


def _samples(rows: list[LabRow], notes: Notes) -> list[list[LabRow]]:
    """Ids that often come back with another sample time name a batch or count in circles: no corrections."""
    groups = _by_id(rows)
    reused = [group for group in groups if len({_result(row)[:2] for row in group}) > 1]
    if sum(map(len, reused)) - len(reused) <= max(2, _MOST_CORRECTIONS * len(groups)):
        return groups
    notes.remark(
        f"{reused[0][-1].place}: ids such as {quoted(reused[0][0].id)} recur, so they were not used."
    )
    return _by_id(row._replace(id=default_id(row.sample_time, row.position)) for row in rows)
