"""Clock steps, kills, a full disk and damaged files."""

import resource
import shutil
import sqlite3
import time
from contextlib import closing

import numpy as np
import pytest

from tests.support.kills import LAB, run_kills, sending_tags
from tests.support.mqtt_client import MqttClient
from tests.support.records import mill, mill_bundle
from tests.support.site import SENSOR, TRAINED_UNTIL, Gateway, same_state, serving, trimtab, write_site
from tests.support.waiting import eventually, wait_until
from trimtab.errors import SiteError
from trimtab.times import DAY, HOUR, MINUTE, format_time, parse_time


def window_at(time):
    return mill().tags.values[mill().tags.times.searchsorted(time)]


@pytest.mark.parametrize("step", [HOUR, -HOUR, 400 * DAY + 1234, -400 * DAY - 1234])
async def test_a_clock_step_changes_only_the_stamps(site, step):
    async with serving(site) as rig:
        steady = await rig.play(140, labs=False)
    shutil.rmtree(site.parent / "state")
    async with serving(site) as rig:
        stepped = await rig.play(100, labs=False)
        rig.clock.step(step)
        stepped += await rig.play(20, labs=False)
        await eventually(lambda: rig.sensor.lag == 0)
        status = rig.service.status()
        assert status["clock"] == {"steps": 1, "last_step_ms": step}
        assert "clock was stepped" in status["problems"][0]
        assert status["sensors"][SENSOR]["missed_scans"] == 0
    async with serving(site, rig.time + step) as later:
        for minutes_ago in (5, 50):  # after the step, and before it
            await later.lab(rig.time + step - minutes_ago * MINUTE, 10)
            queue = await later.stored("lab_windows")
            np.testing.assert_array_equal(queue.windows[-1, 0], window_at(rig.time - minutes_ago * MINUTE))
    assert (
        np.diff([parse_time(p["time"]) for p in stepped]).tolist()
        == [MINUTE] * 99 + [MINUTE + step] + [MINUTE] * 19
    )
    assert [(p["value"], p["quality"]) for p in stepped] == [(p["value"], p["quality"]) for p in steady[:120]]


async def test_a_gateway_that_boots_with_the_time_of_its_last_shutdown(site):
    """It was off for three hours, and learns the time a few minutes after its start."""
    async with serving(site) as rig:
        await rig.play(30, labs=False)
    stopped = rig.time
    async with serving(site, stopped + 1) as rig:
        rig.time = stopped + 3 * HOUR
        await rig.play(5, labs=False)
        rig.clock.step(3 * HOUR)
        await rig.play(1, labs=False)
        await eventually(lambda: rig.sensor.lag == 0)
        await rig.lab(stopped - 10 * MINUTE, 10)
        np.testing.assert_array_equal(
            (await rig.stored("lab_windows")).windows[0, 0], window_at(stopped - 10 * MINUTE)
        )
        assert "not learned from" in (await rig.lab(stopped + 3 * HOUR - 10 * MINUTE, 10))["reason"]


async def test_a_start_with_the_clock_behind_the_history(site):
    async with serving(site) as rig:
        await rig.play(30, labs=False)
    for _ in range(2):
        async with serving(site, TRAINED_UNTIL + 10 * MINUTE) as rig:
            (prediction,) = await rig.play(1, labs=False)
            assert prediction["time"] == format_time(TRAINED_UNTIL + 11 * MINUTE) and prediction["value"]
            assert rig.sensor.live.engine.watch.last_time == TRAINED_UNTIL + 11 * MINUTE


@pytest.mark.timeout(900)
def test_twenty_kills(tmp_path, broker):
    found = run_kills(tmp_path, broker, 20)
    assert found["learned from"] >= 5 and found["model changes"] >= 3


@pytest.mark.parametrize("from_the_start", [False, True])
def test_a_full_disk(tmp_path, broker, from_the_start):
    """A limit on the size of files makes every write fail, as a full disk does."""
    site = write_site(tmp_path, broker.port, sensor={"scan": "100ms"})
    full, free = (0, resource.RLIM_INFINITY), (resource.RLIM_INFINITY,) * 2
    limit = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, full)} if from_the_start else {}
    with (
        MqttClient(broker.port, "trimtab/#") as client,
        Gateway(site, **limit) as gateway,
        sending_tags(client),
    ):
        wait_until(lambda: client.publish(LAB, b"", qos=1) or client.received(f"{LAB}/ack"))
        resource.prlimit(gateway.process.pid, resource.RLIMIT_FSIZE, full)
        client.wait_for("trimtab/mill/+/prediction", lambda p: p["value"])
        now = format_time(int(time.time() * 1000))
        client.publish(LAB, {"id": "L1", "sample_time": now, "value": 10}, qos=1)
        assert "free space" in trimtab("lab", "add", site, "--sample-time", now, "--value", 9, exit_code=1)
        wait_until(lambda: gateway.status()["store"]["dropped_scans"])
        assert "free space" in str(gateway.status()["problems"])
        assert "L1" not in [ack["id"] for ack in client.received(f"{LAB}/ack")]
        assert gateway.sensor()["labs"]["last"] is None
        client.clear()
        client.wait_for("trimtab/mill/+/prediction", lambda p: p["value"])

        resource.prlimit(gateway.process.pid, resource.RLIMIT_FSIZE, free)
        assert client.wait_for(f"{LAB}/ack", lambda ack: ack["id"] == "L1")["status"] != "duplicate"
        wait_until(lambda: gateway.status()["store"]["error"] is None)
        bias = gateway.sensor()["bias"]
        gateway.stop()
        shutil.rmtree(tmp_path / "seed")
        gateway.start()
        assert (gateway.sensor()["labs"]["last"]["id"], gateway.sensor()["bias"]) == ("L1", bias)


