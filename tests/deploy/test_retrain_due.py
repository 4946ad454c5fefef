import asyncio
import sys
from contextlib import AsyncExitStack
from pathlib import Path

import yaml

from trimtab.models.manifest import Recipe
from trimtab.service.clock import SteppedClock
from trimtab.service.service import Service
from trimtab.site.load import load_site
from trimtab.times import DAY, MINUTE
from trimtab_deploy.demo.run import InProcess
from trimtab_deploy.kiln import START, TAGS, Kiln
from trimtab_deploy.rig.parts import started, until
from trimtab_deploy.rig.plc import Plc
from trimtab_deploy.rig.site import MODEL, SENSOR, write_site
from trimtab_training.train import train

TRIMTAB = Path(sys.executable).with_name("trimtab")
SCAN, HISTORY, BLOCK = 30 * MINUTE, 6 * DAY, 40


async def test_only_a_sensor_that_is_due_and_allowed_gets_a_candidate(run, tmp_path):
    kiln = Kiln(revision_every=None)
    train(kiln.record(HISTORY, SCAN), Recipe(strategy="recent-error", block=BLOCK)).save(tmp_path / MODEL)
    live = kiln.record(HISTORY + (BLOCK + 10) * kiln.lab_every, SCAN)
    labs = dict(zip(live.labs.sample_times.tolist(), live.labs.values.tolist(), strict=True))
    async with AsyncExitStack() as stack:
        plc = await started(stack, Plc())
        site = write_site(tmp_path, plc_port=plc.port, broker_port=0, page_port=0, scan=SCAN)
        settings = yaml.safe_load(site.read_text())
        del settings["mqtt"], settings["page"]
        settings["sensors"]["barred"] = {"model": MODEL, "scan": "30min", "retrain": False}
        site.write_text(yaml.safe_dump(settings))
        assert "not running" in run(TRIMTAB, "retrain-due", site, code=3)

        clock = SteppedClock(START + HISTORY - 1000)
        service = (await started(stack, InProcess(Service(load_site(site), clock)))).service
        await until(lambda: service.site_status()["links"]["plc"]["connected"], "the PLC")
        assert "No sensor is due" in await asyncio.to_thread(run, TRIMTAB, "retrain-due", site)
        for time, row in list(zip(live.tags.times.tolist(), live.tags.values.tolist(), strict=True))[
            HISTORY // SCAN :
        ]:
            await plc.show(dict(zip(TAGS, row, strict=True)))
            await clock.advance(time - clock.now())
            for sensor in service.sensor_names() if time in labs else ():
                await service.request("lab_add", sensor=sensor, sample_time=time, value=labs[time])
        before = service.sensor_status(SENSOR)
        assert before["retrain"]["due"]
        assert service.sensor_status("barred")["retrain"]["due"]

        output = await asyncio.to_thread(run, TRIMTAB, "retrain-due", site)
        after = service.sensor_status(SENSOR)
        assert after["candidate"]["id"] in output
        assert after["model"]["id"] == before["model"]["id"]
        assert not after["retrain"]["due"]
        assert service.sensor_status("barred")["candidate"] is None
