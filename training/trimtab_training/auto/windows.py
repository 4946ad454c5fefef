"""The stretches of each tag's past that `auto` chooses among."""

import numpy as np

from trimtab.models.inputs import Feature
from trimtab.models.manifest import Basics

WIDENING = 1.35  # each window starts this many times as long ago as the one before


def windows(basics: Basics) -> list[list[Feature]]:
    """Equally many for each tag, nearest first. With a fixed dead time, all start there and only widen."""
    lags, step = np.array(basics.grid.lags), basics.grid.step
    edges = [0]
    while edges[-1] < len(lags):
        edges.append(max(edges[-1] + 1, int(lags.searchsorted(WIDENING * lags[edges[-1]]))))
    if len(edges) > 2 and lags[-1] < np.sqrt(WIDENING) * lags[edges[-2]] - step:
        del edges[-2]  # a sliver
    spans = [(lags[first], lags[end - 1]) for first, end in zip(edges, edges[1:], strict=False)]

    def own(tag: str) -> list[Feature]:
        if (fixed := basics.recipe.dead_times.get(tag)) is None:
            return [Feature(tag=tag, nearest=near, farthest=far) for near, far in spans]
        near = lags[np.abs(lags - fixed).argmin()]
        return [Feature(tag=tag, nearest=near, farthest=lags[lags <= near + far][-1]) for _, far in spans]

    return [own(tag) for tag in basics.tag_names]
