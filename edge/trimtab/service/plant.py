"""All that a site file sets running. Starting and reloading are the same two steps.

`prepare` does whatever can fail, and changes nothing that runs; `commit` then cannot fail. So a faulty file
changes nothing, and what a sound one leaves alone is not interrupted.
"""

from __future__ import annotations

import asyncio
from collections.abc import Iterator
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass, field
from functools import partial
from sqlite3 import Connection
from typing import TYPE_CHECKING, Any

from trimtab.errors import SiteError, UserError
from trimtab.service import learning, loading, rebuilding
from trimtab.service.host import Host
from trimtab.service.lab_desk import LabDesk
from trimtab.service.lab_sources import LabFolder, LabNodes
from trimtab.service.model_desk import DAMAGE, ModelDesk
from trimtab.service.outputs import Outputs
from trimtab.service.recorder import Recorder
from trimtab.service.scanning import Scanner
from trimtab.service.sensor import Sensor
from trimtab.service.tasks import Tasks
from trimtab.site.settings import Site
from trimtab.store.database import StoreError

if TYPE_CHECKING:
    from trimtab.control.task import ControllerTask


@dataclass
class _Plan:
    site: Site
    links: Any
    new: dict[str, loading.Loaded] = field(default_factory=dict)
    rebuilt: dict[str, list[rebuilding.Successor]] = field(default_factory=dict)
    broken: dict[str, str] = field(default_factory=dict)
    controllers: dict[str, ControllerTask] = field(default_factory=dict)


