"""A site on the generated mill: the real service on a stepped clock, or as a process of its own."""

import asyncio
import signal
import subprocess
import sys
from contextlib import asynccontextmanager

import numpy as np
import yaml

from tests.support.records import NAMES, mill, mill_bundle, until
from tests.support.waiting import wait_until
from trimtab.links.messages import TagMessage
from trimtab.service.client import NotRunning, ask
from trimtab.service.clock import SteppedClock
from trimtab.service.service import Service
from trimtab.site.load import load_site
from trimtab.store.view import StoreView
from trimtab.times import MINUTE

SENSOR = "lime"
TRAINED_UNTIL = until(mill(), 200)
TRIMTAB = [sys.executable, "-c", "from trimtab.cli import main; main()"]
USUAL = dict(zip(NAMES, [200.0, 50.0, 4.0, 900.0], strict=True))
OUTPUT_TAGS = {"V": 0.0, "Q": ("Int16", 0), "H": ("UInt16", 0)}


def write_site(folder, port, plc=None, sensor=None, bundle=None, **keys):
    """Tags come by MQTT, all in one message, unless the PLC is given."""
    if not (folder / "seed").exists():
        (bundle or mill_bundle()).save(folder / "seed")
    tags = {name: {"mqtt": "plant/all", "field": name} for name in NAMES}
    site = {"name": "mill", "state_dir": "state", "tags": tags}
    if port:
        site["mqtt"] = {"port": port, "timeout": "20s"}
    if plc:
        site["opcua"] = {"plc": {"url": plc.url, "security": "none", "timeout": "20s"}}
        site["tags"] = {name: {"opcua": "plc", "node": plc.node(name)} for name in NAMES}
    site["sensors"] = {SENSOR: {"model": "seed", "scan": "1min", **(sensor or {})}}
    (folder / "site.yaml").write_text(yaml.safe_dump(site | keys, sort_keys=False))
    return folder / "site.yaml"


def writing(plc, mode="active", **keys):
    nodes = {"value": plc.node("V"), "quality": plc.node("Q"), "heartbeat": plc.node("H")}
    return {"mode": mode, "write": {"opcua": "plc", **nodes, "limits": [0, 20], **keys}}


def same_state(one, other):
    return one.keys() == other.keys() and all(
        np.array_equal(one[name], other[name], equal_nan=one[name].dtype.kind == "f") for name in one
    )


class Rig:
    """Plays a record to a service. Tags go in just behind the MQTT link, so each is there for its scan."""

    def __init__(self, service, clock, record):
        self.service, self.clock, self.record = service, clock, record
        self.time = clock.now()  # the record's, whatever is done to the clock

    @property
    def sensor(self):
        return self.service.plant.sensors[SENSOR]

    def status(self):
        return self.service.sensor_status(SENSOR)

    def learned(self):
        return self.sensor.live.engine.fold.state()

    async def ask(self, request, **arguments):
        return await self.service.request(request, **arguments)

    async def scan(self, **values):
        """The other tags all but stand still: exactly still would be frozen."""
        tremor = 1e-9 * (self.time // MINUTE % 2)
        row = {tag: value + tremor for tag, value in USUAL.items()} | values
        self.service.plant.scanner.hear([TagMessage(row, {})])
        await self._advance()
        return self.status()["prediction"]

    async def play(self, minutes, labs=True, spoil=lambda lab_id, value: value):
        """Returns the predictions. Each lab is sent at its result time, before that scan."""
        tags, known, predictions = self.record.tags, self.record.labs, []
        for _ in range(minutes):
            await self.clock.advance(MINUTE - 1)
            row = tags.values[tags.times.searchsorted(self.time + MINUTE)].tolist()
            self.service.plant.scanner.hear([TagMessage(dict(zip(tags.names, row, strict=True)), {})])
            for index in np.flatnonzero((known.result_times == self.time + MINUTE) & labs):
                if (value := spoil(str(known.ids[index]), known.values[index])) is not None:
                    await self.lab(known.sample_times[index], value, str(known.ids[index]))
            await self._advance(1)
            predictions.append(self.status()["prediction"])
        return predictions

    async def _advance(self, duration=MINUTE):
        await self.clock.advance(duration)
        await self.service.writes_done()
        self.time += MINUTE

    async def lab(self, sample_time, value, lab_id=None):
        return await self.ask("lab_add", sample_time=int(sample_time), value=float(value), id=lab_id)

    async def stored(self, what, *arguments, **named):
        await self.ask("flush")
        with StoreView(self.service.host.site.state_dir) as view:
            return getattr(view, what)(SENSOR, *arguments, **named)


@asynccontextmanager
async def serving(path, start=TRAINED_UNTIL, record=None):
    clock = SteppedClock(start)
    service = Service(load_site(path), clock)
    running, ready = asyncio.create_task(service.run()), asyncio.create_task(service.ready.wait())
    try:
        await asyncio.wait([running, ready], timeout=120, return_when=asyncio.FIRST_COMPLETED)
        if not ready.done():
            await asyncio.wait_for(running, 1)
        yield Rig(service, clock, record or mill())
    finally:
        ready.cancel()
        service.stop()
        await asyncio.wait_for(running, 120)


def trimtab(*arguments, exit_code=0):
    """Its output, or its errors if it is meant to fail."""
    done = subprocess.run([*TRIMTAB, *map(str, arguments)], capture_output=True, text=True, timeout=120)
    assert done.returncode == exit_code, done.stdout + done.stderr
    assert "Traceback" not in done.stderr
    return done.stderr if exit_code else done.stdout


class Gateway:
    """`trimtab run`, on the real clock."""

    def __init__(self, path, **popen):
        self.path, self._popen, self._log = path, popen, path.parent / "service.log"
        self.process = None

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self, wait=True):
        with self._log.open("ab") as log:
            self.process = subprocess.Popen([*TRIMTAB, "run", str(self.path)], stderr=log, **self._popen)
        if wait:
            try:
                wait_until(self.answers, 120)
            except BaseException:
                self.kill()
                raise

    def answers(self):
        assert self.process.poll() is None, self.log()[-5000:]
        try:
            return self.status()
        except NotRunning:
            return None

    def ask(self, request, **arguments):
        return ask(self.path, request, **arguments)

    def status(self):
        return self.ask("status")

    def sensor(self):
        return self.status()["sensors"][SENSOR]

    def log(self):
        return self._log.read_text()

    def stop(self):
        self.process.send_signal(signal.SIGTERM)
        assert self.process.wait(120) == 0, self.log()
        assert "Traceback" not in self.log(), self.log()

    def kill(self):
        self.process.kill()
        self.process.wait(60)
