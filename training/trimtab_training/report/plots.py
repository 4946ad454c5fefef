"""The report's charts."""

import numpy as np

from trimtab.arrays import Floats, Ints
from trimtab.engine.quality import BAD
from trimtab.page.chart import Chart, padded_range
from trimtab.page.trend import trend_chart
from trimtab_training.report.baselines import NAMES
from trimtab_training.report.evidence import Evidence

CLOSE_UP_LABS = 80
_MEMBER_ROWS = 14
_HALF_WIDTH = 440


def _period(evidence: Evidence) -> tuple[float, float]:
    return padded_range(
        [evidence.scans.times[[0, -1]].astype(float), evidence.sample_times.astype(float)], 0, True
    )


def trend(evidence: Evidence, since: int | None = None) -> Chart:
    scans, labs = evidence.scans, evidence.history.labs
    first = 0 if since is None else int(np.searchsorted(scans.times, since))
    shown = evidence.history.tested & (labs.sample_times >= (since or labs.sample_times.min(initial=0)))
    series = (each[first:] for each in (scans.times, scans.values, scans.lows, scans.highs, scans.qualities))
    chart = trend_chart(
        list(series), labs.sample_times[shown], labs.values[shown], evidence.quarantined[shown]
    )
    chart.y_label = evidence.target
    return chart


def _usual_range(evidence: Evidence) -> tuple[float, float]:
    """Without quarantined labs: one typo would squeeze all the rest into a corner."""
    trusted = evidence.measured[~evidence.quarantined[evidence.scored]]
    return padded_range([trusted, evidence.predicted[evidence.scored]], 0)


def scatter(evidence: Evidence, predicted: Floats, style: str) -> Chart:
    ends = _usual_range(evidence)
    chart = Chart("Lab", "Predicted", width=_HALF_WIDTH, height=360, x_range=ends, y_range=ends)
    return chart.line(ends, ends, style="muted").dots(
        evidence.measured, predicted[evidence.scored], style=style
    )


def window_labs(count: int) -> int:
    """How many labs a running mean takes in."""
    return int(np.clip(count // 12, min(count, 10), 250))


def running_mean(times: Ints, values: Floats) -> tuple[Ints, Floats]:
    """Each mean stands at the middle of its labs."""
    width = window_labs(len(values))
    means = np.convolve(values, np.full(width, 1 / width), "valid")
    return times[width // 2 :][: len(means)], means


def errors_over_time(evidence: Evidence) -> Chart:
    times, errors = evidence.sample_times, evidence.errors
    reach = float(np.abs(errors[~evidence.quarantined[evidence.scored]]).max(initial=0))
    chart = Chart(y_label="Predicted less lab", time=True, height=200, x_range=_period(evidence))
    chart.y_range = (-reach, reach) if reach else None
    return chart.dots(times, errors, "Each lab", "muted").line(*running_mean(times, errors), "Bias").level(0)


def error_size_over_time(evidence: Evidence, baseline: str | None) -> Chart:
    history, times = evidence.history, evidence.sample_times
    chart = Chart(y_label="Mean error", time=True, height=200, x_range=_period(evidence)).level(0)
    if baseline:
        rival_errors = history.errors(history.baselines[baseline], evidence.scored)
        chart.line(*running_mean(times, np.abs(rival_errors)), NAMES[baseline], "muted")
    return chart.line(*running_mean(times, np.abs(evidence.errors)), "This sensor")


def coverage_over_time(evidence: Evidence) -> Chart:
    times, inside = running_mean(evidence.sample_times, np.where(evidence.inside_band, 100.0, 0.0))
    chart = Chart(y_label="% of labs inside", time=True, height=170, x_range=_period(evidence))
    chart.y_range = min(float(inside.min()), 70), 100
    return chart.line(times, inside).level(90)


def members_over_time(evidence: Evidence) -> Chart:
    """A row for each member, in order of first use. The least used share one."""
    scans = evidence.scans
    in_use = np.where(scans.qualities == BAD, -1, scans.members)
    starts = np.flatnonzero(np.diff(in_use, prepend=-2))
    ends = np.append(starts[1:], len(scans.times) - 1)
    active = in_use[starts] >= 0
    starts, ends = starts[active], ends[active]
    members = scans.members[starts]
    use = np.bincount(members, ends - starts + 1)
    busiest = set(np.argsort(-use, kind="stable")[:_MEMBER_ROWS].tolist())
    shown = [member for member in dict.fromkeys(members.tolist()) if member in busiest]
    names = [scans.member_ids[member] for member in shown]
    if others := np.count_nonzero(use) - len(shown):
        names.append(f"{others} more")
    row_of = np.full(len(use), len(shown))
    row_of[shown] = range(len(shown))
    chart = Chart(time=True, height=40 + 17 * len(names), rows=names, x_range=_period(evidence))
    return chart.spans(scans.times[starts], scans.times[ends], row_of[members])
