"""Notices when the error, the labs' level or the inputs have moved away from what the model knows.

Each finding is raised once, and again only after it has passed or the model has been retrained.
"""

import numpy as np

from trimtab.arrays import State
from trimtab.engine.learner import Evidence
from trimtab.models.ensemble import Ensemble

# Errors are in half-widths of the band as it usually is. On a steady plant they average a half.
USUAL_MEMORY = 300  # labs
ERROR_ALLOWANCE, LARGEST_ERROR, ERROR_ALARM = 0.8, 2.0, 6.0
# The level is that of the labs against the newest member, with no correction.
QUICK_MEMORY, SETTLING = 10, 20  # labs
LEVEL_ALARM, LEVEL_SWINGS = 1.2, 2.5  # it must move by this many half-widths, and this many of its own swings
INPUT_ALARM = 15.0  # labs outside the members' ranges, less half of those inside
MARGIN = 0.12  # of a range, on each side
LEAST_IMPORTANCE = 0.01


class Drift:
    def __init__(self, ensemble: Ensemble) -> None:
        manifest, count = ensemble.manifest, len(ensemble.features.tags)
        self._overlap = 1 + manifest.labs.pending / 4  # labs that are on their way together share errors
        lows, highs = np.full(count, np.inf), np.full(count, -np.inf)
        for member, own in zip(ensemble.members, ensemble.feature_columns, strict=True):
            lows[own], highs[own] = (
                np.minimum(lows[own], member.ranges[0]),
                np.maximum(highs[own], member.ranges[1]),
            )
        own = ensemble.feature_columns[-1]
        tags, firsts = np.unique(ensemble.features.tags[own], return_index=True)
        self._watched, self._names = own[firsts], [manifest.tag_names[tag] for tag in tags]
        matter = np.array([manifest.effects[tag].importance >= LEAST_IMPORTANCE for tag in tags])
        margins = np.where(matter, MARGIN * (highs - lows)[self._watched], np.inf)
        self._lows, self._highs = lows[self._watched] - margins, highs[self._watched] + margins
        self._labs, self._usual_half = 0, 0.0  # these two outlast a retraining
        self._new_labs, self._level, self._quick_level, self._swing = 0, 0.0, 0.0, 0.0
        self._alarms = np.zeros(2 + len(self._watched))  # the error, the level, each tag: 1 is an alarm
        self._raised = np.zeros(len(self._alarms), dtype=bool)

    def add(self, evidence: Evidence, band: tuple[float, float]) -> str | None:
        """What has drifted, in words, at the lab that shows it."""
        self._labs += 1
        self._usual_half += (band[1] - self._usual_half) / min(self._labs, USUAL_MEMORY)
        half, features = self._usual_half or np.inf, evidence.outputs.features[0, self._watched]
        alarms = self._alarms.copy()
        excess = min(abs(evidence.error) / half, LARGEST_ERROR) - ERROR_ALLOWANCE
        alarms[0] += excess / ERROR_ALARM / self._overlap
        alarms[1] = self._level_alarm(evidence.lab.value - float(evidence.outputs.values[0, -1]), half)
        alarms[2:] += np.where((features < self._lows) | (features > self._highs), 1, -0.5) / INPUT_ALARM
        self._alarms = np.minimum(np.maximum(alarms, 0), 1)
        new = (self._alarms == 1) & ~self._raised
        self._raised = (self._raised | new) & (self._alarms > 0.25)
        return "; ".join(map(self._finding, np.flatnonzero(new).tolist())) if new.any() else None

    def _level_alarm(self, residual: float, half: float) -> float:
        self._new_labs += 1
        self._level += (residual - self._level) / min(self._new_labs, USUAL_MEMORY)
        self._quick_level += (residual - self._quick_level) / min(self._new_labs, QUICK_MEMORY)
        moved = abs(self._quick_level - self._level)
        alarm = moved / max(LEVEL_ALARM * half * self._overlap**0.5, LEVEL_SWINGS * self._swing)
        self._swing += (abs(residual - self._quick_level) - self._swing) / min(self._new_labs, USUAL_MEMORY)
        return float(alarm) if self._new_labs > SETTLING else 0.0

    def _finding(self, alarm: int) -> str:
        if alarm == 0:
            return "The error against the labs has grown"
        if alarm == 1:
            side = "above" if self._quick_level > self._level else "below"
            return f"The labs have moved {side} what the model was trained on"
        return f"{self._names[alarm - 2]} has moved outside what the model was trained on"

    def state(self) -> State:
        levels = np.array([self._usual_half, self._level, self._quick_level, self._swing])
        counts = np.array([self._labs, self._new_labs])
        return {"levels": levels, "counts": counts, "alarms": self._alarms, "raised": self._raised}

    def restore(self, state: State, retrained: bool) -> None:
        self._labs, self._usual_half = int(state["counts"][0]), float(state["levels"][0])
        if not retrained:
            self._new_labs = int(state["counts"][1])
            self._level, self._quick_level, self._swing = state["levels"][1:].tolist()
            self._alarms, self._raised = state["alarms"], state["raised"]
