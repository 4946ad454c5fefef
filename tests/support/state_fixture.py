"""Writes a small state folder of today's format, for later versions to prove that they can read it."""

import asyncio
import json
import os
import shutil
import tempfile
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

FIXTURES = Path(__file__).parents[1] / "edge" / "store"


async def write(folder, port):
    from tests.support.records import mill_bundle
    from tests.support.site import serving, write_site
    from trimtab.store.database import FORMAT

    site = write_site(folder, port, bundle=mill_bundle(labs=40))
    async with serving(site) as rig:
        await rig.play(60)
        await rig.ask("lab_withdraw", id="lab202")
        expected = {"time": rig.time, "bias": rig.status()["bias"], "queue": rig.status()["queue"]["size"]}
    target = FIXTURES / f"format-{FORMAT}"
    shutil.rmtree(target, ignore_errors=True)
    shutil.copytree(folder / "state", target, ignore=shutil.ignore_patterns("*-journal"))
    (target / "expected.json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    from tests.support.mosquitto import Mosquitto

    with tempfile.TemporaryDirectory() as scratch, Mosquitto(Path(scratch)) as broker:
        asyncio.run(write(Path(scratch), broker.port))
