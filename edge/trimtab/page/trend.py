"""A sensor's trend, with its band and its labs."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trimtab.arrays import Floats, Ints, Mask
from trimtab.engine.quality import GOOD
from trimtab.page.chart import Chart, padded_range

_LONG_GAP = 10  # usual intervals between scans


def trend_chart(
    scans: Sequence[NDArray[Any]],
    lab_times: Ints,
    lab_values: Floats,
    quarantined: Mask,
    doubts_in_colour: bool = True,
) -> Chart:
    """`scans` is five columns: time, value, low, high and quality. A quarantined lab does not stretch the scale."""
    times, value, low, high, quality = scans
    steps = np.diff(times)
    gaps = np.flatnonzero(steps > _LONG_GAP * np.median(steps)) + 1 if len(steps) else steps
    doubtful = np.where(quality == GOOD, np.nan, value)
    # No line is drawn across a time when nothing was published.
    times = np.insert(times, gaps, times[gaps] - steps[gaps - 1] // 2)
    value, low, high, doubtful = (np.insert(each, gaps, np.nan) for each in (value, low, high, doubtful))
    chart = Chart(
        time=True, height=310, y_range=padded_range([value, low, high, lab_values[~quarantined]], 0)
    )
    doubt, outlier = ("warn", "alarm") if doubts_in_colour else ("muted", "muted")
    chart.band(times, low, high, "90% band").line(times, value, "Prediction")
    chart.line(times, doubtful, "Uncertain", doubt).dots(
        lab_times[~quarantined], lab_values[~quarantined], "Lab"
    )
    return chart.dots(lab_times[quarantined], lab_values[quarantined], "Quarantined lab", outlier)
