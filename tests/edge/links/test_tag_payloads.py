import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from trimtab.links.mqtt.source_clock import SourceClock
from trimtab.links.mqtt.tags import TagTopics
from trimtab.links.mqtt.topics import Topics
from trimtab.links.settings import MqttSettings, MqttSource
from trimtab.links.state import LinkState
from trimtab.times import HOUR, SECOND, parse_time

NOW = parse_time("2026-03-01T12:00:00Z")


def receive(payload, field=None):
    topics = TagTopics(MqttSettings(), LinkState("mqtt", ""), lambda: NOW)
    topics.configure({"tag": MqttSource("topic", field)})
    return topics.receive("topic", payload)


@pytest.mark.parametrize(
    ("payload", "field", "value"),
    [
        (b"1.5", None, 1.5),
        (b" +01.50\r\n", None, 1.5),
        (b"true", None, 1),
        (b'{"value": 2, "time": "2026-03-01T13:00:00+01:00"}', None, 2),
        (b'{"value": 2, "time": %d}' % NOW, None, 2),
        (b'{"value": 2, "time": %d}' % (NOW // SECOND), None, 2),
        (b'{"feed": 3, "other": "text"}', "feed", 3),
        (b'{"a.b": 4, "a": {"b": 5}}', "a.b", 4),
        (b'{"a": {"b": {"value": 5}}}', "a.b", 5),
    ],
)
def test_the_forms_of_a_tag_message(payload, field, value):
    assert receive(payload, field)[:2] == ({"tag": value}, {})


@pytest.mark.parametrize(
    ("payload", "field", "fault"),
    [
        (b"NaN", None, "finite"),
        (b"1e999", None, "finite"),
        (b"9" * 400, None, "finite"),
        (b"null", None, "null"),
        (b'"12"', None, "text"),
        (b"[1]", None, "array"),
        (b"1,5", None, "neither"),
        (b"", None, "neither"),
        (b"[" * 100_000, None, "neither"),
        (b"1" * 300_000, None, "max_payload"),
        (b'{"feed": 1}', None, "`field`"),
        (b'{"feed": 1}', "fuel", "no field 'fuel'"),
        (b'{"value": 1, "quality": "Bad"}', None, "quality"),
        (b'{"value": 1, "time": "yesterday"}', None, "ISO 8601"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_faulty_message_fails_its_tag_and_says_why(payload, field, fault):
    message = receive(payload, field)
    assert math.isnan(message.values["tag"])
    assert fault in message.faults["tag"]


@given(st.binary())
def test_any_bytes_give_a_finite_value_or_a_fault(payload):
    message = receive(payload)
    assert math.isfinite(message.values["tag"]) != ("tag" in message.faults)


def test_a_backlog_is_fresh_only_where_it_reaches_the_present():
    clock = SourceClock()
    ages = range(600, -1, -1)
    assert [age for age in ages if clock.is_fresh(NOW - age * SECOND, NOW)] == [5, 4, 3, 2, 1, 0]


@pytest.mark.parametrize("skew", [-HOUR, HOUR])
def test_a_clock_that_is_an_hour_off_is_believed_and_its_backlog_is_not(skew):
    clock = SourceClock()
    fresh = [clock.is_fresh(NOW + skew + i * SECOND, NOW + i * SECOND) for i in range(6)]
    assert all(fresh[2:])
    assert clock.skew == skew
    assert not clock.is_fresh(NOW + skew + 6 * SECOND, NOW + 60 * SECOND)
    assert [clock.is_fresh(NOW + i * SECOND, NOW + i * SECOND) for i in range(61, 65)][-1]
    assert clock.skew == 0


def test_a_source_that_repeats_one_old_stamp_is_never_fresh():
    clock = SourceClock()
    assert not any(clock.is_fresh(NOW - HOUR, NOW + i * 100) for i in range(100))


@given(st.text(min_size=1).filter(lambda text: text.encode(errors="ignore").decode() == text))
def test_any_name_is_one_topic_level(name):
    topics = Topics(name)
    topic = topics.lab(name)
    assert topic.count("/") == 3
    assert not set(topic) & set("+#\0")
    assert topics.sensor_of_lab(topic) == name
