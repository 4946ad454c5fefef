"""A simulated cement kiln, whose lab value is the free lime in its clinker. It is not a real plant.

Operators move feed and fuel, while the fuel's heat value, the meal's chemistry and its fineness wander.
Together they set the burning zone's temperature, which no instrument shows directly, and the clinker that
leaves one residence time later has more free lime the colder it was burnt. Slag builds up on the lining until
a revision removes it: it dims the pyrometer, loads the drive, and makes the kiln less forgiving of high feed.

The process runs on a fixed grid and each random signal has its own stream, so a longer run or another row
period shows the same plant, with the same labs.
"""

import zlib
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.signal import lfilter

from trimtab.arrays import Floats, Ints, Mask
from trimtab.times import DAY, HOUR, MINUTE, parse_time
from trimtab_training.record import LabTable, Record, TagTable

TARGET = "free_lime"  # % by mass
START = parse_time("2024-01-01T00:00:00Z")
RESIDENCE = 30 * MINUTE  # from the burning zone, through the cooler, to the sampler
LAB_NOISE = 0.08  # % free lime, sampling and analysis together

_STEP = 5 * MINUTE
_STOP_LENGTH = 12 * HOUR


class Instrument(NamedTuple):
    unit: str
    noise: float  # standard deviation of a reading
    shift: float  # standard deviation of the offset that a recalibration leaves
    cold: float  # what it shows when the kiln has stood for long


INSTRUMENTS = {
    "meal_feed": Instrument("t/h", 1.0, 2.0, 0.0),
    "kiln_speed": Instrument("rpm", 0.01, 0.0, 0.0),
    "kiln_fuel": Instrument("t/h", 0.04, 0.1, 0.0),
    "meal_lsf": Instrument("%", 0.2, 0.6, 96.0),
    "inlet_temp": Instrument("°C", 3.0, 12.0, 150.0),
    "burning_zone_temp": Instrument("°C", 7.0, 20.0, 400.0),
    "drive_power": Instrument("kW", 5.0, 8.0, 0.0),
    "inlet_nox": Instrument("ppm", 30.0, 50.0, 0.0),
    "inlet_oxygen": Instrument("%", 0.1, 0.3, 20.9),
    "cooler_pressure": Instrument("mbar", 0.8, 1.5, 0.0),
}
TAGS = tuple(INSTRUMENTS)


