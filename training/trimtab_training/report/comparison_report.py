"""A comparison of strategies, for the terminal and as report.html."""

from collections.abc import Mapping, Sequence

import numpy as np

from trimtab.arrays import Floats
from trimtab.page.chart import Chart
from trimtab.page.markup import DASH, Figures, banner, counted, document, figure, section, table, tag
from trimtab_training.report.baselines import NAMES
from trimtab_training.report.evidence import LabHistory
from trimtab_training.report.plots import running_mean, window_labs
from trimtab_training.report.sections import aside, confusion_matrices
from trimtab_training.report.sensor_sections import notes_section
from trimtab_training.report.summary import Summary
from trimtab_training.report.tables import Table, confusions, gain_cells, rarity_names, two_places
from trimtab_training.report.terminal import paragraph
from trimtab_training.report.text import Row, text_table
from trimtab_training.report.verdict import less_or_more

_TEST_HEADERS = "Gain", "95% interval", "t", "p", "Cohen's d", "Power"
_CAUTION = (
    "The paired t-test, Cohen's d and the power take labs to be independent, which they seldom are, so they "
    "overstate the certainty. The interval allows for errors that are correlated in time: go by that."
)


def _name(key: str) -> str:
    return NAMES.get(key, key)


def _test_cells(scores: Summary, is_reference: bool) -> Row:
    if is_reference:
        return [Figures("")] * len(_TEST_HEADERS)
    p = DASH if scores["p"] is None else "<0.001" if scores["p"] < 0.001 else f"{scores['p']:.3f}"
    t, effect, power = (two_places(scores[key]) for key in ("t", "cohens_d", "power"))
    return *gain_cells(scores["gain"]), t, Figures(p), effect, power


def _main_table(summary: Summary) -> Table:
    rows: list[Row] = [
        (
            _name(each["name"]),
            each["mae"],
            each["rmse"],
            *_test_cells(each, each["name"] == summary["against"]),
        )
        for each in summary["methods"]
    ]
    return ("Method", "Mean error", "RMS error", *_TEST_HEADERS), rows


def _rarity_tables(summary: Summary) -> dict[str, Table]:
    def rows(key: str) -> list[Row]:
        return [
            (_name(each["name"]), part["mae"], *_test_cells(part, each["name"] == summary["against"]))
            for each in summary["methods"]
            for part in [each["rarity"][key]]
        ]

    rarity = summary["rarity"]
    return {
        f"{name} ({counted(rarity[key], 'lab')})": (("Method", "Mean error", *_TEST_HEADERS), rows(key))
        for key, name in rarity_names(rarity["limits"]).items()
        if rarity[key]
    }


def _finding(summary: Summary) -> tuple[str, str]:
    first, second = (_name(each["name"]) for each in summary["methods"][:2])
    lead = summary["lead"]
    if lead["low"] is None:
        return (
            "No method can be told from the next",
            f"There were {counted(summary['labs'], 'lab')} to judge by.",
        )
    sure = "" if lead["low"] > 0 else " That lead may be chance."
    return f"Least error: {first}", (
        f"On {counted(summary['labs'], 'lab')} it made {less_or_more(lead['value'])} error than the next best, "
        f"{second} (between {less_or_more(lead['low'])} and {less_or_more(lead['high'])}).{sure}"
    )


def _reference_sentence(summary: Summary) -> str:
    return f"Gains and tests are against: {_name(summary['against'])}."


def describe_comparison(summary: Summary) -> str:
    headline, detail = _finding(summary)
    lines = [text_table(*_main_table(summary)), "", paragraph(f"{headline}. {detail}")]
    lines.append(paragraph(f"{_reference_sentence(summary)} {_CAUTION}"))
    if threshold := summary["threshold"]:
        calls = {
            each["name"]: confusions(each["threshold"], threshold["tolerance"]) for each in summary["methods"]
        }
        headers = [f"Balanced accuracy at {threshold['value']:g}{end}" for end in calls[summary["against"]]]
        rows: list[Row] = [
            (_name(name), *(two_places(matrix["balanced_accuracy"]) for matrix in matrices.values()))
            for name, matrices in calls.items()
        ]
        lines += ["", text_table(["Method", *headers], rows)]
    return "\n".join(lines)


def _gains_chart(summary: Summary) -> Chart:
    methods = summary["methods"]
    value, low, high = (
        100 * np.array([each["gain"][key] for each in methods], float) for key in ("value", "low", "high")
    )
    names, rows = [_name(each["name"]) for each in methods], np.arange(len(methods))
    label = f"% less error than {_name(summary['against'])}"
    chart = Chart(x_label=label, rows=names, height=56 + 24 * len(methods))
    chart.line([0, 0], [-0.5, len(methods) - 0.5], style="muted")
    baseline = np.array([each["baseline"] for each in methods])
    for style, among in (("muted", baseline), ("s6", ~baseline)):
        chart.spans(low[among], high[among], rows[among], style=style)
    return chart.dots(value, rows)


def _over_time(history: LabHistory, strategies: Mapping[str, Floats]) -> Chart:
    rows = history.comparable(*strategies.values())
    lines = [(name, values, f"s{place}") for place, (name, values) in enumerate(strategies.items(), 1)]
    if best := history.best_baseline(rows):
        lines.insert(0, (NAMES[best], history.baselines[best], "muted"))
    chart = Chart(y_label="Mean error", time=True, height=300).level(0)
    for name, values, style in lines:
        chart.line(
            *running_mean(history.labs.sample_times[rows], np.abs(history.errors(values, rows))), name, style
        )
    return chart


def comparison_html(
    title: str, history: LabHistory, strategies: Mapping[str, Floats], summary: Summary, notes: Sequence[str]
) -> str:
    window = counted(window_labs(summary["labs"]), "lab")
    calls = {_name(each["name"]): each["threshold"] for each in summary["methods"]}
    return document(
        title,
        tag("header", tag("h1", title)),
        banner(*_finding(summary), level="ok"),
        section(
            "All labs",
            table(*_main_table(summary)),
            aside(f"{_reference_sentence(summary)} {_CAUTION}"),
            figure(_gains_chart(summary), "Each method's gain, with its 95% interval. Baselines are grey."),
        ),
        section("Error over time", figure(_over_time(history, strategies), f"As a mean over {window}.")),
        [section(name, table(*content)) for name, content in _rarity_tables(summary).items()],
        confusion_matrices(calls, summary["threshold"]) if summary["threshold"] else None,
        notes_section(notes),
    )
