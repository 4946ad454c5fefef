"""Kills the service at random moments while labs arrive and models are installed, then checks what is left."""

import contextlib
import itertools
import random
import sqlite3
import threading
import time
from dataclasses import replace

import numpy as np

from tests.support.mqtt_client import MqttClient
from tests.support.records import START, mill, until
from tests.support.site import SENSOR, Gateway, same_state, write_site
from tests.support.waiting import wait_until
from trimtab.engine.engine import Engine
from trimtab.engine.settings import Settings
from trimtab.engine.watch import Row
from trimtab.errors import UserError
from trimtab.models.bundle import Bundle
from trimtab.models.lab_windows import Lab
from trimtab.models.manifest import Recipe
from trimtab.service.client import install_model
from trimtab.store import checkpoints
from trimtab.store.view import StoreView
from trimtab.times import MINUTE, format_time
from trimtab_training.options import Options
from trimtab_training.train import train

SCAN = 100  # ms
LAB = f"trimtab/mill/{SENSOR}/lab"


def quick_mill():
    """The mill with a row every scan, where it has one every minute."""

    def sooner(times):
        return START + (times - START) // (MINUTE // SCAN)

    tags, labs = mill().tags, mill().labs
    labs = replace(labs, sample_times=sooner(labs.sample_times), result_times=sooner(labs.result_times))
    return replace(mill(), tags=replace(tags, times=sooner(tags.times)), labs=labs)


def quick_bundle(seed=0, strategy="auto"):
    return train(quick_mill(), Options(Recipe(strategy=strategy, seed=seed), until(quick_mill(), 150)))


@contextlib.contextmanager
def repeating(work, pause):
    stop = threading.Event()

    def loop():
        for number in itertools.count():
            if stop.wait(pause):
                return
            work(number)

    thread = threading.Thread(target=loop)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join(120)


def sending_tags(client, pause=0.03):
    tags = mill().tags

    def send(number):
        row = tags.values[number % len(tags.values)].tolist()
        client.publish("plant/all", dict(zip(tags.names, row, strict=True)))

    return repeating(send, pause)


def run_kills(folder, broker, kills, seed=0):
    rng, sent = random.Random(seed), {}
    site = write_site(folder, broker.port, sensor={"scan": f"{SCAN}ms"}, bundle=quick_bundle())
    quick_bundle(seed=1).save(folder / "other")

    def send_lab(number):
        if number % 7 == 6:  # a correction
            lab = sent[f"L{number - 3}"]
        else:
            # The latest scans could still be on their way; the gateway's own clock is this one.
            lab = {"id": f"L{number}", "sample_time": format_time(int(time.time() * 1000) - 5 * SCAN)}
        sent[lab["id"]] = lab = lab | {"value": round(rng.gauss(10, 0.5), 3)}
        client.publish(LAB, lab, qos=1)

    def install(number):
        with contextlib.suppress(UserError, OSError):  # as when it is killed meanwhile
            install_model(site, None, folder / ("other", "seed")[number % 2], shadow=number % 3 == 0)

    with MqttClient(broker.port, f"{LAB}/ack") as client, sending_tags(client), Gateway(site) as gateway:
        wait_until(
            lambda: client.publish(LAB, b"", qos=1) or client.messages, what="the subscription to labs"
        )
        with repeating(send_lab, 0.25), repeating(install, 0.3):
            for _ in range(kills):
                time.sleep(rng.uniform(0.2, 1.2))
                gateway.kill()
                acknowledged = {
                    ack["id"] for ack in client.received(f"{LAB}/ack") if ack["status"] != "rejected"
                }
                with StoreView(folder / "state") as view:
                    assert acknowledged <= {lab.id for lab in view.labs(SENSOR)}
                gateway.start(wait=rng.random() < 0.8)
        wait_until(gateway.answers, 120)
        client.publish(LAB, {"id": "last"}, qos=1)
        client.wait_for(f"{LAB}/ack", lambda ack: ack["id"] == "last", timeout=600)
        status = gateway.sensor()
        gateway.stop()
    assert not list((folder / "state").glob("**/*damaged*"))
    return _check(folder / "state", sent, status)


def _check(state_dir, sent, status):
    with StoreView(state_dir) as view:
        labs, scans = view.labs(SENSOR), view.inputs(SENSOR)
        was_scanned = view.predictions(SENSOR)["member"] != ""  # at a start, none is until the tags have come
        (live,) = [model for model in view.models(SENSOR) if model.role == "live"]
        installs = [entry for entry in view.audit(SENSOR, limit=10**6) if entry.kind == "model"]
    assert {lab.id: lab.value for lab in labs} == {lab["id"]: lab["value"] for lab in sent.values()}

    offline = Engine(Bundle.load(live.path), Settings(scan=SCAN))
    times, rows = scans[was_scanned, 0].astype(np.int64), scans[was_scanned, 1:]
    offline.recall(times, rows)
    outcomes = []
    for lab in labs:
        scan = max(times.searchsorted(lab.sample_time, side="right") - 1, 0)
        window = offline.pair(lab.sample_time, Row(times[scan], rows[scan]))
        outcomes.append(offline.fold.add(Lab(lab.id, lab.sample_time, lab.result_time, lab.value, window)))
    with contextlib.closing(sqlite3.connect(state_dir / "state.db")) as connection:
        _, state = checkpoints.latest(connection, checkpoints.Key(SENSOR, live.id, "auto"))
    assert same_state(state, offline.fold.state())
    assert (status["model"]["id"], status["bias"]) == (live.id, offline.standing().bias)
    learned = sum(outcome.status == "accepted" for outcome in outcomes)
    return {"labs": len(labs), "learned from": learned, "model changes": len(installs) - 1}
