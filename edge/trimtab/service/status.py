"""What a sensor is doing and why, as JSON. It reads only memory."""

import math
from typing import Any

from trimtab.engine.quality import BAD, in_words
from trimtab.service.scanning import period_of
from trimtab.service.sensor import Sensor, payload_of
from trimtab.store.view import finite
from trimtab.times import format_duration, format_time

LAB_STATUSES = ("accepted", "duplicate", "corrected", "quarantined", "rejected")
_INPUT_STATES = {"outside_range": "outside", "frozen": "failed", "impossible": "failed", "failed": "failed"}


def sensor_status(sensor: Sensor, stalled: bool) -> dict[str, Any]:
    (model, engine), settings, summary = sensor.live, sensor.settings, sensor.summary
    standing, period, lab = engine.standing(), period_of(sensor), summary.last_lab
    # By the newest model, so that a candidate on trial is not at once trained again.
    due = sensor.running[-1].engine.fold.belief.retraining_due
    members = zip(model.bundle.ensemble.ids, standing.weights.tolist(), standing.errors.tolist(), strict=True)
    prediction = sensor.latest and payload_of(sensor.latest, sensor.latest_model)
    late = sorted(sensor.lateness) or [0]
    return {
        "mode": settings.mode,
        "scan": format_duration(period) if period else settings.scan,
        "scan_ms": period,
        "strategy": engine.fold.strategy,
        "target": model.bundle.manifest.target,
        "prediction": prediction and prediction | {"reasons": list(prediction["reasons"])},
        "model": {"id": model.record.id, "path": str(model.record.path), "flagged": summary.flagged},
        "candidate": _candidate(sensor),
        "members": [
            {"id": id, "weight": finite(weight), "error": finite(error)} for id, weight, error in members
        ],
        "bias": finite(float(standing.bias)),
        "inputs": _inputs(sensor),
        "labs": {
            "last": lab
            and {
                "id": lab.id,
                "sample_time": format_time(lab.sample_time),
                "value": lab.value,
                "status": lab.status,
            },
            "counts": {status: sensor.lab_counts[status] for status in LAB_STATUSES},
        },
        "queue": {
            "size": summary.queue_size,
            "capacity": settings.queue_size,
            "dropped": summary.queue_dropped,
        },
        "retrain": {"due": due is not None, "reason": due, "enabled": settings.retrain},
        "scans": sensor.scans,
        "missed_scans": sensor.missed_scans,
        "stalled": stalled,
        "lateness_ms": {"p50": late[len(late) // 2], "p99": late[len(late) * 99 // 100], "max": late[-1]},
        "writes": sensor.output and sensor.output.outlet.status(),
    }


def sensor_problems(sensor: Sensor) -> list[str]:
    problems = list(sensor.notices.values())
    if (scan := sensor.latest) and scan.quality == BAD and "stopped" not in scan.reasons:
        problems.append("quality is bad: " + "; ".join(in_words(reason) for reason in scan.reasons[:5]))
    if sensor.output and (error := sensor.output.outlet.status()["error"]):
        problems.append(f"writes fail: {error}")
    if sensor.summary.flagged:
        problems.append(f"the live model was {sensor.summary.flagged}")
    return problems


def _candidate(sensor: Sensor) -> dict[str, Any] | None:
    if sensor.candidate is None:
        return None
    record, trial = sensor.candidate.model.record, sensor.summary.trial
    return {
        "id": record.id,
        "path": str(record.path),
        "value": finite(sensor.values[1]),
        "labs": trial.labs,
        "error": trial.error,
        "live_error": trial.live_error,
        "better": trial.won,
    }


def _inputs(sensor: Sensor) -> list[dict[str, Any]]:
    model, tags = sensor.live.model, sensor.host.tags
    reasons = {
        reason.partition(":")[2]: reason
        for reason in reversed(sensor.latest.reasons if sensor.latest else ())
    }
    inputs = []
    for tag, source in zip(model.settings.tags_for(model.bundle.manifest), sensor.sources, strict=False):
        value, fault = tags.by_name[source].value, tags.fault(source)
        state = _INPUT_STATES.get(reasons.get(tag.name, "").partition(":")[0], "ok")
        if fault or math.isnan(value):
            state = "out" if source in tags.out else "failed"
        elif state == "failed":
            fault = in_words(reasons[tag.name])
        low, high = tag.range
        inputs.append(
            {
                "name": tag.name,
                "value": finite(value),
                "low": low,
                "high": high,
                "state": state,
                "fault": fault,
            }
        )
    return inputs
