"""A backtest's results: predictions.csv, summary.json and report.html."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from trimtab.arrays import Floats
from trimtab.models.manifest import Recipe
from trimtab.page.markup import shown_time
from trimtab.times import format_time
from trimtab_training.backtest import Backtest
from trimtab_training.limit import Limit
from trimtab_training.report.evidence import (
    Evidence,
    LabHistory,
    Retraining,
    at_or_before,
    inputs_of,
    tags_at,
)
from trimtab_training.report.predictions_csv import write_predictions
from trimtab_training.report.sections import report_html
from trimtab_training.report.summary import Summary, judge


def lab_history(backtest: Backtest) -> LabHistory:
    """The baselines get the sensor's own inputs, so a dropped tag is dropped for them too."""
    tags, labs, manifest = backtest.record.tags, backtest.record.labs, backtest.first.manifest
    latest_row = at_or_before(tags.times, tags.times.astype(float), labs.sample_times)
    watched = labs.sample_times - latest_row <= manifest.grid.longest_gap
    inputs = tags_at(tags, manifest.tag_names, labs.sample_times)
    inputs[~watched] = np.nan
    return LabHistory(labs, manifest.tag_names, inputs, backtest.train_until, watched)


def _where_given(backtest: Backtest, values: Floats) -> Floats:
    _, withheld = backtest.scans.at(backtest.record.labs.sample_times)
    return np.where(withheld, np.nan, values)


def at_labs(backtest: Backtest) -> Floats:
    """What the sensor published at each lab's sample time; NaN if it gave no value."""
    return _where_given(
        backtest, backtest.with_retraining if backtest.retrains else backtest.without_retraining
    )


def strategy_name(recipe: Recipe) -> str:
    return recipe.strategy + (" (as published)" if recipe.as_published else "")


def evidence_of(backtest: Backtest) -> Evidence:
    scans, moments, manifest = backtest.scans, backtest.record.labs.sample_times, backtest.first.manifest
    both_ways = (
        _where_given(backtest, each) for each in (backtest.with_retraining, backtest.without_retraining)
    )
    return Evidence(
        target=backtest.record.target,
        strategy=manifest.strategy,
        model=manifest.id,
        history=lab_history(backtest),
        predicted=at_labs(backtest),
        low=at_or_before(scans.times, scans.lows, moments),
        high=at_or_before(scans.times, scans.highs, moments),
        quarantined=backtest.quarantined,
        scans=scans,
        inputs=inputs_of(backtest.last.manifest),
        retraining=Retraining(backtest.retrains, *both_ways) if manifest.block else None,
        events=[event.kind for event in backtest.events],
        setting={
            "Trained on": f"what was known at {shown_time(format_time(backtest.train_until))} UTC",
            "Strategy": strategy_name(manifest.recipe),
            "Seed": str(manifest.recipe.seed),
            "Model": " retrained to ".join(dict.fromkeys([manifest.id, backtest.last.manifest.id])),
        },
    )


def titled(title: str, target: str) -> str:
    """A clean labs file calls its target only "value"."""
    return title if target == "value" else f"{title}: {target}"


def summarise(backtest: Backtest, limit: Limit | None = None) -> Summary:
    return judge(evidence_of(backtest), limit)


def write_report(folder: Path, summary: Summary, html: str) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "summary.json").write_text(
        json.dumps(summary, indent=2, allow_nan=False) + "\n", encoding="utf-8"
    )
    (folder / "report.html").write_text(html, encoding="utf-8")


def write_evidence(
    title: str, evidence: Evidence, folder: Path, limit: Limit | None, notes: Sequence[str] = ()
) -> Summary:
    summary = judge(evidence, limit) | {"notes": list(notes)}
    write_report(folder, summary, report_html(title, evidence, summary, notes))
    write_predictions(evidence.scans, folder / "predictions.csv")
    return summary


def write_results(
    backtest: Backtest, folder: Path, limit: Limit | None = None, notes: Sequence[str] = ()
) -> Summary:
    title = titled("Soft sensor backtest", backtest.record.target)
    return write_evidence(title, evidence_of(backtest), folder, limit, notes)
