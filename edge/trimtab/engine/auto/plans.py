"""The trackers that need no training, and so serve any pool."""

import numpy as np

from trimtab.arrays import Floats, Ints
from trimtab.engine.auto.terms import Terms
from trimtab.engine.auto.trackers import ECHOES, Plan
from trimtab.models.ensemble import Ensemble

LAST_LAB = "last lab"
LEVEL_DRIFT, SHAPE_DRIFT = 0.05, 1e-4  # variance that each lab adds, in units of the lab noise's


def member_columns(ensemble: Ensemble, terms: Terms, member: int) -> Ints:
    """Among the terms: its hidden units, its value, and 1."""
    where = terms.columns(ensemble)
    hidden = np.arange(ensemble.basis_columns[member].start, ensemble.input_columns(member).start)
    return np.append(where.basis + hidden, [where.values + member, where.one])


def member_plan(ensemble: Ensemble, terms: Terms, member: int) -> Plan:
    """The member with a quick lab bias, and slow corrections to its gain and its hidden units' weights."""
    columns = member_columns(ensemble, terms, member)
    trained, drift = np.zeros(len(columns)), np.full(len(columns), SHAPE_DRIFT)
    trained[-2], drift[-1] = 1, LEVEL_DRIFT
    return Plan(ensemble.ids[member], member, columns, trained, 100 * drift, np.diag(drift), keep=0.998)


def last_lab_plan(member: int) -> Plan:
    nothing: Floats = np.empty(0)
    return Plan(
        LAST_LAB,
        member,
        np.empty(0, np.int64),
        nothing,
        nothing,
        np.diag(nothing),
        late_echo=np.eye(ECHOES)[0],
    )
