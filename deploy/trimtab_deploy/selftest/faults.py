"""Faults, each with the right behaviour as its docstring. One returns what it saw, and mends the bench."""

import asyncio
import math
import shutil
from collections.abc import Awaitable, Callable

from trimtab.errors import UserError
from trimtab.service.clock import Clock
from trimtab.store.view import StoreView
from trimtab.times import DAY, SECOND, parse_time
from trimtab_deploy.rig.control_room import TOPICS
from trimtab_deploy.rig.parts import PATIENCE, until
from trimtab_deploy.rig.site import MODEL, SENSOR
from trimtab_deploy.selftest.bench import BY_MQTT, GOOD, Bench, ServiceProcess

Fault = Callable[[Bench], Awaitable[str]]


class WrongBehaviour(Exception):
    pass


def require(holds: object, otherwise: str) -> None:
    if not holds:
        raise WrongBehaviour(otherwise)


async def steady_running(bench: Bench) -> str:
    """The PLC and the broker get the same value, and it follows the tags."""
    await bench.scans(2)
    held = bench.plc.read("value")

    def published_too() -> bool:
        values = (prediction["value"] for prediction in bench.room.predictions)
        return any(value is not None and math.isclose(value, held, rel_tol=1e-5) for value in values)

    await until(published_too, f"the PLC's value {held} at the broker")
    await until(lambda: bench.plc.read("value") != held, "the value to move")
    return f"Both had {held:.3f}."


async def plc_restarts(bench: Bench) -> str:
    """The sensor goes on publishing, as bad, and recovers by itself."""
    await bench.plc.stop()
    try:
        noticed = await until(lambda: bench.published("bad"), "a bad prediction")
    finally:
        await bench.plc.start()
    return await _reading_resumes(bench, noticed)


async def plc_cable_is_pulled(bench: Bench) -> str:
    """The silence is noticed: the sensor goes bad, and recovers by itself."""
    bench.plc_cable.pulled = True
    try:
        noticed = await until(lambda: bench.published("bad"), "a bad prediction")
    finally:
        bench.plc_cable.mend()
    return await _reading_resumes(bench, noticed)


