"""The page, the metrics and the health endpoint of a real service, which reads a real OPC UA server."""

import asyncio
import json
import re
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, asynccontextmanager

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.support.browser import MARKUP, open_page
from tests.support.waiting import eventually
from tests.support.watched_kiln import SCAN, watched_kiln
from trimtab.errors import UserError
from trimtab.page import server
from trimtab.page.attention import health
from trimtab.page.metrics import exposition
from trimtab.page.site_page import site_page
from trimtab.site.settings import PageSettings
from trimtab.times import HOUR

COLOURS = """() => [...document.querySelectorAll("#view *")].flatMap(element => {
  const style = getComputedStyle(element);
  return [style.color, style.backgroundColor, style.stroke, style.fill, style.borderLeftColor];
})"""


@pytest.fixture(autouse=True)
def fresh_answers(monkeypatch):
    monkeypatch.setattr(server, "KEPT_SECONDS", 0)


@asynccontextmanager
async def browser(url):
    """Runs each step on the browser's own thread, while the service goes on."""
    loop = asyncio.get_running_loop()
    with ThreadPoolExecutor(1) as thread:
        stack = ExitStack()
        page = await loop.run_in_executor(thread, stack.enter_context, open_page(url, expect_errors=True))
        try:
            yield lambda step: loop.run_in_executor(thread, step, page)
        finally:
            await loop.run_in_executor(thread, stack.close)


def is_grey(page):
    return all(len(set(re.findall(r"\d+", colour)[:3])) <= 1 for colour in page.evaluate(COLOURS))


def samples(text):
    families = list(text_string_to_metric_families(text))
    assert len({family.name for family in families}) == len(families)
    return [sample for family in families for sample in family.samples]


async def metric(kiln, name, **labels):
    found = samples((await kiln.get("metrics"))[1])
    return [each.value for each in found if each.name == name and labels.items() <= each.labels.items()]


async def test_the_page_is_grey_until_something_needs_attention_and_says_when_it_is_stale(tmp_path):
    async with watched_kiln(tmp_path, renamed={"cooler_pressure": MARKUP}) as kiln:
        await kiln.play(8 * HOUR)
        async with browser(kiln.url) as look:
            value = kiln.service.sensor_status("free_lime")["prediction"]["value"]
            shown = await look(lambda page: page.inner_text(".tiles dd"))
            assert float(shown.split()[0]) == pytest.approx(value, abs=1e-3)
            assert MARKUP in await look(lambda page: page.locator("td").all_inner_texts())
            assert await look(lambda page: page.locator("path.band, path.line.main, path.dots").count()) == 3
            assert await look(is_grey)

            await kiln.play(SCAN, failed=["cooler_pressure"])
            assert f"{MARKUP} has no usable value" in await look(
                lambda page: page.inner_text("#view .banner.warn")
            )
            assert await look(lambda page: (page.title(), page.locator("img, main script").count())) == (
                "Attention: kiln1 · trimtab",
                0,
            )
            assert not await look(is_grey)
            assert await look(
                lambda page: page.eval_on_selector_all(
                    "html, .table", "all => all.every(box => box.scrollWidth <= box.clientWidth)"
                )
            )

            await kiln.play(SCAN, meal_feed=0.0)
            await look(lambda page: page.wait_for_selector(".tiles :text('The plant is stopped')"))
            assert await look(is_grey)
            await look(lambda page: page.click("nav :text('2h') >> nth=0"))
            await look(lambda page: page.wait_for_selector("a[aria-current]:text-is('2h')"))

            kiln.service.stop()
            await look(lambda page: page.wait_for_selector(".stale #lost:visible"))


async def test_metrics_and_health_follow_a_lost_plc(tmp_path):
    async with watched_kiln(tmp_path) as kiln:
        assert (await kiln.get(""))[0] == 200  # before the first scan
        await kiln.play(8 * HOUR)
        status = kiln.service.sensor_status("free_lime")
        assert await metric(kiln, "trimtab_prediction", sensor="free_lime") == [status["prediction"]["value"]]
        assert await metric(kiln, "trimtab_scans_total") == [48]
        assert await metric(kiln, "trimtab_labs_total", status="accepted") == [
            status["labs"]["counts"]["accepted"]
        ]
        assert await kiln.get("health") == (200, '{"status": "ok", "problems": []}')

        await kiln.plc.stop()

        async def is_bad():
            await kiln.clock.advance(SCAN)
            return await metric(kiln, "trimtab_quality") == await metric(kiln, "trimtab_link_up") == [0]

        await eventually(is_bad, timeout=90)
        assert await metric(kiln, "trimtab_prediction") == []
        code, body = await kiln.get("health")
        assert (code, json.loads(body)["status"]) == (503, "failing")
        assert "link plc: down" in body
        assert (await kiln.get("health?sensor=free_lime"))[0] == 503
        assert 'class="banner alarm"><strong>Needs attention' in (await kiln.get(""))[1]
        await kiln.plc.start()


async def test_wrong_requests_are_refused_and_a_lost_disk_leaves_the_live_values(tmp_path):
    async with watched_kiln(tmp_path) as kiln:
        await kiln.play(SCAN)
        answers = [
            await kiln.get(path) for path in ("?sensor=%3Cb%3E", "?span=1y", "state.db", "health?sensor=")
        ]
        assert [code for code, _ in answers] == [404, 400, 404, 404]
        assert (await kiln.get("", Host="plant.example"))[0] == 403
        assert (await kiln.get("", Host="localhost:9000"))[0] == 200
        page = await site_page(kiln.service, tmp_path / "gone", None, None)
        assert "unreadable" in page
        assert "meal_feed" in page


async def test_a_taken_port_gets_a_message(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(UserError, match="Change `page`"):
        await server.serve(PageSettings(port=taken.getsockname()[1]), None, tmp_path)


class Crowd:
    """One real sensor under 200 names. It notes the turn of the event loop in which each was asked for."""

    def __init__(self, service):
        self.site_status, self._status = service.site_status, service.sensor_status("free_lime")
        self.turn, self.asked = 0, []

    def sensor_names(self):
        return [f"s{number}" for number in range(200)]

    def sensor_status(self, name):
        self.asked.append(self.turn)
        return self._status

    async def count_turns(self):
        while True:
            self.turn += 1
            await asyncio.sleep(0)


async def test_with_200_sensors_the_loop_is_given_back_after_each(tmp_path):
    async with watched_kiln(tmp_path) as kiln:
        await kiln.play(SCAN)
        crowd = Crowd(kiln.service)
        counting = asyncio.create_task(crowd.count_turns())
        page, metrics = await site_page(crowd, tmp_path / "state", None, None), await exposition(crowd)
        await health(crowd, None)
        counting.cancel()
    assert len(set(crowd.asked)) == len(crowd.asked) == 600
    assert page.count('href="?sensor=s') == 200
    assert (
        len({each.labels["sensor"] for each in samples(metrics.decode()) if each.name == "trimtab_bias"})
        == 200
    )
