"""Brings a model's learned state up to date with the ledger. It runs on the keeper's thread.

There is one way to learn: take the newest checkpoint, fold the labs after it, and save. A new lab, a
correction, a new model and a restart all go this way, in one transaction with whatever prompted it, and the
engine gets the new state only after the commit. So what predicts is always what the disk would give.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from sqlite3 import Connection
from statistics import fmean, stdev
from typing import NamedTuple

from trimtab.engine.fold import Fold, Outcome
from trimtab.engine.settings import Settings
from trimtab.models.bundle import Bundle
from trimtab.models.lab_windows import Lab
from trimtab.store import checkpoints, journal, models
from trimtab.store.ledger import LabRecord, Ledger
from trimtab.store.models import ModelRecord

TRIAL_LABS = 200  # a candidate is judged on the latest so many
CLEAR_LEAD = (10, 2.0)  # labs, and standard errors by which it is ahead
LASTING_LEAD = (30, 1.0)


@dataclass(frozen=True)
class Model:
    """A bundle in the service of one sensor."""

    sensor: str
    record: ModelRecord
    bundle: Bundle
    settings: Settings

    @property
    def key(self) -> checkpoints.Key:
        manifest, printed = self.bundle.manifest, self.settings.as_published
        printed = manifest.recipe.as_published if printed is None else printed
        strategy = self.settings.strategy_for(manifest) + (" as published" if printed else "")
        return checkpoints.Key(self.sensor, self.record.id, strategy)

    def knows(self, seq: int, lab: Lab) -> bool:
        # A lab that came after the install cannot have been seen, whatever the clock said, unless it is a repeat.
        return self.bundle.knows(
            lab if seq < self.record.first_seq else replace(lab, result_time=journal.LATEST)
        )


class Progress(NamedTuple):
    model: Model
    fold: Fold
    folded: list[tuple[int, Lab, Outcome]]
    seq: int | None  # the last lab looked at, if there was one


class Trial(NamedTuple):
    labs: int = 0
    error: float | None = None  # mean absolute, like the next
    live_error: float | None = None
    won: bool = False


class Summary(NamedTuple):
    """What status shows of the ledger, so that it need not touch the disk."""

    last_lab: LabRecord | None = None
    queue_size: int = 0
    queue_dropped: int = 0
    trial: Trial = Trial()
    flagged: str | None = None
    labs_since_replaced: Mapping[str, int] = {}


def resume(connection: Connection, model: Model) -> Progress:
    """Only reads."""
    seq, state = checkpoints.latest(connection, model.key)
    fold = Fold(model.bundle, model.settings, state)
    folded, last = [], None
    # A new model passes over the whole queue, which would take tens of megabytes if it were read at once.
    for last, lab in Ledger(connection, model.sensor).after(seq, model.bundle.layout):
        if not model.knows(last, lab):
            # One at a time: a batch rounds differently, and the state must not depend on how labs were grouped.
            folded.append((last, lab, fold.add(lab)))
    return Progress(model, fold, folded, last)


def save(connection: Connection, progress: Progress) -> None:
    model, fold, folded, seq = progress
    if seq is None:
        return
    checkpoints.save(connection, model.key, seq, fold.state())
    forecasts = [(model.sensor, model.record.id, seq, outcome.predicted) for seq, _, outcome in folded]
    connection.executemany(
        "INSERT OR REPLACE INTO forecasts VALUES (?, ?, ?, ?)",
        [row for row in forecasts if row[-1] is not None and math.isfinite(row[-1])],
    )
    connection.execute(
        "DELETE FROM forecasts WHERE rowid IN "
        "(SELECT rowid FROM forecasts WHERE sensor = ? AND model = ? ORDER BY seq DESC LIMIT -1 OFFSET ?)",
        (model.sensor, model.record.id, TRIAL_LABS),
    )
    if model.record.role == "live":
        statuses: dict[str, str] = {}
        for _, lab, outcome in folded:
            statuses[lab.id] = outcome.status
            statuses.update({released.id: "accepted" for released in outcome.released})
        Ledger(connection, model.sensor).set_statuses(statuses)


def advance(connection: Connection, model: Model) -> Progress:
    progress = resume(connection, model)
    save(connection, progress)
    models.flag(connection, model.sensor, model.record.id, _flag(Ledger(connection, model.sensor), model))
    return progress


def summarise(connection: Connection, running: Sequence[Model], replaced: Mapping[str, int]) -> Summary:
    """`running` is the live model, and the candidate if there is one."""
    ledger = Ledger(connection, running[0].sensor)
    latest = ledger.latest()
    return Summary(
        latest[1] if latest else None,
        *ledger.queue_size(),
        _trial(connection, *running) if len(running) > 1 else Trial(),
        _flag(ledger, running[0]),
        {tag: ledger.accepted_since(time) for tag, time in replaced.items()},
    )


def _flag(ledger: Ledger, model: Model) -> str | None:
    wrong = [lab for lab, time, value in ledger.disowned() if model.bundle.is_trained_on(time, value)]
    if not wrong:
        return None
    others = f" and {len(wrong) - 1} more" if len(wrong) > 1 else ""
    return f"trained on lab {wrong[0]}{others}, since corrected or withdrawn; retrain it"


def _trial(connection: Connection, live: Model, candidate: Model) -> Trial:
    """Only labs sampled since the candidate began to watch its tags, which neither was trained on."""
    errors = connection.execute(
        "SELECT abs(value - new.predicted), abs(value - old.predicted) "
        "FROM forecasts new JOIN forecasts old USING (sensor, seq) JOIN labs USING (seq) "
        "WHERE new.sensor = ? AND new.model = ? AND old.model = ? AND status = 'accepted' AND sample_time >= ?",
        (live.sensor, candidate.record.id, live.record.id, candidate.record.installed),
    ).fetchall()
    if not errors:
        return Trial()
    leads = [old - new for new, old in errors]
    won = any(
        len(leads) >= labs and fmean(leads) > margin * stdev(leads) / math.sqrt(len(leads))
        for labs, margin in (CLEAR_LEAD, LASTING_LEAD)
    )
    return Trial(len(errors), fmean(new for new, _ in errors), fmean(old for _, old in errors), won)
