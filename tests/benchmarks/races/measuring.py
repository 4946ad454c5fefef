"""What the races share: interleaved rounds, whole-process timing, and the kiln that they run on."""

import os
import subprocess
import sys
import time
from collections import defaultdict
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil

from trimtab.models.manifest import Recipe
from trimtab.times import DAY, MINUTE
from trimtab_deploy.kiln import Kiln
from trimtab_training.train import train

COMMAND = Path(sys.executable).with_name("trimtab")
PEERS = Path(__file__).parents[1] / "peers"


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def interleaved(rounds, runners):
    """Each runner gives {measure: number}. Prints and returns {measure: {runner: median}}."""
    results = defaultdict(lambda: defaultdict(list))
    for _ in range(rounds):
        for name, run in runners.items():
            for measure, number in run().items():
                results[measure][name].append(number)
    for measure, by_runner in results.items():
        for name, numbers in by_runner.items():
            print(
                f"  {measure:28}{name:34}{np.median(numbers):9.4g}  ({min(numbers):.4g} to {max(numbers):.4g})",
                flush=True,
            )
    return {measure: {name: np.median(own) for name, own in by.items()} for measure, by in results.items()}


def ratio(medians, measure, ours, theirs):
    print(f"  => {measure}, {ours} over {theirs}: {medians[measure][ours] / medians[measure][theirs]:.2f}")


def cost_of(*command):
    """Wall time, and the process's own peak memory."""
    began, peak = time.perf_counter(), 0
    with subprocess.Popen(
        list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as process:
        while process.poll() is None:
            peak = max(peak, peak_megabytes(process.pid))
            time.sleep(0.005)
    assert process.returncode == 0, command
    return Cost(time.perf_counter() - began, peak)


def peak_megabytes(pid):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next((int(line.split()[1]) * 1024 / 1e6 for line in lines if line.startswith("VmHWM")), 0)


def cpu_seconds(pid):
    """Of all its threads, to the nanosecond: the usual counters tick only every 10 ms."""
    tasks = [Path(f"/proc/{pid}/task/{thread.id}/schedstat") for thread in psutil.Process(pid).threads()]
    if not tasks[0].exists():
        return sum(psutil.Process(pid).cpu_times()[:2])
    return sum(int(task.read_text().split()[0]) for task in tasks) / 1e9


def core_share(pid, seconds):
    before = cpu_seconds(pid)
    time.sleep(seconds)
    return (cpu_seconds(pid) - before) / seconds


@contextmanager
def started(*command, **environment):
    with subprocess.Popen(
        list(map(str, command)), env=os.environ | environment, stderr=subprocess.DEVNULL
    ) as process:
        try:
            yield process
        finally:
            process.kill()


@cache
def kiln_record():
    return Kiln(seed=11).record(60 * DAY, MINUTE)


@cache
def kiln_bundle(**recipe):
    return train(kiln_record(), Recipe(**recipe))
