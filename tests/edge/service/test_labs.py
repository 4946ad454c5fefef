"""Each lab counts once, at its sample time, by whatever route and in whatever order it comes."""

import asyncio
import json
from datetime import timedelta

import numpy as np
import pytest

from tests.support.mqtt_client import MqttClient
from tests.support.plc import Plc
from tests.support.records import mill, mill_bundle
from tests.support.site import SENSOR, TRAINED_UNTIL, USUAL, same_state, serving, write_site
from tests.support.waiting import eventually
from trimtab.engine.fold import Fold
from trimtab.errors import UserError
from trimtab.links.messages import TagMessage
from trimtab.models.manifest import Recipe
from trimtab.service import lab_sources
from trimtab.store import checkpoints
from trimtab.times import DAY, HOUR, MINUTE, SECOND, format_time, to_datetime
from trimtab_training.options import Options
from trimtab_training.playback import Playback

QUALITIES = {"good": 192, "uncertain": 64, "bad": 0}


@pytest.fixture(autouse=True)
def quick_polls(monkeypatch):
    monkeypatch.setattr(lab_sources, "POLL_SECONDS", 0.02)


def fresh_site(folder, name, broker, **keys):
    (folder / name).mkdir()
    return write_site(folder / name, broker.port, **keys)


@pytest.mark.parametrize("strategy", ["auto", "recent-error", "replay"])
async def test_the_service_gives_the_backtests_predictions_through_a_restart(tmp_path, broker, strategy):
    bundle, record = mill_bundle(strategy), mill()
    site = write_site(tmp_path, broker.port, bundle=bundle)
    options = Options(Recipe(strategy=strategy), TRAINED_UNTIL, retrain=False)
    expected = Playback(record, bundle, options, retrains=False).scans
    lead_in = 120  # minutes of tags, which the backtest recalls from its record
    async with serving(site, TRAINED_UNTIL - lead_in * MINUTE) as rig:
        await rig.play(lead_in, labs=False)
        rig.sensor.live.engine.installed = None  # the backtest awaits labs only from here
        live = await rig.play(150)
    async with serving(site, rig.time) as rig:
        live += await rig.play(150)
    assert [p["time"] for p in live] == [format_time(time) for time in expected.times[:300]]
    for key, column in (("value", expected.values), ("low", expected.lows), ("high", expected.highs)):
        np.testing.assert_allclose([p[key] for p in live], column[:300], rtol=0, atol=1e-8)
    assert [QUALITIES[p["quality"]] for p in live] == expected.qualities[:300].tolist()
    assert [p["member"] for p in live] == [expected.member_ids[m] for m in expected.members[:300]]


@pytest.mark.parametrize("strategy", ["auto", "recent-error"])
async def test_a_correction_or_withdrawal_gives_the_state_of_a_run_without_the_mistake(
    tmp_path, broker, strategy
):
    labs, states = mill().labs, {}
    runs = {
        "right": lambda lab, value: None if lab == "lab207" else value,
        "wrong": lambda lab, value: value + {"lab204": 3.0, "lab207": -0.4}.get(lab, 0),
    }
    for name, spoil in runs.items():
        async with serving(fresh_site(tmp_path, name, broker, bundle=mill_bundle(strategy))) as rig:
            await rig.play(130, spoil=spoil)
            if name == "wrong":
                published = await rig.stored("predictions")
                assert not same_state(rig.learned(), states["right"])
                assert (await rig.lab(labs.sample_times[204], labs.values[204], "lab204"))[
                    "status"
                ] == "corrected"
                await rig.ask("lab_withdraw", id="lab207")
                assert (await rig.stored("predictions")).tolist() == published.tolist()
                assert {lab.status for lab in await rig.stored("labs") if lab.id == "lab204"} == {"accepted"}
                queue = await rig.stored("lab_windows")
                assert "lab207" not in queue.ids and queue.withdrawn.tolist() == [labs.sample_times[207]]
            states[name] = rig.learned()
    assert same_state(states["wrong"], states["right"])


