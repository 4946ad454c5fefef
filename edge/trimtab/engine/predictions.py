"""What a block of scans gives."""

from typing import NamedTuple

import numpy as np

from trimtab.arrays import Floats, Ints, Mask
from trimtab.engine.fold import Event
from trimtab.engine.quality import Condition, TagFault
from trimtab.models.ensemble import Ensemble

_CODES = [(condition.value, condition.name.lower()) for condition in reversed(Condition)]


class Predictions(NamedTuple):
    times: Ints
    values: Floats  # NaN where bad, as are the band's ends
    lows: Floats
    highs: Floats
    qualities: Ints  # GOOD, UNCERTAIN or BAD
    members: Ints  # indices into `ensemble.ids`
    conditions: Ints  # bits of Condition
    faults: Ints | None  # (rows, tags) of TagFault; None if there are none
    kept: Mask  # rows that history kept: give their raw values to `Engine.recall` after a restart
    events: tuple[Event, ...]
    ensemble: Ensemble

    def member(self, row: int) -> str:
        return self.ensemble.ids[int(self.members[row])]

    def reasons(self, row: int) -> list[str]:
        """Codes such as `labs_overdue`, or `frozen:TAG`, worst first. Empty when the quality is good."""
        bits = int(self.conditions[row])
        reasons = [code for bit, code in _CODES if bits & bit]
        if self.faults is not None:
            tags, faults = self.ensemble.manifest.tags, self.faults[row]
            reasons += [f"{TagFault(faults[i]).name.lower()}:{tags[i].name}" for i in np.flatnonzero(faults)]
        return reasons
