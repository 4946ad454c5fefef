"""Reads tag tables of any layout into one."""

import numpy as np

from trimtab.errors import UserError
from trimtab.files.labs import Labs
from trimtab.files.notes import Notes, listed
from trimtab_training.files.join import join_pieces
from trimtab_training.files.long import read_long
from trimtab_training.files.options import FileOptions, check_size
from trimtab_training.files.pieces import Piece
from trimtab_training.files.sources import Source
from trimtab_training.files.tag_columns import Long, find_tag_columns
from trimtab_training.files.wide import read_wide
from trimtab_training.record import TagTable


def read_sources(
    sources: list[Source], shared: dict[str, Labs], options: FileOptions, notes: Notes
) -> tuple[TagTable, str | None]:
    """`shared` has the labs of the tables that hold both. Also returns a time that named no zone, if any."""
    if not sources:
        raise UserError("Name the tags file: --tags FILE.")
    pieces = [
        piece
        for source in sources
        for piece in _pieces(source, shared.get(source.table.name), options, notes)
    ]
    table = join_pieces(pieces, ", ".join(source.table.name for source in sources), options, notes)
    if pieces[0].zoneless:
        notes.remark("The times name no zone and were read as UTC. If they are local, add --timezone.")
    return table, pieces[0].zoneless


def _pieces(source: Source, labs: Labs | None, options: FileOptions, notes: Notes) -> list[Piece]:
    form = find_tag_columns(source.table, options, labs.columns.own if labs else set(), notes)
    if isinstance(form, Long):
        check_size(source.table.name, source.fewest_rows, 1)
        return read_long(
            source, form, options, labs.columns.where.get(form.tag, set()) if labs else set(), notes
        )
    check_size(source.table.name, source.fewest_rows, sum(len(wide.tags) for wide in form))
    pieces = [read_wide(source, wide, options, notes) for wide in form]
    return [_without_other_labs(piece, labs, notes) for piece in pieces] if labs else pieces


def _without_other_labs(piece: Piece, labs: Labs, notes: Notes) -> Piece:
    """A column filled only beside the labs holds other results, which the plant did not know at that time."""
    sampled = np.isin(piece.times, [lab.sample_time or 0 for lab in labs.rows])
    logged = ~piece.blank
    results = logged.any(axis=0) & (logged[sampled].sum(axis=0) > 0.8 * logged.sum(axis=0))
    if sampled.sum() > len(sampled) / 2 or not results.any():
        return piece
    names = np.array(piece.names, object)
    notes.remark(
        f"Left out, because they are filled only beside the labs and so are results too: {listed(names[results])}."
    )
    return piece._replace(
        names=list(names[~results]), values=piece.values[:, ~results], blank=piece.blank[:, ~results]
    )
