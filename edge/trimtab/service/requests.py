"""What can be asked of the running service."""

import asyncio
import hashlib
from collections.abc import Awaitable, Callable, Iterator
from contextlib import suppress
from pathlib import Path
from sqlite3 import Connection
from typing import Any

from trimtab.errors import UserError
from trimtab.files import LabRow
from trimtab.service.host import Host
from trimtab.service.lab_reports import COMMAND, Ack, LabReport, parse_lab
from trimtab.service.lab_sources import reports_of
from trimtab.service.plant import Plant
from trimtab.service.sensor import Sensor
from trimtab.site.fields import did_you_mean
from trimtab.site.load import load_site
from trimtab.site.settings import Site
from trimtab.store import journal
from trimtab.store.database import StoreError
from trimtab.times import format_time

_TAG_CHANGES = {"out": "is out for maintenance", "in": "is back in", "replaced": "has a new instrument"}


class Requests:
    def __init__(
        self,
        host: Host,
        plant: Plant,
        status: Callable[[str | None], dict[str, Any]],
        after_applying: Callable[[], Awaitable[None]],
    ) -> None:
        self._host, self._plant, self._status, self._after_applying = host, plant, status, after_applying
        self._changing = asyncio.Lock()  # the site file and the tags' marks change one request at a time
        self._in_hand: set[asyncio.Task[Any]] = set()
        self._is_closed = False

    async def start(self) -> None:
        host = self._host
        with suppress(StoreError):
            host.tags.set_out(set(await host.keeper.in_state(journal.note, "tags out", [])))
            host.replaced = await host.keeper.in_state(journal.note, "tags replaced", {})
        await self._apply(host.site, "start", "The service started")

    def close(self) -> None:
        self._is_closed = True

    async def finish(self) -> None:
        if self._in_hand:
            await asyncio.wait(self._in_hand)

    async def handle(self, request: str, arguments: dict[str, Any]) -> Any:
        if (handler := getattr(self, f"_do_{request}", None)) is None:
            raise UserError(
                f"The running service does not know the request {request!r}. Restart it after an upgrade."
            )
        return await self._to_its_end(handler(**arguments))

    async def lab_message(self, sensor: str, payload: bytes) -> dict[str, Any]:
        lab = parse_lab(payload)
        if sensor not in self._plant.sensors:
            why = "has no sound model" if sensor in self._plant.broken else "is not in the site file"
            return Ack(lab.id, "rejected", f"the sensor {sensor!r} {why}")._asdict()
        if isinstance(lab, Ack):
            return self._plant.labs.count(self._plant.sensors[sensor], lab)._asdict()
        (ack,) = await self._to_its_end(self._plant.labs.submit(self._plant.sensors[sensor], [lab]))
        return dict(ack._asdict())

    async def _to_its_end(self, work: Any) -> Any:
        """A change that has reached the disk must reach memory too, even if whoever asked has gone."""
        if self._is_closed:
            work.close()
            raise UserError("The service is stopping.")
        task = asyncio.create_task(work)
        self._in_hand.add(task)
        task.add_done_callback(self._in_hand.discard)
        return await asyncio.shield(task)

    def _sensor(self, name: str | None) -> Sensor:
        name = self._host.site.sensor_name(name)
        if name in self._plant.broken:
            raise UserError(f"{name} is not running: {self._plant.broken[name]}")
        return self._plant.sensors[name]

    async def _do_ping(self) -> None:
        pass

    async def _do_status(self, sensor: str | None = None) -> dict[str, Any]:
        return self._status(sensor and self._host.site.sensor_name(sensor))

    async def _do_flush(self) -> None:
        await self._plant.recorder.flush()

    async def _do_lab_add(
        self, sample_time: int, value: float, sensor: str | None = None, id: str | None = None
    ) -> Any:
        report = LabReport(id or format_time(sample_time), int(sample_time), float(value), COMMAND)
        return (await self._plant.labs.submit(self._sensor(sensor), [report]))[0]._asdict()

    async def _do_lab_import(self, file: str, rows: list[dict[str, Any]], sensor: str | None = None) -> Any:
        reports = reports_of([LabRow(**row) for row in rows], file)
        return [ack._asdict() for ack in await self._plant.labs.submit(self._sensor(sensor), reports)]

    async def _do_lab_withdraw(self, id: str, sensor: str | None = None) -> Any:
        return {"text": await self._plant.labs.withdraw(self._sensor(sensor), id)}

    async def _do_model_install(self, bundle: str, sensor: str | None = None, shadow: bool = False) -> Any:
        return await self._plant.models.install(self._sensor(sensor), Path(bundle), shadow)

    async def _do_model_promote(self, sensor: str | None = None) -> Any:
        return await self._plant.models.promote(self._sensor(sensor))

    async def _do_model_rollback(self, sensor: str | None = None) -> Any:
        return await self._plant.models.rollback(self._sensor(sensor))

    async def _do_model_discard(self, sensor: str | None = None) -> Any:
        return await self._plant.models.discard(self._sensor(sensor))

    async def _do_tag(self, tag: str, action: str) -> str:
        host = self._host
        async with self._changing:
            if (name := host.site.tag_known_as(tag)) is None:
                raise UserError(f"{host.site.path} has no tag {tag!r}. {did_you_mean(tag, host.site.tags)}")
            now, text = host.timeline.now(), f"Tag {name} {_TAG_CHANGES[action]}"
            out = host.tags.out | {name} if action == "out" else host.tags.out - {name}
            replaced = host.replaced | ({name: now} if action == "replaced" else {})

            def store(connection: Connection) -> None:
                journal.set_note(connection, "tags out", sorted(out))
                journal.set_note(connection, "tags replaced", replaced)
                journal.append(
                    connection,
                    "audit",
                    [journal.Entry(now, None, "tag", text, {"tag": name, "change": action})],
                )

            await host.keeper.in_state(store)
            host.replaced = replaced
            readers = [sensor for sensor in self._plant.sensors.values() if name in sensor.sources]
            for sensor in readers:
                await self._plant.refresh(sensor)
                host.event(sensor.name, f"tag_{action}", text, tag=name)
            host.tags.set_out(out)
        return f"{text}. Sensors that read it: {', '.join(sensor.name for sensor in readers) or 'none'}."

    async def _do_reload(self, path: str | None = None) -> list[str]:
        async with self._changing:
            before = self._host.site
            try:
                if path and Path(path).resolve() != before.path.resolve():
                    raise UserError(
                        f"The service on this state folder runs {before.path.absolute()}, not {path}."
                    )
                site = await asyncio.to_thread(load_site, before.path)
                if site.state_dir != before.state_dir:
                    raise site.fault(("state_dir",), "this changes only with a restart")
                changes = list(_differences(before, site))
                await self._apply(
                    site, "reload", f"The site file was reloaded. {' '.join(changes) or 'No change.'}"
                )
            except UserError as error:
                self._host.event(None, "reload_failed", f"The site file was not reloaded: {error}")
                raise type(error)(f"{error}\nNothing was changed.") from None
        return changes

    async def _apply(self, site: Site, kind: str, text: str) -> None:
        await self._plant.apply(site)
        host, now = self._host, self._host.timeline.now()
        await self._after_applying()
        digest = hashlib.sha256(site.model_dump_json(warnings=False).encode()).hexdigest()[:12]
        host.audit(None, kind, text, settings=digest)
        if kind == "reload":
            host.event(None, kind, text)
        modes = {name: settings.mode for name, settings in (site.sensors | site.controllers).items()}

        def store(connection: Connection) -> None:
            before = journal.note(connection, "modes", {})
            changed = [(name, mode) for name, mode in modes.items() if before.get(name) != mode]
            entries = [
                journal.Entry(now, name, "mode", f"The mode is {mode}", {"mode": mode})
                for name, mode in changed
            ]
            journal.append(connection, "audit", entries)
            journal.set_note(connection, "modes", modes)

        try:
            await host.keeper.in_state(store)
        except StoreError:
            for name, mode in modes.items():
                host.audit(name, "mode", f"The mode is {mode}", mode=mode)
        await self._plant.recorder.flush()


def _differences(before: Site, after: Site) -> Iterator[str]:
    for key in Site.model_fields:
        old, new = getattr(before, key), getattr(after, key)
        if not isinstance(old, dict):
            yield from [f"{key} is changed."] if old != new else []
            continue
        for name in old | new:
            if name not in old or name not in new:
                yield f"{key}.{name} is {'added' if name in new else 'removed'}."
            elif keys := [inner for inner, value in new[name] if value != getattr(old[name], inner)]:
                yield f"{key}.{name}: {', '.join(keys)} changed."
                if key == "sensors" and "model" in keys:
                    yield f"`model` seeds only the first start of {name}; use `trimtab model install`."
