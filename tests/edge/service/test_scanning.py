"""When scans happen, what they read, and how a reload changes that."""

import asyncio
import math
import os
import signal
import socket

import pytest

from tests.support.mqtt_client import MqttClient
from tests.support.plc import Plc
from tests.support.site import SENSOR, USUAL, Gateway, same_state, serving, write_site, writing
from tests.support.waiting import eventually, wait_until
from trimtab.engine.engine import Engine
from trimtab.errors import SiteError
from trimtab.links.messages import TagMessage
from trimtab.service import host, tape
from trimtab.service.tags import Tag
from trimtab.site.settings import TagSettings
from trimtab.times import HOUR, MINUTE, SECOND

PREDICTION = f"trimtab/mill/{SENSOR}/prediction"


@pytest.mark.parametrize(
    ("gaps", "settings", "limit"),
    [
        ([], {}, MINUTE),
        ([100] * 5, {}, 3 * SECOND),
        ([10 * SECOND] * 5, {}, 30 * SECOND),
        ([10 * SECOND] * 5 + [HOUR], {}, 30 * SECOND),  # an outage is not a cadence
        ([1, 1, MINUTE] * 3, {}, 3 * MINUTE),  # nor is the spacing within a burst
        ([10 * MINUTE], {}, 30 * MINUTE),
        ([10 * SECOND] * 5, {"stale_after": "1s"}, SECOND),
    ],
)
def test_a_tag_goes_stale_by_its_own_cadence(gaps, settings, limit):
    tag, now = Tag(TagSettings(mqtt="a", scale=2, offset=1, **settings)), 0
    for gap in [0, *gaps]:
        tag.hear(now := now + gap, 3.0, None)
    assert tag.at(now + limit) == 7
    assert math.isnan(tag.at(now + limit + 1)) and "stale" in tag.fault
    tag.hear(now + limit + 2, 4.0, None)
    assert tag.at(now + limit + 2) == 9


def test_a_sparkplug_tag_may_be_silent():
    tag = Tag(TagSettings(sparkplug="group/node", metric="a"))
    tag.hear(0, 3.0, None)
    assert tag.at(1000 * HOUR) == 3


async def test_on_message_gives_one_scan_for_each_and_goes_bad_in_silence(tmp_path, broker):
    site = write_site(tmp_path, broker.port, sensor={"scan": "on_message"})
    with MqttClient(broker.port, PREDICTION) as client:
        async with serving(site) as rig:
            await eventually(lambda: client.publish("plant/all", USUAL) or client.messages)
            client.publish("plant/all", USUAL | {"temp": 800}, qos=1)
            for number in range(300):
                client.publish("plant/all", USUAL | {"temp": 880 + number / 10})
            await eventually(lambda: rig.status()["inputs"][-1]["value"] == 909.9)
            await eventually(lambda: len(client.messages) == rig.status()["scans"])
            stored = await rig.stored("inputs")
            assert stored[-301:, -1].tolist() == [800, *(880 + number / 10 for number in range(300))]
            values = [prediction["value"] for prediction in client.received(PREDICTION)[-300:]]
            assert values == sorted(set(values))

            scans = rig.status()["scans"]
            await rig.clock.advance(50 * SECOND)
            assert rig.status()["scans"] == scans
            await rig.clock.advance(20 * SECOND)
            await eventually(lambda: client.last(PREDICTION)["quality"] == "bad")
            assert "stale" in rig.status()["inputs"][0]["fault"]


async def test_the_first_row_of_history_waits_for_the_tags(tmp_path, broker):
    async with serving(write_site(tmp_path, broker.port, sensor={"scan": "1s"})) as rig:
        await rig.clock.advance(2 * SECOND)
        assert rig.status()["prediction"]["quality"] == "bad"
        rig.service.plant.scanner.hear([TagMessage(USUAL, {})])
        await rig.clock.advance(2 * SECOND)
        await rig.lab(rig.clock.now(), 10)
        assert (await rig.stored("lab_windows")).complete.tolist() == [True]


async def test_sensors_share_reads_writes_and_bundles(tmp_path):
    outputs = {f"{kind}{number}": 0.0 for kind in "VQH" for number in range(5)}
    with Plc(USUAL | outputs) as plc:
        sensors = {
            f"s{number}": {"model": "seed", "scan": "1min"}
            | writing(
                plc,
                **{key: plc.node(f"{key[0].upper()}{number}") for key in ("value", "quality", "heartbeat")},
            )
            for number in range(5)
        }
        async with serving(write_site(tmp_path, None, plc, sensors=sensors)) as rig:
            await eventually(lambda: rig.service.status()["links"]["plc"]["connected"])
            await rig.clock.advance(MINUTE)
            await rig.service.writes_done()
            link, calls = rig.service.host.links.opcua["plc"], []
            for name in ("read", "write"):
                real = getattr(link, name)
                setattr(
                    link,
                    name,
                    lambda items, real=real, name=name: calls.append((name, len(items))) or real(items),
                )
            await rig.clock.advance(MINUTE)
            await rig.service.writes_done()
            assert calls == [("read", 4), ("write", 10), ("write", 5)]
            assert len({id(sensor.live.model.bundle) for sensor in rig.service.plant.sensors.values()}) == 1


