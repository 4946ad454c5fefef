"""One sensor's scan path: rows of tags in; predictions out to the broker, the PLC and the recorder."""

import asyncio
import logging
import math
from collections import Counter, deque
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from trimtab.engine.engine import Engine
from trimtab.engine.predictions import Predictions
from trimtab.engine.quality import BAD, GOOD, QUALITY_NAMES, UNCERTAIN, in_words
from trimtab.service.host import Host
from trimtab.service.learning import Model, Summary
from trimtab.service.limiter import Limiter
from trimtab.service.plc_writer import Outlet, PlcWriter
from trimtab.service.tags import Tag
from trimtab.service.tape import Tape
from trimtab.site.binding import input_sources
from trimtab.site.settings import SensorSettings
from trimtab.store.scan_log import Scan
from trimtab.times import SECOND, format_time

ENGINE_FAULT, REPLACED = "internal_error", "replaced"
FIRST_VALUES_WITHIN = 5 * SECOND
LATENESS_KEPT = 256  # scans
NEW_QUALITY_EVERY, NEW_REASONS_EVERY = 10 * SECOND, 60 * SECOND

log = logging.getLogger("trimtab")


class Running(NamedTuple):
    model: Model
    engine: Engine


class Output(NamedTuple):
    outlet: Outlet
    writer: PlcWriter
    limiter: Limiter


def payload_of(scan: Scan, model: str) -> dict[str, Any]:
    known = scan.quality != BAD
    return {
        "time": format_time(scan.time),
        "value": scan.value if known else None,
        "low": scan.low if known else None,
        "high": scan.high if known else None,
        "quality": QUALITY_NAMES[scan.quality],
        "reasons": scan.reasons,
        "member": scan.member,
        "model": model,
    }


def _bad_scans(time: int, rows: Sequence[list[float]], reasons: tuple[str, ...]) -> list[Scan]:
    return [Scan(time, math.nan, math.nan, math.nan, BAD, "", reasons, row) for row in rows]


