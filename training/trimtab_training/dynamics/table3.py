"""Table 3 of Dias, Antunes and Mota on the simulated electric kiln, beside a PI controller, with a load."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np

from trimtab.arrays import Floats
from trimtab.control.law import METHODS, Filter, Law, Method, Models
from trimtab_training.dynamics.bundle_writer import plant_models
from trimtab_training.dynamics.electric_kiln import ElectricKiln, step_test
from trimtab_training.dynamics.identify import Options, identify
from trimtab_training.parallel import Workers
from trimtab_training.search.genetic import Effort
from trimtab_training.search.space import REGULARISATIONS

PAPER = {
    "DIC, early stopping": 0.40,
    "IMC, early stopping": 0.30,
    "DIC, weight decay": 0.31,
    "IMC, weight decay": 0.24,
}
# Ramps of 1 °C a period between holds, and then a load that comes and stays.
TRACKING_STEPS, LOAD_STEPS, SETTLED_STEPS = 360, 120, 60
REFERENCE = np.interp(
    np.arange(TRACKING_STEPS + LOAD_STEPS), [20, 60, 110, 190, 240, 280], [750, 790, 790, 710, 710, 750]
)
LOAD = 10.0  # % of full power
TUNING_SEED = 2**31  # noise that no trial has

# From the measurement, the power of the last period and the setpoint, to the next power.
Rule = Callable[[Floats, Floats, Floats], Floats]


@dataclass(frozen=True)
class Scores:
    """Of the measured temperature, as in the paper; so no mean square can go below the noise's 0.25."""

    tracking: float  # mean squared error, °C²
    load: float  # the same, from the moment that the load comes
    offset: float  # the size of the mean error that the load leaves, °C
    travel: float  # mean change of power from one period to the next, %


def close_loop(rule: Rule, seed: int, count: int = 1) -> tuple[Floats, Floats]:
    """Errors and powers: (steps, kilns). Each controller is told the reference one period ahead."""
    kiln = ElectricKiln(seed, REFERENCE[0], count)
    errors, powers = np.empty((2, len(REFERENCE), count))
    measurement = kiln.measure()
    for step, setpoint in enumerate(REFERENCE):
        kiln.advance(rule(measurement, kiln.power, np.full(count, setpoint)), LOAD * (step >= TRACKING_STEPS))
        measurement = kiln.measure()
        errors[step], powers[step] = measurement - setpoint, kiln.power
    return errors, powers


def score(rule: Rule, seed: int) -> Scores:
    errors, powers = close_loop(rule, seed)
    return Scores(
        float(np.mean(errors[:TRACKING_STEPS] ** 2)),
        float(np.mean(errors[TRACKING_STEPS:] ** 2)),
        float(abs(errors[-SETTLED_STEPS:].mean())),
        float(np.abs(np.diff(powers, axis=0)).mean()),
    )


def neural(models: Models, method: Method, filter: Filter) -> Rule:
    law: Law | None = None

    def rule(measurement: Floats, power: Floats, setpoint: Floats) -> Floats:
        nonlocal law
        if law is None:
            law = Law(models, method, measurement, power, filter)
        else:
            law.advance(power, measurement)
        return law.move(setpoint)

    return rule


def proportional_integral(gain: Floats | float, integral_periods: Floats | float) -> Rule:
    """In velocity form, on the power that was applied, so it does not wind up."""
    last_error: Floats | float = 0.0

    def rule(measurement: Floats, power: Floats, setpoint: Floats) -> Floats:
        nonlocal last_error
        error = setpoint - measurement
        move, last_error = power + gain * (error - last_error + error / integral_periods), error
        return move

    return rule


@cache
def tuned_pi() -> tuple[float, float]:
    """The best of 900 settings on the true kiln and this very test: better than a plant could tune it."""
    gains, times = (grid.ravel() for grid in np.meshgrid(np.geomspace(0.5, 15, 30), np.geomspace(1, 60, 30)))
    errors, _ = close_loop(proportional_integral(gains, times), TUNING_SEED, len(gains))
    best = np.mean(errors**2, axis=0).argmin()
    return float(gains[best]), float(times[best])


def trial(effort: Effort, seed: int) -> dict[str, Scores]:
    """Each seed has its own record, searches and noise."""
    record, loop_seed = step_test(seed), seed + TUNING_SEED + 1
    procedures = {
        name.replace("-", " "): Options("one-step", name, 0, effort, seed) for name in REGULARISATIONS
    }
    procedures["identify's defaults"] = Options(effort=effort, seed=seed)
    rows = {}
    for name, options in procedures.items():
        found = identify(record, options, Workers(cores=1))
        for method in METHODS:
            rule = neural(plant_models(found), method, found.filter)
            rows[f"{method.upper()}, {name}"] = score(rule, loop_seed)
    rows["PI"] = score(proportional_integral(*tuned_pi()), loop_seed)
    return rows
