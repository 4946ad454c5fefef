"""Prometheus metrics, made from the status at each scrape, so that a scan spends nothing on them."""

import asyncio
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Literal

from prometheus_client import Metric, ProcessCollector, generate_latest

from trimtab.engine.quality import QUALITY_NAMES
from trimtab.page.attention import sensor_concerns
from trimtab.page.source import Source, Status, each_sensor, paced
from trimtab.times import SECOND, parse_time

_SUBJECTS_AT_ONCE = 10  # keeps each turn on the event loop short
_QUALITY_CODES = {name: code for code, name in QUALITY_NAMES.items()}


@dataclass(frozen=True)
class Measure:
    name: str
    help: str
    read: Callable[[Status], Any]  # a number, None for no sample, or a dict by the values of `label`
    kind: Literal["gauge", "counter"] = "gauge"
    label: str = ""


def _at(*keys: str) -> Callable[[Status], Any]:
    def read(status: Any) -> Any:
        for key in keys:
            status = status and status[key]
        return status

    return read


def _seconds_at(*keys: str) -> Callable[[Status], float | None]:
    return lambda status: parse_time(time) / SECOND if (time := _at(*keys)(status)) else None


def _lateness(sensor: Status) -> dict[str, float]:
    return {name: late / SECOND for name, late in sensor["lateness_ms"].items() if late is not None}


SENSOR_MEASURES = (
    Measure("prediction", "The latest value. Absent while the quality is bad.", _at("prediction", "value")),
    Measure("prediction_low", "The 90% band's lower edge.", _at("prediction", "low")),
    Measure("prediction_high", "The 90% band's upper edge.", _at("prediction", "high")),
    Measure(
        "quality",
        "192 good, 64 uncertain, 0 bad.",
        lambda sensor: _QUALITY_CODES[_at("prediction", "quality")(sensor) or "bad"],
    ),
    Measure(
        "needs_attention", "1 if the status page shows it in colour.", lambda s: bool(sensor_concerns(s))
    ),
    Measure("bias", "The correction learned from the labs.", _at("bias")),
    Measure(
        "inputs_not_ok",
        "Inputs failed, out or out of range.",
        lambda s: sum(i["state"] != "ok" for i in s["inputs"]),
    ),
    Measure("scans", "Scans made.", _at("scans"), "counter"),
    Measure("missed_scans", "Scans skipped for being too late.", _at("missed_scans"), "counter"),
    Measure("last_scan_timestamp_seconds", "The latest scan's time.", _seconds_at("prediction", "time")),
    Measure("scan_lateness_seconds", "How late recent scans were.", _lateness, label="statistic"),
    Measure("write_failures", "Writes that the PLC did not accept.", _at("writes", "failed"), "counter"),
    Measure("labs", "Labs received.", _at("labs", "counts"), "counter", "status"),
    Measure("last_lab", "The latest lab's value.", _at("labs", "last", "value")),
    Measure("last_lab_timestamp_seconds", "Its sample time.", _seconds_at("labs", "last", "sample_time")),
    Measure("queue_labs", "Labs in the retraining queue.", _at("queue", "size")),
    Measure("queue_dropped", "Labs that left the full queue.", _at("queue", "dropped"), "counter"),
    Measure("retraining_due", "1 if retraining is due.", _at("retrain", "due")),
    Measure("model_info", "Always 1; names the live model.", lambda s: {s["model"]["id"]: 1}, label="model"),
)
LINK_MEASURES = (
    Measure("link_up", "1 if connected.", lambda link: link["state"] == "up"),
    Measure("link_connects", "Connections made.", _at("connects"), "counter"),
    Measure("link_dropped", "Messages dropped.", _at("dropped"), "counter", "cause"),
    Measure(
        "link_warnings", "Standing warnings, such as a certificate's end.", lambda link: len(link["warnings"])
    ),
    Measure("link_clock_skew_seconds", "The peer's clock less the gateway's.", _at("clock_skew")),
)
CONTROLLER_MEASURES = (
    Measure("controller_state", "Always 1; names the state.", lambda each: {each["state"]: 1}, label="state"),
    Measure("controller_measurement", "The controlled value.", _at("measurement")),
    Measure("controller_setpoint", "The value aimed at.", _at("setpoint")),
    Measure("controller_move", "The actuator value asked for.", _at("move")),
)
SITE_MEASURES = (
    Measure("info", "Always 1; names the version.", lambda site: {site["version"]: 1}, label="version"),
    Measure("problems", "Problems that `trimtab status` lists.", lambda site: len(site["problems"])),
    Measure("store_ok", "1 if the state can be written.", lambda site: site["store"]["error"] is None),
    Measure("store_bytes", "The state's size on disk.", _at("store", "bytes")),
    Measure(
        "store_dropped_scans", "Scans that could not be stored.", _at("store", "dropped_scans"), "counter"
    ),
    Measure("clock_steps", "Steps of the gateway's clock.", _at("clock", "steps"), "counter"),
)

Subject = tuple[dict[str, str], Status]  # its labels, and its status


@dataclass(frozen=True)
class _Family:
    measure: Measure
    subjects: list[Subject]

    def collect(self) -> Iterator[Metric]:
        measure = self.measure
        family = Metric(f"trimtab_{measure.name}", measure.help, measure.kind)
        name = family.name + ("_total" if measure.kind == "counter" else "")
        for labels, status in self.subjects:
            found = measure.read(status)
            for key, value in (found if measure.label else {"": found}).items():
                if value is not None and math.isfinite(value):
                    family.add_sample(name, labels | ({measure.label: key} if key else {}), value)
        yield family


def _pieces(measures: tuple[Measure, ...], subjects: list[Subject]) -> Iterator[bytes]:
    for measure in measures:
        for first in range(0, len(subjects), _SUBJECTS_AT_ONCE):
            text = generate_latest(_Family(measure, subjects[first : first + _SUBJECTS_AT_ONCE]))
            yield text.split(b"\n", 2)[2] if first else text  # a family has one HELP line and one TYPE line


async def exposition(source: Source) -> bytes:
    site = source.site_status()
    of_site = {"site": site["site"]}
    links = [(of_site | {"link": name}, link) for name, link in site["links"].items()]
    controllers = [(of_site | {"controller": name}, each) for name, each in site["controllers"].items()]
    sensors = [(of_site | {"sensor": name}, sensor) async for name, sensor in each_sensor(source)]
    groups = (
        (SITE_MEASURES, [(of_site, site)]),
        (LINK_MEASURES, links),
        (SENSOR_MEASURES, sensors),
        (CONTROLLER_MEASURES, controllers),
    )
    pieces = [piece for group in groups async for piece in paced(_pieces(*group))]
    return b"".join(pieces) + await asyncio.to_thread(generate_latest, ProcessCollector(registry=None))
