"""Writes a bundle for each kind of learner, a queue export and a state folder, in today's formats.

python -m tests.support.stored_formats

Later releases must open them all, so a fixture that exists is never written again: raise the format's version.
"""

import asyncio
import json
import shutil
import tempfile
from pathlib import Path

from tests.support.mosquitto import Mosquitto
from tests.support.records import column, mill, mill_bundle, play, until, warmed
from tests.support.site import serving, write_site
from trimtab.engine.engine import Engine
from trimtab.engine.settings import Settings
from trimtab.models.bundle import VERSION
from trimtab.models.lab_windows import QUEUE_VERSION, write_queue
from trimtab.store.database import FORMAT
from trimtab.times import MINUTE
from trimtab_training.survey import pair_labs

FIXTURES = Path(__file__).parents[1] / "fixtures"
LEARNERS = ("auto", "recent-error", "cluster-distance", "frozen", "replay")
LABS, QUEUED = 40, 20


def predictions(bundle, minutes):
    """From the end of its training on. The next lab arrives after ten minutes."""
    start = until(mill(), LABS)
    return column(
        play(warmed(Engine(bundle), mill(), start), mill(), start, start + minutes * MINUTE), "values"
    )


def write_bundles(target):
    for strategy in LEARNERS:
        mill_bundle(strategy, LABS).save(target / strategy)
    expected = {strategy: predictions(mill_bundle(strategy, LABS), 9).tolist() for strategy in LEARNERS}
    (target / "expected.json").write_text(json.dumps(expected) + "\n")


def write_export(target):
    labs = mill().labs.take(slice(LABS, LABS + QUEUED))
    write_queue(target, pair_labs(mill().tags, labs, mill_bundle(labs=LABS).manifest, Settings()))


def write_state(target):
    async def run(folder, port):
        async with serving(write_site(folder, port, bundle=mill_bundle("auto", LABS))) as rig:
            await rig.play(60)
            await rig.ask("lab_withdraw", id="lab202")
            return {"time": rig.time, "bias": rig.status()["bias"], "queue": rig.status()["queue"]["size"]}

    with tempfile.TemporaryDirectory() as scratch, Mosquitto(Path(scratch)) as broker:
        expected = asyncio.run(run(Path(scratch), broker.port))
        shutil.copytree(Path(scratch) / "state", target, ignore=shutil.ignore_patterns("*-journal"))
    (target / "expected.json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    writers = {
        f"sensor-{VERSION}": write_bundles,
        f"queue-{QUEUE_VERSION}.npz": write_export,
        f"state-{FORMAT}": write_state,
    }
    for name, write in writers.items():
        if not (FIXTURES / name).exists():
            write(FIXTURES / name)
