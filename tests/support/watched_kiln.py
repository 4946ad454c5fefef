"""The real service on the simulated kiln, with its status page, on a clock that the test moves."""

import asyncio
import urllib.error
import urllib.request
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import yaml

from tests.support.waiting import eventually, free_port
from trimtab.models.inputs import Running
from trimtab.models.manifest import Recipe
from trimtab.service.clock import SteppedClock
from trimtab.service.service import Service
from trimtab.site.load import load_site
from trimtab.times import DAY, MINUTE, SECOND
from trimtab_deploy.demo.run import InProcess
from trimtab_deploy.kiln import START, TAGS, Kiln
from trimtab_deploy.rig.parts import started
from trimtab_deploy.rig.plc import OUTPUTS, Plc, node_of, url_of
from trimtab_training.options import Options
from trimtab_training.record import Record
from trimtab_training.train import train

SCAN = 10 * MINUTE
TRAINED_UNTIL = START + 30 * DAY


def _get(url, headers):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with opener.open(urllib.request.Request(url, headers=headers), timeout=90) as response:
            return response.status, response.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, error.read().decode()
    except urllib.error.URLError:
        return None, ""


@dataclass
class WatchedKiln:
    site: Path
    url: str
    record: Record
    service: Service
    clock: SteppedClock
    plc: Plc

    async def get(self, path, **headers):
        return await asyncio.to_thread(_get, self.url + path, headers)

    async def play(self, duration, failed=(), **held):
        """Scans and labs. A `failed` tag has a bad status, and a `held` one that value."""
        tags, labs = self.record.tags, self.record.labs
        for _ in range(duration // SCAN):
            before = self.clock.now()
            time = (before // SCAN + 1) * SCAN
            row = tags.values[tags.times.searchsorted(time)].tolist()
            await self.plc.show(dict(zip(TAGS, row, strict=True)) | held)
            await self.plc.show(dict.fromkeys(failed, 0.0), good=False)
            await self.clock.advance(time - before)
            await self.service.writes_done()
            for lab in ((labs.result_times > before) & (labs.result_times <= time)).nonzero()[0]:
                for sensor in self.service.sensor_names():
                    sampled, value = int(labs.sample_times[lab]), float(labs.values[lab])
                    await self.service.request("lab_add", sensor=sensor, sample_time=sampled, value=value)
        await self.service.request("flush")


@asynccontextmanager
async def watched_kiln(
    folder, sensors=("free_lime",), renamed=None, strategy="recent-error", clock=None, scan="10min"
):
    """`renamed` gives some tags other names. The first sensor writes to the PLC."""
    record = Kiln().record(45 * DAY, SCAN)
    names = tuple((renamed or {}).get(tag, tag) for tag in TAGS)
    record = replace(record, tags=replace(record.tags, names=names))
    recipe = Recipe(strategy=strategy, block=120, running=Running.parse("meal_feed>80"))
    train(record, Options(recipe, TRAINED_UNTIL)).save(folder / "model")
    async with AsyncExitStack() as stack:
        plc, port = await started(stack, Plc()), free_port()
        await plc.show(dict(zip(TAGS, record.tags.values[0].tolist(), strict=True)))
        site = {
            "name": "kiln1",
            "state_dir": "state",
            "page": {"port": port},
            "opcua": {"plc": {"url": url_of(plc.port), "security": "none", "timeout": "30s"}},
            "tags": {
                name: {"opcua": "plc", "node": node_of(tag)} for name, tag in zip(names, TAGS, strict=True)
            },
            "sensors": {sensor: {"model": "model", "scan": scan} for sensor in sensors},
        }
        write = {"opcua": "plc", "limits": [0, 8]} | {output: node_of(output) for output in OUTPUTS}
        site["sensors"][sensors[0]] |= {"mode": "active", "write": write}
        (folder / "site.yaml").write_text(yaml.safe_dump(site), encoding="utf-8")
        clock = clock or SteppedClock(TRAINED_UNTIL + SECOND)
        service = Service(load_site(folder / "site.yaml"), clock)
        await started(stack, InProcess(service))
        kiln = WatchedKiln(folder / "site.yaml", f"http://127.0.0.1:{port}/", record, service, clock, plc)

        async def is_up():
            return (
                service.site_status()["links"]["plc"]["state"] == "up" and (await kiln.get("refresh.js"))[0]
            )

        await eventually(is_up, timeout=90)
        yield kiln
