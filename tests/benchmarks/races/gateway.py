"""The service on a PLC: one sensor at rest, one under load, and two hundred."""

import json
import shutil
import subprocess
import sys
import threading
import time
from dataclasses import replace

import numpy as np
import yaml

from tests.benchmarks.races.measuring import (
    COMMAND,
    PEERS,
    core_share,
    cost_of,
    interleaved,
    kiln_bundle,
    kiln_record,
    peak_megabytes,
    ratio,
)
from tests.support.mosquitto import Mosquitto
from tests.support.plc import Plc
from tests.support.site import Gateway
from tests.support.waiting import free_port
from trimtab.times import format_time
from trimtab_deploy.history_files import write_history
from trimtab_training.export import export

SENSORS = 200
OUTPUTS = ("value", "quality", "beat")


def _plc(sensors):
    tags = kiln_record().tags
    own = dict(zip(tags.names, tags.values[0].tolist(), strict=True)) | dict.fromkeys(OUTPUTS, 0.0)
    return Plc(
        {f"s{number}.{name}": value for number in range(sensors) for name, value in own.items()}, "node-opcua"
    )


def _site(folder, bundle, plc, broker, sensors, scan="1s", **keys):
    """Each sensor has a bundle of its own, as in a real plant, so that none can be shared."""
    shutil.rmtree(folder, ignore_errors=True)
    site = {"name": "race", "state_dir": "state", "mqtt": {"port": broker.port}, "tags": {}, "sensors": {}}
    site["opcua"] = {"plc": {"url": plc.url, "security": "none"}}
    for number in range(sensors):
        prefix, manifest = f"s{number}.", bundle.manifest
        members = tuple(
            member.model_copy(update={"features": tuple(_renamed(f, "tag", prefix) for f in member.features)})
            for member in manifest.members
        )
        tags = tuple(_renamed(tag, "name", prefix) for tag in manifest.tags)
        own = manifest.model_copy(update={"id": f"{number:012x}", "tags": tags, "members": members})
        seed = bundle.seed | {"model": np.array(own.id)}
        seed |= {key: np.array(own.tag_names) for key in seed if key.endswith(".tags")}
        replace(bundle, manifest=own, seed=seed).save(folder / f"s{number}")
        site["tags"] |= {name: {"opcua": "plc", "node": plc.node(name)} for name in own.tag_names}
        value, quality, beat = (plc.node(prefix + name) for name in OUTPUTS)
        write = {"opcua": "plc", "value": value, "quality": quality, "heartbeat": beat, "limits": [-99, 99]}
        site["sensors"][f"s{number}"] = {
            "model": f"s{number}",
            "scan": scan,
            "mode": "active",
            "write": write,
        }
    (folder / "site.yaml").write_text(yaml.safe_dump(site | keys))
    return Gateway(folder / "site.yaml")


def _renamed(thing, key, prefix):
    return thing.model_copy(update={key: prefix + getattr(thing, key)})


def _missed(gateway):
    sensors = gateway.status()["sensors"].values()
    assert all(sensor["prediction"]["value"] is not None and sensor["writes"]["ok"] for sensor in sensors)
    return sum(sensor["missed_scans"] for sensor in sensors)


def rest(folder, arguments):
    def run(**keys):
        gateway = _site(folder / "site", kiln_bundle(), plc, broker, 1, **keys)
        began = time.perf_counter()
        with gateway:
            ready = time.perf_counter() - began
            time.sleep(3)
            share, _ = core_share(gateway.process.pid, 15), _missed(gateway)
            return {
                "seconds until ready": ready,
                "% of a core": 100 * share,
                "MB": peak_megabytes(gateway.process.pid),
                "seconds for status": cost_of(COMMAND, "status", gateway.path).seconds,
                "seconds for --help": cost_of(COMMAND, "--help").seconds,
            }

    with _plc(1) as plc, Mosquitto(folder) as broker:
        interleaved(
            arguments.rounds, {"trimtab": run, "with the page": lambda: run(page={"port": free_port()})}
        )


def lateness(folder, arguments):
    """Over the last 256 scans, 50 ms apart."""
    record = kiln_record()
    record = replace(
        record, tags=replace(record.tags, names=tuple(f"s0.{name}" for name in record.tags.names))
    )
    tags, labs = write_history(record, folder)

    def work(gateway, stop):
        training = ["nice", COMMAND, "train", "--tags", tags, "--labs", labs, "--out", folder / "next"]
        while not stop.is_set():
            seed = ["--seed", str(time.time_ns() % 10**6)]
            with subprocess.Popen(
                training + seed, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
            ) as trainer:
                while trainer.poll() is None:
                    now = time.time_ns() // 10**6 - 100
                    value = gateway.status()["sensors"]["s0"]["prediction"]["value"]
                    gateway.ask("lab_add", sensor="s0", sample_time=now, value=value, id=format_time(now))
                    time.sleep(0.2)
            gateway.ask("model_install", sensor="s0", bundle=str(folder / "next"))

    def run(busy):
        with _site(folder / "site", kiln_bundle(), plc, broker, 1, "50ms") as gateway:
            time.sleep(1)
            stop = threading.Event()
            worker = threading.Thread(target=work if busy else lambda *_: None, args=(gateway, stop))
            worker.start()
            time.sleep(13)
            sensor = gateway.status()["sensors"]["s0"]
            stop.set()
            worker.join()
            assert not busy or sensor["model"]["id"] != f"{0:012x}", "no model was installed in time"
            late = {f"{name} lateness ms": ms for name, ms in sensor["lateness_ms"].items()}
            return late | {"missed scans": _missed(gateway)}

    with _plc(1) as plc, Mosquitto(folder) as broker:
        interleaved(
            arguments.rounds, {"at rest": lambda: run(False), "labs, training, installs": lambda: run(True)}
        )


def many(folder, arguments):
    twenty = kiln_bundle(strategy="recent-error", block=35)
    assert len(twenty.manifest.members) == 20
    (folder / "plain").mkdir()
    (folder / "plain/tags.json").write_text(json.dumps(twenty.manifest.tag_names))
    for member in twenty.manifest.members:
        inputs = len(member.features)
        (folder / f"plain/{member.id}.onnx").write_bytes(export([member.network], [range(inputs)], inputs))

    def ours(bundle):
        with _site(folder / "site", bundle, plc, broker, SENSORS) as gateway:
            time.sleep(5)
            before, share = _missed(gateway), core_share(gateway.process.pid, 20)
            found = {"CPU seconds a scan": share, "MB": peak_megabytes(gateway.process.pid)}
            for name, sensor in gateway.status()["sensors"].items():
                now, value = time.time_ns() // 10**6 - 100, sensor["prediction"]["value"]
                gateway.ask("lab_add", sensor=name, sample_time=now, value=value)
            found["MB after a lab each"] = peak_megabytes(gateway.process.pid)
            return found | {"missed scans": _missed(gateway) - before}

    def plain():
        command = [sys.executable, PEERS / "plain_script.py", plc.url, folder / "plain", str(SENSORS), "4"]
        scans = subprocess.run(command, capture_output=True, check=True, text=True).stdout.split()
        return {"CPU seconds a scan": np.median(np.array(scans[1:], float))}

    runners = {
        "trimtab, 20 members": lambda: ours(twenty),
        "trimtab, auto": lambda: ours(kiln_bundle()),
        "plain script": plain,
    }
    with _plc(SENSORS) as plc, Mosquitto(folder) as broker:
        medians = interleaved(arguments.rounds, runners)
    for name in list(runners)[:2]:
        ratio(medians, "CPU seconds a scan", name, "plain script")
