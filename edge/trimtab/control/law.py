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
METHODS: tuple[Method, ...] = ("dic", "imc")


@dataclass(frozen=True)
class Models:
    """Both take one row for each loop. Past values are in the plant's units, newest first."""

    forward: Callable[[Floats], Floats]  # outputs, inputs -> the next output
    inverse: Callable[[Floats], Floats]  # outputs, inputs, wanted change of output -> the next input
    outputs: int  # how many past values of each the models take
    inputs: int
    reach: tuple[float, float]  # the changes that the inverse model was trained on
    bounds: tuple[float, float]  # the output cannot leave these: a tank overflows, say


@dataclass(frozen=True)
class Filter:
    """How IMC follows the plant's difference from its model, in periods. The default is the paper's: at once.

    A load makes that difference grow steadily, so the filter tracks its slope too, and looks ahead.
    """

    time_constant: float = 0.0
    lead: float = 0.0


def shifted(past: Floats, newest: Floats) -> Floats:
    return np.concatenate([newest[:, None], past[:, :-1]], axis=1)


class Law:
    def __init__(
        self, models: Models, method: Method, output: Floats, actuator: Floats, filter: Filter = Filter()
    ) -> None:
        """Starts as if each loop had long been at this output and this value of its actuator."""
        self._models, self._method, self._lead = models, method, filter.lead
        pole = filter.time_constant / (1 + filter.time_constant)
        self._level_gain, self._slope_gain = 1 - pole**2, (1 - pole) ** 2  # critically damped
        self._measured = self._modelled = np.tile(output[:, None], models.outputs)
        self._inputs = np.tile(actuator[:, None], models.inputs)
        self._mismatch = self._slope = np.zeros(len(output))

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
        expected = self._mismatch + self._slope
        surprise = measurement - self.modelled - expected
        self._mismatch = expected + self._level_gain * surprise
        self._slope = self._slope + self._slope_gain * surprise

    def move(self, setpoint: Floats) -> Floats:
        """The actuator's value for the coming period, before any limits."""
        if self._method == "imc":
            outputs, setpoint = self._modelled, setpoint - self._mismatch - self._lead * self._slope
        else:
            outputs = self._measured
        change = (setpoint - outputs[:, 0]).clip(*self._models.reach)
        return self._models.inverse(np.column_stack([outputs, self._inputs, change]))
