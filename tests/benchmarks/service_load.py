"""The service's start-up time, memory and CPU, with so many sensors reading and writing one OPC UA server."""

import os
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import click
import psutil

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ["ORT_DISABLE_TELEMETRY"] = "1"


def bundle_with(tags):
    import numpy as np

    from tests.support.records import mill
    from trimtab_training.options import Options
    from trimtab_training.train import train

    record = mill()
    columns = [np.roll(record.tags.values[:, index % 4], 500 * (index // 4)) for index in range(tags)]
    table = replace(
        record.tags, names=tuple(f"tag{index}" for index in range(tags)), values=np.transpose(columns)
    )
    return train(replace(record, tags=table), Options())


@click.command(help=__doc__)
@click.option("--sensors", default=1)
@click.option("--tags", default=10, help="Of each sensor.")
@click.option("--seconds", default=30)
@click.option("--page", is_flag=True, help="Also serve the status page.")
def main(sensors, tags, seconds, page):
    from tests.support.mosquitto import Mosquitto
    from tests.support.plc import Plc
    from tests.support.site import Gateway, write_site, writing
    from tests.support.waiting import free_port

    bundle = bundle_with(tags)
    usual = dict(zip(bundle.manifest.tag_names, bundle.manifest.tag_centres.tolist(), strict=True))
    nodes = {f"{name}_{number}": value for number in range(sensors) for name, value in usual.items()}
    outputs = {
        f"{key}{number}": 0.0 for key in ("value", "quality", "heartbeat") for number in range(sensors)
    }
    with (
        tempfile.TemporaryDirectory() as scratch,
        Mosquitto(Path(scratch)) as broker,
        Plc(nodes | outputs) as plc,
    ):
        folder, settings = Path(scratch), {}
        for number in range(sensors):
            renamed(bundle, number).save(folder / f"model{number}")
            targets = {key: plc.node(f"{key}{number}") for key in ("value", "quality", "heartbeat")}
            settings[f"sensor{number}"] = {"model": f"model{number}", "scan": "1s", **writing(plc, **targets)}
        sources = {name: {"opcua": "plc", "node": plc.node(name)} for name in nodes}
        extra = {"page": {"port": free_port()}} if page else {}
        site = write_site(folder, broker.port, plc, bundle=bundle, sensors=settings, tags=sources, **extra)
        began = time.monotonic()
        with Gateway(site) as gateway:
            ready, process = time.monotonic() - began, psutil.Process(gateway.process.pid)
            start_cpu = sum(process.cpu_times()[:2])
            time.sleep(5)
            before, missed_before = sum(process.cpu_times()[:2]), missed(gateway.status())
            time.sleep(seconds)
            cpu, memory = sum(process.cpu_times()[:2]) - before, process.memory_info().rss
            status = gateway.status()
            gateway.stop()
    click.echo(
        f"{sensors} sensors of {len(bundle.manifest.members)} members: ready in {ready:.2f} s "
        f"({start_cpu:.2f} s of CPU), {memory / 1e6:.0f} MB, {100 * cpu / seconds:.2f}% of a core, "
        f"{missed(status) - missed_before} missed scans; problems: {status['problems'][:3]}"
    )


def missed(status):
    return sum(sensor["missed_scans"] for sensor in status["sensors"].values())


def renamed(bundle, number):
    """A bundle of its own, with tags of its own, so that sensors share nothing."""
    import json

    text = bundle.manifest.model_dump_json()
    for name in bundle.manifest.tag_names:
        text = text.replace(json.dumps(name), json.dumps(f"{name}_{number}"))
    manifest = type(bundle.manifest).model_validate_json(text)
    return replace(bundle, manifest=manifest.model_copy(update={"id": f"model{number}"}))


if __name__ == "__main__":
    main()
