import re
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.browser import MARKUP
from trimtab.page.axes import number_ticks, time_ticks
from trimtab.page.chart import Chart
from trimtab.page.markup import facts, number, table, tag
from trimtab.times import DAY, HOUR, parse_time


def path_of(chart, shape):
    paths = ElementTree.fromstring(chart.render("").source).iter("path")
    return next(path.get("d") for path in paths if path.get("class").startswith(shape))


def test_a_million_points_stay_small_and_keep_their_one_spike():
    x, y = np.arange(1e6), np.zeros(1_000_000)
    y[123_456] = 1
    chart = Chart().line(x, y).band(x, y - 1, y + 1).dots(x, y)
    assert len(chart.render("").source) < 100_000
    assert len(set(re.findall(r"[\d.]+ ([\d.]+) ", path_of(chart, "line")))) == 2


def test_a_line_breaks_where_there_is_no_value():
    assert path_of(Chart().line(range(5), [1, 2, np.nan, 3, 4]), "line").count("M") == 2


@given(st.lists(st.floats(), max_size=8))
def test_any_numbers_give_a_well_formed_chart(values):
    x = np.arange(len(values))
    source = Chart().line(x, values).dots(values, values).band(x, values, values).render("").source
    assert not re.search("nan|inf", source)
    assert ElementTree.fromstring(source).find("svg") is not None


def test_text_stays_text_everywhere():
    chart = Chart(MARKUP, "<b>", rows=["<b>"]).line([0, 1], [0, 0], MARKUP).render(MARKUP)
    page = tag("div", chart, table([MARKUP], [[MARKUP]]), facts({MARKUP: MARKUP}), title=MARKUP)
    parsed = ElementTree.fromstring(page.source)
    assert not {"img", "script", "b"} & {element.tag for element in parsed.iter()}
    assert parsed.get("title") == next(parsed.iter("td")).text == MARKUP


def test_ticks_are_round():
    start = parse_time("2026-03-01T17:10:00Z")
    assert [name for _, name in number_ticks(-0.11, 0.25, 4)] == ["-0.1", "0.0", "0.1", "0.2"]
    assert [name for _, name in time_ticks(start, start + 14 * HOUR, 4)] == ["18:00", "2 Mar", "06:00"]
    assert [name for _, name in time_ticks(start, start + 400 * DAY, 3)] == ["Jul 2026", "Jan 2027"]


@pytest.mark.parametrize(
    ("value", "text"),
    [(0.0123456, "0.01235"), (12345.6, "12346"), (-1.5, "-1.500"), (1e-9, "1.000e-09"), (7, "7")],
)
def test_numbers_have_four_digits(value, text):
    assert number(value) == text
