"""report.html, in Chromium."""

from dataclasses import replace

import numpy as np
import pytest

from tests.support.browser import MARKUP, open_page
from tests.support.evidence import curved_plant, evidence_of
from trimtab_training.limit import Limit, Tolerance
from trimtab_training.report import describe
from trimtab_training.report.comparison import compare
from trimtab_training.report.comparison_report import comparison_html
from trimtab_training.report.sections import report_html
from trimtab_training.report.summary import judge

LIMIT = Limit(6.5, Tolerance(labs=1))


def test_the_report_opens_offline_with_the_verdict_first_and_markup_as_text(tmp_path):
    tags, truth, values = curved_plant(0)
    names = [MARKUP, "Température °C", "x" * 300, MARKUP + "copy"]
    evidence = evidence_of(values, truth, np.column_stack([tags, values]), names=names, target=MARKUP)
    evidence = replace(
        evidence, scans=replace(evidence.scans, member_ids=(MARKUP, "b", "c")), setting={"S": MARKUP}
    )
    report, comparison = tmp_path / "report.html", tmp_path / "comparison.html"
    report.write_text(report_html(MARKUP, evidence, judge(evidence, LIMIT), [MARKUP]), encoding="utf-8")
    with open_page(report.as_uri()) as page:
        assert page.title() == page.inner_text("h1") == MARKUP
        assert page.locator("img, script").count() == 0
        assert page.inner_text("header + .banner strong") == "Do not deploy"
        assert "copy of the lab" in page.inner_text(".banner + .banner")
        assert page.locator("h2").all_inner_texts() == [
            "Trend",
            "Predicted against measured",
            "Error over time",
            "Error by operating range",
            "Calling labs at or above 6.5",
            "Against the simple baselines",
            "Band and quality",
            "Active member",
            "Inputs",
            "How the files were read",
            "What was judged",
        ]
        assert MARKUP in page.locator("td").all_inner_texts()
        drawn = page.eval_on_selector_all(
            "path.line, path.dots, path.spans", "all => all.map(p => p.getBBox().width)"
        )
        assert len(drawn) > 12
        assert min(drawn) > 50
        assert page.eval_on_selector_all(
            "html, .table", "all => all.every(box => box.scrollWidth <= box.clientWidth)"
        )
        assert 3 <= page.pdf(format="A4").count(b"/Type /Page\n") <= 6

        strategies = {"auto": truth, "frozen": truth + 1}
        summary = compare(evidence.history, strategies, limit=LIMIT)
        comparison.write_text(
            comparison_html(MARKUP, evidence.history, strategies, summary, [MARKUP]), encoding="utf-8"
        )
        page.set_content(comparison.read_text(encoding="utf-8"))
        assert (page.title(), page.locator("svg").count(), page.locator("img, script").count()) == (
            MARKUP,
            2,
            0,
        )


def test_two_years_of_minutes_make_a_small_report():
    tags, truth, values = curved_plant(0, count=8760)
    evidence = evidence_of(values, truth, tags, scans_per_lab=120)
    rng = np.random.default_rng(0)
    flicker = rng.integers(0, 200, len(evidence.scans.times))
    scans = replace(evidence.scans, members=flicker, member_ids=tuple(map(str, range(200))))
    evidence = replace(evidence, scans=replace(scans, qualities=rng.choice([0, 64, 192], len(flicker))))
    assert len(report_html("", evidence, judge(evidence)).encode()) < 1_000_000


@pytest.mark.parametrize("given", [0, 1, 2, 6, 12])
@pytest.mark.parametrize("steady", [False, True])
def test_a_report_is_made_however_little_there_is_to_judge(given, steady):
    tags, truth, values = curved_plant(0)
    if steady:
        truth = values = np.full(400, 2.0)
    evidence = evidence_of(values, np.where(np.arange(400) >= 400 - given, truth, np.nan), tags)
    summary = judge(evidence, LIMIT)
    assert summary["verdict"] != "deploy"
    for text in (report_html("", evidence, summary), describe(summary)):
        assert summary["verdict"] in text.lower()
        assert "nan" not in text.lower().replace("maintenance", "")
