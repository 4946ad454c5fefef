"""Faults of PLCs and brokers, against the real service. One service lives through them all."""

import math
import signal
import time

import pytest

from tests.support.commissioning import USUAL
from tests.support.plc import DECOY, KINDS
from tests.support.sparkplug import Codec, metric
from tests.support.waiting import wait_until
from tests.support.wired_site import SCAN, SENSORS, WiredSite, at_once, outage
from trimtab.links.state import wall_clock
from trimtab.store.view import StoreView
from trimtab.times import HOUR, MINUTE, SECOND, format_time, parse_time

RIGHT = pytest.approx(1.5, abs=0.05)  # free lime at the usual tag values
JUNK = [(math.nan, "Double"), (math.inf, "Double"), (None, "Double"), ([850.0], "Double"), ("850", "String")]


@pytest.fixture(scope="module")
def started(tmp_path_factory):
    with WiredSite(tmp_path_factory.mktemp("site")) as site:
        site.wait_for("bad")
        site.status_with_no_peers = site.status()
        site.start_peers()
        yield site
        site.gateway.stop()


@pytest.fixture
def site(started):
    """No fault has a lasting effect, and no other tag's node is ever written."""
    started.wait_for("good")
    # Reading resumes a moment before writing, and a new fault in that moment would raise no new event.
    wait_until(lambda: all(started.sensor(kind)["writes"]["ok"] for kind in KINDS))
    started.client.wait_until_connected()
    started.client.clear()
    yield started
    started.sending = dict(USUAL)
    started.wait_for("good")
    for name in SENSORS:
        wait_until(lambda name=name: started.sensor(name)["prediction"]["value"] == RIGHT)
    for plc in started.plcs.values():
        assert not [write for write in plc.write_log() if write["decoy"] or not write["bare"]]


def beats(plc, count=2):
    before = len(plc.writes("heartbeat"))
    wait_until(lambda: len(plc.writes("heartbeat")) >= before + count)


def has_reason(site, name, reason):
    return reason in site.sensor(name)["prediction"]["reasons"]


def events(site, name):
    return [event["kind"] for event in site.client.received(f"trimtab/kiln1/{name}/events")]


def test_peers_that_are_absent_at_the_start(site):
    for name, link in site.status_with_no_peers["links"].items():
        assert (link["state"], bool(link["reason"])) == ("down", True)
        assert site.link(name)["state"] == "up"


@pytest.mark.parametrize("fault", ["restart", "freeze", "cut"])
def test_lost_plcs_fail_their_own_sensors_and_get_no_old_value(site, fault):
    begin, end = outage(site, fault, KINDS)
    begin()
    start = time.monotonic()
    site.wait_for("bad", KINDS)
    site.wait_for_scans("mqtt")
    site.wait_for("good", ["mqtt"])
    assert all("down" in site.faults(kind)["inlet_temp"] for kind in KINDS)
    time.sleep(max(0, 10 - (time.monotonic() - start)) if fault == "freeze" else 0)
    written = {kind: len(plc.writes("value")) for kind, plc in site.plcs.items()}
    start = time.monotonic()
    end()
    site.wait_for("good")
    for kind, plc in site.plcs.items():
        beats(plc)
        # One more than the scans since: a write that a frozen server already held cannot be called back.
        assert len(plc.writes("value")) - written[kind] <= (time.monotonic() - start) / SCAN + 2
        assert plc.sessions() == 1
        assert "write_failed" in events(site, kind)


@pytest.mark.parametrize("fault", ["restart", "freeze", "cut"])
def test_a_lost_broker_stops_no_write_and_gets_no_old_predictions(site, fault):
    begin, end = outage(site, fault, ["mqtt"])
    begin()
    start = wall_clock()
    site.wait_for("bad", ["mqtt"])
    for plc in site.plcs.values():
        beats(plc, 5)
    site.wait_for("good", KINDS)
    time.sleep(max(0, 10 - (wall_clock() - start) / SECOND) if fault == "freeze" else 0)
    back = wall_clock()
    end()
    site.wait_for("good")
    site.client.wait_for("trimtab/kiln1/mqtt/prediction", lambda p: parse_time(p["time"]) > back)
    times = [parse_time(prediction["time"]) for prediction in site.predictions("+")]
    unnoticed = 2 * SECOND if fault == "freeze" else 0  # these lay in the frozen broker's own buffer
    assert [t - start for t in times if start + unnoticed < t < back - SECOND] == []
    assert site.link("mqtt")["dropped"]["predictions with no broker"] > 0