async def test_labs_late_out_of_order_repeated_and_from_the_future(site):
    async with serving(site) as rig:
        predictions = await rig.play(200, labs=False)
        times = TRAINED_UNTIL + MINUTE * np.array([180, 100, 140])
        bias = rig.status()["bias"]
        for time in times:
            value = predictions[(time - TRAINED_UNTIL) // MINUTE - 1]["value"] + 0.15
            assert (await rig.lab(time, value))["status"] == "accepted"
            learned = rig.learned()
            assert (await rig.lab(time, value))["status"] == "duplicate"
            assert (await rig.lab(time, value, "the lab system's id"))["status"] == "duplicate"
            assert same_state(rig.learned(), learned)
        assert rig.status()["bias"] > bias
        future = await rig.lab(rig.time + HOUR, 10)
        assert future["status"] == "rejected" and "future" in future["reason"]
        unmatched = await rig.lab(TRAINED_UNTIL - DAY, 10)
        assert unmatched["status"] == "accepted" and "not learned from" in unmatched["reason"]
        assert same_state(rig.learned(), learned)

        queue, tags = await rig.stored("lab_windows"), mill().tags
        assert queue.sample_times.tolist() == times.tolist()
        np.testing.assert_array_equal(queue.windows[:, 0], tags.values[tags.times.searchsorted(times)])
        stored = await rig.stored("labs")
        assert [lab.status for lab in stored] == ["unmatched", "accepted", "accepted", "accepted"]
        assert [lab.value - lab.predicted for lab in stored[1:]] == pytest.approx([0.15] * 3)


async def test_a_corrected_sample_time_is_paired_again(site):
    async with serving(site) as rig:
        await rig.play(30, labs=False)
        await rig.lab(rig.time - 20 * MINUTE, 10, "L1")
        assert (await rig.lab(rig.time - 5 * MINUTE, 10, "L1"))["status"] == "corrected"
        tags = mill().tags
        expected = tags.values[tags.times.searchsorted(rig.time - 5 * MINUTE)]
        assert (await rig.stored("lab_windows")).windows[:, 0].tolist() == [expected.tolist()]


async def test_a_lab_before_the_checkpoints_affects_only_retraining(site, monkeypatch):
    monkeypatch.setattr(checkpoints, "SPACING", 1)
    async with serving(site) as rig:
        await rig.play(150)
        learned = rig.learned()
        assert "only retraining" in (await rig.ask("lab_withdraw", id="lab202"))["text"]
        assert same_state(rig.learned(), learned)
        assert "lab202" not in (await rig.stored("lab_windows")).ids


async def test_a_lab_that_the_model_was_trained_on_flags_it_when_withdrawn(site):
    labs = mill().labs
    async with serving(site) as rig:
        await rig.lab(labs.sample_times[150], labs.values[150], "old")
        assert rig.status()["model"]["flagged"] is None
        await rig.ask("lab_withdraw", id="old")
        with pytest.raises(UserError, match="has no lab 'odl'"):
            await rig.ask("lab_withdraw", id="odl")
    async with serving(site) as rig:
        assert "trained on lab old" in rig.status()["model"]["flagged"]


async def test_a_full_queue_drops_and_counts(tmp_path, broker):
    async with serving(write_site(tmp_path, broker.port, sensor={"queue_size": 10})) as rig:
        await rig.play(200)
        matched = [lab for lab in await rig.stored("labs") if lab.status != "unmatched"]
        assert rig.status()["queue"] == {"size": 10, "capacity": 10, "dropped": len(matched) - 10}
        assert (await rig.stored("lab_windows")).ids[-5:].tolist() == [lab.id for lab in matched[-5:]]


async def test_odd_messages_get_an_answer_that_names_the_fault(site, broker):
    time, topic = format_time(TRAINED_UNTIL), f"trimtab/mill/{SENSOR}/lab"
    cases = [
        (b"\xff\xfe", "not a JSON object"),
        (b"[" * 10_000, "not a JSON object"),
        ({"id": "a", "value": 10}, "sample_time is missing"),
        ({"id": "a", "sample_time": time}, "value is missing"),
        ({"id": "a", "sample_time": time[:-1], "value": 10}, "names no time zone"),
        ({"id": "a", "sample_time": 17, "value": 10}, "not an ISO 8601 time"),
        ({"id": "a", "sample_time": "0001-01-01T00:00:00+09:00", "value": 10}, "before 1970"),
        ({"id": "a", "sample_time": time, "value": "10,1"}, "finite number"),
        ({"id": "a", "sample_time": time, "value": True}, "finite number"),
        ({"id": "a", "sample_time": time, "value": float("nan")}, "finite number"),
        ({"id": "a", "sample_time": time, "value": 1e9}, "lab limits"),
        ({"id": "a\nb", "sample_time": time, "value": 10}, "printable"),
        ({"id": "a", "position": 5, "value": 10}, "position_tag"),
    ]
    with MqttClient(broker.port) as client:
        async with serving(site) as rig:
            await eventually(lambda: client.publish(topic, b"", 1) or client.received(f"{topic}/ack"))
            for payload, _ in [({"id": "first"}, ""), *cases]:
                client.publish(topic, payload, qos=1)
            client.publish("trimtab/mill/other/lab", {"id": 7, "sample_time": time, "value": 10}, qos=1)
            (other,) = await eventually(lambda: client.received("trimtab/mill/other/lab/ack"))
            assert (other["id"], other["status"]) == ("7", "rejected")
            for ack, (_, words) in zip(client.received(f"{topic}/ack")[-len(cases) :], cases, strict=True):
                assert ack["status"] == "rejected" and words in ack["reason"]
            assert await rig.stored("labs") == []


async def test_a_watched_folder(tmp_path, broker):
    drop = tmp_path / "drop"
    site = write_site(
        tmp_path, broker.port, sensor={"labs": {"folder": "drop", "format": {"timezone": "UTC"}}}
    )

    def put(name, text):
        (drop / ".partial").write_text(text)
        (drop / ".partial").rename(drop / name)

    async def ledger():
        return {lab.id: (lab.value, lab.status) for lab in await rig.stored("labs")}

    async with serving(site) as rig:
        await rig.play(20, labs=False)
        await eventually(lambda: "cannot be read" in str(rig.service.status()["problems"]))
        drop.mkdir()
        stamps = [to_datetime(rig.time - n * MINUTE).strftime("%Y-%m-%d %H:%M") for n in (9, 6, 3)]
        table = "id;sample_time;value\n" + "".join(f"L{n};{stamp};10,{n}\n" for n, stamp in enumerate(stamps))
        put("junk.csv", "nothing;of;use\n1;2;3\n")
        put("day.csv", table)
        await eventually(lambda: rig.status()["queue"]["size"] == 3)
        await eventually(lambda: "junk.csv" in str(rig.service.status()["problems"]))
        await rig.ask("lab_withdraw", id="L0")
        await rig.lab(rig.time - 6 * MINUTE, 9.9, "L1")
        before, learned = await ledger(), rig.learned()
        (drop / "junk.csv").unlink()

    async with serving(site, rig.time) as rig:
        put("again.csv", table.replace("10,0", "10,5"))
        await eventually(lambda: rig.status()["labs"]["counts"]["duplicate"] == 3)
        assert await ledger() == before and before["L0"][1] == "withdrawn"
        assert same_state(rig.learned(), learned)
        put("day.csv", table.replace("10,2", "10,3"))
        await eventually(lambda: rig.status()["labs"]["counts"]["corrected"] == 1)
        assert (await ledger())["L2"][0] == 10.3
    assert sorted(path.name for path in drop.iterdir()) == ["again.csv", "day.csv"]


async def test_labs_by_position(tmp_path, broker):
    labs = {"folder": ".", "format": {"position_tag": "depth"}}
    tags = {name: {"mqtt": "plant/all", "field": name} for name in (*USUAL, "depth")}
    async with serving(write_site(tmp_path, broker.port, sensor={"labs": labs}, tags=tags)) as rig:
        for minute, depth in enumerate([100, 101, 102, 102, 101, 102, 103, 104]):  # a stop and a reversal
            await rig.scan(depth=depth, temp=900.0 + minute)
        (tmp_path / "core.csv").write_text("depth,value\n102,10.1\n102.5,10.2\n")
        await eventually(lambda: rig.status()["queue"]["size"] == 2)
        queue = await rig.stored("lab_windows")
        assert queue.windows[:, 0, queue.layout.tags.index("temp")].tolist() == [902, 906]
        ack = await rig.service._requests.lab_message(
            SENSOR, json.dumps({"id": "x", "position": 200, "value": 10})
        )
        assert ack["status"] == "rejected" and "not seen passing" in ack["reason"]


async def test_labs_from_opc_ua_nodes(tmp_path):
    sampled = to_datetime(TRAINED_UNTIL + 2 * MINUTE)
    with Plc(USUAL | {"Lab": 10.1, "When": ("DateTime", sampled - timedelta(days=36500))}) as plc:
        nodes = {"server": "plc", "value": plc.node("Lab"), "sample_time": plc.node("When")}
        async with serving(write_site(tmp_path, None, plc, {"labs": {"opcua": nodes}})) as rig:
            await rig.clock.advance(5 * MINUTE)
            plc.set("When", sampled)
            await eventually(lambda: rig.status()["queue"]["size"] == 1)
            plc.set("Lab", 10.3)  # the next lab's value, typed before its time
            await asyncio.sleep(0.3)
            plc.set("When", sampled + timedelta(minutes=2))
            await eventually(lambda: rig.status()["queue"]["size"] == 2)
            assert [lab.value for lab in await rig.stored("labs")] == [10.1, 10.3]

            async def corrected():
                await rig.clock.advance(MINUTE)
                return rig.status()["labs"]["counts"]["corrected"]

            plc.set("Lab", 10.2)
            await eventually(corrected)
            assert [lab.value for lab in await rig.stored("labs")] == [10.1, 10.2]


@pytest.mark.parametrize("step", [0, -10 * SECOND])
async def test_a_lab_pairs_with_the_scan_at_its_sample_time_between_the_models_steps(tmp_path, broker, step):
    async with serving(write_site(tmp_path, broker.port, sensor={"scan": "1s"})) as rig:
        for second in range(1, 51):
            if second == 25:
                rig.clock.step(step)
            rig.service.plant.scanner.hear([TagMessage(USUAL | {"temp": 880.0 + second}, {})])
            await rig.clock.advance(SECOND)
        await eventually(lambda: rig.sensor.lag == 0)
        await rig.lab(rig.clock.now() - 20_500, 10)
        assert (await rig.stored("lab_windows")).windows[0, 0, -1] == 880 + 29


async def test_a_lab_that_the_engine_trips_over_changes_nothing(site, monkeypatch):
    async with serving(site) as rig:
        await rig.play(5, labs=False)
        learned = rig.learned()
        with monkeypatch.context() as patch:
            patch.setattr(Fold, "add", lambda *_: 1 / 0)
            assert (await rig.lab(rig.time, 10))["status"] == "rejected"
        assert await rig.stored("labs") == [] and same_state(rig.learned(), learned)
        assert (await rig.lab(rig.time, 10))["status"] != "duplicate"
