"""Backtests several strategies on one record, each as a job of its own."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from trimtab.arrays import Floats
from trimtab.errors import UserError
from trimtab.models.strategies import Strategy
from trimtab_training.backtest import run_backtest
from trimtab_training.options import Options
from trimtab_training.parallel import Workers
from trimtab_training.progress import progress, showing_progress
from trimtab_training.record import Record
from trimtab_training.report.evidence import LabHistory
from trimtab_training.report.results import at_labs, lab_history


@dataclass(frozen=True)
class Contest:
    history: LabHistory
    predictions: dict[str, Floats]  # by strategy, at each lab's sample time
    notes: list[str]


def _entry(job: tuple[Record, Options]) -> Contest | UserError:
    """Only the values at the labs go back: a worker may be far away."""
    record, options = job
    notes: list[str] = []
    try:
        with showing_progress(False):
            backtest = run_backtest(record, options, notes.append)
    except UserError as error:
        return error
    return Contest(lab_history(backtest), {options.recipe.strategy: at_labs(backtest)}, notes)


def _options_for(strategy: Strategy, options: Options) -> Options:
    as_published = options.recipe.as_published and strategy != "auto"  # which has no paper
    return replace(
        options, recipe=options.recipe.model_copy(update={"strategy": strategy, "as_published": as_published})
    )


def run_contest(
    record: Record, options: Options, strategies: Sequence[Strategy], workers: Workers
) -> Contest:
    """A strategy that cannot run on this record is left out, with a note."""
    jobs = [(record, _options_for(strategy, options)) for strategy in strategies]
    done = dict(progress(workers.as_completed(_entry, jobs), "Comparing", "strategy", len(jobs)))
    entries, failures = [], []
    for place, strategy in enumerate(strategies):
        if isinstance(entry := done[place], Contest):
            entries.append(entry)
        else:
            failures.append(f"{strategy} is left out: {entry}")
    if not entries:
        raise UserError(str(done[0]))
    return Contest(
        entries[0].history,
        {name: values for entry in entries for name, values in entry.predictions.items()},
        [*dict.fromkeys(note for entry in entries for note in entry.notes), *failures],
    )
