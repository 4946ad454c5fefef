"""The report's closing sections: what the sensor is made of, and what was judged."""

import shlex
from collections.abc import Sequence

import numpy as np

from trimtab.page.markup import (
    Content,
    Figures,
    Html,
    bullets,
    facts,
    figure,
    meter,
    number,
    percent,
    section,
    table,
    tag,
)
from trimtab_training.report import plots
from trimtab_training.report.evidence import Evidence
from trimtab_training.report.summary import Summary

_MOST_NOTES = 60


def _effect(each: Summary) -> Figures:
    if not each["effect"]:
        return Figures("none")
    return Figures(f"{number(abs(each['effect']), 2)} {'up ▲' if each['effect'] > 0 else 'down ▼'}")


def inputs_section(summary: Summary) -> Html | None:
    if not (inputs := summary["inputs"]):
        return None
    copy: Content = [" ", tag("span", "lab copy?", class_="flag warn")]
    greatest = inputs[0]["importance"] or 1
    rows = [
        (
            tag("span", each["name"], copy if each["name"] in summary["lab_copies"] else None, class_="name"),
            Figures(percent(each["importance"])),
            meter(0, each["importance"] / greatest),
            _effect(each),
            Figures(each["dead_time"]),
            Figures(each["smoothing"]),
            Figures(f"{number(each['low'])} to {number(each['high'])}"),
        )
        for each in inputs
    ]
    return section(
        "Inputs",
        table(["Input", "Importance", "", "Effect of +1", "Dead time", "Smoothing", "Training range"], rows),
        tag(
            "p",
            "The effect is how far the prediction moves when that input alone rises by one of its units, and stays. "
            "Check these against what you know of the process: history under closed-loop control can teach an "
            "effect with the wrong sign. To leave an input out, train again with ",
            tag("code", f"--drop {shlex.quote(inputs[-1]['name'])}"),
            ". To fix a dead time, add ",
            tag("code", f"--dead-time {shlex.quote(inputs[0]['name'] + '=30min')}"),
            ".",
        ),
    )


def members_section(evidence: Evidence) -> Html | None:
    if np.isnan(evidence.scans.values).all():
        return None
    caption = "The member with most weight. An old one returns when the plant behaves as it did before."
    return section("Active member", figure(plots.members_over_time(evidence), caption))


def notes_section(notes: Sequence[str]) -> Html | None:
    rest = (
        [f"And {len(notes) - _MOST_NOTES:,} more: see trimtab inspect."] if len(notes) > _MOST_NOTES else []
    )
    return section("How the files were read", bullets([*notes[:_MOST_NOTES], *rest])) if notes else None


def record_section(title: str, evidence: Evidence, summary: Summary) -> Html:
    labs = summary["labs"]
    events = ", ".join(f"{kind.replace('_', ' ')}: {count:,}" for kind, count in summary["events"].items())
    return section(
        "What was judged",
        facts(
            {
                "Report": title,
                "Verdict": summary["verdict"],
                **evidence.setting,
                "Labs before the period": f"{labs['training']:,}",
                "Labs scored": f"{labs['scored']:,}, with {labs['quarantined']:,} that the sensor quarantined",
                "Labs not scored": f"{labs['withheld']:,} with no prediction, {labs['without_tags']:,} with no scan",
                "Events": events or "none",
                "Made by": f"trimtab {summary['version']}",
            }
        ),
        tag("div", [tag("span", line) for line in ("Reviewed by", "Signature", "Date")], class_="signatures"),
    )
