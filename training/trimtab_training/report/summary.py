"""The figures and the verdict, as summary.json holds them. The report and the terminal only show these."""

import math
import shlex
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from itertools import pairwise
from typing import Any

import numpy as np

from trimtab import __version__
from trimtab.arrays import Floats, Ints
from trimtab.engine.quality import QUALITY_NAMES
from trimtab.page.markup import counted, number, percent
from trimtab.times import format_duration, format_time
from trimtab_training.limit import Limit
from trimtab_training.report.baselines import NAMES
from trimtab_training.report.classes import by_rarity, confusion, rarity_limits
from trimtab_training.report.evidence import Evidence, LabHistory
from trimtab_training.report.lab_copies import LabCopy, lab_copies
from trimtab_training.report.labs_alone import gain_from_tags, labs_alone
from trimtab_training.report.statistics import gain, margin_of_mean, mean, score
from trimtab_training.report.verdict import (
    FEWEST_TO_DEPLOY,
    Case,
    decide,
    less_or_more,
)

Summary = dict[str, Any]

FORMAT = 1
BAND_SHARE = 0.9
_OPERATING_RANGES = 5


def json_ready(value: Any) -> Any:
    """JSON has no NaN: a figure that cannot be told is null."""
    if isinstance(value, dict):
        return {key: json_ready(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [json_ready(item) for item in value]
    if isinstance(value, np.generic):
        value = value.item()
    return None if isinstance(value, float) and not math.isfinite(value) else value


def rare_limits(history: LabHistory) -> tuple[float, float]:
    """From the training labs, unless a site has none from before the period."""
    values = history.labs.values
    return rarity_limits(values[history.training] if history.training.any() else values)


def calls_at_limit(history: LabHistory, predicted: Floats, rows: Ints, limit: Limit) -> Summary:
    series = history.labs.take(rows), predicted[rows]
    tolerant = asdict(confusion(*series, limit.threshold, limit.tolerance)) if limit.tolerance else None
    return {"exact": asdict(confusion(*series, limit.threshold)), "with_tolerance": tolerant}


def limit_summary(limit: Limit) -> Summary:
    return {"value": limit.threshold, "tolerance": str(limit.tolerance) if limit.tolerance else None}


def _part(evidence: Evidence, rival_errors: Floats, among: np.ndarray) -> Summary:
    return {
        "labs": len(evidence.errors[among]),
        **asdict(score(evidence.errors[among])),
        "baseline_mae": score(rival_errors[among]).mae,
        "band_coverage": mean(evidence.inside_band[among]),
    }


def _operating_ranges(evidence: Evidence, rival_errors: Floats) -> list[Summary]:
    """By the predicted value. Sorted by the measured one, even a perfect sensor would seem biased at the ends."""
    predicted = evidence.predicted[evidence.scored]
    if not len(predicted):
        return []
    count = int(np.clip(len(predicted) // 10, 1, _OPERATING_RANGES))
    edges = np.quantile(predicted, np.linspace(0, 1, count + 1))
    place = np.searchsorted(edges[1:-1], predicted, side="right")
    return [
        {"from": low, "to": high, **_part(evidence, rival_errors, place == index)}
        for index, (low, high) in enumerate(pairwise(edges))
        if (place == index).any()
    ]


def _rarity(evidence: Evidence, rival_errors: Floats) -> Summary:
    limits = rare_limits(evidence.history)
    classes = by_rarity(evidence.measured, limits)
    return {
        "limits": limits,
        **{name: _part(evidence, rival_errors, among) for name, among in classes.items()},
    }


def _retraining(evidence: Evidence) -> Summary | None:
    if (retraining := evidence.retraining) is None:
        return None
    history = evidence.history
    rows = history.comparable(retraining.with_it, retraining.without_it)
    with_it, without = history.errors(retraining.with_it, rows), history.errors(retraining.without_it, rows)
    return {
        "enabled": retraining.enabled,
        "mae_with": score(with_it).mae,
        "mae_without": score(without).mae,
        "gain": asdict(gain(with_it, without)),
    }


def _copy_warning(copy: LabCopy) -> str:
    harm = (
        "and shows it before the lab had reported it. Live it could not, so this score is too good."
        if copy.early
        else "from when it is reported. The sensor has the labs already, and needs no such tag."
    )
    remedy = f"Train again with --drop {shlex.quote(copy.tag)}"
    return f"The input {copy.tag} seems to be a copy of the lab value, {harm} {remedy}"


def _warnings(evidence: Evidence, summary: Summary, copies: Sequence[LabCopy]) -> list[str]:
    warnings = [_copy_warning(copy) for copy in copies]
    inside = evidence.inside_band.astype(float)
    if len(inside) >= FEWEST_TO_DEPLOY and inside.mean() + margin_of_mean(inside) < BAND_SHARE - 0.05:
        warnings.append(f"The 90% band is too narrow: only {percent(inside.mean())} of labs fell inside it.")
    if summary["quality"]["good"] < 0.9:
        warnings.append(
            f"Only {percent(summary['quality']['good'])} of scans had good quality, which a controller needs."
        )
    retraining = summary["retraining"]
    if retraining and not retraining["enabled"] and retraining["gain"]["low"] > 0:
        warnings.append(
            f"This site does not retrain. Retraining would give {less_or_more(retraining['gain']['value'])} error."
        )
    held_back = evidence.quarantined[evidence.scored]
    trusted_mae = score(evidence.errors[~held_back]).mae
    if trusted_mae < 0.8 * summary["mae"]:
        warnings.append(
            f"The sensor quarantined {counted(int(held_back.sum()), 'lab')} as far from its prediction. They count "
            f"in every score; without them its mean error is {number(trusted_mae)}. Check them for typos."
        )
    return warnings


def _period(evidence: Evidence) -> Summary:
    times = np.concatenate([evidence.scans.times[:1], evidence.scans.times[-1:], evidence.sample_times])
    first, last = (times.min(), times.max()) if len(times) else (evidence.history.start,) * 2
    return {"from": format_time(first), "to": format_time(last)}


def _inputs(evidence: Evidence) -> list[Summary]:
    return [
        asdict(each)
        | {"dead_time": format_duration(each.dead_time), "smoothing": format_duration(each.smoothing)}
        for each in sorted(evidence.inputs, key=lambda each: -each.importance)
    ]


def judge(evidence: Evidence, limit: Limit | None = None) -> Summary:
    history, rows, errors = evidence.history, evidence.scored, evidence.errors
    best = history.best_baseline(rows) if len(rows) else None
    rival = history.baselines[best] if best else np.full(len(history.labs), np.nan)
    rival_errors = history.errors(rival, rows)
    alone_errors = history.errors(labs_alone(history.labs, rows), rows) if len(rows) else errors
    used = {each.name for each in evidence.inputs}
    copies = [copy for copy in lab_copies(history) if copy.tag in used]
    given = np.isfinite(evidence.predicted[history.tested])
    case = Case(
        labs=len(rows) if best else 0,
        availability=mean(given),
        baseline=NAMES[best].lower() if best else "",
        over_baseline=gain(errors, rival_errors),
        from_tags=gain_from_tags(errors, alone_errors),
        lab_copies=tuple(copy.tag for copy in copies if copy.early),
    )
    verdict, reasons = decide(case)
    summary: Summary = {
        "format": FORMAT,
        "version": __version__,
        "verdict": verdict,
        "reasons": reasons,
        "warnings": [],
        "target": evidence.target,
        "strategy": evidence.strategy,
        "model": evidence.model,
        "period": _period(evidence),
        "labs": {
            "training": history.training.sum(),
            "scored": len(rows),
            "withheld": (~given).sum(),
            "without_tags": (~history.watched & (history.labs.sample_times > history.start)).sum(),
            "quarantined": evidence.quarantined[history.tested].sum(),
        },
        **asdict(score(errors)),
        "band_coverage": mean(evidence.inside_band),
        "band_width": mean((evidence.high - evidence.low)[rows]),
        "baselines": {
            name: asdict(score(theirs)) | {"gain": asdict(gain(errors, theirs))}
            for name, values in history.baselines.items()
            for theirs in [history.errors(values, rows)]
        },
        "best_baseline": best,
        "gain": asdict(case.over_baseline),
        "labs_alone": asdict(score(alone_errors)) | {"gain": asdict(gain(errors, alone_errors))},
        "gain_from_tags": asdict(case.from_tags),
        "retraining": _retraining(evidence),
        "scans": len(evidence.scans.times),
        "quality": {name: mean(evidence.scans.qualities == code) for code, name in QUALITY_NAMES.items()},
        "ranges": _operating_ranges(evidence, rival_errors),
        "rarity": _rarity(evidence, rival_errors) if len(rows) else None,
        "threshold": limit
        and limit_summary(limit)
        | {
            "sensor": calls_at_limit(history, evidence.predicted, rows, limit),
            "baseline": calls_at_limit(history, rival, rows, limit) if best else None,
        },
        "inputs": _inputs(evidence),
        "lab_copies": [copy.tag for copy in copies],
        "events": dict(Counter(evidence.events)),
    }
    summary["warnings"] = _warnings(evidence, summary, copies)
    ready: Summary = json_ready(summary)
    return ready