class Plant:
    def __init__(self, host: Host, tasks: Tasks) -> None:
        self._host, self._tasks = host, tasks
        self.sensors: dict[str, Sensor] = {}
        self.broken: dict[str, str] = {}  # sensors with no sound bundle, and why
        self.controllers: dict[str, ControllerTask] = {}
        self.lab_sources: list[tuple[str, LabFolder | LabNodes]] = []
        self.recorder = Recorder(host, self.sensors)
        self.scanner, self.outputs = Scanner(host, tasks), Outputs(host, tasks)
        self.models = ModelDesk(host, self.recorder, lambda: self.scanner.arrange(self.sensors.values()))
        self.labs = LabDesk(host, self.recorder, self.models)

    async def apply(self, site: Site) -> None:
        async with AsyncExitStack() as held:
            for sensor in list(self.sensors.values()):
                await held.enter_async_context(rebuilding.holding(sensor, self.recorder))
            await self._commit(await self._prepare(site))

    async def stop(self) -> None:
        for sensor in self.sensors.values():
            sensor.is_stopped = True
        self.scanner.arrange([])
        stopping = self._tasks.stop(*self._tasks.named("control "), *self._tasks.named("labs "))
        await asyncio.gather(stopping, self.outputs.release(self.sensors.values(), None))

    async def refresh(self, sensor: Sensor) -> None:
        """Puts its models on record if they are not, and reads what status shows of its labs."""
        shelf, now = self.models.shelf, self._host.timeline.now()

        def transact(connection: Connection) -> learning.Summary:
            loading.register(connection, shelf, sensor.models, now)
            shelf.mark_live(sensor.name, sensor.live.model.record.id)
            return learning.summarise(connection, sensor.models, sensor.replaced())

        async with sensor.lock:
            with suppress(StoreError):
                sensor.show(await self._host.keeper.in_state(transact))

    async def _prepare(self, site: Site) -> _Plan:
        host, shelf = self._host, self.models.shelf
        plan = _Plan(site, await asyncio.to_thread(host.links.prepare, site))
        shelf.forget_seeds()
        for name in site.sensors:
            if name in self.sensors:
                plan.rebuilt[name] = await host.keeper.run(self._refit, self.sensors[name], site)
                continue
            loader = loading.Loader(site, name, host.keeper, shelf, host.timeline.now())
            try:
                plan.new[name] = await host.keeper.run(loader.load)
            except loading.NoSoundBundle as error:
                plan.broken[name] = f"{error} Put a sound bundle at {site.sensors[name].model}, and reload."
        if len(plan.broken) == len(site.sensors) and not site.controllers:
            raise SiteError("\n".join(plan.broken.values()))
        for name, settings in site.controllers.items():
            from trimtab.control.task import ControllerTask

            try:
                task = await asyncio.to_thread(ControllerTask, name, settings, host)
            except UserError as error:
                raise site.fault(("controllers", name), str(error)) from None
            old = self.controllers.get(name)
            same = old and (old.model, _controller_inputs(host.site, name)) == (
                task.model,
                _controller_inputs(site, name),
            )
            plan.controllers[name] = old if old and same else task
        return plan

    def _refit(self, sensor: Sensor, site: Site) -> list[rebuilding.Successor]:
        """On the keeper's thread."""
        successors = []
        for old, engine in sensor.running:
            model, fold = loading.fit(site, sensor.name, old.record, old.bundle), engine.fold
            if model.settings != old.settings:
                with self._host.keeper.state.transaction() as connection:
                    fold = learning.resume(connection, model).fold
            successors.append(rebuilding.successor(sensor, model, fold, [engine]))
        return successors

    async def _commit(self, plan: _Plan) -> None:
        host, site = self._host, plan.site
        leaving = [sensor for name, sensor in self.sensors.items() if name not in site.sensors]
        stale = [
            f"control {name}"
            for name, task in self.controllers.items()
            if plan.controllers.get(name) is not task
        ]
        await self._tasks.stop(*stale, *self._tasks.named("labs "))
        await self.outputs.release(self.sensors.values(), site)
        is_start = not self.sensors and not self.controllers
        if host.links.mqtt is not plan.links[1]:
            host.tags.fail_pushed("the link to the broker has been changed")
        await host.links.close(keeping=plan.links)

        # Once scans run, nothing is awaited from here until they are arranged: none sees half of the change.
        host.links.open(site, *plan.links)
        host.site, self.broken = site, plan.broken
        host.tags.configure(site.tags)
        for sensor in leaving:
            sensor.is_stopped = True
            del self.sensors[sensor.name]
        for name, running in plan.rebuilt.items():
            self.sensors[name].settings = site.sensors[name]
            rebuilding.take_over(self.sensors[name], running)
        for name, loaded in plan.new.items():
            self.sensors[name] = sensor = Sensor(name, host, site.sensors[name], loaded.running)
            sensor.left_in_plc = loaded.scan_state.get("written")
            sensor.stepped_at = loaded.scan_state.get("stepped_at", 0)
            if loaded.unused_seed:
                host.event(name, "seed_unused", loaded.unused_seed)
            for damage in loaded.damage:
                sensor.notices[DAMAGE] = damage
                host.event(name, "model_damaged", damage)
        for sensor in self.sensors.values():
            sensor.bind()
        self.outputs.connect(self.sensors.values())
        if is_start:
            await host.links.first_attempts()
        self.scanner.arrange(self.sensors.values())

        for name, why in plan.broken.items():
            host.event(name, "model_damaged", why)
        for name, controller in plan.controllers.items():
            if self.controllers.get(name) is not controller:
                self._tasks.start(f"control {name}", controller.run())
        self.controllers = plan.controllers
        self.lab_sources = list(self._lab_sources())
        for number, (_, source) in enumerate(self.lab_sources):
            self._tasks.start(f"labs {number}", source.run())
        for name in plan.new:
            await self.refresh(self.sensors[name])
        if leaving:
            for sensor in leaving:
                sensor.tape.history_is_held = False
            await self.recorder.flush(leaving)

    def _lab_sources(self) -> Iterator[tuple[str, LabFolder | LabNodes]]:
        for name, sensor in self.sensors.items():
            labs, submit = sensor.settings.labs, partial(self.labs.submit, sensor)
            if labs.folder:
                yield name, LabFolder(self._host, name, labs.folder, labs.format, submit)
            if labs.opcua:
                yield name, LabNodes(self._host, name, labs.opcua, submit)


def _controller_inputs(site: Site, name: str) -> object:
    """All that a controller depends on. If any of it changes, it is started anew."""
    settings = site.controllers[name]
    return settings, [site.tags[tag] for tag in settings.tag_names()], site.opcua, site.mqtt, site.name