async def with_two_models(site):
    mill_bundle(labs=190).save(site.parent / "newer")
    async with serving(site) as rig:
        await rig.ask("model_install", bundle=str(site.parent / "newer"))
        await rig.play(150)
        return rig, rig.learned(), await rig.stored("labs")


@pytest.mark.parametrize("file", ["state.db", "scans.db"])
async def test_a_database_that_is_all_junk(site, file):
    before, learned, labs = await with_two_models(site)
    (site.parent / "state" / file).write_bytes(junk := b"junk" * 5000)
    async with serving(site, before.time) as rig:
        assert rig.status()["model"]["id"] == mill_bundle(labs=190).manifest.id
        assert file == "state.db" or (same_state(rig.learned(), learned) and await rig.stored("labs") == labs)
        assert (await rig.play(3, labs=False))[-1]["value"]
        assert (await rig.lab(rig.time, 10))["status"] in ("accepted", "quarantined")
        assert "damaged" in str(rig.service.status()["problems"])
    assert (site.parent / "state" / f"{file}.damaged-1").read_bytes() == junk


async def test_labs_are_salvaged_from_a_damaged_database(site):
    before, learned, labs = await with_two_models(site)
    path = site.parent / "state" / "state.db"
    with closing(sqlite3.connect(path)) as connection:
        (page,) = connection.execute(
            "SELECT rootpage FROM sqlite_master WHERE name = 'checkpoints'"
        ).fetchone()
    with path.open("r+b") as file:
        file.seek((page - 1) * 4096)
        file.write(b"\xff" * 4096)
    async with serving(site, before.time) as rig:
        assert await rig.stored("labs") == labs
        assert len([entry for entry in await rig.stored("audit") if entry.kind == "lab"]) == len(labs)
        assert same_state(rig.learned(), learned)
        assert rig.service.status()["store"]["damaged_file"] == f"{path}.damaged-1"


async def test_a_damaged_bundle_gives_way_to_the_one_before(site):
    before, *_ = await with_two_models(site)
    models = site.parent / "state" / "models"
    newer, first = (
        models / bundle.manifest.id / "model.onnx" for bundle in (mill_bundle(labs=190), mill_bundle())
    )
    newer.write_bytes(b"junk")
    async with serving(site, before.time) as rig:
        assert (await rig.play(1))[0]["model"] == mill_bundle().manifest.id
        assert str(newer) in str(rig.service.status()["problems"])
    first.write_bytes(b"junk")
    async with serving(site, rig.time) as rig:  # the seed mends it
        assert (await rig.play(1))[0]["quality"] == "good"
    assert newer.read_bytes() == next(models.glob("*.damaged-1/model.onnx")).read_bytes() == b"junk"
    first.write_bytes(b"junk")
    shutil.rmtree(site.parent / "seed")
    with pytest.raises(SiteError, match="Put a sound bundle at"):
        async with serving(site, rig.time):
            pass


async def test_a_sensor_with_no_sound_bundle_does_not_stop_the_others(tmp_path, broker):
    mill_bundle(labs=190).save(tmp_path / "second")
    sensors = {
        name: {"model": model, "scan": "1min"} for name, model in ((SENSOR, "seed"), ("other", "second"))
    }
    site = write_site(tmp_path, broker.port, sensors=sensors)
    async with serving(site):
        pass
    shutil.rmtree(tmp_path / "state" / "models" / mill_bundle(labs=190).manifest.id)
    (tmp_path / "second").rename(tmp_path / "away")
    async with serving(site) as rig:
        assert (await rig.play(1))[0]["value"]
        assert rig.service.status()["not_running"] == ["other"]
        (tmp_path / "away").rename(tmp_path / "second")
        await rig.ask("reload")
        assert rig.service.sensor_names() == [SENSOR, "other"]


async def test_state_of_a_newer_format_is_refused_and_left_alone(site):
    async with serving(site):
        pass
    path = site.parent / "state" / "state.db"
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("PRAGMA user_version = 2")
    content = path.read_bytes()
    with pytest.raises(SiteError, match="has format 2"):
        async with serving(site):
            pass
    assert path.read_bytes() == content
