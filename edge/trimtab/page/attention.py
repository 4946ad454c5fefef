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
    listed: bool = False  # the site's status has it among its problems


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
    bad = prediction["quality"] == "bad"
    return Concern("alarm" if bad else "warn", reasons, listed=bad)


def sensor_concerns(sensor: Status, prefix: str = "") -> list[Concern]:
    concerns = [quality_concern(sensor["prediction"])]
    if sensor["stalled"]:
        concerns.append(Concern("alarm", "Its scans have stopped."))
    if sensor["writes"] and not sensor["writes"]["ok"]:
        concerns.append(
            Concern("alarm", f"Writes to the PLC fail: {sensor['writes']['error']}.", listed=True)
        )
    if sensor["model"]["flagged"]:
        concerns.append(Concern("warn", f"The live model was {sensor['model']['flagged']}.", listed=True))
    if sensor["retrain"]["due"] and sensor["retrain"]["enabled"]:
        concerns.append(Concern("warn", f"Retraining is due: {sensor['retrain']['reason']}."))
    return [each._replace(text=prefix + each.text) for each in concerns if each.level != "ok"]


def site_concerns(site: Status) -> list[Concern]:
    link_down = any(link["state"] != "up" for link in site["links"].values())
    broken = link_down or site["store"]["error"] or site["not_running"]
    return [Concern("alarm" if broken else "warn", problem) for problem in site["problems"]]


def once_each(concerns: Iterable[Concern], with_site: bool = True) -> list[str]:
    """Their words, worst first. What the site's problems already say is not said again."""
    ranked = sorted(concerns, key=lambda concern: concern.level != "alarm")
    return [concern.text for concern in ranked if not (with_site and concern.listed)]


async def health(source: Source, only: str | None) -> Status:
    """Of the whole site, or `only` of one sensor."""
    concerns = [] if only else site_concerns(source.site_status())
    async for name, sensor in each_sensor(source, only):
        concerns += sensor_concerns(sensor, f"{name}: ")
    return {"status": _HEALTH[worst(concerns)], "problems": once_each(concerns, with_site=not only)}
