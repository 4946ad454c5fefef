"""Runs the service fast under random faults, and checks that its memory, threads and files stay level.

python -m tests.benchmarks.soak [--minutes 30]

The faults are the self-test's, less those that end the process. Whenever retraining is due, a new model is
trained and installed. The status page is read between faults.
"""

import argparse
import asyncio
import random
import statistics
import sys
import tempfile
import time
import urllib.request
from collections import Counter
from pathlib import Path

import psutil

from trimtab.times import DAY
from trimtab_deploy.kiln import Kiln
from trimtab_deploy.retraining import retrain_sensor
from trimtab_deploy.rig.parts import run_until_interrupted
from trimtab_deploy.rig.site import SENSOR
from trimtab_deploy.selftest.bench import open_bench
from trimtab_deploy.selftest.faults import FAULTS
from trimtab_deploy.selftest.run import play_fault

SURVIVABLE = [name for name in FAULTS if not name.startswith("The service is")]
# How far the last part's median may lie above the second part's. The first is for caches to fill.
ALLOWED_RISE = {"MB": 5.0, "threads": 1, "files": 2}
PARTS = 6


async def watch(process, samples):
    while True:
        memory = process.memory_info()
        samples.append(
            {
                "MB": (memory.rss - memory.shared) / 1e6,  # library pages come and go as the kernel pleases
                "threads": process.num_threads(),
                "files": process.num_fds(),
            }
        )
        await asyncio.sleep(1)


def read_page(port):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    for path in ("", "metrics"):
        with direct.open(f"http://127.0.0.1:{port}/{path}", timeout=30) as page:
            page.read()


async def soak(folder, minutes, scan, seed):
    chance, samples, played, failures = random.Random(seed), [], Counter(), []
    async with open_bench(folder, Kiln(seed=seed, revision_every=90 * DAY), scan) as bench:
        await bench.until_good()
        process = psutil.Process(bench.service.process.pid)
        watching = asyncio.create_task(watch(process, samples))
        end = time.monotonic() + 60 * minutes
        while time.monotonic() < end and bench.service.process.poll() is None:
            await asyncio.sleep(chance.uniform(0, 6))
            finding = await play_fault(bench, chance.choice(SURVIVABLE))
            played["faults"] += 1
            if not finding.passed:
                failures.append(finding)
                print(f"FAILED {finding.fault}: {finding.seen}", flush=True)
            await asyncio.to_thread(read_page, bench.page_port)
            if (await bench.sensor_status())["retrain"]["due"]:
                await asyncio.to_thread(retrain_sensor, bench.service.site, SENSOR, shadow=False)
                played["new models"] += 1
        watching.cancel()
        status = await bench.sensor_status()
        cores = sum(process.cpu_times()[:2]) / (60 * minutes)
    print(
        f"{minutes:g} min at a {scan} ms scan: {status['scans']} scans ({status['missed_scans']} missed), "
        f"{len(bench.acknowledged)} labs, {played['new models']} new models, "
        f"{played['faults']} faults ({len(failures)} mishandled), {cores:.0%} of a core"
    )
    tracebacks = bench.service.log.read_text().count("Traceback")
    print(f"{tracebacks} tracebacks in the service's log")
    return is_level(samples) and not failures and not tracebacks


def is_level(samples):
    size, level = len(samples) // PARTS, True
    print(f"Medians of {PARTS} equal parts of the run:")
    for measure, allowed in ALLOWED_RISE.items():
        series = [sample[measure] for sample in samples]
        medians = [statistics.median(series[part * size : (part + 1) * size]) for part in range(PARTS)]
        rising = medians[-1] - medians[1] > allowed
        print(f"{measure:>8}", *(f"{median:7.1f}" for median in medians), " RISING" if rising else " level")
        level &= not rising
    return level


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--scan", type=int, default=25, help="ms; a lab comes each 12 scans")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--keep", type=Path, help="a new folder in which to leave the state and the log")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        folder.mkdir(exist_ok=True)
        passed = run_until_interrupted(soak(folder.resolve(), options.minutes, options.scan, options.seed))
    sys.exit(0 if passed else 1)


if __name__ == "__main__":
    main()