@dataclass(frozen=True)
class Kiln:
    """Durations are in milliseconds. An `_every` of None means never; otherwise it is the mean interval."""

    seed: int = 0
    start: int = START
    lab_every: int = 2 * HOUR
    lab_delay: int = HOUR  # a lab takes up to half as long again
    revision_every: int | None = 180 * DAY  # planned, so exact. None: the lining stays clean
    fuel_change_every: int | None = None
    instrument_shift_every: int | None = None
    stop_every: int | None = None

    def record(self, duration: int, period: int = MINUTE) -> Record:
        """A row of tags each `period`, and every lab whose result came within `duration` of the start."""
        grid, signals = self._run(duration)
        times = np.arange(self.start, self.start + duration, period, dtype=np.int64)
        values = np.empty((len(times), len(TAGS)))
        for column, (tag, instrument) in enumerate(INSTRUMENTS.items()):
            noise = instrument.noise * self._random(f"{tag} noise").standard_normal(len(times))
            reading = np.interp(times, grid, signals[tag]) + noise + self._instrument_offset(tag, times)
            values[:, column] = np.maximum(reading, 0.0).round(3)
        return Record(TagTable(TAGS, times, values), self._labs(duration, grid, signals[TARGET]), TARGET)

    def free_lime(self, times: Ints) -> Floats:
        """The true value, which a lab measures with noise."""
        grid, signals = self._run(int(times.max()) - self.start)
        return np.interp(times, grid, signals[TARGET])

    def slag(self, times: Ints) -> Floats:
        """From 0 just after a revision to 1 just before the next."""
        if self.revision_every is None:
            return np.zeros(len(times))
        return (times - self.start) % self.revision_every / self.revision_every

    def stopped(self, times: Ints) -> Mask:
        starts = self._events("stops", self.stop_every, int(times.max(initial=self.start)))
        return np.searchsorted(starts, times, "right") > np.searchsorted(
            starts + _STOP_LENGTH, times, "right"
        )

    def _run(self, duration: int) -> tuple[Ints, dict[str, Floats]]:
        grid = np.arange(self.start, self.start + duration + 2 * _STEP, _STEP, dtype=np.int64)

        def wander(name: str, memory: int) -> Floats:
            """A smooth random signal of about unit spread."""
            kept = np.exp(-_STEP / memory)
            kicks = self._random(name).standard_normal(len(grid))
            kicks[1:] *= np.sqrt(1 - kept**2)
            return _lag(lfilter([1.0], [1.0, -kept], kicks), 20 * MINUTE)

        def moves(name: str, every: int) -> Floats:
            return _lag(self._levels(name, every, grid), 10 * MINUTE)

        # Each cause is in units of its usual spread.
        slag = self.slag(grid)
        feed = 0.9 * moves("feed moves", 8 * HOUR) + 0.4 * wander("feed", 2 * HOUR)
        fuel = 0.7 * feed + 0.7 * moves("fuel moves", 3 * HOUR)
        speed = 0.8 * feed + 0.6 * moves("speed moves", 12 * HOUR)
        lsf = wander("lime saturation", 10 * HOUR)
        fuel_kind = self._levels("fuel changes", self.fuel_change_every, grid)
        heat = (1 + 0.2 * fuel_kind) * fuel + 0.45 * wander("heat value", 5 * HOUR) + 0.3 * fuel_kind
        burning = _lag(1.1 * heat - 0.9 * _delay(feed, 15 * MINUTE), 30 * MINUTE)
        fineness = wander("fineness", 2 * DAY)  # no tag shows it

        underburn = (
            -(0.30 - 0.10 * slag) * burning
            + (0.16 + 0.08 * slag) * _delay(lsf, 40 * MINUTE)
            + 0.05 * speed
            + slag * (0.25 + 0.18 * _delay(feed, 20 * MINUTE))
            + 0.04 * fineness
        )
        signals = {
            "meal_feed": 210 + 9 * feed,
            "kiln_speed": 3.6 + 0.15 * speed,
            "kiln_fuel": 9.5 + 0.4 * fuel,
            "meal_lsf": 96 + 1.5 * lsf + 0.3 * wander("analyser", 6 * HOUR),
            "inlet_temp": 1050 + 14 * _lag(heat - 0.6 * feed, 15 * MINUTE) + 8 * wander("build-up", 8 * HOUR),
            "burning_zone_temp": 1430 + (30 - 8 * slag) * burning - 20 * slag + 9 * wander("dust", HOUR),
            "drive_power": 420 + 16 * burning + 12 * feed + 15 * slag + 10 * wander("coating", 12 * HOUR),
            "inlet_nox": 900 * np.exp(0.14 * burning + 0.08 * fuel_kind + 0.07 * wander("flame", 3 * HOUR)),
            "inlet_oxygen": 3.2 - 0.3 * fuel + 0.35 * wander("draught", 4 * HOUR),
            "cooler_pressure": 55 + 1.5 * _delay(feed, 45 * MINUTE) + 3 * wander("clinker bed", 2 * HOUR),
        }
        if self.stop_every is not None:
            stopped = self.stopped(grid).astype(float)
            cooled = _lag(stopped, HOUR)
            underburn += 2 * cooled
            for tag, instrument in INSTRUMENTS.items():
                signals[tag] += (instrument.cold - signals[tag]) * (
                    cooled if instrument.unit == "°C" else stopped
                )
        signals[TARGET] = _delay(_lag(0.2 + 1.1 * np.exp(underburn), 10 * MINUTE), RESIDENCE)
        return grid, signals

    def _labs(self, duration: int, grid: Ints, free_lime: Floats) -> LabTable:
        end = self.start + duration
        sampled = np.arange(self.start + self.lab_every, end, self.lab_every, dtype=np.int64)
        delays = self.lab_delay * (1 + 0.5 * self._random("lab delays").random(len(sampled)))
        reported = sampled + (delays // MINUTE).astype(np.int64) * MINUTE
        noise = LAB_NOISE * self._random("lab noise").standard_normal(len(sampled))
        values = np.maximum(np.interp(sampled, grid, free_lime) + noise, 0.05).round(2)
        ids = np.array([f"L{number + 1:06d}" for number in range(len(sampled))], dtype=np.str_)
        order = np.argsort(reported, kind="stable")
        exists = (reported < end) & ~self.stopped(sampled)
        return LabTable(ids, sampled, reported, values).take(order[exists[order]])

    def _instrument_offset(self, tag: str, times: Ints) -> Floats:
        every = self.instrument_shift_every and self.instrument_shift_every * len(TAGS)
        return INSTRUMENTS[tag].shift * self._levels(f"{tag} shifts", every, times)

    def _levels(self, name: str, every: int | None, times: Ints) -> Floats:
        """Zero at first, then a new standard normal level at each of a series of random events."""
        events = self._events(name, every, int(times.max(initial=self.start)))
        levels = np.append(0.0, self._random(f"{name} levels").standard_normal(len(events)))
        return levels[np.searchsorted(events, times, "right")]

    def _events(self, name: str, every: int | None, until: int) -> Ints:
        if every is None:
            return np.empty(0, dtype=np.int64)
        gaps = every * self._random(name).uniform(0.5, 1.5, 2 * (until - self.start) // every + 1)
        return self.start + np.cumsum(gaps).astype(np.int64)

    def _random(self, name: str) -> np.random.Generator:
        return np.random.default_rng([self.seed, zlib.crc32(name.encode())])


def _lag(signal: Floats, time_constant: int) -> Floats:
    """A first-order lag that starts at rest."""
    kept = np.exp(-_STEP / time_constant)
    lagged: Floats = signal[0] + lfilter([1 - kept], [1.0, -kept], signal - signal[0])
    return lagged


def _delay(signal: Floats, dead_time: int) -> Floats:
    return np.append(np.full(dead_time // _STEP, signal[0]), signal)[: len(signal)]
