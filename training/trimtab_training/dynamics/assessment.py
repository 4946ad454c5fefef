"""How good identified models are, in the plant's units. Nothing here feeds back into training."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from trimtab.arrays import Floats
from trimtab.control.law import METHODS, Method
from trimtab.times import format_duration
from trimtab_training.dynamics.identify import Identified
from trimtab_training.dynamics.multistep import free_run_error
from trimtab_training.dynamics.narx import rms
from trimtab_training.dynamics.rig import Trend
from trimtab_training.dynamics.series import Series

POOR_FIT = 0.5  # free-run error over the output's standard deviation
POOR_CONTROL = 0.25  # the error that is left, over the setpoint's step
REVERSED_GAIN = 0.1  # of the steady output's whole rise or fall
OVERSAMPLED = 80  # periods of rise time


@dataclass(frozen=True)
class FreeRun:
    series: Series
    given: int
    network: Floats
    arx: Floats

    @classmethod
    def of(cls, found: Identified, series: Series) -> "FreeRun":
        """Both models start from the same first samples, and then see only the input."""
        outputs, forward = found.series.outputs, found.rig.forward
        standard, given = series.standardised(found.series), max(forward.memory, found.arx.memory)
        far = 1e6  # a linear model knows no bounds, but must not overflow
        runs = (
            forward.free_run(standard, found.rig.problem.bounds, given),
            found.arx.free_run(standard, (-far, far), given),
        )
        return cls(series, given, *(run * outputs.std() + outputs.mean() for run in runs))

    def summary(self) -> dict[str, Any]:
        return {
            "samples": len(self.series),
            "given_samples": self.given,
            "rmse": rms(self.network - self.series.outputs),
            "arx_rmse": rms(self.arx - self.series.outputs),
            "spread": float(self.series.outputs.std()),
        }


def trend(found: Identified, method: Method) -> Trend:
    inputs, outputs = found.series.inputs, found.series.outputs
    run = found.rig.control(found.inverse, method, found.filter)
    starts, setpoints, measured = (
        values * outputs.std() + outputs.mean() for values in (run.starts, run.setpoints, run.outputs)
    )
    return Trend(starts, setpoints, measured, run.moves * inputs.std() + inputs.mean())


def summarise(found: Identified, free_runs: dict[str, FreeRun]) -> dict[str, Any]:
    """`free_runs` has "record", and "test" if there is one."""
    series, spread = found.series, found.series.outputs.std()
    levels, steady = found.rig.levels
    summary = {
        "input": series.input_name,
        "output": series.output_name,
        "period": format_duration(series.period),
        "stretches": len(series.stretches),
        "gain": float((steady[-1] - steady[0]) / np.ptp(levels) * spread / series.inputs.std()),
        "rise_time": format_duration(found.rig.rise * series.period),
        "horizon": format_duration(found.inverse.horizon * series.period),
        "training": found.options.training,
        "regularisation": found.options.regularisation,
        "seed": found.options.seed,
        "forward": asdict(found.forward_search.best.design),
        "inverse": asdict(found.inverse_search.best.design),
        "held_out_rmse": float(
            free_run_error(found.rig.problem, found.forward_search.best.trial.model, held_out=True) * spread
        ),
        "free_run": {name: run.summary() for name, run in free_runs.items()},
        "control": {method: _control(trend(found, method)) for method in METHODS},
    }
    return {**summary, "warnings": _warnings(found, summary)}


def _control(run: Trend) -> dict[str, float]:
    errors = np.abs(run.outputs - run.setpoints)
    return {
        "step": float(np.abs(run.setpoints - run.starts).mean()),
        "settled_error": float(errors[-len(errors) // 4 :].mean()),
        "travel": run.travel,
    }


def _warnings(found: Identified, summary: dict[str, Any]) -> list[str]:
    input_name, output_name = found.series.input_name, found.series.output_name
    run, control = summary["free_run"].get("test", summary["free_run"]["record"]), summary["control"]["imc"]
    error = max(run["rmse"], summary["held_out_rmse"])
    checks = {
        f"The forward model follows {output_name} poorly. Something besides {input_name} moves it, or the "
        "record's steps are too small or too short.": error > POOR_FIT * found.series.outputs.std(),
        f"The steady effect of {input_name} changes sign within its range, so no inverse is right everywhere. "
        "Identify one side only.": found.rig.reversal > REVERSED_GAIN,
        "Simulated control does not settle at the setpoint.": control["settled_error"]
        > POOR_CONTROL * control["step"],
        f"The plant is slow beside the period of {summary['period']}. A longer --period, about a twentieth of "
        "its rise time, usually gives better models.": found.rig.rise > OVERSAMPLED,
    }
    return [sentence for sentence, applies in checks.items() if applies]
