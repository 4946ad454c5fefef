"""Tags and labs, read together into a Record. Arrow is imported on the first read, so that help is quick."""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from trimtab.errors import UserError
from trimtab.files import LabFormat, LabRow, Notes
from trimtab.files.clock import zone_error
from trimtab.files.lab_repeats import settle_repeats
from trimtab.files.labs import Labs, labs_in
from trimtab.files.layout import Table
from trimtab.times import DAY
from trimtab_training.files.options import FileOptions
from trimtab_training.record import LabTable, Record, TagTable

if TYPE_CHECKING:
    from pandas import DataFrame

    from trimtab_training.files.sources import Source


def read_tags(
    paths: Sequence[Path], options: FileOptions | None = None, notes: Notes | None = None
) -> TagTable:
    from trimtab_training.files.sources import open_source
    from trimtab_training.files.tags import read_sources

    options = options or FileOptions()
    return read_sources([open_source(Path(path), options) for path in paths], {}, options, notes or Notes())[
        0
    ]


def tags_from_frame(
    frame: "DataFrame", options: FileOptions | None = None, notes: Notes | None = None
) -> TagTable:
    from trimtab_training.files.sources import frame_source
    from trimtab_training.files.tags import read_sources

    return read_sources([frame_source(frame, "The tags")], {}, options or FileOptions(), notes or Notes())[0]


def read_record(
    tags: Sequence[Path], labs: Sequence[Path], options: FileOptions | None = None, notes: Notes | None = None
) -> Record:
    """A file that holds both is named among the tags and among the labs."""
    from trimtab_training.files.sources import open_source

    options = options or FileOptions()
    tag_paths = {Path(path).resolve(): Path(path) for path in tags}
    lab_paths = [tag_paths.get(Path(path).resolve(), Path(path)) for path in labs]
    lab_tables = [open_source(path, options.lab_format).table for path in lab_paths]
    return _record(
        [open_source(path, options) for path in tag_paths.values()], lab_tables, options, notes or Notes()
    )


def from_frames(
    tags: "DataFrame", labs: "DataFrame", options: FileOptions | None = None, notes: Notes | None = None
) -> Record:
    from trimtab_training.files.sources import frame_source

    source = frame_source(tags, "The tags")
    lab_table = source.table if labs is tags else frame_source(labs, "The labs").table
    return _record([source], [lab_table], options or FileOptions(), notes or Notes())


def _record(sources: list["Source"], lab_tables: list[Table], options: FileOptions, notes: Notes) -> Record:
    from trimtab_training.files.tags import read_sources

    if not lab_tables:
        raise UserError(
            "Name the labs file: --labs FILE. If the tags file holds the labs too, name it again."
        )
    form = options.lab_format
    # The labs come first: they are small, so a fault in them is reported at once.
    files: list[Labs] = []
    shared = {}
    for table in lab_tables:
        beside_tags = any(source.table.name == table.name for source in sources)
        labs = labs_in(table, form, notes, beside_tags)
        if beside_tags:
            shared[table.name] = labs
            labs = labs._replace(rows=_without_held(labs.rows, notes))
        files.append(labs)
    rows = settle_repeats((row for labs in files for row in labs.rows), form, notes)
    if not rows:
        names = ", ".join(table.name for table in lab_tables)
        raise UserError(" ".join([f"{names} holds no lab with a time and a number.", *notes.lines()]))
    if form.delay is None and form.distance is None:
        _require_result_times(rows, form)
    tags, zoneless = read_sources(sources, shared, options, notes)
    for labs in files:
        timed = any(row.sample_time or row.result_time for row in labs.rows)
        if timed and labs.zoneless and not zoneless:
            raise zone_error(labs.zoneless, "though the tags do", form)
        if timed and zoneless and not labs.zoneless:
            raise zone_error(zoneless, "though the labs do", options)
    if form.position_tag:
        from trimtab_training.files.positions import place_labs

        rows, tags = place_labs(rows, tags, form, notes)
    if not any((row.sample_time or 0) % DAY for row in rows) and (tags.times % DAY).any():
        notes.remark(
            "Every lab is matched with the tags at midnight UTC. If samples are taken later, add their times."
        )
    rows.sort(key=lambda row: (row.result_time, row.sample_time, row.id))
    table_of_labs = LabTable(
        np.array([row.id for row in rows], np.str_),
        np.array([row.sample_time for row in rows], np.int64),
        np.array([row.result_time for row in rows], np.int64),
        np.array([row.value for row in rows], np.float64),
    )
    return Record(tags, table_of_labs, files[0].columns.target)


def _without_held(rows: list[LabRow], notes: Notes) -> list[LabRow]:
    """A historian repeats the latest lab on every row. Only its changes are labs."""
    changes = rows[:1] + [row for before, row in pairwise(rows) if row.value != before.value]
    if len(changes) > len(rows) / 2:
        return rows
    notes.remark(
        "The lab column repeats its value on most rows, so only its changes were read as labs, sampled at "
        "the row in which the value changed."
    )
    return changes


def _require_result_times(rows: list[LabRow], form: LabFormat) -> None:
    for row in rows:
        if row.result_time is None:
            by_distance = (
                f", or how much further: {form.advice('distance', '20')}" if form.position_tag else ""
            )
            raise UserError(
                f"{row.place}: this lab has no result time, and a sensor must not learn from a lab before the "
                f"plant knew it. Say how long a result takes: {form.advice('delay', '2h')}{by_distance}. "
                f"If a column holds the time, name it: {form.option('result_time')} NAME."
            )
