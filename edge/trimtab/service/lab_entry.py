"""Enters labs in the ledger: new, duplicate, corrected or withdrawn. It runs on the keeper's thread."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from trimtab.arrays import Floats
from trimtab.errors import UserError
from trimtab.models.lab_windows import Layout
from trimtab.service.lab_reports import COMMAND, Ack, LabReport
from trimtab.store import checkpoints, journal
from trimtab.store.ledger import WITHDRAWN, LabRecord, Ledger, Numbered
from trimtab.times import format_time

UNMATCHED = "the tags at its sample time are not known, so it is kept but not learned from"
Published = tuple[float | None, float | None, float | None, int | None]


class PairedLab(NamedTuple):
    report: LabReport
    windows: Mapping[Layout, Floats]
    last_change: int | None  # when one of its instruments was last replaced
    published: Published = (None, None, None, None)


def enter(ledger: Ledger, lab: PairedLab, now: int, refusal: Callable[[float], str | None]) -> Ack:
    report = lab.report
    known = ledger.find(report.id) or _same_under_another_id(ledger, report)
    # Where a position once led to a time, that time stands: the history behind it may be gone by now.
    sample_time = known[1].sample_time if known and report.position is not None else report.sample_time
    if sample_time is None:
        return Ack(
            report.id, "rejected", f"position {report.position:g} was not seen passing in the kept history"
        )
    if known and (repeat := _repeat(ledger, known, report._replace(sample_time=sample_time))):
        return repeat
    if reason := refusal(report.value):
        return Ack(report.id, "rejected", reason)
    status = "accepted" if lab.windows else "unmatched"
    record = LabRecord(
        report.id, sample_time, max(now, sample_time), report.value, status, report.source, *lab.published
    )
    if known is None:
        ledger.add_windows(seq := ledger.add(record), lab.windows)
        if lab.windows and lab.last_change is not None and sample_time > lab.last_change:
            ledger.mark_if_first_since(seq, lab.last_change)
        _audit(ledger, now, record, "added", f"{record.value:g}, sampled {format_time(sample_time)}")
        return Ack(report.id, "accepted", None if lab.windows else UNMATCHED)
    seq, old = known
    record = record._replace(id=old.id, result_time=old.result_time)
    if sample_time == old.sample_time:
        status = "accepted" if ledger.has_window(seq) else "unmatched"
        record = old._replace(value=report.value, source=report.source, status=status)
    ledger.amend(seq, old, record)
    if sample_time != old.sample_time:
        ledger.add_windows(seq, lab.windows)
    checkpoints.forget_from(ledger.connection, ledger.sensor, seq)
    was = f"it was {old.value:g}, sampled {format_time(old.sample_time)}"
    _audit(ledger, now, record, "corrected", f"{record.value:g}, sampled {format_time(sample_time)}; {was}")
    return Ack(report.id, "corrected", was)


def withdraw(ledger: Ledger, lab_id: str, now: int) -> None:
    if (known := ledger.find(lab_id)) is None:
        raise UserError(f"{ledger.sensor} has no lab {lab_id!r}. `trimtab lab list` shows the ids.")
    seq, old = known
    if old.status != WITHDRAWN:
        ledger.amend(seq, old, old._replace(status=WITHDRAWN))
        checkpoints.forget_from(ledger.connection, ledger.sensor, seq)
        _audit(ledger, now, old._replace(source=COMMAND), WITHDRAWN, f"it was {old.value:g}")


def _same_under_another_id(ledger: Ledger, report: LabReport) -> Numbered | None:
    """One lab may come by two routes, once with the lab system's id and once with none."""
    if (time := report.sample_time) is None:
        return None
    for seq, lab in ledger.sampled(time, time):
        if format_time(time) in (lab.id, report.id) and (
            lab.value == report.value or ledger.once_was(seq, time, report.value)
        ):
            return seq, lab
    return None


def _repeat(ledger: Ledger, known: Numbered, report: LabReport) -> Ack | None:
    seq, old = known
    assert report.sample_time is not None
    same = (old.sample_time, old.value) == (report.sample_time, report.value)
    if old.status == WITHDRAWN:
        # Only a person brings back the very value that was withdrawn; a broker may just be sending it again.
        stays = report.is_rereading or (same and report.source != COMMAND)
        return Ack(report.id, "duplicate", "it was withdrawn, and stays so") if stays else None
    if same:
        return Ack(report.id, "duplicate")
    if report.is_rereading and ledger.once_was(seq, report.sample_time, report.value):
        return Ack(report.id, "duplicate", f"it has since been corrected to {old.value:g}")
    return None


def _audit(ledger: Ledger, now: int, lab: LabRecord, change: str, text: str) -> None:
    detail = {"id": lab.id, "change": change, "value": lab.value, "source": lab.source}
    entry = journal.Entry(now, ledger.sensor, "lab", f"Lab {lab.id} {change} by {lab.source}: {text}", detail)
    journal.append(ledger.connection, "audit", [entry])
