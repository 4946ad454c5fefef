"""Joins pieces into one table in rising time: rows out of order, repeated rows, and several files."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from trimtab.arrays import Floats, Ints, Mask
from trimtab.errors import UserError
from trimtab.files.clock import zone_error
from trimtab.files.notes import MOST_WORDS, Notes, listed, quoted
from trimtab.times import format_time
from trimtab_training.files.options import FileOptions, check_size
from trimtab_training.files.pieces import Piece
from trimtab_training.files.tag_columns import name_order
from trimtab_training.record import TagTable


def join_pieces(pieces: list[Piece], sources: str, options: FileOptions, notes: Notes) -> TagTable:
    pieces = [piece for piece in pieces if piece.values.size]
    if not pieces:
        raise UserError(f"{sources}: no row holds a time and a tag's value. Check the export.")
    zoneless = [piece.zoneless for piece in pieces]
    if any(zoneless) and not all(zoneless):
        raise zone_error(next(filter(None, zoneless)), "though other tag files do", options)
    first = pieces[0]
    alone = len(pieces) == 1 and not options.thin
    if alone and (np.diff(first.times) < 0).all():
        for array in (first.times, first.values, first.blank):
            _reverse(array)
    if alone and (np.diff(first.times) > 0).all():
        names, times, values, blank = first.names, first.times, first.values, first.blank
    else:
        pieces = _same_spelling(pieces)
        names = sorted({name for piece in pieces for name in piece.names}, key=name_order)
        times = _distinct(np.concatenate([_distinct(_thinned(piece.times, options)) for piece in pieces]))
        check_size(sources, len(times), len(names), "Put the tags on common times, such as: --thin 1min")
        values, blank = np.full((len(times), len(names)), np.nan), np.ones((len(times), len(names)), np.bool_)
        if options.thin:
            pieces.sort(key=lambda piece: piece.times.min())
        for piece in pieces:
            _place(piece, [names.index(name) for name in piece.names], times, values, blank, options, notes)
    used = ~np.isnan(np.fmax.reduce(values, axis=0))
    if not used.all():
        empty = [name for name, is_used in zip(names, used, strict=True) if not is_used]
        if not used.any():
            words = [word for name in empty for word in notes.bad_cells.get(name, ())]
            seen = f", only {listed(words, 3)}" if words else ""
            raise UserError(
                f"{sources}: no cell of {listed(empty)} holds a number{seen}. Export plain numbers."
            )
        notes.remark(f"Left out, because they hold no number: {listed(empty, 50)}.")
        for name in empty:
            if len(notes.bad_cells.get(name, ())) > MOST_WORDS:
                del notes.bad_cells[name]  # free text
        names, values, blank = [name for name in names if name not in empty], values[:, used], blank[:, used]
    return TagTable(tuple(names), times, np.ascontiguousarray(values), blank if blank.any() else None)


def _reverse(rows: NDArray[Any], step: int = 10_000) -> None:
    """In place, a part at a time: a file with its newest row first needs no more memory than another."""
    front, back = rows[: len(rows) // 2], rows[::-1][: len(rows) // 2]
    for start in range(0, len(front), step):
        part = slice(start, start + step)
        front[part], back[part] = back[part].copy(), front[part].copy()


def _distinct(times: Ints) -> Ints:
    ordered = np.sort(times, kind="stable")  # quick on runs that are in order already
    return np.compress(np.append(True, ordered[1:] != ordered[:-1]), ordered)


def _thinned(times: Ints, options: FileOptions) -> Ints:
    """Rounded up, so that no value shows before its time."""
    return -(-times // options.thin) * options.thin if options.thin else times


def _same_spelling(pieces: list[Piece]) -> list[Piece]:
    """One file's `Kiln Speed` is another's `KILN SPEED`. Within a file, such names are different tags."""
    own: dict[str, set[str]] = {}
    for piece in pieces:
        own.setdefault(piece.table.name, set()).update(piece.names)
    known: dict[str, str] = {}
    respelt = []
    for piece in pieces:
        firsts = [known.setdefault(name.casefold(), name) for name in piece.names]
        pairs = zip(piece.names, firsts, strict=True)
        respelt.append(
            piece._replace(names=[name if first in own[piece.table.name] else first for name, first in pairs])
        )
    return respelt


def _place(
    piece: Piece,
    columns: list[int],
    times: Ints,
    values: Floats,
    blank: Mask,
    options: FileOptions,
    notes: Notes,
) -> None:
    order = np.arange(len(piece.times))
    if np.sign(np.diff(piece.times)).sum() < 0:
        order = order[::-1]
    order = order[np.argsort(piece.times[order], kind="stable")]
    rows = np.searchsorted(times, _thinned(piece.times[order], options))
    whole = len(columns) == values.shape[1] and columns == sorted(columns)
    if whole and (np.diff(rows) > 0).all() and blank[rows].all():
        at = np.empty_like(rows)
        at[order] = rows
        values[at], blank[at] = piece.values, piece.blank
        return
    repeats = np.zeros(len(order), np.bool_)
    for index, column in enumerate(columns):
        logged = ~piece.blank[order, index]
        own, at = order[logged], rows[logged]
        new = piece.values[own, index]
        follows = np.append(False, at[1:] == at[:-1])[: len(at)]
        again = follows | ~blank[at, column]
        if again.any() and not options.thin:
            repeats[own[again]] = True
            old = np.where(follows, np.roll(new, 1), values[at, column])
            clash = again & (old != new) & ~(np.isnan(old) & np.isnan(new))
            if clash.any() and not options.keep_last:
                raise _clash(piece, index, own[clash.argmax()], old[clash.argmax()], options)
        last = ~np.roll(follows, -1)
        values[at[last], column], blank[at[last], column] = new[last], False
    if repeats.any():
        what = (
            "Repeated rows, of which the last was read" if options.keep_last else "Repeated rows, read once"
        )
        notes.count(what, piece.table.place(piece.lines[repeats.argmax()]), int(repeats.sum()))


def _clash(piece: Piece, index: int, row: int, other: float, options: FileOptions) -> UserError:
    def shown(value: float) -> str:
        return "bad" if np.isnan(value) else f"{value:.15g}"

    local = (
        f"If the clocks went back then, name the time zone: {options.advice('timezone', 'Europe/Berlin')}. "
    )
    return UserError(
        f"{piece.table.place(piece.lines[row])}: {quoted(piece.names[index])} is {shown(piece.values[row, index])} "
        f"at {format_time(piece.times[row])}, but another row says {shown(other)} for that time. "
        f"{local if piece.zoneless else ''}If the times lost their seconds, export them again. "
        "To use the last value for each time, add --keep-last."
    )
