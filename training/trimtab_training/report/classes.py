"""Labs sorted into classes by their value: rare and common, or either side of a limit."""

import math
from dataclasses import dataclass

import numpy as np

from trimtab.arrays import Floats, Mask
from trimtab_training.limit import Tolerance
from trimtab_training.record import LabTable

RARE_SHARE = 0.1  # at each end


@dataclass(frozen=True)
class Confusion:
    """Counts of labs. "Above" includes the threshold itself."""

    above_called_above: int
    above_called_below: int
    below_called_above: int
    below_called_below: int
    balanced_accuracy: float


def rarity_limits(training_values: Floats) -> tuple[float, float]:
    low, high = np.quantile(training_values, [RARE_SHARE, 1 - RARE_SHARE])
    return float(low), float(high)


def by_rarity(values: Floats, limits: tuple[float, float]) -> dict[str, Mask]:
    low, high = values < limits[0], values > limits[1]
    return {"rare_low": low, "common": ~low & ~high, "rare_high": high}


def _any_near(marked: Mask, labs: LabTable, tolerance: Tolerance) -> Mask:
    times, rows = labs.sample_times, np.arange(len(labs))
    if tolerance.duration:
        reach = min(tolerance.duration, int(np.ptp(times)) if len(times) else 0)
        first, end = (
            np.searchsorted(times, times - reach),
            np.searchsorted(times, times + reach, side="right"),
        )
    else:
        reach = min(tolerance.labs, len(labs))
        first, end = np.maximum(rows - reach, 0), rows + reach + 1
    # A call that comes after the lab's own result is no call: repeating the last lab would always be right.
    end = np.clip(np.searchsorted(times, labs.result_times), rows + 1, end)
    counts = np.append(0, np.cumsum(marked))
    return np.asarray(counts[end] > counts[first])


def confusion(
    labs: LabTable, predicted: Floats, threshold: float, tolerance: Tolerance | None = None
) -> Confusion:
    """Labs are in order of sample time. With a tolerance, any right prediction near a lab will do."""
    above, called_above, near = labs.values >= threshold, predicted >= threshold, tolerance or Tolerance()
    caught = int((above & _any_near(called_above, labs, near)).sum())
    cleared = int((~above & _any_near(~called_above, labs, near)).sum())
    high, low = int(above.sum()), int((~above).sum())
    accuracy = (caught / high + cleared / low) / 2 if high and low else math.nan
    return Confusion(caught, high - caught, low - cleared, cleared, accuracy)
