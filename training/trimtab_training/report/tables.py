"""A summary's tables, as headers and rows, for the report and the terminal alike."""

from collections.abc import Sequence

from trimtab.page.markup import DASH, Figures, number, percent
from trimtab_training.report.baselines import NAMES
from trimtab_training.report.summary import Summary
from trimtab_training.report.text import Row

Table = tuple[Sequence[str], list[Row]]


def share(value: float | None) -> Figures:
    return Figures(percent(value))


def two_places(value: float | None) -> Figures:
    return Figures(DASH if value is None else f"{value:z.2f}")


def gain_cells(gain: Summary | None) -> Row:
    if gain is None:
        return Figures(""), Figures("")
    known = gain["low"] is not None
    return share(gain["value"]), Figures(
        f"{percent(gain['low'])} to {percent(gain['high'])}" if known else DASH
    )


def methods_table(summary: Summary) -> Table:
    def row(name: str, scores: Summary, gain: Summary | None) -> Row:
        return name, scores["mae"], scores["rmse"], *gain_cells(gain)

    baselines = [
        row(NAMES[name] + (" (best)" if name == summary["best_baseline"] else ""), scores, scores["gain"])
        for name, scores in summary["baselines"].items()
    ]
    alone = row("Labs alone, tuned in hindsight", summary["labs_alone"], summary["labs_alone"]["gain"])
    headers = "Method", "Mean error", "RMS error", "Sensor's gain", "95% interval"
    return headers, [row("This sensor", summary, None), *baselines, alone]


def retraining_sentence(summary: Summary) -> str | None:
    retraining = summary["retraining"]
    if retraining is None or retraining["mae_with"] is None:
        return None
    return (
        f"Mean error is {number(retraining['mae_with'])} with retraining and {number(retraining['mae_without'])} "
        f"without. The verdict is for a site that {'retrains' if retraining['enabled'] else 'does not retrain'}."
    )


_PART_HEADERS = "Labs", "Mean error", "Bias", "Best baseline's error", "Inside the band"


def _part_cells(part: Summary) -> Row:
    decimals = len(number(part["mae"]).partition(".")[2])
    bias = Figures(f"{part['bias']:+z.{decimals}f}") if part["labs"] else None
    return part["labs"], part["mae"], bias, part["baseline_mae"], share(part["band_coverage"])


def ranges_table(summary: Summary) -> Table:
    rows: list[Row] = [
        (f"{number(part['from'])} to {number(part['to'])}", *_part_cells(part)) for part in summary["ranges"]
    ]
    return ("Predicted value", *_PART_HEADERS), rows


def rarity_names(limits: Sequence[float]) -> dict[str, str]:
    low, high = map(number, limits)
    return {"rare_low": f"Rare: under {low}", "common": "Common", "rare_high": f"Rare: over {high}"}


def rarity_table(summary: Summary) -> Table:
    rarity = summary["rarity"]
    rows: list[Row] = [
        (name, *_part_cells(rarity[key])) for key, name in rarity_names(rarity["limits"]).items()
    ]
    return ("Lab value", *_PART_HEADERS), rows


def confusion_table(matrix: Summary, threshold: float) -> Table:
    return (f"Lab against {threshold:g}", "Called at or above", "Called below"), [
        ("At or above", matrix["above_called_above"], matrix["above_called_below"]),
        ("Below", matrix["below_called_above"], matrix["below_called_below"]),
    ]


def confusions(calls: Summary, tolerance: str | None) -> dict[str, Summary]:
    """Each matrix under the words that end its title."""
    return {"": calls["exact"]} | ({f", within {tolerance}": calls["with_tolerance"]} if tolerance else {})
