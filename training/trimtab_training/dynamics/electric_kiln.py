"""A simulated electric kiln, in the spirit of Dias, Antunes and Mota's: they give no model of theirs.

A heating element with a short lag warms a chamber that loses heat through its walls and by radiation. Half
power holds 750 °C and full power 1000 °C. Near 750 °C the time constant is 20 minutes.
"""

import numpy as np

from trimtab.arrays import Floats
from trimtab.times import SECOND
from trimtab_training.dynamics.series import Series

PERIOD = 30 * SECOND
POWER_LIMITS = (0.0, 100.0)  # %
NOISE = 0.5  # °C, the thermocouple's standard deviation
AMBIENT, KELVIN = 20.0, 273.15  # °C
CONDUCTION, RADIATION = 0.0258, 2.85e-11  # % of power for each K, and for each K^4
HEAT_CAPACITY = 177.0  # seconds at 1% of power for each K
ELEMENT_LAG = 15.0  # s
SUBSTEPS = 6


def heat_loss(temperature: Floats) -> Floats:
    """In % of full power."""
    radiated = RADIATION * ((temperature + KELVIN) ** 4 - (AMBIENT + KELVIN) ** 4)
    return np.asarray(CONDUCTION * (temperature - AMBIENT) + radiated)


class ElectricKiln:
    """Any number of them, at rest at first. All share one sequence of noise, so that controllers compare fairly."""

    def __init__(self, seed: int, temperature: float = 750.0, count: int = 1) -> None:
        self.temperature = np.full(count, temperature)
        self.power = self._heat = heat_loss(self.temperature)
        self._random = np.random.default_rng(seed)

    def measure(self) -> Floats:
        return np.asarray(self.temperature + self._random.normal(0, NOISE))

    def advance(self, power: Floats, load: float = 0.0) -> None:
        """One period. `load` is heat drawn off by a cold charge, in % of full power."""
        self.power = power.clip(*POWER_LIMITS)
        seconds = PERIOD / SECOND / SUBSTEPS
        for _ in range(SUBSTEPS):
            self._heat = self.power + (self._heat - self.power) * np.exp(-seconds / ELEMENT_LAG)
            gain = self._heat - heat_loss(self.temperature) - load
            self.temperature = self.temperature + gain * seconds / HEAT_CAPACITY


def step_test(seed: int, samples: int = 1000) -> Series:
    """An open-loop record: slow steps that visit about 650 to 850 °C, with quick ones on top."""
    random, kiln = np.random.default_rng([seed, 1]), ElectricKiln(seed)
    levels = np.resize(random.permutation(np.linspace(35, 68, 10)), samples).repeat(50)[:samples]
    wobble = random.uniform(-25, 25, samples).repeat(random.integers(1, 7, samples))[:samples]
    powers, temperatures = levels + wobble, np.empty(samples)
    for sample in range(samples):
        temperatures[sample] = kiln.measure()[0]
        kiln.advance(powers[sample : sample + 1])
    return Series(PERIOD, PERIOD * np.arange(samples), powers, temperatures, "power", "temperature")
