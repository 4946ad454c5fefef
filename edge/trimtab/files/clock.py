"""From times as written to UTC: the date order, the time zone, and the hours that a clock change repeats or skips."""

from datetime import timedelta, tzinfo
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from trimtab.arrays import Ints
from trimtab.errors import UserError
from trimtab.files.formats import TableFormat
from trimtab.files.layout import Table
from trimtab.files.notes import Notes, quoted
from trimtab.files.stamps import NO_OFFSET, ORDERS, UNREAD, Stamps
from trimtab.times import DAY, HOUR, MINUTE, format_time, to_datetime

_QUARTER = 15 * MINUTE  # clocks change on a quarter of an hour
_IN_ORDER = 0.95  # the share of steps that go one way in a file whose order can be trusted


class Times(NamedTuple):
    utc: Ints  # UNREAD for rows to leave out
    zoneless: str | None  # the place and text of a time that was taken as UTC for want of a zone


def zone_error(zoneless: str, reason: str, form: TableFormat) -> UserError:
    return UserError(
        f"{zoneless} names no time zone, {reason}. Name its zone, or UTC: {form.advice('timezone', 'Europe/Berlin')}."
    )


def settle_times(
    stamps: Stamps,
    lines: Ints,
    table: Table,
    form: TableFormat,
    notes: Notes,
    series: NDArray[Any] | None = None,
) -> Times:
    """`series` numbers the tags of a long table, each of which runs through a repeated hour by itself."""
    walls = stamps.walls[form.date_order or find_date_order(stamps, table, form)]
    if form.date_order in stamps.examples:
        raise UserError(
            f"{_quote(stamps, form.date_order, table)} is not a date in the order {form.date_order}. "
            f"Correct it, or name another order: {form.advice('date_order', 'dmy|mdy|ymd')}."
        )
    read = walls != UNREAD
    local = read & (stamps.offsets == NO_OFFSET)
    offsets = stamps.offsets[read & ~local]
    if len(offsets) and np.ptp(offsets[offsets != 0] if offsets.any() else offsets) > 2 * 60:
        raise UserError(
            f"{table.name}: the times end in offsets that lie hours apart. If they are periods, such as "
            "06:00-08:00, put the start and the end in columns of their own."
        )
    utc = walls  # the stamps are used up: a long table's times take gigabytes
    if offsets.any():
        utc[read & ~local] -= offsets.astype(np.int64) * MINUTE
    if not local.any():
        return Times(utc, None)
    if form.timezone is None:
        if len(offsets):
            raise zone_error(_quote(stamps, "no offset", table), "though other rows do", form)
        _refuse_clock_change(walls, lines, table, form)
        return Times(utc, _quote(stamps, "no offset", table))
    owners = None if series is None else series[local]
    utc[local] = _from_local(walls[local], lines[local], owners, table, form, notes)
    return Times(utc, None)


def _refuse_clock_change(walls: Ints, lines: Ints, table: Table, form: TableFormat) -> None:
    """An ordered file that steps back by under an hour, early on a Sunday, is in local time."""
    steps = np.diff(walls)
    steps *= 1 if np.sign(steps).sum() >= 0 else -1
    back = np.flatnonzero(steps < 0)
    if len(back) <= (1 - _IN_ORDER) * np.count_nonzero(steps):
        for row in back[steps[back] >= -HOUR] + 1:
            moment = to_datetime(walls[row])
            if moment.isoweekday() == 7 and 1 <= moment.hour <= 3 and moment.month in (4, 10, 11):
                place = f"{table.place(lines[row])}: {moment:%Y-%m-%d %H:%M}"
                raise zone_error(place, "and the times step back there, as at the end of summer time", form)


def _quote(stamps: Stamps, reason: str, table: Table) -> str:
    line, text = stamps.examples[reason]
    return f"{table.place(line)}: {quoted(text)}"


def find_date_order(stamps: Stamps, table: Table, form: TableFormat) -> str:
    if all(stamps.walls[order] is stamps.walls["dmy"] for order in ORDERS):
        return "dmy"
    possible = [order for order in ORDERS if order not in stamps.examples]
    example = stamps.examples.get("apart", (0, ""))[1].split(" ")[0]
    if "dmy" in possible and example.count(".") >= 2:
        return "dmy"  # dates with points are day-first wherever they are written
    if "ymd" in possible and ("-" not in example or len(example) != len("26-03-01")):
        possible.remove("ymd")  # a short year comes first only in 26-03-01
    if not possible and "ymd" not in stamps.examples and example:
        possible = ["ymd"]
    if not possible:
        raise UserError(
            f"{_quote(stamps, 'mdy', table)} has the day first, but {_quote(stamps, 'dmy', table)} does not. "
            "Write all the dates in one way."
        )
    if any((stamps.walls[order] != stamps.walls[possible[0]]).any() for order in possible[1:]):
        raise UserError(
            f"{_quote(stamps, 'apart', table)} can be read as more than one date, and no other row settles "
            f"which part is the day. Name the order: {form.advice('date_order', '|'.join(possible))}."
        )
    return possible[0]


