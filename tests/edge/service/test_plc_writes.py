"""The PLC gets the present or nothing."""

import math
from itertools import pairwise

import pytest

from tests.support.plc import Plc
from tests.support.site import OUTPUT_TAGS, USUAL, serving, write_site, writing
from tests.support.waiting import eventually
from trimtab.links.messages import TagMessage
from trimtab.times import MINUTE


@pytest.fixture(scope="module")
def server():
    with Plc(OUTPUT_TAGS) as running:
        yield running


@pytest.fixture
def plc(server):
    for name in OUTPUT_TAGS:
        server.refuse(name, False)
        server.set(name, 0)
    seen = len(server.writes())

    def news():
        nonlocal seen
        writes, start = server.writes(), seen
        seen = len(writes)
        return [name if name != "Q" else f"Q{value}" for name, value in writes[start:]]

    server.news = news
    return server


def site_for(folder, broker, plc, **keys):
    tags = {name: {"mqtt": "plant/all", "field": name} for name in USUAL}
    return write_site(folder, broker.port, plc, writing(plc, **keys), tags=tags)


async def test_the_order_of_writes(tmp_path, broker, plc):
    async with serving(site_for(tmp_path, broker, plc)) as rig:
        await rig.play(1)
        assert plc.news() == ["V", "Q64", "H"]
        while (await rig.play(1))[0]["quality"] != "good":
            plc.news()
        assert plc.news() == ["V", "Q192", "H"]
        await rig.play(1)
        assert sorted(news := plc.news()) == ["H", "Q192", "V"] and news[-1] == "H"
        await rig.scan(spare=math.nan)
        assert plc.news() == ["Q64", "V", "H"]
        value, beat = plc.get("V"), plc.get("H")
        for _ in range(2):
            await rig.scan(temp=math.nan, feed=math.nan)
            assert plc.news() == ["Q0", "H"]
        assert (plc.get("V"), plc.get("H")) == (value, beat + 2)
        await rig.play(1)
        plc.news()
    assert plc.news() == ["Q0"]


async def test_a_quality_left_by_a_killed_run_falls_before_the_value(tmp_path, broker, plc):
    plc.set("Q", 192)
    async with serving(site_for(tmp_path, broker, plc)) as rig:
        await rig.scan()
        assert plc.news() == ["Q64", "V", "H"]


async def test_modes_change_by_reload(tmp_path, broker, plc):
    async with serving(site_for(tmp_path, broker, plc, mode="shadow")) as rig:

        async def scan_in(mode):
            site_for(tmp_path, broker, plc, mode=mode)
            await rig.ask("reload")
            assert (await rig.play(1))[0]["quality"] == "uncertain"
            return plc.news()

        assert await scan_in("shadow") == []
        assert sorted(await scan_in("commission")) == ["H", "Q0", "V"]
        assert await scan_in("active") == ["V", "Q64", "H"]
        assert "Q0" not in await scan_in("active")
        assert await scan_in("shadow") == ["Q0"]
        modes = [entry.detail["mode"] for entry in await rig.stored("audit") if entry.kind == "mode"]
        assert modes[::-1] == ["shadow", "commission", "active", "shadow"]
    assert plc.news() == []


async def test_limits_and_rate_limit_hold_through_a_bad_spell_and_a_restart(tmp_path, broker, plc):
    site = site_for(tmp_path, broker, plc, limits=[0, 10.5], rate_limit={"change": 0.2, "per": "2min"})
    start = len(plc.writes("V"))
    async with serving(site) as rig:
        await rig.scan(temp=860)
        assert "rate_limited" in (await rig.scan(temp=940))["reasons"]
        for _ in range(5):
            await rig.scan(temp=math.nan, feed=math.nan)
        await rig.scan(temp=941)
    async with serving(site, rig.time) as rig:
        for minute in range(20):
            prediction = await rig.scan(temp=942 + minute / 10)
        assert (prediction["value"], plc.get("V"), plc.get("Q")) == (10.5, 10.5, 64)
        assert "clamped" in prediction["reasons"]
    values = plc.writes("V")[start:]
    assert max(abs(b - a) for a, b in pairwise(values)) == pytest.approx(0.1)


async def test_a_refused_value_stops_the_heartbeat_and_is_not_tried_again(tmp_path, broker, plc):
    async with serving(site_for(tmp_path, broker, plc)) as rig:
        await rig.play(2)
        plc.refuse("V")
        beat = plc.get("H")
        await rig.play(1)
        plc.news()
        assert (await rig.play(3))[-1]["value"] is not None
        assert set(plc.news()) == {"Q0"} and plc.get("H") == beat
        assert any("writes fail" in problem for problem in rig.service.status()["problems"])
        plc.refuse("V", False)
        (now,) = await rig.play(1)
        assert plc.news() == ["V", f"Q{plc.get('Q')}", "H"] and plc.get("Q") > 0
        assert plc.get("V") == now["value"]
        kinds = [event.kind for event in await rig.stored("events") if event.kind.startswith("write")]
        assert kinds == ["write_restored", "write_failed"]


async def test_a_frozen_plc_delays_no_scan_and_gets_no_backlog(tmp_path, broker, plc):
    async with serving(site_for(tmp_path, broker, plc)) as rig:
        await rig.scan()
        plc.news()
        plc.freeze()
        try:
            for minute in range(10):
                rig.service.plant.scanner.hear([TagMessage(USUAL | {"temp": 901.0 + minute}, {})])
                await rig.clock.advance(MINUTE)
        finally:
            plc.thaw()
        assert (rig.status()["scans"], rig.status()["missed_scans"]) == (11, 0)
        await eventually(lambda: plc.get("V") == rig.status()["prediction"]["value"])
        assert plc.news().count("V") <= 2  # the one that was on its way, and the present
