"""The two control laws of Dias, Antunes and Mota, for any number of loops at once.

Direct inverse control (DIC) asks the inverse model which move takes the measurement to the setpoint.
Internal model control (IMC) runs the forward model beside the plant and controls that model instead. The
plant's difference from the model is taken off the setpoint, which removes the offset that a load leaves.

The gateway runs one loop through ONNX Runtime; training runs many on candidate networks.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from trimtab.arrays import Floats

Method = Literal["dic", "imc"]


@dataclass(frozen=True)
class Models:
    """Both take one row for each loop. Past values are in the plant's units, newest first."""

    forward: Callable[[Floats], Floats]  # outputs, inputs -> the next output
    inverse: Callable[[Floats], Floats]  # outputs, inputs, wanted change of output -> the next input
    outputs: int  # how many past values of each the models take
    inputs: int
    reach: tuple[float, float]  # the changes that the inverse model was trained on
    bounds: tuple[float, float]  # the output cannot leave these: a tank overflows, say


def shifted(past: Floats, newest: Floats) -> Floats:
    return np.concatenate([newest[:, None], past[:, :-1]], axis=1)


class Law:
    def __init__(
        self, models: Models, method: Method, outputs: Floats, inputs: Floats, filter_periods: float = 0.0
    ) -> None:
        """Start from these past values. IMC filters the plant's difference from its model."""
        self._models, self._method = models, method
        self._gain = 1 / (1 + filter_periods)
        self._measured = self._modelled = outputs
        self._inputs = inputs
        self._mismatch = np.zeros(len(outputs))

    @property
    def modelled(self) -> Floats:
        """What the measurement would be if the forward model, running free, were right."""
        return self._modelled[:, 0]

    def advance(self, applied: Floats, measurement: Floats) -> None:
        """One period has passed, with the actuator at `applied`."""
        self._inputs = shifted(self._inputs, applied)
        modelled = self._models.forward(np.hstack([self._modelled, self._inputs]))
        self._modelled = shifted(self._modelled, modelled.clip(*self._models.bounds))
        self._measured = shifted(self._measured, measurement)
        self._mismatch = self._mismatch + self._gain * (measurement - self.modelled - self._mismatch)

    def move(self, setpoint: Floats) -> Floats:
        """The actuator's value for the coming period, before any limits."""
        if self._method == "imc":
            outputs, setpoint = self._modelled, setpoint - self._mismatch
        else:
            outputs = self._measured
        change = (setpoint - outputs[:, 0]).clip(*self._models.reach)
        return self._models.inverse(np.column_stack([outputs, self._inputs, change]))
