"""Changes a sensor's models while it runs. A change is on disk, with its audit entry, before it takes effect."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from sqlite3 import Connection
from typing import Any

from trimtab.errors import UserError
from trimtab.service import learning, loading, rebuilding
from trimtab.service.host import Host
from trimtab.service.learning import Model, Summary
from trimtab.service.recorder import Recorder
from trimtab.service.sensor import ENGINE_FAULT, Sensor
from trimtab.service.shelf import Shelf
from trimtab.store import models
from trimtab.store.database import StoreError
from trimtab.store.models import ModelRecord, Role

DAMAGE = "damage"


class ModelDesk:
    def __init__(self, host: Host, recorder: Recorder, on_change: Callable[[], None]) -> None:
        self._host, self._recorder, self._on_change = host, recorder, on_change
        self.shelf = Shelf(host.site.state_dir)

    async def install(self, sensor: Sensor, source: Path, shadow: bool) -> dict[str, Any]:
        async with rebuilding.holding(sensor, self._recorder):
            try:
                model = await self._host.keeper.run(
                    self._shelve, sensor, source, "candidate" if shadow else "live"
                )
            except UserError as error:
                raise type(error)(f"{error}\nModel {sensor.live.model.record.id} keeps running.") from None
            new = model.record.id
            if new == sensor.live.model.record.id:
                return {"model": new, "text": f"Model {new} is already live."}
            if sensor.candidate and new == sensor.candidate.model.record.id and shadow:
                return {"model": new, "text": f"Model {new} is already the candidate."}
            if shadow:
                return await self._change(
                    sensor, model, "installed", f"Model {new} runs in shadow, as the candidate"
                )
            return await self._change(sensor, model, "installed", self._replaces(sensor, new))

    async def promote(self, sensor: Sensor, if_better: bool = False) -> dict[str, Any] | None:
        async with rebuilding.holding(sensor, self._recorder):
            trial = sensor.summary.trial
            if if_better and not trial.won:
                return None
            model = self._candidate(sensor)
            text = self._replaces(sensor, model.record.id)
            if trial.labs:
                text += f"; on {trial.labs} new labs its error was {trial.error:.3g} against {trial.live_error:.3g}"
            return await self._change(
                sensor, _in_role(model, "live"), "promoted by itself" if if_better else "promoted", text
            )

    async def promote_if_better(self, sensor: Sensor) -> None:
        if sensor.settings.promote == "auto" and sensor.summary.trial.won:
            with suppress(StoreError):  # It is tried again at the next lab.
                await self.promote(sensor, if_better=True)

    async def discard(self, sensor: Sensor) -> dict[str, Any]:
        async with rebuilding.holding(sensor, self._recorder):
            model = _in_role(self._candidate(sensor), "retired")
            return await self._change(sensor, model, "discarded", f"Candidate {model.record.id} is discarded")

    async def rollback(self, sensor: Sensor) -> dict[str, Any]:
        def previous(connection: Connection) -> Model:
            for record in models.read(connection, self._host.site.state_dir, sensor.name):
                if record.role == "previous":
                    return loading.fit(self._host.site, sensor.name, record, self.shelf.load(record.path))
            raise UserError(
                f"{sensor.name} has no earlier model. `trimtab model list` shows what it has had."
            )

        async with rebuilding.holding(sensor, self._recorder):
            model = _in_role(await self._host.keeper.in_state(previous), "live")
            return await self._change(sensor, model, "rolled back", self._replaces(sensor, model.record.id))

    def _candidate(self, sensor: Sensor) -> Model:
        if sensor.candidate is None:
            raise UserError(
                f"{sensor.name} has no candidate. Install one with `trimtab model install --shadow`."
            )
        return sensor.candidate.model

    def _replaces(self, sensor: Sensor, new: str) -> str:
        return f"Model {new} is live, in place of {sensor.live.model.record.id}"

    def _shelve(self, sensor: Sensor, source: Path, role: Role) -> Model:
        host, offered = self._host, self.shelf.load(source)
        path = self.shelf.folder / offered.manifest.id
        with host.keeper.state.transaction() as connection:
            had = {record.id: record for record in models.read(connection, host.site.state_dir, sensor.name)}
            first_seq = (
                had[path.name].first_seq if path.name in had else loading.next_seq(connection, sensor.name)
            )
        record = ModelRecord(path.name, role, host.clock.now(), first_seq, None, path)
        model = loading.fit(host.site, sensor.name, record, offered)
        return replace(model, bundle=self.shelf.add(source))

    async def _change(self, sensor: Sensor, model: Model, change: str, text: str) -> dict[str, Any]:
        live, others = sensor.live, [r for r in sensor.running if r.model.record.id != model.record.id]
        kept = [rebuilding.unchanged(running) for running in others]
        engines = [live.engine] if model.record.role == "live" else []
        engines += [engine for known, engine in sensor.running if known.record.id == model.record.id]
        now, replaced = self._host.timeline.now(), sensor.replaced()

        def transact(connection: Connection) -> tuple[list[rebuilding.Successor], Summary, list[str]]:
            loading.register(connection, self.shelf, sensor.models, now)
            before = models.read(connection, self._host.site.state_dir, sensor.name)
            if change == "rolled back":
                models.put(connection, sensor.name, sensor.live.model.record._replace(role="retired"))
            models.put(connection, sensor.name, model.record)
            loading.audit_model(connection, model, now, change, f"{text} ({change})")
            lineup = kept
            if model.record.role != "retired":
                new = rebuilding.successor(sensor, model, learning.advance(connection, model).fold, engines)
                lineup = [new, *kept[1:]] if model.record.role == "live" else [kept[0], new]
            unused = [record.id for record in before if not models.is_referred_to(connection, record.id)]
            return lineup, learning.summarise(connection, [each.model for each in lineup], replaced), unused

        lineup, summary, unused = await self._host.keeper.in_state(transact)
        rebuilding.take_over(sensor, lineup)
        sensor.summary = summary
        sensor.notices.pop(DAMAGE, None)
        sensor.notices.pop(ENGINE_FAULT, None)
        sensor.bind()
        self._on_change()
        self._host.event(sensor.name, "model_change", text, model=model.record.id, change=change)
        await self._host.keeper.run(self.shelf.mark_live, sensor.name, sensor.live.model.record.id)
        for model_id in unused:
            await self._host.keeper.run(self.shelf.remove, model_id)
        return {"model": model.record.id, "text": f"{text}."}


def _in_role(model: Model, role: Role) -> Model:
    return replace(model, record=model.record._replace(role=role))
