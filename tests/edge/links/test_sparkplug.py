import pytest

from tests.support.links import RecordingLink, running
from tests.support.mosquitto import Mosquitto
from tests.support.mqtt_client import MqttClient
from tests.support.proxy import Proxy
from tests.support.sparkplug import Codec, metric
from tests.support.waiting import eventually
from trimtab.links.settings import SparkplugSource
from trimtab.links.sparkplug.codec import decode
from trimtab.links.sparkplug.remote_node import RemoteNode

SOURCES = {
    "speed": SparkplugSource("plant/edge", "Speed"),
    "inlet": SparkplugSource("plant/edge/kiln", "In/Temp"),
}
REBIRTH = "Node Control/Rebirth"


@pytest.fixture(scope="module")
def npm():
    with Codec() as codec:
        yield codec


@pytest.fixture
def tell(npm):
    """Gives a message to a node that was born with its device, and returns the values or faults."""
    node = RemoteNode(SOURCES)

    def send(kind, *metrics, **fields):
        path = "plant/edge" if kind[0] == "N" else "plant/edge/kiln"
        update = node.receive(kind, path, decode(npm.encode(*metrics, **fields)))
        return update and update.values | update.faults

    send("NBIRTH", metric("bdSeq", 7, "Int64"), metric("Speed", 3.5, alias=1), seq=0)
    assert send("DBIRTH", metric("In/Temp", -5, "Int16", alias=2), seq=1) == {"inlet": -5}
    return send


@pytest.mark.parametrize(
    ("kind", "value"),
    [("Int8", -128), ("Int16", -1), ("Int32", -(2**31)), ("Int64", -5), ("UInt8", 255), ("UInt16", 65535),
     ("UInt32", 2**32 - 1), ("UInt64", 2**40), ("Float", -1.5), ("Double", 0.1), ("Boolean", True)],
)  # fmt: skip
def test_each_numeric_type_arrives_by_its_alias(tell, kind, value):
    assert tell("NDATA", metric(1, value, kind), seq=2) == {"speed": value}


def test_a_data_message_with_no_type_takes_that_of_the_birth():
    node = RemoteNode(SOURCES)
    birth = bytes.fromhex("120b0a055370656564100120021800")  # Speed, alias 1, Int16, seq 0
    node.receive("NBIRTH", "plant/edge", decode(birth))
    minus_two = bytes.fromhex("1206100150feff031801")  # alias 1, int_value 65534, seq 1
    assert node.receive("NDATA", "plant/edge", decode(minus_two)).values == {"speed": -2}


def test_values_that_are_not_sound_and_present_are_not_taken(tell):
    stale = {"Quality": {"type": "Int32", "value": 500}}
    assert "quality is 500" in tell("NDATA", metric(1, 2.0, properties=stale), seq=2)["speed"]
    assert "null" in tell("NDATA", metric(1, None), seq=3)["speed"]
    assert "text" in tell("NDATA", metric(1, "2", "String"), seq=4)["speed"]
    assert tell("NDATA", metric(1, 2.0, isHistorical=True), seq=5) == {}


def test_a_member_of_a_user_defined_type_is_named_by_its_path(tell):
    instance = {"isDefinition": False, "templateRef": "Probe", "metrics": [metric("Temp", 9.5)]}
    assert tell("DDATA", metric("In", instance, "Template"), seq=2) == {"inlet": 9.5}


def test_a_new_birth_may_give_an_alias_to_another_metric(tell):
    tell("NBIRTH", metric("Other", 0, alias=1), metric("Speed", 3.5, alias=9), seq=0)
    assert tell("NDATA", metric(1, 99.0), metric(9, 4.0), seq=1) == {"speed": 4}


def test_deaths_fail_the_right_tags(tell):
    assert list(tell("DDEATH", seq=2)) == ["inlet"]
    assert tell("NDEATH", metric("bdSeq", 6, "Int64")) is None  # the will of an earlier connection
    assert "offline" in tell("NDEATH", metric("bdSeq", 7, "Int64"))["speed"]
    assert tell("NDATA", metric(1, 2.0), seq=3) is None


def test_the_sequence_wraps_and_a_gap_fails_every_tag(tell):
    for number in range(2, 260):
        assert tell("NDATA", metric(1, number), seq=number % 256) == {"speed": number}
    assert all("missed" in fault for fault in tell("NDATA", metric(1, 0.0), seq=9).values())


async def test_a_birth_is_asked_for_at_the_start_and_after_junk(tmp_path, npm):
    with Mosquitto(tmp_path) as broker, MqttClient(broker.port) as edge:
        async with running(RecordingLink(broker.port, SOURCES)) as link:
            for value in (1.0, 2.0):
                request = await eventually(lambda: edge.last("spBv1.0/plant/NCMD/edge"))
                assert npm.decode(request)["metrics"][REBIRTH]["value"] is True
                edge.publish("spBv1.0/plant/NBIRTH/edge", npm.encode(metric("Speed", value), seq=0))
                await eventually(lambda value=value: link.latest("speed") == value)
                edge.clear()
                edge.publish("spBv1.0/plant/NDATA/edge", b"\xff\xff\xff")
                await eventually(lambda: "not Sparkplug B" in str(link.latest("speed")))


async def test_the_gateway_as_an_edge_node(tmp_path, npm):
    with Mosquitto(tmp_path) as broker, MqttClient(broker.port) as host, Proxy(broker.port) as proxy:

        async def next_message(kind):
            topic = f"spBv1.0/plant/{kind}/kiln1"
            payload = npm.decode(await eventually(lambda: host.last(topic)))
            host.messages[:] = [message for message in host.messages if message.topic != topic]
            return payload.get("seq"), payload["metrics"]

        async with running(RecordingLink(proxy.port, sparkplug={"group": "plant"})) as link:
            sequence, birth = await next_message("NBIRTH")
            assert (sequence, birth["bdSeq"]["value"], birth[REBIRTH]["value"]) == (0, 0, False)
            assert (birth["lime/value"]["value"], birth["lime/quality"]["value"]) == (None, 0)

            for number, (quality, code, flag) in enumerate([("uncertain", 64, 500), ("good", 192, 192)], 1):
                link.publish_prediction("lime", {"value": 1.5, "low": 1, "high": 2, "quality": quality})
                sequence, data = await next_message("NDATA")
                assert (sequence, data["lime/value"]["value"], data["lime/quality"]["value"]) == (
                    number,
                    1.5,
                    code,
                )
                assert data["lime/value"]["properties"]["Quality"] == {"type": "Int32", "value": flag}

            host.publish("spBv1.0/plant/NCMD/kiln1", npm.encode(metric(REBIRTH, True, "Boolean")))
            sequence, birth = await next_message("NBIRTH")
            assert (sequence, birth["bdSeq"]["value"], birth["lime/value"]["value"]) == (0, 0, 1.5)

            proxy.reset()
            assert (await next_message("NDEATH"))[1]["bdSeq"]["value"] == 0
            assert (await next_message("NBIRTH"))[1]["bdSeq"]["value"] == 1
        assert (await next_message("NDEATH"))[1]["bdSeq"]["value"] == 1