def test_reordered_namespaces_never_give_another_tags_value(site):
    for _ in range(2):
        at_once(lambda plc: plc.swap_namespaces(), site.plcs.values())
        for kind, plc in site.plcs.items():
            site.wait_for("good", [kind])
            beats(plc)
            assert DECOY not in [tag["value"] for tag in site.sensor(kind)["inputs"]]
    assert all(p["value"] is None or p["value"] == RIGHT for p in site.predictions("+"))


@pytest.mark.parametrize("kind", KINDS)
def test_a_missing_or_retyped_tag_alone_is_bad_and_recovers(site, kind):
    plc = site.plcs[kind]
    plc.remove("inlet_temp")
    wait_until(lambda: site.faults(kind) == {"inlet_temp": "the server has no such node"})
    site.wait_for("good", set(SENSORS) - {kind})
    plc.add("inlet_temp", "850", "String")
    wait_until(lambda: "text" in site.faults(kind).get("inlet_temp", ""))
    assert site.sensor(kind)["prediction"]["quality"] != "good"
    plc.set("inlet_temp", 850, type="Int32")
    site.wait_for("good", [kind])
    plc.set("inlet_temp", 850.0, type="Double")


def test_fifty_reconnects_to_servers_with_five_sessions_and_two_nodes_a_call(site):
    for _ in range(50):
        before = {kind: site.link(kind)["connects"] for kind in KINDS}
        for kind in KINDS:
            site.proxies[kind].reset()
        wait_until(lambda before=before: all(site.link(kind)["connects"] > before[kind] for kind in KINDS))
    assert "TooManySessions" not in site.gateway.log()
    assert [plc.sessions() for plc in site.plcs.values()] == [1, 1]


@pytest.mark.parametrize("kind", KINDS)
def test_an_old_timestamp_is_good_and_a_doubtful_status_is_not(site, kind):
    plc = site.plcs[kind]
    for status in ("BadSensorFailure", "UncertainLastUsableValue"):
        plc.set("inlet_temp", 850.0, status=status)
        wait_until(lambda status=status: status in site.faults(kind).get("inlet_temp", ""))
        wait_until(lambda: plc.get("quality") != 192)
        assert site.sensor(kind)["prediction"]["quality"] != "good"
    plc.set("inlet_temp", 850.0, age=30 * 86_400)
    wait_until(lambda: plc.get("quality") == 192)


@pytest.mark.parametrize("name", SENSORS)
def test_junk_in_a_tag_is_never_good_and_never_reaches_the_stored_history(site, name):
    def put(value, type):
        if name == "mqtt":
            site.sending["inlet_temp"] = {"value": value}
        else:
            site.plcs[name].set("inlet_temp", value, type=type)

    for value, type in JUNK:
        put(value, type)
        wait_until(lambda: has_reason(site, name, f"failed:{name}_inlet_temp"))
        assert site.sensor(name)["prediction"]["quality"] != "good"
        assert list(site.faults(name)) == ["inlet_temp"]
        scanned = parse_time(site.sensor(name)["prediction"]["time"])
        site.gateway.ask("flush")
        with StoreView(site.folder / "state") as view:
            assert view.trace(name, scanned)["inputs"][f"{name}_inlet_temp"] is None
        put(850.0, "Double")
        site.wait_for("good", [name])
    if name != "mqtt":
        assert all(value == RIGHT for value in site.plcs[name].writes("value"))


def test_a_flat_line_is_never_good(site):
    for name in SENSORS:
        site.settings["sensors"][name]["inputs"] = {f"{name}_inlet_temp": {"frozen_after": "1s"}}
    site.reload()
    for name in SENSORS:
        wait_until(lambda name=name: has_reason(site, name, f"frozen:{name}_inlet_temp"))
        assert site.sensor(name)["prediction"]["quality"] != "good"
        del site.settings["sensors"][name]["inputs"]
    site.reload()


@pytest.mark.parametrize("kind", KINDS)
def test_a_refused_write_stops_the_heartbeat_and_is_not_tried_again(site, kind):
    plc = site.plcs[kind]
    plc.refuse("value")
    wait_until(lambda: "write_failed" in events(site, kind) and plc.get("quality") == 0)
    beat = len(plc.writes("heartbeat"))
    site.wait_for_scans(kind)
    assert len(plc.writes("heartbeat")) == beat
    plc.set("inlet_temp", 840.0)
    wait_until(lambda: site.sensor(kind)["prediction"]["value"] > 1.6)
    site.wait_for_scans(kind)
    written = len(plc.writes("value"))
    plc.refuse("value", False)
    beats(plc)
    assert min(plc.writes("value")[written:]) > 1.6
    plc.set("inlet_temp", 850.0)


