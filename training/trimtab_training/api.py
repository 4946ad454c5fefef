"""Training, backtesting and predicting on data frames, for notebooks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from os import PathLike
from pathlib import Path
from typing import Any, TypedDict, Unpack

import pandas as pd

from trimtab.engine.quality import QUALITY_NAMES
from trimtab.errors import UserError
from trimtab.files import LabFormat
from trimtab.models.bundle import Bundle
from trimtab.models.inputs import Running
from trimtab.models.strategies import STRATEGIES, Strategy
from trimtab.times import parse_duration
from trimtab_training import train as trainer
from trimtab_training.backtest import Backtest, run_backtest
from trimtab_training.commands.training_options import options_for
from trimtab_training.files import FileOptions, from_frames, hold_blanks, tags_from_frame
from trimtab_training.files.command_line import Files
from trimtab_training.options import Options
from trimtab_training.overview import describe_bundle, overview
from trimtab_training.parallel import one_thread
from trimtab_training.playback import Playback, Scans
from trimtab_training.record import LabTable, Record
from trimtab_training.report import describe, summarise, write_results

__all__ = [
    "BacktestResult",
    "Choices",
    "FileOptions",
    "LabFormat",
    "Model",
    "UserError",
    "backtest",
    "load",
    "train",
]


class Choices(TypedDict, total=False):
    """The command line's options of the same names. Durations are text, such as "40min"."""

    strategy: Strategy
    as_published: bool
    seed: int
    drop: Sequence[str]
    dead_times: Mapping[str, str]
    running: str
    settle: str
    block: int
    reading: FileOptions  # how to read the frames: time zone, lab columns, lab delay


@dataclass(frozen=True)
class Model:
    bundle: Bundle

    @property
    def inputs(self) -> pd.DataFrame:
        """Each input's importance, gain, dead time, smoothing and limits."""
        return pd.DataFrame(overview(self.bundle)["inputs"]).set_index("tag")

    def save(self, folder: str | PathLike[str]) -> None:
        self.bundle.save(Path(folder))

    def predict(
        self, tags: pd.DataFrame, labs: pd.DataFrame | None = None, reading: FileOptions | None = None
    ) -> pd.DataFrame:
        """What a gateway with this model would publish at each row. It learns from `labs` as they arrive.

        The model itself does not change. Labs that it was trained on are not counted again.
        """
        reading = reading or FileOptions()
        record = (
            Record(tags_from_frame(tags, reading), LabTable.empty())
            if labs is None
            else from_frames(tags, labs, reading)
        )
        new = record.labs.take(record.labs.result_times > self.bundle.manifest.known_until)
        record = Record(hold_blanks(record.tags, None, reading.on_change), new)
        with one_thread():
            return _frame(
                Playback(record, self.bundle, Options(until=int(record.tags.times[0]) - 1), False).scans
            )

    def __repr__(self) -> str:
        return describe_bundle(self.bundle)


@dataclass(frozen=True)
class BacktestResult:
    summary: dict[str, Any]  # as in summary.json
    predictions: pd.DataFrame  # as in predictions.csv, indexed by time
    model: Model  # as it was at the end
    _backtest: Backtest

    def save(self, folder: str | PathLike[str]) -> None:
        """Write predictions.csv, summary.json and report.html."""
        write_results(self._backtest, Path(folder))

    def __repr__(self) -> str:
        return describe(self.summary)


def load(folder: str | PathLike[str]) -> Model:
    return Model(Bundle.load(Path(folder)))


def train(
    tags: pd.DataFrame, labs: pd.DataFrame, until: str | datetime | None = None, **choices: Unpack[Choices]
) -> Model:
    """The frames are laid out as the files are; the tags' times may be the index."""
    with one_thread():
        return Model(trainer.train(*_read(tags, labs, until, choices)))


def backtest(
    tags: pd.DataFrame,
    labs: pd.DataFrame,
    train_until: str | datetime | None = None,
    retrain: bool = True,
    **choices: Unpack[Choices],
) -> BacktestResult:
    record, options = _read(tags, labs, train_until, choices)
    with one_thread():
        played = run_backtest(record, replace(options, retrain=retrain))
        return BacktestResult(summarise(played), _frame(played.scans), Model(played.last), played)


def _read(
    tags: pd.DataFrame, labs: pd.DataFrame, until: str | datetime | None, choices: Choices
) -> tuple[Record, Options]:
    given: dict[str, Any] = dict(choices)
    reading = given.pop("reading", FileOptions())
    if given.get("strategy", "auto") not in STRATEGIES:
        raise UserError(f"{given['strategy']!r} is not a strategy. Choose from: {', '.join(STRATEGIES)}.")
    try:
        given["dead_times"] = {tag: parse_duration(text) for tag, text in given.get("dead_times", {}).items()}
        for name, parse in (("running", Running.parse), ("settle", parse_duration)):
            if name in given:
                given[name] = parse(given[name])
    except ValueError as error:
        raise UserError(str(error)) from None
    end = until.isoformat() if isinstance(until, datetime) else until
    return from_frames(tags, labs, reading), options_for(Files((), (), reading), until=end, **given)


def _frame(scans: Scans) -> pd.DataFrame:
    columns = {
        "value": scans.values,
        "low": scans.lows,
        "high": scans.highs,
        "quality": pd.Categorical(scans.qualities, list(QUALITY_NAMES)).rename_categories(QUALITY_NAMES),
        "member": pd.Categorical.from_codes(scans.members, pd.Index(scans.member_ids)),
    }
    return pd.DataFrame(
        columns, pd.DatetimeIndex(pd.to_datetime(scans.times, unit="ms", utc=True), name="time")
    )
