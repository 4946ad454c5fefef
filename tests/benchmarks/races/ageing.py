"""The other commands, the page and the Python API, on a young site and on one with ten times its past."""

import asyncio
import shutil
import time
import urllib.request
from functools import partial

import pandas as pd

from tests.benchmarks.races.measuring import COMMAND, cost_of, interleaved, peak_megabytes
from tests.support.mosquitto import Mosquitto
from tests.support.records import LAB_EVERY, mill, mill_bundle
from tests.support.site import SENSOR, Gateway, serving, write_site
from tests.support.waiting import free_port, wait_until
from trimtab.times import format_time
from trimtab_training import api

SIZES = (500, 5000)  # labs, each with ten scans


async def _lived(folder, port, labs):
    folder.mkdir()
    site = write_site(folder, port, bundle=mill_bundle("auto"))
    async with serving(site, record=mill(labs + 250)) as rig:
        await rig.play(labs * LAB_EVERY)


def _timed(work):
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def _fetch(port):
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
            f"http://127.0.0.1:{port}/"
        ) as page:
            return page.read()
    except OSError:
        return None


def _round(lived, port, labs):
    folder, page = lived.with_name("copy"), free_port()
    shutil.rmtree(folder, ignore_errors=True)
    site = write_site(shutil.copytree(lived, folder), port, page={"port": page})
    queue, now = folder / "queue.npz", format_time(time.time_ns() // 10**6)
    commands = {
        "status": [site],
        "lab list": [site],
        "lab add": [site, "--sample-time", now, "--value", 10],
        "audit": [site],
        "queue export": [site, "--out", queue],
        "retrain": [folder / "seed", "--queue", queue, "--out", folder / "next"],
        "model install": [site, folder / "next"],
        "model rollback": [site],
        "reload": [site],
        "report": [site, "--from", "2020-01-01", "--to", "2025-01-01", "--out", folder / "report"],
    }
    began = time.perf_counter()
    with Gateway(site) as gateway:
        found = {"run, until ready": time.perf_counter() - began}
        found |= {name: cost_of(COMMAND, *name.split(), *rest).seconds for name, rest in commands.items()}
        wait_until(partial(_fetch, page))
        time.sleep(1.1)  # the page keeps an answer for a second
        found["status page"] = _timed(partial(_fetch, page))
        megabytes = peak_megabytes(gateway.process.pid)
    tags = mill(labs).tags
    frame = pd.DataFrame(tags.values, pd.to_datetime(tags.times, unit="ms", utc=True), tags.names)
    found["Model.predict"] = _timed(lambda: api.load(folder / "seed").predict(frame))
    assert (folder / "report" / SENSOR / "report.html").exists()
    return {f"s, {name}": seconds for name, seconds in found.items()} | {"MB, the service": megabytes}


def race(folder, arguments):
    with Mosquitto(folder) as broker:
        for labs in SIZES:
            asyncio.run(_lived(folder / str(labs), broker.port, labs))
        runners = {f"{labs} labs": partial(_round, folder / str(labs), broker.port, labs) for labs in SIZES}
        interleaved(arguments.rounds, runners)