async def broker_restarts(bench: Bench) -> str:
    """The PLC's heartbeat goes on, and no old prediction is published afterwards."""
    await bench.broker.stop()
    try:
        await _heartbeats(bench, 2 * SECOND // bench.scan)
    finally:
        await bench.broker.start()
    return await _publishing_resumes(bench)


async def broker_cable_is_pulled(bench: Bench) -> str:
    """The tag that comes by MQTT fails, the PLC's heartbeat goes on, and nothing old is published."""
    bench.broker_cable.pulled = True
    try:
        await until(lambda: bench.plc.read("quality") != GOOD, "the PLC's quality to fall")
        await _heartbeats(bench, 5)
    finally:
        bench.broker_cable.mend()
    return await _publishing_resumes(bench)


async def tag_has_bad_status(bench: Bench) -> str:
    """The prediction is never good while it lasts."""
    tag = (await _plc_inputs(bench))[0]
    bench.failed_tags = {tag: "status"}
    try:
        await until(lambda: bench.plc.read("quality") != GOOD, "the PLC's quality to fall")
        await _heartbeats(bench, 3)
        await bench.scans(10)
        seen = {prediction["quality"] for prediction in bench.room.predictions}
    finally:
        bench.failed_tags = {}
    require("good" not in seen, f"A prediction was good while {tag} had failed.")
    return f"Without {tag}, it was {' or '.join(sorted(seen))}."


async def tags_are_not_numbers(bench: Bench) -> str:
    """The PLC gets quality 0 and keeps its last value, and the heartbeat goes on."""
    bench.failed_tags = dict.fromkeys([*await _plc_inputs(bench), *BY_MQTT], "nan")
    try:
        await until(lambda: bench.plc.read("quality") == 0, "quality 0 at the PLC")
        held = bench.plc.read("value")
        await _heartbeats(bench, 10)
        require(bench.plc.read("value") == held > 0, f"The PLC's value became {bench.plc.read('value')}.")
    finally:
        bench.failed_tags = {}
    return f"The PLC kept {held:.3f}."


async def plc_refuses_writes(bench: Bench) -> str:
    """The heartbeat stops, so that the PLC can tell, and the status says why."""
    await bench.plc.accept_values(False)
    try:
        await bench.scans(5)
        beat = bench.plc.read("heartbeat")
        await bench.scans(10)
        writes = (await bench.sensor_status())["writes"]
        require(bench.plc.read("heartbeat") == beat, "The heartbeat went on.")
    finally:
        await bench.plc.accept_values(True)
    require(not writes["ok"], "The status did not show it.")
    return f"Status: {writes['error']}"


async def labs_are_repeated_or_wrong(bench: Bench) -> str:
    """A lab counts once, a new value corrects it, and one from the future is rejected."""
    now, value = Clock().now(), round(bench.plc.read("value"), 2)
    labs = [
        ("once", now, value),
        ("once", now, value),
        ("once", now, value + 0.05),
        ("future", now + DAY, value),
    ]
    answers = []
    async with asyncio.timeout(PATIENCE):
        for name, sample_time, result in labs:
            answers.append((await bench.room.send_lab(f"{name}-{now}", sample_time, result))["status"])
    require(answers == ["accepted", "duplicate", "corrected", "rejected"], f"The answers were {answers}.")
    return f"The answers were: {', '.join(answers)}."


async def junk_arrives(bench: Bench) -> str:
    """It is rejected and counted, and scans go on."""
    before = (await bench.sensor_status())["labs"]["counts"]["rejected"]
    junk = [b"\xff\xfe", b"[1, 2]", b'{"value": "high"}', b"[" * 5000]
    for payload in junk:
        bench.room.publish(TOPICS.lab(SENSOR), payload)
    async with asyncio.timeout(PATIENCE):
        while (await bench.sensor_status())["labs"]["counts"]["rejected"] < before + len(junk):
            await bench.scans(2)
    return f"All {len(junk)} payloads were rejected."


async def bundle_is_damaged(bench: Bench) -> str:
    """Installing it is refused, and the running model stays."""
    folder, before = bench.service.site.parent, (await bench.sensor_status())["model"]["id"]
    damaged = shutil.copytree(folder / MODEL, folder / "damaged", dirs_exist_ok=True)
    graph = next(damaged.rglob("*.onnx"))
    graph.write_bytes(graph.read_bytes()[:-8])
    try:
        await bench.service.ask("model_install", sensor=SENSOR, bundle=str(damaged))
    except UserError:
        require((await bench.sensor_status())["model"]["id"] == before, "The model changed.")
        return f"Model {before} stayed."
    raise WrongBehaviour("The damaged bundle was installed.")


async def second_instance_starts(bench: Bench) -> str:
    """It is refused, and the first carries on."""
    second = ServiceProcess(bench.service.site)
    await second.start()
    try:
        await until(lambda: second.process.poll() is not None, "the second instance to give up")
    finally:
        await second.kill()
    require(second.process.returncode > 0, "The second instance reported no error.")
    await bench.service.ask("status")
    return f"It ended with exit code {second.process.returncode}."


async def service_is_killed(bench: Bench) -> str:
    """No acknowledged lab is lost, even the one of a moment before."""
    now = Clock().now()
    async with asyncio.timeout(PATIENCE):
        ack = await bench.room.send_lab(f"last-{now}", now, bench.plc.read("value"))
    await bench.service.kill()
    acknowledged = {*bench.acknowledged, ack["id"]}
    await bench.service.start()
    recovered = await bench.until_good()
    with StoreView(bench.service.site.with_name("state")) as view:
        lost = acknowledged - {lab.id for lab in view.labs(SENSOR)}
    require(not lost, f"These labs were lost: {sorted(lost)}")
    return f"All {len(acknowledged)} labs were on disk. Good again after {recovered:.1f} s."


async def service_is_stopped(bench: Bench) -> str:
    """The PLC gets quality 0 and keeps its last value."""
    await bench.service.stop()
    code, quality, value = (
        bench.service.process.returncode,
        bench.plc.read("quality"),
        bench.plc.read("value"),
    )
    await bench.service.start()
    require(code == 0, f"The exit code was {code}.")
    require(quality == 0 and value > 0, f"The PLC was left with {value} at quality {quality}.")
    return f"The PLC kept {value:.3f}."


async def _reading_resumes(bench: Bench, noticed: float) -> str:
    resumed = await until(lambda: bench.published("uncertain", "good"), "predictions to resume")
    return f"Bad after {noticed:.1f} s; predicting {resumed:.1f} s after its return."


async def _publishing_resumes(bench: Bench) -> str:
    back = Clock().now()
    await bench.scans(1)
    resumed = (Clock().now() - back) / SECOND
    oldest = min(parse_time(prediction["time"]) for prediction in bench.room.predictions)
    require(oldest > back - SECOND, f"A prediction from {(back - oldest) / SECOND:.1f} s before came.")
    return f"Publishing {resumed:.1f} s after its return."


async def _heartbeats(bench: Bench, count: int) -> None:
    goal = bench.plc.read("heartbeat") + count
    await until(lambda: bench.plc.read("heartbeat") >= goal, "the PLC's heartbeat to go on")


async def _plc_inputs(bench: Bench) -> list[str]:
    return [tag["name"] for tag in (await bench.sensor_status())["inputs"] if tag["name"] not in BY_MQTT]


FAULTS: dict[str, Fault] = {
    "No fault": steady_running,
    "The PLC restarts": plc_restarts,
    "The PLC's cable is pulled": plc_cable_is_pulled,
    "The broker restarts": broker_restarts,
    "The broker's cable is pulled": broker_cable_is_pulled,
    "A tag has a Bad status": tag_has_bad_status,
    "All tags read NaN": tags_are_not_numbers,
    "The PLC refuses writes": plc_refuses_writes,
    "Labs are repeated or wrong": labs_are_repeated_or_wrong,
    "Junk arrives as labs": junk_arrives,
    "A damaged bundle is installed": bundle_is_damaged,
    "A second instance starts": second_instance_starts,
    "The service is killed": service_is_killed,
    "The service is stopped": service_is_stopped,
}
