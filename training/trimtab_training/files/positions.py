"""Gives times to labs that are known by a position: depth, or metres of strip."""

from collections import Counter

import numpy as np

from trimtab.engine.position import first_reached
from trimtab.errors import UserError
from trimtab.files import LabFormat, LabRow, Notes
from trimtab.files.lab_repeats import default_id
from trimtab.files.layout import plain
from trimtab.files.notes import listed, quoted
from trimtab.times import format_time
from trimtab_training.record import TagTable


def place_labs(
    labs: list[LabRow], tags: TagTable, form: LabFormat, notes: Notes
) -> tuple[list[LabRow], TagTable]:
    """Also takes the position out of the tags: it only grows, so it would always be outside its training range."""
    wanted = form.position_tag or ""
    alike = (
        [wanted] if wanted in tags.names else [name for name in tags.names if plain(name) == plain(wanted)]
    )
    if len(alike) != 1 or len(tags.names) == 1:
        raise UserError(
            f"--position-tag {quoted(wanted)} must be one of several tags, and the tags are {listed(tags.names)}."
        )
    column = tags.names.index(alike[0])
    logged = slice(None) if tags.blank is None else ~tags.blank[:, column]
    times, positions = tags.times[logged], tags.values[logged, column]
    targets = np.array([lab.position for lab in labs], np.float64)
    sampled, found = first_reached(times, positions, targets)
    if len(labs) and not found.any():
        raise UserError(
            f"The labs lie from {targets.min():g} to {targets.max():g}, but {quoted(alike[0])} never rises to one of "
            f"them: it starts at {positions[~np.isnan(positions)][0]:g} and reaches {np.nanmax(positions):g}. "
            "Check that both are in one unit, and that the tag counts upwards."
        )
    # A result is known at the first sound reading past its distance, even where the passing was not seen.
    sound = ~np.isnan(positions)
    known, arrived = first_reached(times[sound], positions[sound], targets + (form.distance or 0))
    sharing = Counter(sampled[found].tolist())
    placed = []
    for index, lab in enumerate(labs):
        sample_time, result_time = int(sampled[index]), lab.result_time
        if not found[index]:
            notes.count("Labs at a position that the tag was not seen to reach, left out", lab.place)
            continue
        if result_time is None and (form.distance is not None or form.delay is not None):
            if not arrived[index]:
                notes.count("Labs whose result comes after the last row, left out", lab.place)
                continue
            result_time = int(known[index]) + (form.delay or 0)
        if result_time is not None and result_time < sample_time:
            raise UserError(
                f"{lab.place}: the result time, {format_time(result_time)}, is before {quoted(alike[0])} reached "
                f"{lab.position:g}, at {format_time(sample_time)}. Check the position and the time zone."
            )
        by_position = lab.id == default_id(None, lab.position) and sharing[sample_time] == 1
        lab_id = format_time(sample_time) if by_position else lab.id
        placed.append(lab._replace(id=lab_id, sample_time=sample_time, result_time=result_time))
    names = tags.names[:column] + tags.names[column + 1 :]
    blank = None if tags.blank is None else np.delete(tags.blank, column, axis=1)
    return placed, TagTable(names, tags.times, np.delete(tags.values, column, axis=1), blank)
