"""What `trimtab identify` found, as a page and as text."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from trimtab.arrays import Floats
from trimtab.control.law import METHODS
from trimtab.page.chart import Chart
from trimtab.page.markup import Html, banner, bullets, document, facts, figure, section, table, tag
from trimtab_training.dynamics.assessment import FreeRun, trend
from trimtab_training.dynamics.identify import Identified
from trimtab_training.report.text import text_table
from trimtab_training.search.genetic import Result

LISTED_DESIGNS = 8
FREE_RUN_HEADERS = ["Free run", "Samples", "Network RMSE", "Linear ARX RMSE", "Standard deviation"]
RECORDS = {"record": "Training record", "test": "Test record"}
NEXT_STEP = "Run it in shadow mode, and check that the modelled value follows the measurement."


def describe(summary: dict[str, Any]) -> str:
    lines = [
        f"{summary['input']} -> {summary['output']}, every {summary['period']}. "
        f"Mean gain {summary['gain']:+.3g}; rise time {summary['rise_time']}; control horizon {summary['horizon']}.",
        text_table(FREE_RUN_HEADERS, _free_run_rows(summary)),
        *(f"Warning: {warning}" for warning in summary["warnings"]),
    ]
    return "\n".join(lines)


def page(
    found: Identified, free_runs: dict[str, FreeRun], summary: dict[str, Any], notes: Sequence[str]
) -> str:
    title = f"Models of {summary['output']} from {summary['input']}"
    if summary["warnings"]:
        verdict = banner("Not ready for control", bullets(summary["warnings"]), level="warn")
    else:
        verdict = banner("Ready for shadow mode", NEXT_STEP, level="ok")
    shown = ("period", "rise_time", "horizon", "stretches", "training", "regularisation", "seed")
    return document(
        title,
        tag("h1", title),
        verdict,
        facts({key.replace("_", " ").capitalize(): str(summary[key]) for key in shown}),
        _forward_section(free_runs, summary),
        _gain_section(found),
        _control_section(found, summary),
        _search_section(found),
        section("How the files were read", bullets(notes)) if notes else None,
    )


def _free_run_rows(summary: dict[str, Any]) -> list[list[Any]]:
    return [
        [RECORDS[name], run["samples"], run["rmse"], run["arx_rmse"], run["spread"]]
        for name, run in summary["free_run"].items()
    ]


def _forward_section(free_runs: dict[str, FreeRun], summary: dict[str, Any]) -> Html:
    figures = []
    for name, run in reversed(free_runs.items()):
        series = run.series
        after_gaps = [stretch.start for stretch in series.stretches[1:]]
        times = np.insert(series.times, after_gaps, series.times[after_gaps] - 1)

        def broken(values: Floats, at: list[int] = after_gaps) -> Floats:
            return np.insert(values, at, np.nan)

        low, high = series.outputs.min(), series.outputs.max()
        room = (high - low) / 4  # a linear model that runs away must not flatten the rest
        output = Chart(y_label=series.output_name, time=True)
        output.line(times, broken(run.arx).clip(low - room, high + room), "Linear ARX", "muted")
        output.line(times, broken(series.outputs), "Measured", "ink").line(
            times, broken(run.network), "Network"
        )
        moves = Chart(y_label=series.input_name, time=True, height=120).line(
            times, broken(series.inputs), style="ink"
        )
        figures += [figure(output, f"{RECORDS[name]}: free run."), figure(moves, f"{RECORDS[name]}: input.")]
    given = free_runs["record"].given
    text = (
        f"In a free run a model gets the first {given} samples of a stretch, and after that only the input."
    )
    if "test" not in free_runs:
        text += " The models were fitted to this record, which flatters them: give another with --test."
    return section("Forward model", tag("p", text), table(FREE_RUN_HEADERS, _free_run_rows(summary)), figures)


def _gain_section(found: Identified) -> Html:
    series, (inputs, outputs) = found.series, found.rig.levels
    chart = Chart(x_label=series.input_name, y_label=series.output_name).line(
        inputs * series.inputs.std() + series.inputs.mean(),
        outputs * series.outputs.std() + series.outputs.mean(),
    )
    caption = "Where the model settles for each steady input. Check the direction against what you know of the plant."
    return section("Steady state", figure(chart, caption))


def _control_section(found: Identified, summary: dict[str, Any]) -> Html:
    series, runs = found.series, {method: trend(found, method) for method in METHODS}
    steps, loops = runs["dic"].outputs.shape
    periods, loop = np.arange(1, steps + 1), loops // 2
    output = Chart(x_label="periods", y_label=series.output_name)
    moves = Chart(x_label="periods", y_label=series.input_name, height=160)
    output.line(periods, np.full(steps, runs["dic"].setpoints[loop]), "Setpoint", "muted")
    for (method, run), style in zip(runs.items(), ("s1", "s2"), strict=True):
        output.line(periods, run.outputs[:, loop], method.upper(), style)
        moves.line(periods, run.moves[:, loop], method.upper(), style)
    rows = [[method.upper(), *scores.values()] for method, scores in summary["control"].items()]
    return section(
        "Simulated control",
        tag(
            "p",
            f"Setpoint steps at {loops} levels, with the record's noise. The plant here is the forward model, "
            "with no load and no rate limit: the real one will do worse.",
        ),
        table(["Method", "Mean step", "Error once settled", "Mean move in a period"], rows),
        figure(output, "One of the steps."),
        figure(moves, "Its moves."),
    )


def _search_section(found: Identified) -> Html:
    inputs = "Input windows" if found.options.training == "multi-step" else "Past inputs"

    def designs(result: Result[Any], last_lag: str) -> Html:
        headers = [
            "Past outputs",
            inputs,
            last_lag,
            "Hidden units",
            "Iterations",
            "Decay",
            "Weights",
            "Fitness",
        ]
        rows = [
            [
                *each.design.lags,
                each.design.hidden,
                each.design.iterations,
                each.design.decay,
                each.trial.weights,
                each.fitness,
            ]
            for each in result.ranking[:LISTED_DESIGNS]
        ]
        return table(headers, rows)

    forward, inverse = found.forward_search, found.inverse_search
    return section(
        "Search",
        tag(
            "p", f"The fittest of {len(forward.ranking)} forward designs, by their error on held-out blocks."
        ),
        designs(forward, "Delay"),
        tag(
            "p",
            f"The fittest of {len(inverse.ranking)} inverse designs, by simulated direct inverse control.",
        ),
        designs(inverse, "Horizon"),
    )
