"""Several strategies and the simple baselines, on the same labs."""

from collections.abc import Mapping
from dataclasses import asdict

import numpy as np

from trimtab import __version__
from trimtab.arrays import Floats
from trimtab.errors import UserError
from trimtab_training.limit import Limit
from trimtab_training.report.classes import by_rarity
from trimtab_training.report.evidence import LabHistory
from trimtab_training.report.statistics import gain, paired_test, score
from trimtab_training.report.summary import (
    FORMAT,
    Summary,
    calls_at_limit,
    json_ready,
    limit_summary,
    rare_limits,
)


def _against(errors: Floats, reference_errors: Floats) -> Summary:
    return {
        **asdict(score(errors)),
        "gain": asdict(gain(errors, reference_errors)),
        **asdict(paired_test(errors, reference_errors)),
    }


def compare(
    history: LabHistory,
    strategies: Mapping[str, Floats],
    against: str | None = None,
    limit: Limit | None = None,
) -> Summary:
    """`strategies` has each one's value at every lab's sample time. `against` is by default the best baseline."""
    rows = history.comparable(*strategies.values())
    reference = against or history.best_baseline(rows)
    methods = {**strategies, **history.baselines}
    if against and against not in methods:
        raise UserError(f"--against {against}: that strategy could not run on these files. Name another.")
    if not len(rows) or reference is None:
        raise UserError(
            "No lab after the training time has a value from every method, so there is nothing to compare. "
            "Choose an earlier --train-until, and see what `trimtab inspect` says of the files."
        )
    errors = {name: history.errors(predicted, rows) for name, predicted in methods.items()}
    ranked = sorted(errors, key=lambda name: np.abs(errors[name]).mean())
    limits = rare_limits(history)
    classes = by_rarity(history.labs.values[rows], limits)

    def judged(name: str) -> Summary:
        return {
            "name": name,
            "baseline": name not in strategies,
            **_against(errors[name], errors[reference]),
            "withheld": np.isnan(methods[name][history.tested]).sum(),
            "rarity": {
                key: _against(errors[name][among], errors[reference][among]) for key, among in classes.items()
            },
            "threshold": limit and calls_at_limit(history, methods[name], rows, limit),
        }

    summary: Summary = json_ready(
        {
            "format": FORMAT,
            "version": __version__,
            "labs": len(rows),
            "against": reference,
            "lead": asdict(gain(errors[ranked[0]], errors[ranked[1]])),
            "methods": [judged(name) for name in ranked],
            "rarity": {"limits": limits, **{key: among.sum() for key, among in classes.items()}},
            "threshold": limit and limit_summary(limit),
        }
    )
    return summary