async def test_scans_that_cannot_be_made_are_skipped_and_counted(site):
    async with serving(site) as rig:
        await rig.scan()
        rig.clock._elapsed += 3 * MINUTE + 500  # as if the process had been held up
        await rig.clock.advance(0)
        status = rig.status()
        assert (status["scans"], status["missed_scans"], status["lateness_ms"]["max"]) == (2, 2, 500)


async def test_a_hung_disk_delays_no_scan(site, monkeypatch):
    monkeypatch.setattr(tape, "MAX_UNSAVED_SCANS", 10)
    async with serving(site) as rig:
        hang, release = socket.socketpair()
        with hang, release:
            stuck = asyncio.create_task(rig.service.host.keeper.run(hang.recv, 1))
            await asyncio.sleep(0)
            try:
                assert all(prediction["value"] for prediction in await rig.play(15, labs=False))
                assert rig.service.status()["store"]["dropped_scans"] == 5
            finally:
                release.send(b"!")
                await stuck
        assert len(await rig.stored("predictions")) == 10


async def test_a_fault_in_an_engine_gives_bad_and_goes_on(site, monkeypatch):
    async with serving(site) as rig:
        with monkeypatch.context() as patch:
            patch.setattr(Engine, "scan", lambda *_: 1 / 0)
            assert (await rig.scan())["reasons"] == ["internal_error"]
        assert (await rig.scan())["value"]
        assert "ZeroDivisionError" in str(rig.service.status()["problems"])


async def test_reload(tmp_path, broker, site):
    async with serving(site) as rig:
        await rig.play(120)
        learned, sound = rig.learned(), site.read_text()
        faults = {
            "unknown key": sound.replace("scan:", "scna:"),
            "which is not here": sound.replace("  temp:", "  temperature:"),
            "not a bundle": sound + "  new: {model: nowhere}\n",
            "does not fit": sound + "    strategy: replay\n",
            "only with a restart": sound.replace("state_dir: state", "state_dir: other"),
        }
        for words, text in faults.items():
            site.write_text(text)
            with pytest.raises(SiteError, match=f"(?s){words}.*Nothing was changed"):
                await rig.ask("reload")
            assert rig.service.sensor_names() == [SENSOR] and same_state(rig.learned(), learned)

        site.write_text(sound + "    inputs: {spare: {range: [0, 1]}}\n  new: {model: seed, scan: 1min}\n")
        assert await rig.ask("reload") == ["sensors.lime: inputs changed.", "sensors.new is added."]
        assert same_state(rig.learned(), learned)
        assert (await rig.play(1, labs=False))[0]["reasons"] == ["outside_range:spare"]
        assert rig.service.sensor_status("new")["scans"] == 1

        # Another strategy, scan period and connection: history and labs carry over.
        site.write_text(
            sound.replace("1min", "30s").replace("20s", "21s") + "    strategy: cluster-distance\n"
        )
        assert "sensors.new is removed." in await rig.ask("reload")
        await eventually(lambda: rig.service.status()["links"]["mqtt"]["connected"])
        assert (await rig.play(2))[-1]["reasons"] in ([], ["gap"])
        status = rig.status()
        assert (status["strategy"], status["missed_scans"], status["scans"]) == ("cluster-distance", 0, 125)
        assert rig.sensor.live.engine.fold.new_labs >= 10


async def test_the_watchdog_starves_when_a_scan_is_stuck(tmp_path, site, monkeypatch):
    address = f"trimtab-test-{os.getpid()}"
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind("\0" + address)
        manager.setblocking(False)
        monkeypatch.setenv("NOTIFY_SOCKET", "@" + address)
        monkeypatch.setenv("WATCHDOG_USEC", "40000")
        monkeypatch.setattr(host, "_STALL_MARGIN", 0.2)

        async def hear(seconds):
            return await asyncio.wait_for(asyncio.get_running_loop().sock_recv(manager, 100), seconds)

        async with serving(site) as rig:
            assert {await hear(30) for _ in range(3)} == {b"READY=1", b"WATCHDOG=1"}
            (group,) = rig.service.plant.scanner._groups.values()
            group._poll = asyncio.Event().wait
            advancing = asyncio.create_task(rig.clock.advance(MINUTE))
            await eventually(lambda: rig.status()["stalled"])
            with pytest.raises(TimeoutError):
                for _ in range(600):  # what was sent before runs out
                    await hear(0.3)
        assert await hear(30) == b"STOPPING=1"
        await advancing


def test_logs_suit_the_journal(site):
    log = site.parent / "service.log"
    log.touch()
    with Gateway(
        site, env=os.environ | {"JOURNAL_STREAM": f"{log.stat().st_dev}:{log.stat().st_ino}"}
    ) as gateway:
        gateway.ask("lab_add", sample_time=0, value=10, id="a\n<0>forged")
        site.write_text(site.read_text().replace("1min", "2min"))
        gateway.process.send_signal(signal.SIGHUP)
        wait_until(lambda: gateway.sensor()["scan"] == "2min")
        gateway.stop()
    lines = gateway.log().splitlines()
    assert {line[:3] for line in lines} == {"<6>", "<4>"}
    assert any(line.startswith("<4>lime: Lab a <0>forged is rejected") for line in lines)
