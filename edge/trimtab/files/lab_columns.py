"""What each column of a lab table is for."""

import re
from dataclasses import dataclass

from trimtab.errors import UserError
from trimtab.files.formats import LabFormat
from trimtab.files.layout import Table, bare_name, plain
from trimtab.files.notes import listed, quoted
from trimtab.files.numbers import Cell, is_number
from trimtab.files.stamps import as_text
from trimtab.files.time_columns import TimeField, find_time_fields, named_time_field, no_time_error

VALUE_NAMES = ("value", "varvalue", "val", "result", "resultvalue", "labvalue", "wert", "messwert", "valor")
TAG_NAMES = ("tag", "tagname", "varname", "variable", "tagid", "signal", "point", "pointname", "item", "name")
_TEST_NAMES = ("test", "testname", "analysis", "analyte", "parameter", "component", "property", "determinand")
_POINT_NAMES = ("samplepoint", "samplingpoint", "location", "sensor")
_ID_NAMES = ("id", "labid", "sampleid")
_COUNTER_NAMES = ("no", "nr", "index", "sampleno", "samplenumber")  # no ids: they may start again each day
_POSITION_NAMES = ("position", "sampleposition", "depth", "distance", "length")
_RESULT = re.compile("result|report|approv|releas|analy[sz]|enter|complet|authori|availab|ergebnis|freigabe")
_END = re.compile("end$|^end|sampleend|stop|until|^to$|^bis$|ende")
_SAMPLE = re.compile("sampl|collect|taken|start|from|begin|prob|^von$")


@dataclass(frozen=True)
class LabColumns:
    value: int
    target: str
    sample_time: TimeField | None
    sample_end: TimeField | None
    result_time: TimeField | None
    position: int | None
    id: int | None
    where: dict[int, set[str]]  # the values wanted, as `filter_text` gives them
    kinds: tuple[int, ...]  # unfiltered columns that say what was measured, or where

    @property
    def own(self) -> set[int]:
        """The columns that are no tags, where tags and labs share a file."""
        columns = {self.value, self.id, self.position, *(self.result_time or ())}
        return {column for column in columns if column is not None}


def filter_text(cell: Cell) -> str:
    return as_text(cell).strip().casefold()


def find_lab_columns(table: Table, form: LabFormat) -> LabColumns:
    def given(name: str | None, key: str, usual: tuple[str, ...]) -> int | None:
        return table.column(name, form.advice(key, "NAME")) if name else table.named(usual)

    position = None
    if form.position_tag:
        position = given(
            form.position_column, "position_column", (bare_name(form.position_tag), *_POSITION_NAMES)
        )
        if position is None:
            raise UserError(
                f"{table.name}: which of {listed(table.columns)} holds each lab's position? "
                f"Name it: {form.advice('position_column', 'NAME')}."
            )
    elif form.position_column or form.distance is not None:
        raise UserError(
            f"Labs by position need the tag to match them to: {form.advice('position_tag', 'TAG')}."
        )
    fields = find_time_fields(table)
    sample, end, result = _time_roles(table, fields, form)
    where = {
        table.column(name, form.advice("where", "COLUMN=VALUE")): set(map(filter_text, values))
        for name, values in form.where.items()
    }
    lab_id = given(form.id_column, "id_column", _ID_NAMES)
    times = {column for found in (*fields, sample, end, result) for column in found or ()}
    free = [
        column for column in range(len(table.columns)) if column not in {*times, *where, lab_id, position}
    ]
    kinds = [at for at in free if bare_name(table.columns[at]) in (*_TEST_NAMES, *TAG_NAMES, *_POINT_NAMES)]
    kinds = [
        at for at in kinds if bare_name(table.columns[at]) != "name" or table.named(VALUE_NAMES) is not None
    ]
    test = table.named((*_TEST_NAMES, *TAG_NAMES))
    if form.column and not table.matches(form.column) and test in kinds and test is not None:
        # A long table: the result is named in a column, not in the header.
        where[test] = {filter_text(form.column)}
        value, target = _value_column(table, [at for at in free if at != test], form), form.column
    else:
        named = given(form.column, "column", ())
        value = _value_column(table, free, form) if named is None else named
        target = table.columns[value]
        if bare_name(target) in VALUE_NAMES:
            target = "value"
    unfiltered = tuple(at for at in kinds if at not in where and at != value)
    return LabColumns(value, target, sample, end, result, position, lab_id, where, unfiltered)


def _value_column(table: Table, free: list[int], form: LabFormat) -> int:
    named = [column for column in free if bare_name(table.columns[column]) in VALUE_NAMES]
    headed = [column for column in free if bare_name(table.columns[column]) not in ("", *_COUNTER_NAMES)]
    # A result that is measured seldom may be blank in all the first rows.
    numeric = [column for column in headed if any(map(is_number, table.sample(column)))]
    for candidates in (named, headed, numeric):
        if len(candidates) == 1:
            return candidates[0]
    if not headed:
        raise UserError(f"{table.name} has no column of results, only {listed(table.columns)}. Add one.")
    raise UserError(
        f"{table.name}: which of {listed(table.columns[column] for column in headed)} is the result "
        f"to predict? Name it: {form.advice('column', 'NAME')}."
    )


def _time_roles(
    table: Table, fields: list[TimeField], form: LabFormat
) -> tuple[TimeField | None, TimeField | None, TimeField | None]:
    roles: dict[str, TimeField | None] = {
        key: named_time_field(table, names, form.advice(key, "NAME"))
        if (names := getattr(form, key))
        else None
        for key in ("result_time", "sample_end", "sample_time")
    }

    def left(pattern: re.Pattern[str] | None = None) -> list[TimeField]:
        return [
            found
            for found in fields
            if found not in roles.values()
            and (pattern is None or any(pattern.search(plain(table.columns[column])) for column in found))
        ]

    def only(key: str, candidates: list[TimeField]) -> TimeField | None:
        if len(candidates) > 1:
            raise UserError(
                f"{table.name}: which of {listed(table.columns[found[-1]] for found in candidates)} is the "
                f"{key.replace('_', ' ')}? Name it: {form.advice(key, 'NAME')}."
            )
        return candidates[0] if candidates else None

    roles["result_time"] = roles["result_time"] or only("result_time", left(_RESULT))
    if form.position_tag:
        return None, None, roles["result_time"]
    if roles["sample_time"] or len(left()) > 1:
        roles["sample_end"] = roles["sample_end"] or only("sample_end", left(_END))
    roles["sample_time"] = roles["sample_time"] or only("sample_time", left(_SAMPLE) or left())
    if roles["sample_time"] is None and table.head:
        advice = f"{form.advice('sample_time', 'NAME')}, or match by {form.advice('position_tag', 'TAG')}"
        if roles["result_time"] and table.named(("sampletime",)) is None:
            name = quoted(table.columns[roles["result_time"][0]])
            raise UserError(f"{table.name} has a result time, {name}, but no sample time. Name it: {advice}.")
        raise no_time_error(table, advice)
    return roles["sample_time"], roles["sample_end"], roles["result_time"]