def _zone_offsets(walls: Ints, zone: tzinfo) -> tuple[Ints, Ints]:
    """Each wall time's offset before and after a clock change. They differ only inside one."""

    def offsets(times: Ints, fold: int) -> Ints:
        found = (to_datetime(time).replace(tzinfo=zone, fold=fold).utcoffset() for time in times.tolist())
        return np.array([(offset or timedelta()) // timedelta(milliseconds=1) for offset in found], np.int64)

    days = np.unique(walls // DAY) * DAY
    day_of = np.searchsorted(days, walls, side="right") - 1
    at_start = offsets(days, 0)
    before, after = at_start[day_of], at_start[day_of]
    changing = (at_start != offsets(days + DAY, 1))[day_of]
    quarters, quarter_of = np.unique(walls[changing] // _QUARTER * _QUARTER, return_inverse=True)
    before[changing], after[changing] = offsets(quarters, 0)[quarter_of], offsets(quarters, 1)[quarter_of]
    return before, after


def _from_local(
    walls: Ints, lines: Ints, series: NDArray[Any] | None, table: Table, form: TableFormat, notes: Notes
) -> Ints:
    before, after = _zone_offsets(walls, form.zone)
    utc = walls - before
    unsettled = before != after
    repeated = before > after
    if repeated.any():
        for rows in _series_rows(series, repeated):
            second, settled = _second_pass(walls[rows], repeated[rows])
            utc[rows[second]] = (walls - after)[rows[second]]
            unsettled[rows[settled]] = False
    if not unsettled.any():
        return utc
    row = int(unsettled.argmax())
    place = f"{table.place(lines[row])}: {format_time(walls[row]).rstrip('Z').replace('T', ' ')}"
    if form.clock_change is None:
        trouble = (
            f"came twice in {form.timezone} when the clocks went back, and the order of rows does not say which"
            if repeated[row]
            else f"never came in {form.timezone}, because the clocks went forward. Check the time zone"
        )
        raise UserError(
            f"{place} {trouble}. Say how to read such times: {form.advice('clock_change', 'earlier|later|skip')}."
        )
    if form.clock_change == "skip":
        utc[unsettled] = UNREAD
        notes.count("Rows in a clock change, left out", place, int(unsettled.sum()))
    else:
        choose = np.minimum if form.clock_change == "earlier" else np.maximum
        utc[unsettled] = choose(walls - before, walls - after)[unsettled]
    return utc


def _series_rows(series: NDArray[Any] | None, repeated: NDArray[np.bool_]) -> list[Ints]:
    """The whole file first, for a tag that is logged too seldom to show the step back by itself."""
    groups = [np.arange(len(repeated))]
    if series is not None:
        order = np.argsort(series, kind="stable")
        groups += np.split(order, np.flatnonzero(np.diff(series[order])) + 1)
    return [rows for rows in groups if repeated[rows].any()]


def _second_pass(walls: Ints, repeated: NDArray[np.bool_]) -> tuple[Ints, Ints]:
    """The rows that came after the clocks went back, and all the repeated rows that the order settles."""
    second: list[int] = []
    settled: list[int] = []
    steps = np.sign(np.diff(walls))[~(repeated[1:] & repeated[:-1])]
    forward = steps.sum() >= 0
    if (steps == (1 if forward else -1)).sum() >= _IN_ORDER * np.count_nonzero(steps):
        doubtful = np.flatnonzero(repeated)
        nights = (walls[doubtful] + 12 * HOUR) // DAY
        for night in np.unique(nights // 30):
            rows = doubtful[nights // 30 == night][:: 1 if forward else -1]
            moves = np.diff(walls[rows])
            back = np.flatnonzero(moves < 0 if len(rows) > 2 else moves <= 0)
            if len(back) == 1 and np.ptp(rows) == len(rows) - 1:
                second.extend(rows[back[0] + 1 :])
                settled.extend(rows)
    return np.array(second, np.int64), np.array(settled, np.int64)
