import re
from pathlib import Path

from trimtab.page import metrics


def test_the_reference_lists_exactly_the_metrics_that_exist():
    page = (Path(__file__).parents[3] / "docs/reference/metrics.md").read_text(encoding="utf-8")
    groups = (
        metrics.SENSOR_MEASURES,
        metrics.LINK_MEASURES,
        metrics.CONTROLLER_MEASURES,
        metrics.SITE_MEASURES,
    )
    names = [each.name + "_total" * (each.kind == "counter") for group in groups for each in group]
    assert sorted(re.findall(r"^\| `(\w+)`", page, re.MULTILINE)) == sorted(names)
