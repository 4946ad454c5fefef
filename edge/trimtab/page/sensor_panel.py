"""One sensor on the status page."""

from urllib.parse import urlencode

from trimtab.page.attention import is_planned, quality_concern, sensor_concerns, worst
from trimtab.page.markup import (
    DASH,
    Cell,
    Content,
    Figures,
    Html,
    Level,
    facts,
    meter,
    number,
    percent,
    section,
    shown_time,
    table,
    table_of_rows,
    table_row,
    tag,
    tiles,
)
from trimtab.page.source import Status

_INPUT_STATES: dict[str, tuple[Level, str]] = {
    "ok": ("ok", "ok"),
    "outside": ("warn", "out of range"),
    "out": ("warn", "maintenance"),
    "failed": ("alarm", "failed"),
}
_MODES = {"shadow": "writes nothing", "commission": "writes with quality 0", "active": "writes to the PLC"}
_MOST_MEMBERS = 8
_RANGE_ON_METER = 0.2, 0.8


def flag(text: str, level: Level) -> Html:
    return tag("span", text, class_=f"flag {level}")


def address(sensor: str | None, span: str | None = None) -> str:
    return "?" + urlencode({key: value for key, value in {"sensor": sensor, "span": span}.items() if value})


def _quality(sensor: Status) -> Html:
    prediction = sensor["prediction"]
    if sensor["stalled"]:
        return flag("stalled", "alarm")
    return flag(prediction["quality"] if prediction else "waiting", quality_concern(prediction).level)


def _band(prediction: Status) -> str:
    return (
        DASH
        if prediction.get("low") is None
        else f"{number(prediction['low'])} to {number(prediction['high'])}"
    )


def overview_row(name: str, sensor: Status) -> Html:
    prediction, lab, concerns = (
        sensor["prediction"] or {},
        sensor["labs"]["last"] or {},
        sensor_concerns(sensor),
    )
    remarks = " ".join(concern.text for concern in concerns) or quality_concern(sensor["prediction"]).text
    return table_row(
        [
            tag("a", name, href=address(name)),
            prediction.get("value"),
            Figures(_band(prediction)),
            lab.get("value"),
            _quality(sensor),
            sensor["mode"],
            tag("span", flag("!", worst(concerns)), " ", remarks) if concerns else remarks,
        ]
    )


def overview(rows: list[Html]) -> Html:
    headers = "Sensor", "Value", "90% band", "Last lab", "Quality", "Mode", "Remarks"
    return section("Sensors", table_of_rows(headers, [False, True, True, True, False, False, False], rows))


def present_values(sensor: Status) -> Html:
    prediction, lab = sensor["prediction"] or {}, sensor["labs"]["last"]
    sampled = f"sampled {shown_time(lab['sample_time'])[:16]}, {lab['status']}" if lab else "none yet"
    return tiles(
        {
            "Prediction": (number(prediction.get("value")), f"90% band: {_band(prediction)}"),
            "Quality": (
                _quality(sensor),
                quality_concern(sensor["prediction"]).text or "All inputs are sound.",
            ),
            "Last lab": (f"{lab['value']:g}" if lab else DASH, sampled),
            "Mode": (sensor["mode"], _MODES[sensor["mode"]]),
        }
    )


def input_row(each: Status, sensor: Status) -> Html:
    level, state = _INPUT_STATES[each["state"]]
    level = "ok" if is_planned(sensor["prediction"]) else level
    start, end = _RANGE_ON_METER
    pointer = None
    if each["value"] is not None:
        width = each["high"] - each["low"] or 1
        pointer = start + (end - start) * (each["value"] - each["low"]) / width
    return table_row(
        [
            tag("span", each["name"], class_="name"),
            each["value"],
            meter(start, end, pointer, level),
            Figures(f"{number(each['low'])} to {number(each['high'])}"),
            tag("span", flag(state, level), each["fault"] and tag("small", each["fault"])),
        ]
    )


def inputs(rows: list[Html]) -> Html:
    headers = "Tag", "Now", "", "Training range", "State"
    return section("Inputs", table_of_rows(headers, [False, True, False, True, False], rows))


def members(sensor: Status) -> Html:
    ranked = sorted(sensor["members"], key=lambda member: -member["weight"])
    rows = [
        (member["id"], Figures(percent(member["weight"])), meter(0, member["weight"]), member["error"])
        for member in ranked[:_MOST_MEMBERS]
    ]
    rest = len(ranked) - len(rows)
    return section(
        "Members",
        table(["Member", "Weight", "", "Recent error"], rows),
        tag("p", f"And {rest} more, with less weight.", class_="muted") if rest else None,
    )


def _retraining(retrain: Status) -> Cell:
    if not retrain["enabled"]:
        return "off"
    return tag("span", flag("due", "warn"), f" {retrain['reason']}") if retrain["due"] else "not due"


def _candidate(candidate: Status) -> str:
    errors = f"error {number(candidate['error'])} against the live model's {number(candidate['live_error'])}"
    return (
        f"{candidate['id']}: {errors}, on {candidate['labs']} labs" if candidate["labs"] else candidate["id"]
    )


def learning(sensor: Status) -> Content:
    queue, writes = sensor["queue"], sensor["writes"]
    counts = [f"{count:,} {status}" for status, count in sensor["labs"]["counts"].items() if count]
    lines: dict[str, Cell] = {
        "Model": f"{sensor['model']['id']} ({sensor['strategy']})",
        "Candidate": _candidate(sensor["candidate"]) if sensor["candidate"] else "none",
        "Bias": number(sensor["bias"], 3),
        "Labs": ", ".join(counts) or "none",
        "Retraining queue": f"{queue['size']:,} of {queue['capacity']:,} labs, {queue['dropped']:,} dropped",
        "Retraining": _retraining(sensor["retrain"]),
        "Scans": f"{sensor['scans']:,} ({sensor['scan']}), {sensor['missed_scans']:,} missed",
    }
    if writes:
        state = flag("accepted", "ok") if writes["ok"] else flag("failing", "alarm")
        lines["Writes"] = tag("span", state, f", {writes['failed']:,} failed")
    return section("Model and queue", facts(lines))
