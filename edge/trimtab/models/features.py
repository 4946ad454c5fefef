"""From raw windows of tags to the numbers that members read.

A block of windows has the shape (lags, rows, tags); lag 0 is the present.
"""

from collections.abc import Sequence

import numpy as np

from trimtab.arrays import Floats, Mask
from trimtab.models.inputs import Feature
from trimtab.models.manifest import Basics

RIDGE = 1e-3  # on correlations: keeps nearly identical tags from cancelling each other with huge weights


class Features:
    def __init__(self, basics: Basics, features: Sequence[Feature]) -> None:
        lags, names = np.array(basics.grid.lags), basics.tag_names
        spans = sorted({(feature.nearest, feature.farthest) for feature in features})
        self.depth = int(np.searchsorted(lags, max(far for _, far in spans))) + 1  # lags in use
        inside = np.array([(near <= lags) & (lags <= far) for near, far in spans])[:, : self.depth]
        self._averaging = inside / inside.sum(axis=1, keepdims=True)
        self._spans = np.array([spans.index((feature.nearest, feature.farthest)) for feature in features])
        self.tags = np.array([names.index(feature.tag) for feature in features])

    def of(self, windows: Floats) -> Floats:
        """(rows, features), from windows with nothing missing."""
        _, rows, tags = windows.shape
        means = self._averaging @ windows[: self.depth].reshape(self.depth, rows * tags)
        return np.ascontiguousarray(means.reshape(-1, rows, tags)[self._spans, :, self.tags].T)


class StandIns:
    """Fills what is missing from a window, from that window alone."""

    def __init__(self, basics: Basics) -> None:
        self._centres = basics.tag_centres
        spreads = np.sqrt(np.diag(basics.tag_covariance))
        self._scales = np.where(spreads > 0, spreads, 1.0)
        self._correlation = basics.tag_covariance / np.outer(self._scales, self._scales)

    def fill(self, windows: Floats) -> Floats:
        """An unknown past value is the next newer one. A tag with no newer one is estimated from the others."""
        missing = np.isnan(windows)
        if not missing.any():
            return windows
        windows = windows.copy()
        for lag in np.flatnonzero(missing[1:].any(axis=(1, 2))) + 1:
            np.copyto(windows[lag], windows[lag - 1], where=missing[lag])
        for failed, rows in self.patterns(missing[0]):
            part = windows[:, rows]
            others = ((part[..., ~failed] - self._centres[~failed]) / self._scales[~failed]).clip(-4, 4)
            part[..., failed] = self._centres[failed] + self._scales[failed] * (others @ self._slopes(failed))
            windows[:, rows] = np.where(np.isnan(windows[:, rows]), part, windows[:, rows])
        return windows

    def unexplained(self, failed: Mask) -> Floats:
        """For each failed tag, the share of its variance that the others cannot supply."""
        explained = (self._slopes(failed) * self._correlation[~failed][:, failed]).sum(axis=0)
        return np.asarray((1 - explained).clip(0, 1))

    @staticmethod
    def patterns(failed: Mask) -> list[tuple[Mask, Mask]]:
        """Each set of tags that failed together, with the rows where it did."""
        distinct = {row.tobytes(): row for row in failed[failed.any(axis=1)]}
        return [(pattern, (failed == pattern).all(axis=1)) for pattern in distinct.values()]

    def _slopes(self, failed: Mask) -> Floats:
        sound = self._correlation[~failed]
        return np.asarray(
            np.linalg.solve(sound[:, ~failed] + RIDGE * np.eye(len(sound)), sound[:, failed]), float
        )
