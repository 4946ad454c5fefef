import asyncio
import json
import subprocess
import time

import pytest
from amqtt.broker import Broker

from tests.support.links import RecordingLink, running, until_heard
from tests.support.mosquitto import Mosquitto
from tests.support.mqtt_client import MqttClient
from tests.support.proxy import Proxy
from tests.support.waiting import eventually, free_port
from trimtab.links.settings import MqttSource

SOURCES = {"inlet": MqttSource("plant/inlet")}
LAB, STATUS = "trimtab/kiln1/lime/lab", "trimtab/kiln1/status"


@pytest.fixture
def broker(tmp_path):
    with Mosquitto(tmp_path) as server:
        yield server


@pytest.fixture
def client(broker):
    with MqttClient(broker.port) as peer:
        yield peer


async def until_labs_arrive(link, client):
    await eventually(lambda: client.publish(LAB, {"id": "first"}) or link.labs)


async def test_the_same_defaults_serve_a_broker_that_speaks_only_3_1_1():
    port = free_port()
    anonymous = {"amqtt.plugins.authentication.AnonymousAuthPlugin": {"allow_anonymous": True}}
    broker = Broker(
        {"listeners": {"default": {"type": "tcp", "bind": f"127.0.0.1:{port}"}}, "plugins": anonymous}
    )
    await broker.start()
    client = await asyncio.to_thread(MqttClient(port).__enter__)
    try:
        async with running(RecordingLink(port, SOURCES)) as link:
            await until_heard(link, client, "plant/inlet", "inlet", 1.5)
            await until_labs_arrive(link, client)
            await eventually(lambda: link.publish_prediction("lime", {"value": 2}))
            await eventually(lambda: client.last("trimtab/kiln1/lime/prediction") == {"value": 2})
    finally:
        await asyncio.to_thread(client.__exit__)
        await broker.shutdown()


async def test_the_status_is_retained_and_the_last_will_replaces_it(broker, client):
    with Proxy(broker.port) as proxy:
        async with running(RecordingLink(proxy.port)) as link:
            link.publish_status({"links": {"plc": "up"}})
            await eventually(lambda: (client.last(STATUS) or {}).get("links") == {"plc": "up"})
            client.clear()
            proxy.reset()
            await eventually(
                lambda: [status["state"] for status in client.received(STATUS)] == ["offline", "online"]
            )
            assert client.last(STATUS)["links"] == {"plc": "up"}
    with MqttClient(broker.port) as newcomer:
        assert newcomer.wait_for(STATUS)["state"] == "offline"


@pytest.mark.parametrize("protocol", ["auto", "3.1.1"])
async def test_a_lab_stays_with_the_broker_until_it_is_stored(broker, client, protocol):
    async with running(RecordingLink(broker.port, protocol=protocol)) as link:
        await until_labs_arrive(link, client)
        link.disk_is_full = True
        client.publish(LAB, {"id": "unstored"}, qos=1)
        await eventually(lambda: "cannot be stored" in link.warnings())
    assert "unstored" not in [ack["id"] for ack in client.received(f"{LAB}/ack")]
    for number in range(50):  # more than a broker keeps in flight
        client.publish(LAB, {"id": number}, qos=1)
    broker.restart()
    async with running(RecordingLink(broker.port, protocol=protocol)) as link:
        await eventually(lambda: len(link.labs) == 51)
        assert [lab["id"] for _, lab in link.labs] == ["unstored", *range(50)]


async def test_a_retained_lab_is_not_replayed_and_a_huge_one_is_rejected(broker, client):
    client.publish(LAB, {"id": "retained"}, qos=1, retain=True)
    async with running(RecordingLink(broker.port)) as link:
        await eventually(lambda: link.state.dropped["retained"])
        client.publish(LAB, {"id": "x" * 20_000}, qos=1)
        assert (await eventually(lambda: client.last(f"{LAB}/ack")))["status"] == "rejected"
        assert link.labs == []


async def test_events_wait_through_an_outage_and_predictions_do_not(broker, client):
    link = RecordingLink(broker.port)
    for number in range(105):
        link.publish_event("lime", {"number": number})
        assert not link.publish_prediction("lime", {"value": number})
    async with running(link):
        await eventually(lambda: client.last("trimtab/kiln1/lime/events") == {"number": 104})
    assert len(client.received("trimtab/kiln1/lime/events")) == 100
    assert client.received("trimtab/kiln1/lime/prediction") == []
    assert link.status()["dropped"] == {"events with no broker": 5, "predictions with no broker": 105}


async def test_a_lab_may_be_sent_as_soon_as_the_link_is_up(broker, client):
    async with running(RecordingLink(broker.port)) as link:
        client.publish(LAB, {"id": "first"}, qos=1)
        await eventually(lambda: link.labs)


async def test_messages_that_waited_through_our_own_stall_are_not_fresh(broker, client):
    async with running(RecordingLink(broker.port, SOURCES, timeout="1s")) as link:
        await until_heard(link, client, "plant/inlet", "inlet", 1)
        client.publish("plant/inlet", 2)
        time.sleep(2)
        await until_heard(link, client, "plant/inlet", "inlet", 3)
        assert 2 not in link.seen("inlet")


async def test_a_reload_changes_the_subscriptions(broker, client):
    async with running(RecordingLink(broker.port, SOURCES)) as link:
        await until_heard(link, client, "plant/inlet", "inlet", 1)
        link.configure({"inlet": MqttSource("plant/other")}, ["lime"])
        client.publish("plant/inlet", 2)
        await until_heard(link, client, "plant/other", "inlet", 3)
        assert 2 not in link.seen("inlet")


async def test_a_subscription_that_an_access_file_silences_shows(tmp_path, monkeypatch):
    monkeypatch.setattr("trimtab.links.mqtt.inputs.SILENCE_NOTICE", 0)
    sources = SOURCES | {"feed": MqttSource("plant/feed")}
    rules = "topic readwrite trimtab/#\ntopic readwrite plant/feed\ntopic write plant/inlet\n"
    with Mosquitto(tmp_path, acl=rules) as broker, MqttClient(broker.port) as client:
        async with running(RecordingLink(broker.port, sources)) as link:
            client.publish("plant/inlet", 1)
            await until_heard(link, client, "plant/feed", "feed", 1)
            assert link.warnings().startswith("nothing heard from plant/inlet;")


async def test_a_denied_subscription_shows(tmp_path):
    files = subprocess.run(["dpkg", "-L", "mosquitto"], capture_output=True, text=True, check=True).stdout
    plugin = next(path for path in files.split() if path.endswith("dynamic_security.so"))
    rules = {"defaultACLAccess": {"subscribe": False, "publishClientSend": True}}
    (tmp_path / "rules.json").write_text(json.dumps(rules))
    with Mosquitto(
        tmp_path, extra=f"plugin {plugin}\nplugin_opt_config_file {tmp_path}/rules.json"
    ) as broker:
        async with running(RecordingLink(broker.port, SOURCES)) as link:
            await eventually(lambda: "denies subscribing to plant/inlet" in link.warnings())
            await eventually(lambda: "denies subscribing to trimtab/kiln1/+/lab" in link.warnings())
