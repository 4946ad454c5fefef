"""Builds new engines for a sensor while its old ones go on scanning."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from typing import NamedTuple

import numpy as np

from trimtab.engine.engine import Engine
from trimtab.engine.fold import Fold
from trimtab.service.learning import Model
from trimtab.service.loading import recall, restore_scan_state
from trimtab.service.recorder import Recorder, retention_of
from trimtab.service.sensor import Running, Sensor
from trimtab.store import history
from trimtab.store.database import StoreError
from trimtab.store.history import Rows


class Successor(NamedTuple):
    model: Model
    engine: Engine
    fold: Fold


@asynccontextmanager
async def holding(sensor: Sensor, recorder: Recorder) -> AsyncIterator[None]:
    """Within it no lab is taken, and the sensor's history is the disk's followed by its tape's."""
    async with sensor.lock:
        async with recorder.turn:
            sensor.tape.history_is_held = True
        try:
            yield
        finally:
            sensor.tape.history_is_held = False


def _stored(sensor: Sensor) -> list[Rows]:
    with suppress(StoreError, ValueError), sensor.host.keeper.scans.transaction() as connection:
        return history.in_order(
            history.read(connection, sensor.name), until=sensor.host.clock.now() - sensor.lag
        )
    return []


def successor(sensor: Sensor, model: Model, fold: Fold, engines: Sequence[Engine]) -> Successor:
    """On the keeper's thread. It gets the first of the engines whose history serves it, or else a new one."""
    if (engine := next((engine for engine in engines if engine.can_adopt(fold)), None)) is None:
        recall(engine := Engine(model.bundle, fold=fold), _stored(sensor))
    return Successor(model, engine, fold)


def unchanged(running: Running) -> Successor:
    return Successor(running.model, running.engine, running.engine.fold)


def take_over(sensor: Sensor, successors: list[Successor]) -> None:
    """Between two scans: the engines catch up with the last of them, and the output makes no step."""
    old, recent = sensor.live.engine, history.gather(sensor.tape.history)
    for _, engine, fold in successors:
        recall(engine, recent)
        engine.adopt(fold)
    if successors[0].engine is not old:
        successors[0].engine.succeed(old)
    sensor.running = [Running(model, engine) for model, engine, _ in successors]


async def follow_clock(sensor: Sensor, recorder: Recorder) -> None:
    """After a step the clock is taken to be right, so all that was scanned since the start is dated anew.

    History from before the start was dated by another run's clock, which may well have been right: a gateway
    with no battery starts at a wrong time, and is stepped to the right one soon after.
    """
    async with holding(sensor, recorder):
        step, since = sensor.lag, sensor.started
        engines = [Engine(engine.bundle, fold=engine.fold) for _, engine in sensor.running]
        await sensor.host.keeper.run(_redate, sensor, engines, since, step)
        sensor.tape.history[:] = [row._replace(time=row.time + step) for row in sensor.tape.history]
        for (_, old), new in zip(sensor.running, engines, strict=True):
            state = old.scan_state()
            for name in ("installed", "fade_times"):
                state[name] = state[name] + step
            restore_scan_state(new, state)
            if (
                belief := new.fold.belief
            ).last_lab >= since:  # so that labs fall overdue when they would have
                new.fold.belief = belief._replace(last_lab=belief.last_lab + step)
            recall(new, history.gather(sensor.tape.history))
        sensor.running = [
            Running(model, engine) for model, engine in zip(sensor.models, engines, strict=True)
        ]
        sensor.lag, sensor.started = sensor.lag - step, since + step


def _redate(sensor: Sensor, engines: list[Engine], since: int, step: int) -> None:
    blocks = [
        block._replace(times=np.where(block.times >= since, block.times + step, block.times))
        for block in _stored(sensor)
    ]
    unsaved = sensor.tape.history[:1]
    blocks = history.in_order(blocks, until=unsaved[0].time + step if unsaved else sensor.host.clock.now())
    with suppress(StoreError), sensor.host.keeper.scans.transaction() as connection:
        history.replace(connection, sensor.name, blocks, retention_of(sensor))
    for engine in engines:
        recall(engine, blocks)
