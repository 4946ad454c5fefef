"""Brings a sensor back from the disk, or starts it from its seed. It runs on the keeper's thread.

The disk may be full and any file damaged. A sensor starts all the same, as long as one bundle is sound.
"""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from sqlite3 import Connection
from typing import Any, NamedTuple

import numpy as np

from trimtab.engine.engine import Engine
from trimtab.engine.fold import Fold
from trimtab.errors import BundleError
from trimtab.models.bundle import Bundle
from trimtab.models.package import MANIFEST
from trimtab.service import learning
from trimtab.service.keeper import Keeper
from trimtab.service.learning import Model
from trimtab.service.sensor import Running
from trimtab.service.shelf import Shelf
from trimtab.site.binding import engine_settings, input_sources
from trimtab.site.settings import Site
from trimtab.store import history, journal, models
from trimtab.store.database import StoreError
from trimtab.store.history import Rows
from trimtab.store.ledger import Ledger
from trimtab.store.models import ModelRecord, Role


class NoSoundBundle(BundleError):
    """A sensor that has run before has lost its bundles."""


class Loaded(NamedTuple):
    running: list[Running]
    scan_state: dict[str, Any]
    damage: list[str]
    unused_seed: str | None


def fit(site: Site, sensor: str, record: ModelRecord, bundle: Bundle) -> Model:
    """Raises if the site lacks one of its tags, or asks for a strategy that it cannot run."""
    settings = engine_settings(site.sensors[sensor], site)
    position = site.sensors[sensor].labs.format.position_tag
    input_sources(site, sensor, (*bundle.layout.tags, *([position] if position else [])))
    try:
        settings.strategy_for(bundle.manifest)
    except BundleError as error:
        raise site.fault(("sensors", sensor, "strategy"), str(error)) from None
    return Model(sensor, record, bundle, settings)


def recall(engine: Engine, blocks: Sequence[Rows]) -> None:
    for block in blocks:
        new = block.times > engine.watch.last_time
        engine.recall(block.times[new], block.of(engine.bundle.layout.tags)[new])


def restore_scan_state(engine: Engine, state: dict[str, Any]) -> None:
    engine.restore_scan_state({name: np.array(content) for name, content in state.items()})


def next_seq(connection: Connection, sensor: str) -> int:
    latest = Ledger(connection, sensor).latest()
    return latest[0] + 1 if latest else 0


def audit_model(connection: Connection, model: Model, now: int, change: str, text: str) -> None:
    detail = {"model": model.record.id, "change": change, "parent": model.bundle.manifest.parent}
    journal.append(connection, "audit", [journal.Entry(now, model.sensor, "model", text, detail)])


def register(connection: Connection, shelf: Shelf, running: Sequence[Model], now: int) -> None:
    """Puts the running models on record, if a first start, a full disk or damage has left them off it."""
    sensor = running[0].sensor
    known = {(record.id, record.role) for record in models.read(connection, shelf.folder.parent, sensor)}
    for model in running:
        if (model.record.id, model.record.role) not in known:
            if model.record.path.parent != shelf.folder:
                shelf.add_seed(model.record.path)
            models.put(connection, sensor, model.record)
            audit_model(connection, model, now, "started", f"Model {model.record.id} is {model.record.role}")


class Loader:
    def __init__(self, site: Site, sensor: str, keeper: Keeper, shelf: Shelf, now: int) -> None:
        self._site, self._sensor, self._keeper, self._shelf, self._now = site, sensor, keeper, shelf, now
        self._damaged: list[tuple[ModelRecord, str]] = []

    def load(self) -> Loaded:
        records: list[ModelRecord] = []
        first_seq = 0
        with suppress(StoreError), self._keeper.state.transaction() as connection:
            records = models.read(connection, self._site.state_dir, self._sensor)
            first_seq = next_seq(connection, self._sensor)
        if not records and (marked := self._shelf.marked_live(self._sensor)):
            records = [ModelRecord(marked, "live", self._now, first_seq, None, self._shelf.folder / marked)]
        live = next(self._sound(records, "live"), None) or next(self._sound(records, "previous"), None)
        live = live or self._seed(first_seq, has_run=bool(records))
        chosen = [replace(live, record=live.record._replace(role="live")), *self._sound(records, "candidate")]
        with suppress(StoreError), self._keeper.state.transaction() as connection:
            for record, _ in self._damaged:
                models.put(connection, self._sensor, record._replace(role="damaged"))

        blocks: list[Rows] = []
        state: dict[str, Any] = {}
        with suppress(StoreError, ValueError), self._keeper.scans.transaction() as connection:
            blocks = history.in_order(history.read(connection, self._sensor), until=self._now)
            state = history.scan_state(connection, self._sensor)
        running = [Running(model, Engine(model.bundle, fold=self._fold(model))) for model in chosen]
        for model, engine in running:
            recall(engine, blocks)
            if saved := state.get("engines", {}).get(model.record.id):
                restore_scan_state(engine, saved)
        damage = [f"{why} It is kept, and model {live.record.id} is live." for _, why in self._damaged]
        return Loaded(running, state, damage, self._unused_seed([live.record, *records]))

    def _unused_seed(self, records: list[ModelRecord]) -> str | None:
        """Someone who has trained again into the same folder may expect a restart to pick that up."""
        path = self._site.sensors[self._sensor].model
        with suppress(OSError, ValueError, LookupError, TypeError):
            if json.loads((path / MANIFEST).read_bytes())["content"]["id"] not in [r.id for r in records]:
                return f"{path} seeds only the first start, and is not in use; see `trimtab model install`"
        return None

    def _sound(self, records: list[ModelRecord], role: Role) -> Iterator[Model]:
        for record in records:
            if record.role == role:
                try:
                    bundle = self._shelf.load(record.path)
                except BundleError as error:
                    self._damaged.append((record, str(error)))
                else:
                    yield fit(self._site, self._sensor, record, bundle)

    def _seed(self, first_seq: int, has_run: bool) -> Model:
        path = self._site.sensors[self._sensor].model
        try:
            with suppress(StoreError):
                path = self._shelf.folder / self._shelf.add_seed(path).manifest.id
            bundle = self._shelf.load(path)
        except BundleError as error:
            if has_run:
                raise NoSoundBundle(" ".join([*(why for _, why in self._damaged), str(error)])) from None
            raise self._site.fault(("sensors", self._sensor, "model"), str(error)) from None
        record = ModelRecord(bundle.manifest.id, "live", self._now, first_seq, None, path)
        return fit(self._site, self._sensor, record, bundle)

    def _fold(self, model: Model) -> Fold:
        fold = None
        for _ in range(2):  # If the first attempt meets damage, the second reads what was salvaged.
            with suppress(StoreError), self._keeper.state.transaction() as connection:
                progress = learning.resume(connection, model)
                fold = progress.fold
                learning.save(connection, progress)
            if fold:
                return fold
        return Fold(model.bundle, model.settings)
