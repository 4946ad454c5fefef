"""Finds tags that repeat the lab value.

Historians often keep the lab as a tag, stamped back at its sample time. A model that reads such a tag is
perfect on history and useless live.
"""

from dataclasses import dataclass

import numpy as np

from trimtab.arrays import Floats
from trimtab_training.report.baselines import last_lab
from trimtab_training.report.evidence import LabHistory

_LIKENESS = 0.985  # a lab's own noise keeps honest tags below this
_FEWEST_LABS = 20


@dataclass(frozen=True)
class LabCopy:
    tag: str
    early: bool  # it shows the value before the lab reported it


def _rank_correlation(first: Floats, second: Floats) -> float:
    ranks = [np.searchsorted(np.sort(series), series) for series in (first, second)]
    return abs(float(np.corrcoef(ranks).flat[1])) if all(map(np.any, ranks)) else 0.0


def _likeness(tag: Floats, labs: Floats) -> float:
    """Ranks see through other units and typos. The steps must match too, or any shared trend would pass."""
    both = np.isfinite(tag + labs)
    tag, labs = tag[both], labs[both]
    if len(tag) < _FEWEST_LABS or (levels := _rank_correlation(tag, labs)) < _LIKENESS:
        return 0.0
    return min(levels, _rank_correlation(np.diff(tag), np.diff(labs)))


def lab_copies(history: LabHistory) -> list[LabCopy]:
    order = np.argsort(history.labs.sample_times, kind="stable")
    values = history.labs.values[order]
    reported = last_lab(history.labs)[order]
    neighbours = [values, np.append(np.nan, values[:-1]), np.append(values[1:], np.nan)]
    copies = []
    for name, tag in zip(history.tag_names, history.tags[order].T, strict=True):
        late, early = _likeness(tag, reported), max(_likeness(tag, labs) for labs in neighbours)
        if max(late, early) >= _LIKENESS:
            copies.append(LabCopy(name, early=early > late + 1e-3))
    return copies
