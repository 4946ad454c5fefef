"""When a controller may move its actuator, and how far. No I/O and no clock: each scan brings its time.

    holding --enable reads off--> off --enable reads on, all inputs good--> controlling
       ^------------- start, lost link, bad input, refused write ---------------'

Scans may come faster than the models' period, so that enable and faults act at once; the models step, and
the move changes, once a period. They run in every state on the actuator's read-back, never on a move that
was only asked for. So a limit winds nothing up, and the models are in step with the plant at hand-over.
"""

import math
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from trimtab.control.bundle import ControlBundle, Signal
from trimtab.control.law import Law
from trimtab.control.settings import ControllerSettings

State = Literal["shadow", "off", "holding", "controlling"]

# Margins are shares of a signal's span in the record.
SETPOINT_MARGIN, READING_MARGIN, LIMITS_MARGIN, FROZEN_DRIFT = 0.1, 0.5, 0.001, 0.02
MOVE_MARGIN = 0.4  # however wide the limits, its own moves must stay readings that it trusts
BRIDGED_PERIODS = 3  # a longer silence leaves too little known of the plant
FROZEN_PERIODS, FROZEN_FACTOR = 10, 3  # at least this long, and this many times the record's longest flat


class Reading(NamedTuple):
    """NaN is a tag with no good value."""

    measurement: float
    setpoint: float
    actuator: float
    enable: float = math.nan


@dataclass(frozen=True)
class Decision:
    state: State
    reasons: tuple[str, ...]
    move: float | None = None  # a new move, to be written only while `controlling`
    modelled: float | None = None


class Controller:
    def __init__(self, bundle: ControlBundle, settings: ControllerSettings) -> None:
        self._models, self._manifest, self._settings = bundle.models, bundle.manifest, settings
        self.period = bundle.manifest.period
        write = settings.write
        self._limits = write.limits if write else bundle.manifest.input.range
        self._largest_move = (
            write.rate_limit.change * self.period / write.rate_limit.per if write else math.inf
        )
        self._held_by: tuple[str, ...] = ("restarted",)
        self._controlling = False
        self._limited: tuple[str, ...] = ()
        self._law: Law | None = None
        self._stepped = 0  # the time up to which the models have run
        self._measurement = math.nan  # at that time
        self._flat_periods, self._modelled_when_it_moved = 0, math.nan

    def hold(self, *reasons: str) -> None:
        """Give up control until enable has gone off and on again."""
        self._held_by, self._controlling = reasons, False

    def scan(self, time: int, reading: Reading) -> Decision:
        """`time` is in ms, on a clock that is never stepped."""
        faults = self._reading_faults(reading)
        wanted = None
        if faults:
            self._law = None
        elif self._law is None or time - self._stepped >= self.period:
            faults, wanted = self._step(time, reading)
        faults += self._standing_faults(reading)
        modelled = float(self._law.modelled[0]) if self._law else None
        move = None if faults or wanted is None else self._limit(wanted, reading.actuator)
        if self._settings.mode == "shadow":
            return Decision("shadow", faults or self._limited, move, modelled)
        if not math.isfinite(reading.enable):
            self.hold("enable_unreadable")
            return Decision("off", ("enable_unreadable", *faults), None, modelled)
        if not reading.enable:
            self._held_by, self._controlling = (), False
            return Decision("off", ("enable_off", *faults), None, modelled)
        if faults:
            self.hold(*faults)
        if self._held_by:
            return Decision("holding", self._held_by, None, modelled)
        if not self._controlling:
            self._controlling = True
            move, self._limited = _clipped(reading.actuator, *self._limits), ()
        return Decision("controlling", self._limited, move, modelled)

    def _reading_faults(self, reading: Reading) -> tuple[str, ...]:
        """Faults that leave the models with nothing to run on."""
        return (
            *_fault("measurement", reading.measurement, self._manifest.output, READING_MARGIN),
            *_fault("actuator", reading.actuator, self._manifest.input, READING_MARGIN),
        )

    def _standing_faults(self, reading: Reading) -> tuple[str, ...]:
        output, (low, high) = self._manifest.output, self._limits
        faults = _fault("setpoint", reading.setpoint, output, SETPOINT_MARGIN)
        slack = min(LIMITS_MARGIN * (high - low), self._largest_move)  # a PLC rounds to 32 bits
        outside = reading.actuator < low - slack or reading.actuator > high + slack
        if outside and self._settings.mode == "active":
            faults += ("actuator_outside_limits",)
        if self._law and self._flat_periods > max(
            FROZEN_PERIODS, FROZEN_FACTOR * self._manifest.longest_flat
        ):
            drift = abs(self._law.modelled[0] - self._modelled_when_it_moved)
            if drift > FROZEN_DRIFT * output.span and reading.measurement == self._measurement:
                faults += ("measurement_frozen",)
        return faults

    def _step(self, time: int, reading: Reading) -> tuple[tuple[str, ...], float]:
        """Bring the models up to `time`. Gives any fault, and the move that they ask for."""
        periods = (time - self._stepped) // self.period
        missed = self._law is not None and periods > BRIDGED_PERIODS + 1
        if self._law is None or missed:
            self._law, self._stepped = self._law_at_rest(reading), time
            self._flat_periods, self._measurement = 0, math.nan
        else:
            for measurement in np.linspace(self._measurement, reading.measurement, periods + 1)[1:]:
                self._law.advance(np.array([reading.actuator]), np.array([measurement]))
            self._stepped += periods * self.period
            self._flat_periods += periods
        if reading.measurement != self._measurement:
            self._flat_periods, self._modelled_when_it_moved = 0, self._law.modelled[0]
        self._measurement = reading.measurement
        setpoint = reading.setpoint if math.isfinite(reading.setpoint) else reading.measurement
        wanted = float(self._law.move(np.array([setpoint]))[0])
        if not math.isfinite(wanted + self._law.modelled[0]):
            self._law = None
            return ("model_failed",), wanted
        return ("missed_periods",) if missed else (), wanted

    def _law_at_rest(self, reading: Reading) -> Law:
        filter = self._manifest.filter
        if self._settings.filter:
            filter = replace(filter, time_constant=self._settings.filter / self.period)
        values = np.array([reading.measurement]), np.array([reading.actuator])
        return Law(self._models, self._settings.method, *values, filter)

    def _limit(self, wanted: float, present: float) -> float:
        allowed = _clipped(_clipped(wanted, *self._manifest.input.widened(MOVE_MARGIN)), *self._limits)
        move = _clipped(allowed, present - self._largest_move, present + self._largest_move)
        self._limited = ("rate_limited",) if move != allowed else ("clamped",) if move != wanted else ()
        return move


def _clipped(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)


def _fault(role: str, value: float, signal: Signal, margin: float) -> tuple[str, ...]:
    if not math.isfinite(value):
        return (f"{role}_failed",)
    low, high = signal.widened(margin)
    return () if low <= value <= high else (f"{role}_out_of_range",)
