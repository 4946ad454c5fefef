"""report.html: the verdict, and then what it rests on."""

from collections.abc import Sequence

from trimtab.page.markup import (
    Content,
    Html,
    Level,
    banner,
    bullets,
    counted,
    document,
    figure,
    number,
    percent,
    section,
    shown_time,
    table,
    tag,
    tiles,
)
from trimtab_training.report import plots, tables
from trimtab_training.report.baselines import NAMES
from trimtab_training.report.evidence import Evidence
from trimtab_training.report.sensor_sections import (
    inputs_section,
    members_section,
    notes_section,
    record_section,
)
from trimtab_training.report.summary import Summary

_LEVELS: dict[str, Level] = {"deploy": "ok", "shadow first": "warn", "do not deploy": "alarm"}


def aside(*text: Content) -> Html:
    return tag("p", text, class_="muted")


def _verdict(summary: Summary) -> Content:
    verdict, warnings = summary["verdict"], summary["warnings"]
    return [
        banner(
            verdict.capitalize(), [tag("p", reason) for reason in summary["reasons"]], level=_LEVELS[verdict]
        ),
        banner("Look into this first", bullets(warnings), level="warn") if warnings else None,
    ]


def _headline_figures(summary: Summary) -> Html:
    best = summary["best_baseline"]
    return tiles(
        {
            "Mean error": (number(summary["mae"], 3), f"on {counted(summary['labs']['scored'], 'lab')}"),
            "Best baseline's error": (
                number(summary["baselines"][best]["mae"] if best else None, 3),
                NAMES[best].lower() if best else "",
            ),
            "Labs inside the band": (percent(summary["band_coverage"]), "the aim is 90%"),
            "Scans of good quality": (percent(summary["quality"]["good"], 1), f"of {summary['scans']:,}"),
        }
    )


def _trend(evidence: Evidence) -> Html:
    close_up = None
    if len(evidence.scored) > 2 * plots.CLOSE_UP_LABS:
        since = int(evidence.sample_times[-plots.CLOSE_UP_LABS])
        close_up = figure(plots.trend(evidence, since), f"The last {plots.CLOSE_UP_LABS} labs, close up.")
    caption = "The prediction as it was published, and each lab at its sample time. Times are UTC."
    return section("Trend", figure(plots.trend(evidence), caption), close_up)


def _scatter(evidence: Evidence, best: str | None) -> Html:
    figures = [figure(plots.scatter(evidence, evidence.predicted, "main"), "This sensor.")]
    if best:
        rival = plots.scatter(evidence, evidence.history.baselines[best], "muted")
        figures.append(figure(rival, f"The best baseline: {NAMES[best].lower()}."))
    return section(
        "Predicted against measured",
        aside(
            "A trend flatters any model; this does not. A perfect sensor's dots would lie on the diagonal."
        ),
        tag("div", figures, class_="columns"),
    )


def _errors(evidence: Evidence, best: str | None) -> Html:
    window = counted(plots.window_labs(len(evidence.scored)), "lab")
    return section(
        "Error over time",
        figure(plots.errors_over_time(evidence), f"Each lab's error, and its mean over {window}."),
        figure(
            plots.error_size_over_time(evidence, best), f"The size of the error, as a mean over {window}."
        ),
    )


def _ranges(summary: Summary) -> Html:
    return section(
        "Error by operating range",
        table(*tables.ranges_table(summary)),
        aside("Bias is the prediction less the lab. Each range holds about as many labs as the next."),
        table(*tables.rarity_table(summary)),
        aside("Rare values are those in the lowest and the highest tenth of the training labs."),
    )


def confusion_matrices(calls: dict[str, Summary], threshold: Summary) -> Html:
    """`calls` has each method's matrices under its name."""
    matrices = [
        tag(
            "figure",
            tag("h3", f"{name}{ending}"),
            table(*tables.confusion_table(matrix, threshold["value"])),
            tag(
                "figcaption",
                "Balanced accuracy: ",
                tag("b", tables.two_places(matrix["balanced_accuracy"]).text),
            ),
        )
        for name, theirs in calls.items()
        for ending, matrix in tables.confusions(theirs, threshold["tolerance"]).items()
    ]
    return section(
        f"Calling labs at or above {threshold['value']:g}",
        aside("Balanced accuracy is the mean of the two rows' shares of right calls. Guessing gives 0.50."),
        tag("div", matrices, class_="columns"),
    )


def _threshold(summary: Summary) -> Html | None:
    if not (threshold := summary["threshold"]):
        return None
    rival = {NAMES[summary["best_baseline"]]: threshold["baseline"]} if threshold["baseline"] else {}
    return confusion_matrices({"This sensor": threshold["sensor"]} | rival, threshold)


def _baselines(summary: Summary) -> Html:
    return section(
        "Against the simple baselines",
        table(*tables.methods_table(summary)),
        tag("p", retraining) if (retraining := tables.retraining_sentence(summary)) else None,
        aside(
            "Mean error is the mean absolute error; gain is how much of a method's error the sensor saves. All are "
            "scored on the same labs, and know a lab only from its result time. The baselines' settings come from "
            "the training period. The last row has no tags but is tuned on the answers: it shows what can be "
            "had without them. Intervals allow for errors that are correlated in time."
        ),
    )


def _band(evidence: Evidence, summary: Summary) -> Html:
    quality = ", ".join(f"{percent(share, 1)} {name}" for name, share in summary["quality"].items() if share)
    return section(
        "Band and quality",
        tag(
            "p",
            f"{percent(summary['band_coverage'], 1)} of labs fell inside the 90% band, which was "
            f"{number(summary['band_width'], 3)} wide on average. Scans: {quality}.",
        ),
        figure(
            plots.coverage_over_time(evidence),
            f"The share inside the band, over {counted(plots.window_labs(len(evidence.scored)), 'lab')}.",
        ),
    )


def report_html(title: str, evidence: Evidence, summary: Summary, notes: Sequence[str] = ()) -> str:
    best, period = summary["best_baseline"], summary["period"]
    span = f"{shown_time(period['from'])} to {shown_time(period['to'])} UTC"
    any_scans = len(evidence.scans.times) > 0
    scores = any_scans and len(evidence.scored) > 0
    return document(
        title,
        tag("header", tag("h1", title), aside(span)),
        _verdict(summary),
        _headline_figures(summary) if scores else None,
        _trend(evidence) if any_scans else None,
        [
            _scatter(evidence, best),
            _errors(evidence, best),
            _ranges(summary),
            _threshold(summary),
            _baselines(summary),
            _band(evidence, summary),
        ]
        if scores
        else None,
        members_section(evidence),
        inputs_section(summary),
        notes_section(notes),
        record_section(title, evidence, summary),
    )
