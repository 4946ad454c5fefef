"""What showing results costs: a two-year report, and the status page of 200 sensors. All times are CPU time.

python -m tests.benchmarks.showing
"""

import asyncio
import tempfile
import time
from pathlib import Path

import numpy as np

from tests.support.evidence import curved_plant, evidence_of
from tests.support.watched_kiln import SCAN, watched_kiln
from trimtab.page import server
from trimtab_training.report.results import write_evidence


def report(folder):
    tags, truth, values = curved_plant(0, count=4100)
    tags = np.column_stack([tags, np.random.default_rng(0).normal(size=(4100, 17))])
    evidence = evidence_of(values, truth, tags, scans_per_lab=263)
    began = time.process_time()
    write_evidence("", evidence, folder, None)
    seconds, size = time.process_time() - began, (folder / "report.html").stat().st_size
    print(
        f"{len(evidence.scans.times):,} scans, 4,000 labs: three files in {seconds:.2f} s; report {size / 1e6:.2f} MB"
    )


async def turns_while(work):
    """The milliseconds of each turn of the event loop: a scan that falls due waits for one at most."""
    task, turns = asyncio.create_task(work), []
    while not task.done():
        began = time.thread_time()
        await asyncio.sleep(0)
        turns.append(1000 * (time.thread_time() - began))
    assert task.result()[0] == 200
    return turns


async def page(folder):
    server.KEPT_SECONDS = 0
    async with watched_kiln(folder, sensors=[f"s{number}" for number in range(200)]) as kiln:
        await kiln.play(20 * SCAN)
        for path in ("", "?sensor=s7", "metrics", "health"):
            longest = [max(await turns_while(kiln.get(path))) for _ in range(15)]
            print(f"/{path:12} longest turn: median {np.median(longest):.2f} ms, worst {max(longest):.2f} ms")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        report(Path(scratch))
        asyncio.run(page(Path(scratch)))
