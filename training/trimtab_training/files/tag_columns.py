"""What each column of a tag table is for: a wide table has a column for each tag, a long one a row."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from trimtab.errors import UserError
from trimtab.files.lab_columns import TAG_NAMES, VALUE_NAMES
from trimtab.files.layout import Table, bare_name, plain
from trimtab.files.notes import Notes, listed, quoted
from trimtab.files.numbers import is_number, read_number
from trimtab.files.stamps import SPREADSHEET_1970, as_text, read_stamps
from trimtab.files.time_columns import TimeField, find_time_fields, named_time_field, no_time_error
from trimtab.times import DAY
from trimtab_training.files.options import FileOptions

QUALITY_NAMES = ("validity", "quality", "statuscode", "status", "qualitycode", "opcquality")


class Wide(NamedTuple):
    time: TimeField
    tags: list[int]
    qualities: dict[int, int]  # a tag's column: the column of its quality


class Long(NamedTuple):
    time: TimeField
    tag: int
    value: int
    quality: int | None


def name_order(name: str) -> tuple[str, str]:
    """Tags are kept in this order, so that a file's layout cannot change a model."""
    return plain(name), name


def find_tag_columns(
    table: Table, options: FileOptions, lab_columns: set[int], notes: Notes
) -> Long | list[Wide]:
    if not table.head:
        raise UserError(f"{table.name} has column names but no rows with a time under them. Export it again.")
    fields = find_time_fields(table)
    timed = {column for found in fields for column in found}
    fields = [found for found in fields if not lab_columns.intersection(found)]
    others = [column for column in range(len(table.columns)) if column not in timed]
    if len(fields) > 1 and not options.time_column:
        filled = [column for column in others if table.sample(column)]
        if filled == [max(found) + 1 for found in fields]:  # a trend's export: each tag has its own times
            return [Wide(found, [column], {}) for found, column in zip(fields, filled, strict=True)]
    time = _time_field(table, fields, options)
    others = [column for column in others if column not in time]
    long = _long_columns(table, time, others, options)
    unused = (timed | set(others if long else ())) - {*time, *lab_columns, *(long[1:] if long else ())}
    if names := [table.columns[column] for column in sorted(unused) if table.sample(column)]:
        notes.remark(f"{table.name}: columns that were not used: {listed(names)}.")
    if long:
        return long
    tags = [column for column in others if column not in lab_columns]
    for column in tags:
        if not table.columns[column] and table.sample(column):
            notes.remark(f"{table.name}: column {column + 1} has no name and was left out.")
    tags = [column for column in tags if table.columns[column]]
    by_name = {plain(table.columns[column]): column for column in tags}
    qualities = {
        column: by_name[name + suffix]
        for name, column in by_name.items()
        for suffix in QUALITY_NAMES
        if name and name + suffix in by_name and _holds_quality(table, by_name[name + suffix])
    }
    tags = [column for column in tags if column not in qualities.values()]
    for name, count in Counter(table.columns[column] for column in tags).items():
        if count > 1:
            raise UserError(f"{table.name} has {count} columns named {quoted(name)}. Rename or remove one.")
    if not tags:
        raise UserError(f"{table.name} has no column of tag values, only {listed(table.columns)}.")
    return [Wide(time, sorted(tags, key=lambda column: name_order(table.columns[column])), qualities)]


def _holds_quality(table: Table, column: int) -> bool:
    """`Pump status` may well be a tag: only words and codes that mean `good` make it a quality."""
    labels = {as_text(cell).casefold() for cell in table.sample(column)}
    return any(label.startswith("good") for label in labels) or ("192" in labels and len(labels) < 6)


def _time_field(table: Table, fields: list[TimeField], options: FileOptions) -> TimeField:
    advice = options.advice("time_column", "NAME")
    if options.time_column:
        return named_time_field(table, options.time_column, advice)
    if not fields:
        raise no_time_error(table, advice)
    usual = [found for found in fields if bare_name(table.columns[found[-1]]) in ("time", "timestamp")]
    if len(fields) > 1 and len(usual) != 1:
        names = listed(table.columns[found[-1]] for found in fields)
        raise UserError(f"{table.name}: which of {names} is the time of the values? Name it: {advice}.")
    return (usual or fields)[0]


def _long_columns(table: Table, time: TimeField, others: list[int], options: FileOptions) -> Long | None:
    def chosen(name: str | None, key: str, usual: tuple[str, ...]) -> int | None:
        return table.column(name, options.advice(key, "NAME")) if name else table.named(usual)

    tag = chosen(options.tag_column, "tag_column", TAG_NAMES)
    value = chosen(options.value_column, "value_column", VALUE_NAMES)
    quality = table.named(QUALITY_NAMES)
    rest = [column for column in others if column not in (tag, value, quality) and table.sample(column)]
    numeric = [column for column in rest if np.mean(list(map(is_number, table.sample(column)))) > 0.5]
    texts = [column for column in rest if column not in numeric]
    asked = options.tag_column or options.value_column
    times = [tuple(row.cells[column] for column in time) for row in table.head]
    repeating = len(set(times)) <= 0.75 * len(times)
    if tag is not None and not (asked or repeating) and all(map(is_number, table.sample(tag))):
        return None  # a wide table with a tag that is called `signal`
    if tag is None and len(texts) == 1 and (asked or repeating):
        tag = texts[0]
    if value is None and len(numeric) == 1:
        value = numeric[0]
    if tag is not None and value is not None:
        return Long(time, tag, value, quality)
    if asked:
        key = "tag_column" if tag is None else "value_column"
        raise UserError(
            f"{table.name}: which of {listed(table.columns)} is the {key.replace('_', ' ')}? "
            f"Name it: {options.advice(key, 'NAME')}."
        )
    return None


def panel_date_order(table: Table, time: TimeField) -> str | None:
    """A WinCC panel writes each time twice: as text, and in millionths of a spreadsheet's days."""
    column = table.named(("timems",))
    if column is None or column in time:
        return None
    row = table.head[0]
    stamps = read_stamps([as_text(row.cells[time[0]])], np.array([row.line]))
    wall = (read_number(row.cells[column], ".") / 1e6 - SPREADSHEET_1970) * DAY
    agreeing = [order for order in ("dmy", "mdy") if abs(float(stamps.walls[order][0]) - wall) < DAY / 2]
    return agreeing[0] if len(agreeing) == 1 else None


def good_labels(labels: list[str], table: Table, column: int, options: FileOptions) -> list[bool]:
    """Which of a quality column's labels mean that the value can be used."""
    labels = [label.casefold() for label in labels]
    if options.good_quality:
        return [label in {"", *map(str.casefold, options.good_quality)} for label in labels]
    if bare_name(table.columns[column]) == "validity":
        return [label in ("", "1") for label in labels]
    # 192 and 216 are OPC's codes. 0 is good in OPC UA and bad in classic OPC, so it cannot be judged alone.
    good = [
        label.startswith("good") or label in ("", "ok", "valid", "true", "192", "216") for label in labels
    ]
    if any(is_good and label for is_good, label in zip(good, labels, strict=True)):
        return good
    if all(not label or label.startswith(("bad", "uncertain")) for label in labels):
        return good
    raise UserError(
        f"{table.name}: the column {quoted(table.columns[column])} holds {listed(labels)}. "
        f"Say which of them mark a good value: {options.advice('good_quality', 'TEXT')}."
    )
