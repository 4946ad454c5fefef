"""Linear ARX models by least squares: the yardstick for the networks, and a first guess at the dead time."""

from itertools import product

import numpy as np
from scipy.linalg import block_diag

from trimtab_training.dynamics import features
from trimtab_training.dynamics.multistep import free_run_error
from trimtab_training.dynamics.narx import Narx
from trimtab_training.dynamics.problem import Problem

ORDERS = range(1, 5)
LONGEST_DELAY = 100  # periods
DELAY_SHARE = 0.1  # of the longest stretch


def fit_arx(problem: Problem, outputs: int, inputs: int, delay: int) -> Narx:
    projection = block_diag(features.samples(outputs), features.samples(inputs, delay))
    samples = problem.samples(max(outputs, delay + inputs))
    rows = problem.series.past(samples, outputs, delay + inputs) @ projection
    fit = np.linalg.lstsq(np.column_stack([rows, np.ones(len(rows))]), problem.series.outputs[samples + 1])[0]
    none = np.empty(0)
    return Narx(outputs, delay + inputs, projection[:, :0], none, none, projection @ fit[:-1], float(fit[-1]))


def longest_delay(problem: Problem) -> int:
    return min(LONGEST_DELAY, int(DELAY_SHARE * max(map(len, problem.series.stretches))))


def find_delay(problem: Problem) -> int:
    """In whole periods, beyond the one that any sampled plant takes to answer."""
    longest = longest_delay(problem)
    samples = problem.whole().samples(longest + len(ORDERS))
    rows = problem.series.past(samples, len(ORDERS), longest + 1)
    wanted = problem.series.outputs[samples + 1]

    def error(delay: int) -> float:
        x = np.column_stack([rows[:, : len(ORDERS)], rows[:, len(ORDERS) + delay], np.ones(len(rows))])
        return float(np.sum((x @ np.linalg.lstsq(x, wanted)[0] - wanted) ** 2))

    return min(range(longest + 1), key=error)


def best_arx(problem: Problem, delays: range) -> Narx:
    """Its orders and delay are chosen as a network's are, by the free run on held-out samples."""
    tried_delays = sorted({delays[0], delays[len(delays) // 2], *delays[-3:]})
    orders = list(product(ORDERS, ORDERS, tried_delays))
    errors = [free_run_error(problem, fit_arx(problem, *order), held_out=True) for order in orders]
    return fit_arx(problem.whole(), *orders[np.nan_to_num(errors, nan=np.inf).argmin()])
