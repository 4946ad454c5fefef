"""MQTT message in to prediction out: trimtab, Node-RED and a bare script, on one bundle's graph.

The peers feed the graph each tag's present value and publish one member's output. They keep no history, judge
no quality and write no disk, so they do less than trimtab does.
"""

import json
import sys
import time
from contextlib import closing, contextmanager
from functools import partial

import numpy as np
import yaml

from tests.benchmarks.races.driver import Driver
from tests.benchmarks.races.measuring import (
    COMMAND,
    PEERS,
    core_share,
    interleaved,
    kiln_bundle,
    kiln_record,
    peak_megabytes,
    ratio,
    started,
)
from tests.support.mosquitto import Mosquitto
from tests.support.node_packages import install_packages
from trimtab.models.ensemble import graph_inputs

TOPIC_IN, TOPIC_OUT = "plant/all", "trimtab/race/lime/prediction"


def _model(folder):
    bundle = kiln_bundle()
    bundle.save(folder / "bundle")
    tags = [feature.tag for feature in graph_inputs(bundle.manifest.members)[0]]
    return {"GRAPH": str(folder / "bundle/model.onnx"), "FEATURE_TAGS": json.dumps(tags)}


def trimtab(folder, port):
    site = {
        "name": "race",
        "state_dir": "state",
        "mqtt": {"port": port, "max_rate": 10**6},  # its guard against floods would end the race early
        "tags": {name: {"mqtt": TOPIC_IN, "field": name} for name in kiln_bundle().manifest.tag_names},
        "sensors": {"lime": {"model": "bundle", "scan": "on_message"}},
    }
    _model(folder)
    (folder / "site.yaml").write_text(yaml.safe_dump(site))
    return started(COMMAND, "run", folder / "site.yaml")


def node_red(folder, port):
    home = PEERS / "node_red"
    install_packages(home)
    flow = [
        {"id": "tab", "type": "tab"},
        {"id": "broker", "type": "mqtt-broker", "broker": "127.0.0.1", "port": port, "cleansession": True},
        {"id": "in", "type": "mqtt in", "topic": TOPIC_IN, "datatype": "json", "wires": [["model"]]},
        {"id": "model", "type": "function", "func": (home / "predict.js").read_text(), "wires": [["out"]]},
        {"id": "out", "type": "mqtt out", "topic": TOPIC_OUT},
    ]
    flow[2:] = [node | {"z": "tab", "broker": "broker", "qos": "0", "x": 0, "y": 0} for node in flow[2:]]
    (folder / "flows.json").write_text(json.dumps(flow))
    program = home / "node_modules/node-red/red.js"
    return started(
        "node", program, "-u", folder, "-s", home / "settings.js", folder / "flows.json", **_model(folder)
    )


def bare_script(folder, port):
    return started(sys.executable, PEERS / "bare_script.py", port, TOPIC_IN, TOPIC_OUT, **_model(folder))


@contextmanager
def _driven(peer, folder):
    tags = kiln_record().tags
    rows = [dict(zip(tags.names, row, strict=True)) for row in tags.values[:5000].round(3).tolist()]
    with (
        Mosquitto(folder) as broker,
        peer(broker.folder, broker.port) as process,
        closing(Driver(broker.port, TOPIC_IN, TOPIC_OUT, rows)) as driver,
    ):
        driver.wait_for_answer()
        yield driver, process


def _round(peer, folder):
    with _driven(peer, folder) as (driver, process):
        resting = {
            "MB at rest": peak_megabytes(process.pid),
            "% of a core at rest": 100 * core_share(process.pid, 2),
        }
        driver.highest_rate(2)  # also warms up Node's compiler
        time.sleep(3)
        latencies = driver.latencies(100, 20)
        rate = driver.highest_rate(4)
        assert driver.has_value
        return {
            "p50 ms": np.median(latencies),
            "p99 ms": np.quantile(latencies, 0.99),
            "most a second": rate,
        } | resting


def race(folder, arguments):
    peers = {"trimtab": trimtab, "Node-RED": node_red, "bare script": bare_script}
    medians = interleaved(
        arguments.rounds, {name: partial(_round, peer, folder) for name, peer in peers.items()}
    )
    ratio(medians, "p99 ms", "trimtab", "Node-RED")
    ratio(medians, "most a second", "trimtab", "bare script")
    ratio(medians, "most a second", "trimtab", "Node-RED")