@pytest.mark.parametrize("kind", KINDS)
def test_writes_follow_a_node_to_its_new_type(site, kind):
    plc = site.plcs[kind]
    for types in ({"value": "Double", "quality": "Byte", "heartbeat": "Boolean"}, {"heartbeat": "Int32"}):
        for name, type in types.items():
            plc.set(name, False if type == "Boolean" else 0, type=type)
        beats(plc, 4)
        latest = {write["name"]: write["type"] for write in plc.write_log() if write["accepted"]}
        assert latest | types == latest
        assert len(set(plc.writes("heartbeat")[-2:])) == 2


def test_retained_and_backlogged_tags_are_not_fresh(site):
    del site.sending["inlet_temp"]
    site.proxies["mqtt"].cut()
    site.wait_for("bad", ["mqtt"])
    site.client.publish("plant/inlet_temp", 850, qos=1, retain=True)
    site.proxies["mqtt"].mend()
    wait_until(lambda: site.link("mqtt")["dropped"].get("retained"))
    before = site.link("mqtt")["dropped"].get("backlog", 0)
    for age in range(60, 10, -1):
        site.client.publish(
            "plant/inlet_temp", {"value": 850, "time": format_time(wall_clock() - age * MINUTE)}
        )
    wait_until(lambda: site.link("mqtt")["dropped"].get("backlog", 0) >= before + 50)
    wait_until(lambda: list(site.faults("mqtt")) == ["inlet_temp"])
    assert site.sensor("mqtt")["prediction"]["quality"] != "good"

    site.sending["inlet_temp"] = lambda: {"value": 850, "time": format_time(wall_clock() - HOUR)}
    site.wait_for("good", ["mqtt"])
    assert any("behind this gateway's" in problem for problem in site.status()["problems"])
    site.client.publish("plant/inlet_temp", b"", qos=1, retain=True)


def test_a_denied_publish_shows_in_status(site):
    def set_rules(rules):
        (site.broker.folder / "acl").write_text(rules)
        site.broker.process.send_signal(signal.SIGHUP)

    def denials():
        return [problem for problem in site.status()["problems"] if "denies" in problem]

    set_rules("topic readwrite #\ntopic deny trimtab/kiln1/mqtt/prediction\n")
    (denial,) = wait_until(denials)
    assert "trimtab/kiln1/mqtt/prediction" in denial
    set_rules("topic readwrite #\n")
    site.proxies["mqtt"].reset()  # or wait ten seconds more for the next confirmed prediction
    wait_until(lambda: not denials())


def test_junk_huge_and_flooding_payloads_are_counted_while_scans_go_on(site):
    def dropped(cause):
        return site.link("mqtt")["dropped"].get(cause, 0)

    for payload, cause in [(b"\xff\x00{", "unreadable"), (b"1" * 20_000_000, "over max_payload")]:
        wait_until(lambda p=payload, c=cause: dropped(c) or site.client.publish("plant/meal_feed", p, qos=1))
    site.client.publish("trimtab/kiln1/mqtt/lab", b"\xff\x00{", qos=1)
    assert site.client.wait_for("trimtab/kiln1/mqtt/lab/ack")["status"] == "rejected"
    before = site.sensor("asyncua")
    for _ in range(30_000):
        site.client.paho.publish("plant/meal_feed", b"120")
    wait_until(lambda: dropped("over max_rate"))
    site.wait_for_scans("asyncua", 10)
    after = site.sensor("asyncua")
    assert after["missed_scans"] - before["missed_scans"] < after["scans"] - before["scans"]


def test_sparkplug_in_and_out(site):
    plain = site.settings["tags"]["mqtt_inlet_temp"]
    site.settings["tags"]["mqtt_inlet_temp"] = {"sparkplug": "plant/edge", "metric": "Inlet"}
    site.settings["mqtt"]["sparkplug"] = {"group": "plant"}
    site.client.paho.subscribe("spBv1.0/#")
    with Codec() as npm:

        def quality_out():
            data = site.client.received("spBv1.0/plant/NDATA/kiln1")[-3:]
            return {name: m["value"] for d in data for name, m in npm.decode(d)["metrics"].items()}.get(
                "mqtt/quality"
            )

        site.reload()
        site.client.wait_for("spBv1.0/plant/NCMD/edge")
        site.client.publish("spBv1.0/plant/NBIRTH/edge", npm.encode(metric("Inlet", 850.0, alias=4), seq=0))
        wait_until(lambda: quality_out() == 192)
        site.client.publish("spBv1.0/plant/NDATA/edge", npm.encode(metric(4, 840.0), seq=1))
        wait_until(lambda: (site.sensor("mqtt")["prediction"]["value"] or 0) > 1.6)
        site.client.publish("spBv1.0/plant/NDEATH/edge", npm.encode())
        wait_until(lambda: quality_out() in (0, 64))
        assert "offline" in site.faults("mqtt")["inlet_temp"]
    site.settings["tags"]["mqtt_inlet_temp"] = plain
    site.reload()
