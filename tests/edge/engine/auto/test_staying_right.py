"""Typos, steps, drift and the band, on a plant whose truth is known."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from tests.benchmarks.drift import CHANGE, CHANGES, NOISE, delay
from tests.support.plants import steady
from tests.support.scoring import play_plant, record_of
from trimtab.engine.fold import Fold
from trimtab.engine.settings import Settings
from trimtab.models.manifest import Recipe
from trimtab_training.options import Options
from trimtab_training.survey import pair_labs
from trimtab_training.train import train

PLANT = steady(0, labs=CHANGE + 100)


@cache
def trained():
    record = record_of(PLANT)
    bundle = train(record, Options(Recipe(), PLANT.train_until))
    labs = pair_labs(record.tags, record.labs, bundle.manifest, Settings())
    return bundle, [lab for lab in labs if lab.result_time > PLANT.train_until]


def folded(change, first=20, count=40):
    """Each outcome and error from the lab at which `change(number, lab)` begins to give the labs."""
    bundle, labs = trained()
    changed = [change(number, lab) for number, lab in enumerate(labs[first : first + count])]
    outcomes = Fold(bundle).extend(labs[:first] + changed)[first:]
    return outcomes, np.array([lab.value - own.predicted for lab, own in zip(changed, outcomes, strict=True)])


def added(lab, amount):
    return replace(lab, value=lab.value + amount)


@pytest.mark.parametrize(
    "typos", [{0: 10}, {0: 0.1}, {0: 1.5}, {0: 10, 1: 10}, {0: 10, 2: 10, 4: 10}, {0: 1.5, 1: 0.6}], ids=str
)
def test_a_typo_is_ignored(typos):
    outcomes, errors = folded(lambda number, lab: replace(lab, value=lab.value * typos.get(number, 1)))
    assert [number for number, own in enumerate(outcomes) if own.status == "quarantined"] == list(typos)
    assert not any(own.released for own in outcomes)
    clean = folded(lambda _, lab: lab)[1]
    assert np.abs(np.delete(errors - clean, list(typos))).max() < 0.5 * NOISE


@pytest.mark.parametrize("step", [-40, -8, 5, 8, 20, 100])
def test_a_step_is_followed_within_three_labs(step):
    _, errors = folded(lambda _, lab: added(lab, step * NOISE))
    assert abs(errors[3:6].mean()) < max(0.15 * abs(step), 1.5) * NOISE
    assert np.abs(errors[3:]).mean() < max(0.08 * abs(step), 2) * NOISE


def test_a_far_lab_is_released_when_the_next_agrees():
    outcomes, _ = folded(lambda _, lab: added(lab, 20 * NOISE))
    assert [own.status for own in outcomes[:4]] == ["quarantined", "accepted", "accepted", "accepted"]
    assert [lab.id for lab in outcomes[1].released] == [trained()[1][20].id]


def test_far_labs_on_both_sides_are_released():
    outcomes, _ = folded(lambda number, lab: added(lab, (-1) ** number * 20 * NOISE))
    assert [len(own.released) for own in outcomes[:3]] == [0, 0, 2]
    assert all(own.status == "accepted" for own in outcomes[2:])


def test_a_lasting_tenfold_change_is_believed_at_the_third_lab():
    outcomes, _ = folded(lambda _, lab: replace(lab, value=lab.value / 10))
    assert [len(own.released) for own in outcomes[:3]] == [0, 0, 2]


def test_the_first_lab_after_an_instrument_change_is_followed_at_once():
    _, errors = folded(lambda number, lab: replace(added(lab, 20 * NOISE), follows_change=number == 0))
    assert np.abs(errors[1:10]).mean() < 3 * NOISE


def test_a_restart_keeps_what_is_held():
    bundle, labs = trained()
    fold = Fold(bundle)
    assert fold.add(added(labs[0], 5)).status == "quarantined"
    assert len(Fold(bundle, state=fold.state()).add(added(labs[1], 5)).released) == 1


def test_typos_in_history_and_after_cost_little():
    plant = steady(1, labs=700)
    assert play_plant(plant.with_typos(), truth=plant.values).mae < 1.05 * play_plant(plant).mae


def test_a_steady_plant_stays_in_the_band_and_raises_no_alarm():
    played = play_plant(steady(2))
    assert 0.85 < played.inside.mean() < 0.95
    assert played.mae < 1.15 * NOISE * np.sqrt(2 / np.pi)
    assert not played.events("drift")
    manifest = played.playback.engine.bundle.manifest
    assert len(manifest.members) == 4 < manifest.members_made


@pytest.mark.parametrize("change", CHANGES)
def test_drift_is_noticed(change):
    assert delay(CHANGES[change](PLANT), block=1000) <= 60


def test_drift_makes_retraining_due():
    outcomes, _ = folded(lambda _, lab: added(lab, 10 * NOISE), first=40)
    assert [event.kind for own in outcomes for event in own.events if event.kind != "lab_released"][:2] == [
        "drift",
        "retraining_due",
    ]