class Sensor:
    def __init__(self, name: str, host: Host, settings: SensorSettings, running: list[Running]) -> None:
        self.name, self.host, self.settings = name, host, settings
        self.running = running  # the live model, then the candidate if there is one
        self.lock = asyncio.Lock()  # labs and changes of model take turns; scans never wait for it
        self.tape = Tape(name, host.backlog)
        self.output: Output | None = None
        self.left_in_plc: float | None = None
        self.summary = Summary()
        self.notices: dict[str, str] = {}  # problems that last, by subject
        # The engines' time is behind the wall's by this, between a step of the clock and their rebuilding.
        self.lag = 0
        self.stepped_at = 0  # when the clock was last stepped, by its new time
        self.started = host.timeline.now()
        self.latest: Scan | None = None
        self.latest_model = running[0].model.record.id
        self.values = [math.nan, math.nan]  # each engine's latest, before any limit
        self.scans = self.missed_scans = 0
        self.scanned_at = -(2**62)  # by the steady clock
        self.is_stopped = False
        self._has_begun = False
        self.lateness = deque[float](maxlen=LATENESS_KEPT)
        self.lab_counts = Counter[str]()
        self.columns: tuple[str, ...] = ()  # what a row holds, by the models' names
        self.sources: list[str] = []  # the same, by the site's names
        self.tags: list[Tag] = []
        self._picks: list[slice | list[int]] = []
        self._doubts: tuple[str, ...] = ()
        self._announced: tuple[int, tuple[str, ...]] = (-1, ())
        self._announced_at = 0

    @property
    def live(self) -> Running:
        return self.running[0]

    @property
    def candidate(self) -> Running | None:
        return self.running[1] if len(self.running) > 1 else None

    @property
    def models(self) -> list[Model]:
        return [model for model, _ in self.running]

    def bind(self) -> None:
        """After any change of models, tags or settings."""
        wanted = [model.bundle.layout.tags for model in self.models]
        position = self.settings.labs.format.position_tag
        self.columns = tuple(dict.fromkeys(sum(wanted, ()) + ((position,) if position else ())))
        self.sources = input_sources(self.host.site, self.name, self.columns)
        self.tags = [self.host.tags.by_name[source] for source in self.sources]
        self._picks = [
            slice(len(wanted[0])),
            *([self.columns.index(tag) for tag in tags] for tags in wanted[1:]),
        ]
        self.show(self.summary)

    def show(self, summary: Summary) -> None:
        self.summary = summary
        # Until a lab has been seen with a new instrument, nobody knows what its offset does to the prediction.
        unproven = [tag for tag in self.replaced() if not summary.labs_since_replaced.get(tag)]
        self._doubts = tuple(f"{REPLACED}:{tag}" for tag in unproven)

    def replaced(self) -> dict[str, int]:
        """The live model's tags that have had a new instrument since it was trained, and when."""
        manifest = self.live.model.bundle.manifest
        times = {tag: self.host.replaced.get(tag, 0) for tag in self.sources[: len(manifest.tags)]}
        return {tag: time for tag, time in times.items() if time > max(manifest.known_until, 0)}

    def row(self, steady: int) -> list[float]:
        return [tag.at(steady) for tag in self.tags]

    def scan(self, time: int, rows: list[list[float]]) -> None:
        """More than one row where several messages were waiting."""
        model, engine = self.running[0]
        engine_time = max(time - self.lag, engine.watch.last_time)
        results: list[Predictions | None] = [None]
        if not self._has_begun and (awaited := self._awaited(engine_time, rows[0])):
            if len(rows) > 1:
                for row in rows:
                    self.scan(time, [row])
                return
            scans = _bad_scans(time, rows, awaited)
        else:
            self._has_begun = True
            times, table = np.array([engine_time] * len(rows)), np.array(rows)
            results = [self._predict(index, times, table) for index in range(len(self.running))]
            scans = self._scans(time, rows, results[0])
        broker, model_id = self.host.links.mqtt, model.record.id
        if broker:
            for scan in scans:
                broker.publish_prediction(self.name, payload_of(scan, model_id))
        last = scans[-1]
        # The rows share one time, so only the first can have begun a cell of the grid.
        is_kept = any(result is not None and result.kept[0] for result in results)
        self.tape.record(model_id, self.columns, scans, engine_time if is_kept else None)
        if (last.quality, last.reasons) != self._announced:
            self._announce(last)
        self.latest, self.latest_model = last, model_id
        self.scans += len(scans)
        for event in results[0].events if results[0] else ():
            self.host.event(self.name, event.kind, event.text)

    def write(self) -> None:
        """Offers the latest scan to the PLC. Sensors that do so together share their requests."""
        if self.output and (scan := self.latest):
            quality = scan.quality if self.settings.mode == "active" else BAD
            self.output.writer.offer(
                self.output.outlet, scan.time, None if scan.quality == BAD else scan.value, quality
            )

    def _awaited(self, time: int, row: list[float]) -> tuple[str, ...]:
        """History keeps the first scan of each step, which is not to be one from before the tags have come."""
        unknown = [index for index, value in enumerate(row) if math.isnan(value)]
        is_early = time - self.started <= FIRST_VALUES_WITHIN
        if len(unknown) == len(row) or (is_early and any(not self.tags[i].settings.opcua for i in unknown)):
            return ("cannot_predict", *(f"failed:{self.columns[index]}" for index in unknown))
        return ()

    def _predict(self, index: int, times: Any, table: Any) -> Predictions | None:
        model, engine = self.running[index]
        try:
            predictions = engine.scan(times, table[:, self._picks[index]])
        except Exception as error:  # a fault in one model must not take the other sensors down
            if ENGINE_FAULT not in self.notices:
                log.exception("%s: model %s failed", self.name, model.record.id)
            self.notices[ENGINE_FAULT] = f"model {model.record.id} failed in a scan: {error!r}"
            self.values[index] = math.nan
            return None
        self.values[index] = float(predictions.values[-1])
        return predictions

    def _scans(self, time: int, rows: Sequence[list[float]], predictions: Predictions | None) -> list[Scan]:
        if predictions is None:
            return _bad_scans(time, rows, (ENGINE_FAULT,))
        scans, ids = [], predictions.ensemble.ids
        columns = (
            predictions.values,
            predictions.lows,
            predictions.highs,
            predictions.qualities,
            predictions.members,
        )
        for index, (value, low, high, quality, member) in enumerate(
            zip(*(c.tolist() for c in columns), strict=True)
        ):
            reasons = () if quality == GOOD else tuple(predictions.reasons(index))
            if quality != BAD and not math.isfinite(value + low + high):
                value = low = high = math.nan
                quality, reasons = BAD, (ENGINE_FAULT,)
            if quality != BAD and self.output:
                value, limited = self.output.limiter.limit(time, value)
                self.output.limiter.sent(time, value)
                if limited:
                    low, high, quality, reasons = (
                        min(low, value),
                        max(high, value),
                        UNCERTAIN,
                        (*reasons, limited),
                    )
            if quality != BAD and self._doubts:
                quality, reasons = UNCERTAIN, (*reasons, *self._doubts)
            scans.append(Scan(time, value, low, high, quality, ids[member], reasons, rows[index]))
        return scans

    def _announce(self, scan: Scan) -> None:
        """A quality that flickers is told of once in a while; the scan log has every change."""
        pause = NEW_REASONS_EVERY if scan.quality == self._announced[0] else NEW_QUALITY_EVERY
        if abs(scan.time - self._announced_at) >= pause:
            self._announced, self._announced_at = (scan.quality, scan.reasons), scan.time
            why = "; ".join(in_words(reason) for reason in scan.reasons[:5])
            text = f"Quality is {QUALITY_NAMES[scan.quality]}{': ' if why else ''}{why}"
            self.host.event(self.name, "quality", text, quality=QUALITY_NAMES[scan.quality])

    def written(self) -> float | None:
        """The value that the PLC last took, from which a rate limit starts."""
        if self.output and self.output.outlet.nodes.rate_limit:
            self.left_in_plc = self.output.outlet.limiter.last
        return self.left_in_plc

    def scan_state(self) -> dict[str, Any]:
        """What a restart needs besides history, as JSON."""

        return {
            "engines": {
                model.record.id: {name: array.tolist() for name, array in engine.scan_state().items()}
                for model, engine in self.running
            },
            "written": self.written(),
            "stepped_at": self.stepped_at,
        }
