"""Trains on the start of a record and plays the rest, with and without retraining."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from trimtab.arrays import Floats, Mask
from trimtab.engine.fold import Event
from trimtab.errors import UserError
from trimtab.models.bundle import Bundle
from trimtab.times import format_time
from trimtab_training.files import hold_blanks
from trimtab_training.options import Options
from trimtab_training.playback import Playback, Scans
from trimtab_training.record import LabTable, Record
from trimtab_training.survey import FEWEST_LABS
from trimtab_training.train import train

TRAINING_SHARE = 0.3  # of the labs, when no end of training is given


@dataclass(frozen=True)
class Backtest:
    record: Record  # with blanks held
    train_until: int
    first: Bundle
    last: Bundle
    retrains: bool  # whether the site does; `scans` is that run
    scans: Scans
    with_retraining: Floats  # for each of the record's labs, the value at its sample time; NaN in training
    without_retraining: Floats
    quarantined: Mask  # for each lab: held back or rejected, and never released
    events: tuple[Event, ...]


def run_backtest(record: Record, options: Options, note: Callable[[str], None] = lambda _: None) -> Backtest:
    """`options.until` ends training. The record is played twice, with and without retraining."""
    options = replace(
        options, until=options.until if options.until is not None else _usual_until(record.labs)
    )
    assert options.until is not None
    if not (record.labs.sample_times > options.until).any() or record.tags.times[-1] <= options.until:
        raise UserError(
            f"Nothing is left to test after {format_time(options.until)}: the tags end at "
            f"{format_time(record.tags.times[-1])}, and the last lab was sampled at "
            f"{format_time(record.labs.sample_times.max())}. Give an earlier --train-until."
        )
    bundle = train(record, options, note)
    record = replace(record, tags=hold_blanks(record.tags, options.until, options.on_change))
    played = Playback(record, bundle, options, options.retrain)
    sampled = np.unique(record.labs.sample_times)
    other = (
        played
        if not bundle.manifest.block
        else Playback(record, bundle, options, not options.retrain, sampled)
    )
    values = [run.scans.at(record.labs.sample_times)[0] for run in (played, other)]
    retrained, unretrained = values if options.retrain else values[::-1]
    last, events = played.engine.bundle, tuple(sorted(played.events))
    return Backtest(
        record,
        options.until,
        bundle,
        last,
        options.retrain,
        played.scans,
        retrained,
        unretrained,
        played.doubted,
        events,
    )


def _usual_until(labs: LabTable) -> int:
    count = max(int(TRAINING_SHARE * len(labs)), min(2 * FEWEST_LABS, len(labs) * 2 // 3), 1)
    return int(labs.result_times[count - 1])
