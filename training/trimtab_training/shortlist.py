"""Chooses which of a file's tags become inputs."""

import numpy as np

from trimtab.arrays import Floats
from trimtab_training.record import LabTable, TagTable

MOST_TAGS = 24
LEAST_COMPLETE = 0.6  # the share of labs that must be left with every input sound
TRIAL_LAGS = np.array([0, 1, 2, 4, 8, 16, 32, 64, 128])  # rows


def shortlist(tags: TagTable, labs: LabTable, candidates: list[int]) -> tuple[list[int], dict[int, str]]:
    """The columns to use, and why each of the other candidates is left out."""
    rows = (tags.times.searchsorted(labs.sample_times, side="right") - 1).clip(min=0)
    sampled = tags.values[(rows - TRIAL_LAGS[:, None]).clip(min=0)]  # (lags, labs, tags)
    missing = ~np.isfinite(sampled[0])
    missing = missing[~missing[:, candidates].all(axis=1)]
    left_out = {}
    for column in candidates:
        values = sampled[0, :, column]
        if len(distinct := np.unique(values[np.isfinite(values)])) < 2:
            left_out[column] = "it is constant" if len(distinct) else "it has no value at any lab"
        elif missing[:, column].mean() > 1 - LEAST_COMPLETE:
            left_out[column] = "it is missing at too many labs"
    chosen = [column for column in candidates if column not in left_out]
    if len(chosen) > MOST_TAGS:
        best = [chosen[index] for index in _most_telling(sampled[..., chosen], labs.values)]
        left_out |= {column: f"{MOST_TAGS} other tags say more" for column in chosen if column not in best}
        chosen = sorted(best)
    while len(chosen) > 1 and missing[:, chosen].any(axis=1).mean() > 1 - LEAST_COMPLETE:
        worst = chosen.pop(int(missing[:, chosen].sum(axis=0).argmax()))
        left_out[worst] = "it is missing at too many labs"
    return chosen, left_out


def _most_telling(sampled: Floats, values: Floats) -> list[int]:
    """Forward selection on ranks, over each tag's lags and their squares."""
    ranks = np.nan_to_num(sampled, nan=np.inf).argsort(axis=1).argsort(axis=1) / len(values) - 0.5
    ranks[~np.isfinite(sampled)] = 0
    terms = np.concatenate([ranks, ranks**2]).transpose(2, 0, 1)  # (tags, terms, labs)
    terms = terms - terms.mean(axis=2, keepdims=True)
    floor = 0.05 * (terms**2).sum(axis=2) + 1e-12  # what is nearly explained already is mostly noise
    rest = values.argsort().argsort() - (len(values) - 1) / 2
    chosen: list[int] = []
    while len(chosen) < MOST_TAGS:
        gains = (terms @ rest) ** 2 / ((terms**2).sum(axis=2) + floor)
        gains[chosen] = -1
        tag, term = np.unravel_index(gains.argmax(), gains.shape)
        direction = terms[tag, term] / (np.linalg.norm(terms[tag, term]) or 1)
        rest = rest - direction * (direction @ rest)
        terms -= (terms @ direction)[..., None] * direction
        chosen.append(int(tag))
    return chosen
