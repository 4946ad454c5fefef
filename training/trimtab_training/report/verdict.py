"""Deploy, shadow first or do not deploy, and why."""

import math
from dataclasses import dataclass
from typing import Literal

from trimtab.page.markup import counted, percent
from trimtab_training.report.statistics import Gain

Advice = Literal["deploy", "shadow first", "do not deploy"]

WORTHWHILE_GAIN = 0.05  # a smaller difference in error, either way, would not be noticed in a plant
LEAST_GAIN_FROM_TAGS = 0.03  # a perfect filter on the labs seldom adds as much to the labs alone
FEWEST_TO_JUDGE = 10  # labs
FEWEST_TO_DEPLOY = 30
MANY_LABS = 100
LEAST_AVAILABILITY = 0.9


@dataclass(frozen=True)
class Case:
    """All that the verdict rests on."""

    labs: int
    availability: float  # the share of labs at whose sample time the sensor gave a value
    baseline: str  # the best one's name, as it reads in a sentence
    over_baseline: Gain
    from_tags: Gain
    lab_copies: tuple[str, ...] = ()


def less_or_more(gain: float) -> str:
    return f"{percent(abs(gain))} {'less' if gain >= 0 else 'more'}"


def _comparison(case: Case) -> str:
    gain = case.over_baseline
    if math.isnan(gain.value):
        return (
            f"The best simple baseline ({case.baseline}) made no error at all, so there is nothing to gain."
        )
    return (
        f"On {counted(case.labs, 'lab')} that it had not seen, the sensor made {less_or_more(gain.value)} error "
        f"than the best simple baseline ({case.baseline}). Allowing for chance, the true figure lies between "
        f"{less_or_more(gain.low)} and {less_or_more(gain.high)}."
    )


def _tags_may_help(case: Case) -> bool:
    """Among many labs, chance seldom gives a worthwhile gain over a yardstick that was tuned in hindsight."""
    gain = case.from_tags
    if gain.low > 0:
        return gain.value >= LEAST_GAIN_FROM_TAGS
    return gain.value >= WORTHWHILE_GAIN and case.labs >= MANY_LABS


def _objections(case: Case) -> list[str]:
    """Comparisons are written so that NaN objects."""
    if not _tags_may_help(case):
        return [
            "Nothing shows that the tags help: a well-tuned filter on the labs alone does about as well, or "
            "better. Check the labs' sample times and time zone, and whether an important tag is missing."
        ]
    if not case.over_baseline.high >= 0 or not case.over_baseline.value > -WORTHWHILE_GAIN:
        return ["That baseline is simpler, and does better."]
    return []


def _doubts(case: Case) -> list[str]:
    doubts = {
        "The gain may be chance.": not (case.over_baseline.low > 0 and case.from_tags.low > 0),
        f"The gain is under {percent(WORTHWHILE_GAIN)}.": (
            case.over_baseline.low > 0 and case.over_baseline.value < WORTHWHILE_GAIN
        ),
        f"Fewer than {FEWEST_TO_DEPLOY} labs are too few to be sure.": case.labs < FEWEST_TO_DEPLOY,
        f"It gave a value at only {percent(case.availability)} of the labs' sample times.": (
            case.availability < LEAST_AVAILABILITY
        ),
        "An input seems to be a copy of the lab, so the score may be false.": bool(case.lab_copies),
    }
    return [doubt for doubt, applies in doubts.items() if applies]


def decide(case: Case) -> tuple[Advice, list[str]]:
    """The advice, and its reasons as sentences."""
    if case.labs < FEWEST_TO_JUDGE:
        return "do not deploy", [
            f"Only {counted(case.labs, 'lab')} could be compared with a prediction, and a verdict needs "
            f"{FEWEST_TO_JUDGE}. Judge it on a longer period."
        ]
    if objections := _objections(case):
        return "do not deploy", [_comparison(case), *objections]
    if doubts := _doubts(case):
        advice = "Run it in shadow mode, where it writes nothing, and judge it again with `trimtab report`."
        return "shadow first", [_comparison(case), " ".join([*doubts, advice])]
    return "deploy", [_comparison(case)]
