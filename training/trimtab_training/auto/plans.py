"""Plans the trackers of a new member: which terms each corrects, and how quickly."""

import numpy as np

from trimtab.arrays import Floats, Ints
from trimtab.engine.auto.learner import NETWORK
from trimtab.engine.auto.plans import member_columns, member_plan
from trimtab.engine.auto.terms import Terms
from trimtab.engine.auto.trackers import ECHOES, Plan
from trimtab.models.ensemble import Ensemble
from trimtab_training.auto.echo import fit_echo, trusted
from trimtab_training.auto.relevance import regress
from trimtab_training.auto.response import Response

MOST_STRAIGHT = 38  # inputs; as many as there are signals and products, so that padding costs nothing
LATEST_LABS_DOUBT = np.array([3, 3, 1, 0.3, 0.3])  # variances of their weights; a trend needs large ones
DRIFT_BLOCK = 40  # labs over which an error must last to count as drift


class Planner:
    def __init__(self, ensemble: Ensemble, terms: Terms, rows: Floats, y: Floats, known: Ints) -> None:
        """`rows` are the labs' terms, and `known` how many labs were in at each one's sample time."""
        self._ensemble, self._terms, self._rows, self._y, self._known = ensemble, terms, rows, y, known
        self._where, self._newest = terms.columns(ensemble), len(ensemble.members) - 1

    def plans(self, response: Response) -> list[Plan]:
        older = [member_plan(self._ensemble, self._terms, member) for member in range(self._newest)]
        return [*older, *self._network(response), self._curved(response), *self._straight(response)]

    def _network(self, response: Response) -> list[Plan]:
        """The member, with corrections to its slopes, its hidden units' weights, its gain and its level."""
        own = member_columns(self._ensemble, self._terms, self._newest)
        columns = np.append(np.arange(self._terms.count), own)
        trained = (columns == own[-2]).astype(float)
        sizes = np.concatenate([response.slopes, np.full(len(own) - 2, 0.3), [0.5, 1]]) ** 2 / response.noise
        quick = np.append(1e-4 * sizes[:-1], 0.1)
        return [
            self._plan("settled network", columns, trained, 0.01 * sizes, np.diag(1e-5 * sizes), 1.0),
            self._plan(NETWORK, columns, trained, 0.01 * sizes, np.diag(quick), 0.0)._replace(keep=0.998),
        ]

    def _curved(self, response: Response) -> Plan:
        """The signals and their products, moving only as they have moved before."""
        columns = np.append(np.arange(self._where.basis), self._where.one)
        guesses = np.full((self._where.basis, 1), 0.01)
        guesses[: self._terms.count, 0] += response.slopes**2
        x = self._rows[:, columns]
        fit = regress(x, self._y, guesses, np.ones(1), rounds=3)
        doubt = (fit.variances + 1e-7) / fit.noise
        habitual = _past_drift(x, self._y - x @ fit.weights, doubt) / fit.noise
        return self._plan("curve", columns, fit.weights, doubt, np.diag(1e-6 * doubt) + 0.02 * habitual, 0.5)

    def _straight(self, response: Response) -> list[Plan]:
        """Linear models on the windows themselves, which can go on learning the dynamics.

        The second reads the latest labs too, for a process whose own past says more than its tags.
        """
        fit, one = response.straight, self._where.one
        best = np.argsort(-fit.variances[:-1], kind="stable")[:MOST_STRAIGHT]
        columns, kept = np.append(self._where.basis + self._terms.start + best, one), np.append(best, -1)
        doubt = fit.variances[kept] / fit.noise
        straight = self._plan("straight", columns, fit.weights[kept], doubt, np.diag(1e-4 * doubt), 1.0)
        few = min(len(best), MOST_STRAIGHT - ECHOES)
        columns = np.append(columns[:few], np.arange(one - ECHOES, one + 1))
        doubt = np.append(doubt[:few] + 0.1 * doubt[:few].mean(), np.append(LATEST_LABS_DOUBT, 1) / fit.noise)
        drift = np.diag(np.append(1e-4 * doubt[:few], np.full(ECHOES + 1, 1e-3)))
        return [straight, Plan("straight with labs", self._newest, columns, 0 * doubt, doubt, drift, 0.99999)]

    def _plan(
        self, name: str, columns: Ints, trained: Floats, doubt: Floats, drift: Floats, echo: float
    ) -> Plan:
        """A quick tracker takes up lasting errors itself, so it needs only a share of their `echo`."""
        errors = self._y - self._rows[:, columns] @ trained
        soon, late = echo * fit_echo(errors), echo * fit_echo(errors, self._known)
        return Plan(name, self._newest, columns, trained, doubt, drift, next_echo=soon, late_echo=late)


def _past_drift(x: Floats, errors: Floats, doubt: Floats) -> Floats:
    """The covariance with which the weights have wandered, beyond what noise would make them seem to.

    Slag, say, changes several gains together; once that is known, a few labs tell how much slag there is.
    """
    labs, spreads = len(errors), np.sqrt(doubt)
    errors = errors * np.sqrt(trusted(errors))
    sizes, directions = np.linalg.eigh((x * spreads).T @ (x * spreads) / labs)
    seen = sizes * DRIFT_BLOCK > 1
    if labs < 2 * DRIFT_BLOCK or not seen.any():
        return np.zeros((len(doubt), len(doubt)))
    to_even = spreads[:, None] * directions[:, seen] / np.sqrt(sizes[seen])
    totals = np.cumsum(x @ to_even * errors[:, None], axis=0)
    moves = (totals[DRIFT_BLOCK:] - totals[:-DRIFT_BLOCK]) / DRIFT_BLOCK
    sizes, directions = np.linalg.eigh(moves.T @ moves / len(moves))
    # The largest that noise alone gives (Marchenko and Pastur); overlapping blocks count one and a half times.
    chance = np.mean(errors**2) / DRIFT_BLOCK * (1 + np.sqrt(seen.sum() * DRIFT_BLOCK / labs / 1.5)) ** 2
    directions = to_even @ directions
    return np.asarray((directions * np.maximum(sizes - chance, 0)) @ directions.T)
