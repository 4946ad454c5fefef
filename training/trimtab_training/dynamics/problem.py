"""A record as training sees it: standardised, with blocks held out for the search to judge by."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from trimtab.arrays import Ints, Mask
from trimtab_training.dynamics.narx import Bounds, Narx, rms
from trimtab_training.dynamics.series import Series

BLOCKS, HELD_OUT_EVERY = 16, 4  # spread over the record, so that both parts see every operating range
MOST_ROWS = 6000  # in one fit; more cost time and add little for networks this small
PINNED_SHARE, PINNED_INPUT_SPREAD = 0.01, 0.2


@dataclass(frozen=True)
class Problem:
    series: Series
    fitted: Mask  # the samples whose outputs a fit may use

    @classmethod
    def of(cls, series: Series) -> "Problem":
        block = np.arange(len(series)) * BLOCKS // len(series)
        return cls(series.standardised(series), block % HELD_OUT_EVERY != HELD_OUT_EVERY - 1)

    def whole(self) -> "Problem":
        return Problem(self.series, np.ones(len(self.series), bool))

    @cached_property
    def usual_step(self) -> float:
        samples = self.series.with_history(1)
        return rms(self.series.outputs[samples + 1] - self.series.outputs[samples]) or 1.0

    @cached_property
    def bounds(self) -> Bounds:
        """An extreme where the output stuck while the input moved is a real limit. Otherwise leave room."""
        inputs, outputs = self.series.inputs, self.series.outputs

        def bound(extreme: float, room: float) -> float:
            pinned = outputs == extreme
            is_limit = pinned.mean() >= PINNED_SHARE and inputs[pinned].std() >= PINNED_INPUT_SPREAD
            return float(extreme if is_limit else extreme + room)

        return bound(outputs.min(), -np.ptp(outputs)), bound(outputs.max(), np.ptp(outputs))

    def samples(self, memory: int, *, held_out: bool = False) -> Ints:
        """Those from which one step can be fitted, or else judged."""
        samples = self.series.with_history(memory)
        return thinned(samples[self.fitted[samples + 1] != held_out], MOST_ROWS)

    def one_step_error(self, narx: Narx) -> float:
        samples = self.samples(narx.memory, held_out=True)
        predictions = narx.mlp.predict(self.series.past(samples, narx.outputs, narx.inputs))
        return rms(predictions - self.series.outputs[samples + 1])


def thinned(samples: Ints, most: int) -> Ints:
    return samples if len(samples) <= most else samples[np.linspace(0, len(samples) - 1, most).astype(int)]
