"""`trimtab run` in a process of its own, on the real clock, against a kiln whose hours pass in seconds."""

import asyncio
import math
import subprocess
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from trimtab.models.manifest import Recipe
from trimtab.service.client import ask
from trimtab.service.clock import Clock
from trimtab.times import DAY, MINUTE
from trimtab_deploy.kiln import TAGS, Kiln
from trimtab_deploy.rig.broker import Broker
from trimtab_deploy.rig.control_room import ControlRoom
from trimtab_deploy.rig.network import Cable, free_port
from trimtab_deploy.rig.parts import PATIENCE, started, until
from trimtab_deploy.rig.plc import Plc
from trimtab_deploy.rig.site import MODEL, SENSOR, topic_of, write_site
from trimtab_training.record import Record
from trimtab_training.train import train

ROW = 10 * MINUTE  # of the kiln's time, for each scan
HISTORY = 25 * DAY
LIVE = 300 * DAY  # then it starts again
BY_MQTT = ("meal_lsf",)
GOOD = 192


def fast_record(kiln: Kiln, duration: int, scan: int) -> Record:
    """The kiln's record with its rows one scan apart, so that dead times take a moment too."""
    record = kiln.record(duration, ROW)
    tags, labs = record.tags, record.labs
    times, sampled, reported = (
        kiln.start + (each - kiln.start) * scan // ROW
        for each in (tags.times, labs.sample_times, labs.result_times)
    )
    return Record(
        replace(tags, times=times), replace(labs, sample_times=sampled, result_times=reported), record.target
    )


class ServiceProcess:
    def __init__(self, site: Path) -> None:
        self.site, self.log = site, site.with_name("service.log")

    async def start(self) -> None:
        # -P: a folder named like one of its modules, where the user happens to stand, must not be imported.
        command = [sys.executable, "-P", "-c", "from trimtab.cli import main; main()", "run", str(self.site)]
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)

    async def stop(self) -> None:
        self.process.terminate()
        try:
            await asyncio.to_thread(self.process.wait, PATIENCE)
        finally:
            await self.kill()

    async def kill(self) -> None:
        self.process.kill()
        await asyncio.to_thread(self.process.wait)

    async def ask(self, request: str, /, **arguments: object) -> Any:
        return await asyncio.to_thread(ask, self.site, request, **arguments)


@dataclass
class Bench:
    scan: int
    record: Record
    plc: Plc
    plc_cable: Cable
    broker: Broker
    broker_cable: Cable
    room: ControlRoom
    service: ServiceProcess
    page_port: int
    failed_tags: dict[str, str] = field(default_factory=dict)  # "status" or "nan", by tag
    acknowledged: list[str] = field(default_factory=list)  # the routine labs' ids

    async def until_good(self) -> float:
        """Seconds until both the PLC and the broker get fresh, good predictions."""
        self.room.predictions.clear()
        beat = self.plc.read("heartbeat")
        return await until(
            lambda: (
                self.published("good")
                and self.plc.read("quality") == GOOD
                and self.plc.read("heartbeat") != beat
            ),
            "good predictions at the PLC and the broker",
        )

    def published(self, *qualities: str) -> bool:
        return bool(self.room.predictions) and self.room.predictions[-1]["quality"] in qualities

    async def scans(self, count: int) -> None:
        """Waits for that many more predictions at the broker."""
        self.room.predictions.clear()
        await until(lambda: len(self.room.predictions) >= count, f"{count} more predictions")

    async def sensor_status(self) -> Any:
        return (await self.service.ask("status"))["sensors"][SENSOR]

    async def play(self) -> None:
        """Shows the rows after the history as their times come, and sends the labs."""
        tags, labs, clock, first = self.record.tags, self.record.labs, Clock(), HISTORY // ROW
        async with asyncio.TaskGroup() as sending:
            while True:
                shift = clock.now() - int(tags.times[first])
                waiting = [int(lab) for lab in (labs.sample_times > tags.times[first]).nonzero()[0][::-1]]
                for time, row in zip(tags.times[first:].tolist(), tags.values[first:], strict=True):
                    await asyncio.sleep((time + shift - clock.now()) / 1e3)
                    await self._show(dict(zip(TAGS, row.tolist(), strict=True)))
                    while waiting and labs.result_times[waiting[-1]] <= time:
                        lab = waiting.pop()
                        sending.create_task(self._send(int(labs.sample_times[lab]) + shift, labs.values[lab]))

    async def _send(self, sample_time: int, value: float) -> None:
        ack = await self.room.send_lab(f"routine-{sample_time}", sample_time, value)
        if ack["status"] != "rejected":
            self.acknowledged.append(ack["id"])

    async def _show(self, readings: dict[str, float]) -> None:
        for tag, reading in readings.items():
            failure = self.failed_tags.get(tag)
            shown = math.nan if failure == "nan" else reading
            if tag in BY_MQTT:
                self.room.publish(topic_of(tag), str(shown))
            else:
                await self.plc.show({tag: shown}, good=failure != "status")


@asynccontextmanager
async def open_bench(
    folder: Path, kiln: Kiln, scan: int, runner: Callable[[Path], ServiceProcess] = ServiceProcess
) -> AsyncIterator[Bench]:
    train(fast_record(kiln, HISTORY, scan), Recipe()).save(folder / MODEL)
    async with AsyncExitStack() as stack:
        plc, broker = await started(stack, Plc()), await started(stack, Broker())
        plc_cable, broker_cable = (
            await started(stack, Cable(plc.port)),
            await started(stack, Cable(broker.port)),
        )
        room, page_port = await started(stack, ControlRoom(broker.port)), free_port()
        site = write_site(
            folder,
            plc_port=plc_cable.port,
            broker_port=broker_cable.port,
            page_port=page_port,
            scan=scan,
            by_mqtt=BY_MQTT,
        )
        record = fast_record(kiln, HISTORY + LIVE, scan)
        service = await started(stack, runner(site))
        bench = Bench(scan, record, plc, plc_cable, broker, broker_cable, room, service, page_port)
        stack.callback(asyncio.create_task(bench.play()).cancel)
        yield bench
