"""What needs someone's attention. The page's colours and the health endpoint both come from here."""

from collections.abc import Iterable
from typing import NamedTuple

from trimtab.engine.quality import in_words
from trimtab.page.markup import Level
from trimtab.page.source import Source, Status, each_sensor

_HEALTH = {"ok": "ok", "warn": "attention", "alarm": "failing"}
_MOST_REASONS = 4


class Concern(NamedTuple):
    level: Level
    text: str


def worst(concerns: Iterable[Concern]) -> Level:
    levels = {concern.level for concern in concerns}
    return "alarm" if "alarm" in levels else "warn" if "warn" in levels else "ok"


def is_planned(prediction: Status | None) -> bool:
    """Whether the plant is stopped or settling, so that poor quality is to be expected."""
    reasons = set(prediction["reasons"]) if prediction else set()
    return "stopped" in reasons or reasons == {"settling"}


def _sentences(reasons: list[str]) -> str:
    rest = [f"And {len(reasons) - _MOST_REASONS} more."] if len(reasons) > _MOST_REASONS else []
    return " ".join([*(f"{in_words(reason)}." for reason in reasons[:_MOST_REASONS]), *rest])


def quality_concern(prediction: Status | None) -> Concern:
    if prediction is None:
        return Concern("warn", "No scan has been made yet.")
    reasons = _sentences(prediction["reasons"])
    if prediction["quality"] == "good" or is_planned(prediction):
        return Concern("ok", reasons)
    return Concern("alarm" if prediction["quality"] == "bad" else "warn", reasons)


def sensor_concerns(sensor: Status, prefix: str = "") -> list[Concern]:
    concerns = [quality_concern(sensor["prediction"])]
    if sensor["stalled"]:
        concerns.append(Concern("alarm", "Its scans have stopped."))
    if sensor["writes"] and not sensor["writes"]["ok"]:
        concerns.append(Concern("alarm", f"Writes to the PLC fail: {sensor['writes']['error']}."))
    if sensor["model"]["flagged"]:
        concerns.append(Concern("warn", f"Its model is in doubt: {sensor['model']['flagged']}."))
    if sensor["retrain"]["due"] and sensor["retrain"]["enabled"]:
        concerns.append(Concern("warn", f"Retraining is due: {sensor['retrain']['reason']}."))
    return [Concern(level, prefix + text) for level, text in concerns if level != "ok"]


def site_concerns(site: Status) -> list[Concern]:
    broken = site["store"]["error"] or any(link["state"] != "up" for link in site["links"].values())
    return [Concern("alarm" if broken else "warn", problem) for problem in site["problems"]]


async def health(source: Source, only: str | None) -> Status:
    """Of the whole site, or `only` of one sensor."""
    concerns = [] if only else site_concerns(source.site_status())
    async for name, sensor in each_sensor(source, only):
        concerns += sensor_concerns(sensor, f"{name}: ")
    return {"status": _HEALTH[worst(concerns)], "problems": [concern.text for concern in concerns]}
