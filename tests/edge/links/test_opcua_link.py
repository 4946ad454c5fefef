import asyncio
import math
from datetime import UTC, datetime

import pytest
from asyncua import ua
from hypothesis import given
from hypothesis import strategies as st

from tests.support.links import opcua_link, running
from tests.support.plc import KINDS, Plc
from tests.support.proxy import Proxy
from tests.support.waiting import eventually, free_port
from trimtab.links.opcua.values import WHOLE_RANGES, Counter, fit
from trimtab.times import parse_time

TYPES = {"Float": 2.75, "Double": 2.75, "Int16": 3, "UInt32": 3, "Byte": 3}
SAMPLED = datetime(2026, 3, 1, 14, tzinfo=UTC)


@pytest.fixture(scope="module", params=KINDS)
def plc(request):
    tags = {f"T{i}": float(i) for i in range(30)} | {kind: (kind, 0) for kind in TYPES}
    tags |= {"Lab": 1.25, "Sampled": ("DateTime", SAMPLED), "Text": ("String", "2026-03-01T14:00:00")}
    options = {"max_nodes": 7, "hide_limits": True, "max_sessions": 5, "clock_offset": 3600}
    with Plc(tags, request.param, **options) as server:
        yield server


async def test_a_limit_that_the_server_does_not_state_is_found(plc):
    nodes = [plc.node(f"T{i}") for i in range(30)]
    async with running(opcua_link(plc.url)) as link:
        assert await link.write([(node, 100 + i) for i, node in enumerate(nodes)]) == [None] * 30
        assert (await link.read(nodes)).values.tolist() == list(range(100, 130))
    assert plc.sessions() == 0


async def test_writes_have_the_nodes_type_and_nothing_else(plc):
    async with running(opcua_link(plc.url)) as link:
        assert await link.write([(plc.node(kind), 2.75) for kind in TYPES]) == [None] * len(TYPES)
        for write in plc.write_log()[-len(TYPES) :]:
            assert (write["type"], write["value"], write["bare"]) == (
                write["name"],
                TYPES[write["name"]],
                True,
            )
        count = len(plc.write_log())
        unfit = [("Byte", 256), ("Double", math.nan), ("Float", 1e39), ("Text", 1), ("Absent", 1)]
        assert all(await link.write([(plc.node(name), value) for name, value in unfit]))
        assert len(plc.write_log()) == count


async def test_a_lab_comes_with_its_sample_time(plc):
    async with running(opcua_link(plc.url)) as link:
        lab = plc.node("Lab")
        assert await link.read_lab(lab, plc.node("Sampled")) == (1.25, parse_time("2026-03-01T14:00:00Z"))
        assert "names no time zone" in await link.read_lab(lab, plc.node("Text"))
        assert "no such node" in await link.read_lab(lab, plc.node("Absent"))
        assert "DateTime" in await link.read_lab(lab, lab)


async def test_the_servers_clock_is_reported(plc):
    async with running(opcua_link(plc.url)) as link:
        assert link.status()["clock_skew"] == pytest.approx(3600, abs=3)
        assert "ahead of this gateway's" in link.status()["warnings"][0]


async def test_a_node_named_by_index_follows_its_namespace(plc):
    async with running(opcua_link(plc.url)) as link:
        assert (await link.read(["ns=2;s=Lab"])).values[0] == 1.25
        await asyncio.to_thread(plc.swap_namespaces)

        async def value():
            return not (readings := await link.read(["ns=2;s=Lab"])).faults and readings.values[0]

        assert await eventually(value) == 1.25


async def test_broken_connections_leave_one_session(plc):
    with Proxy(plc.port) as proxy:
        async with running(opcua_link(f"opc.tcp://127.0.0.1:{proxy.port}")) as link:
            for count in range(1, 8):
                proxy.reset()

                async def reconnected(count=count):
                    await link.read([plc.node("Lab")])
                    return link.state.connects > count

                await eventually(reconnected)
            assert plc.sessions() == 1


async def test_with_no_server_calls_fail_at_once_and_say_why():
    async with running(opcua_link(f"opc.tcp://127.0.0.1:{free_port()}"), wait=False) as link:
        await eventually(lambda: link.state.reason == "connection refused")
        assert "connection refused" in (await link.read(["i=1"])).faults[0]
        assert "connection refused" in (await link.write([("i=1", 1)]))[0]


@given(st.integers(0, 2**70), st.sampled_from(list(WHOLE_RANGES)))
def test_a_counter_always_fits_and_always_moves(total, kind):
    now, then = fit(Counter(total), kind), fit(Counter(total + 1), kind)
    assert 0 <= now <= WHOLE_RANGES[kind][1]
    assert ua.ua_binary.variant_to_binary(ua.Variant(now, kind)) != ua.ua_binary.variant_to_binary(
        ua.Variant(then, kind)
    )
