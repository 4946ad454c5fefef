import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from trimtab_training.search.genetic import Effort, Trial, evolve
from trimtab_training.search.space import REGULARISATIONS, Space

SPACE = Space(lags=(range(1, 5), range(1, 5)))


def bowl(design, seed):
    """Least at lags (3, 2), 7 hidden units and a decay of 0.01."""
    misses = [
        design.lags[0] - 3,
        design.lags[1] - 2,
        (design.hidden - 7) / 4,
        math.log10(design.decay) / 2 + 1,
    ]
    return Trial(1 + sum(miss**2 for miss in misses), design.hidden, seed)


def test_it_beats_as_many_random_draws():
    searched, drawn = [], []
    for seed in range(20):
        result = evolve(SPACE, bowl, seed=seed, effort=Effort(size_penalty=0))
        genomes = np.random.default_rng(seed).integers(SPACE.sizes, size=(len(result.ranking), 4))
        searched.append(result.best.fitness - 1)
        drawn.append(min(bowl(SPACE.design(genome), 0).error for genome in genomes) - 1)
    assert np.mean(searched) < 0.5 * np.mean(drawn)


@given(st.integers(0, 2**32), st.sampled_from(REGULARISATIONS))
def test_the_best_is_never_lost_and_nothing_is_trained_twice(seed, regularisation):
    trained = []

    def evaluate(design, seed):
        trained.append(design)
        return Trial(np.random.default_rng(seed).random(), 1, None)

    result = evolve(Space((range(1, 3),), regularisation, range(1, 4), 4, (0.1, 1.0)), evaluate, seed=seed)
    assert len(trained) == len(set(trained)) == len(result.ranking)
    assert result.progress == sorted(result.progress, reverse=True)
    assert result.progress[-1] == result.best.fitness
    assert all((design.decay == 0) == (regularisation == "early-stopping") for design in trained)


def test_the_size_penalty_prefers_a_small_network_that_is_nearly_as_good():
    def evaluate(design, seed):
        return Trial(1 - 0.001 * design.hidden, 10 * design.hidden, None)

    assert evolve(SPACE, evaluate).best.design.hidden == 1
    assert evolve(SPACE, evaluate, effort=Effort(size_penalty=0)).best.design.hidden == 16


@pytest.mark.parametrize("ruined", [math.nan, math.inf])
def test_a_ruined_network_never_wins(ruined):
    result = evolve(SPACE, lambda design, seed: Trial(ruined if design.hidden < 12 else 1.0, 1, None))
    assert result.best.design.hidden >= 12


def test_a_seed_repeats_and_another_differs():
    assert evolve(SPACE, bowl, seed=1) == evolve(SPACE, bowl, seed=1) != evolve(SPACE, bowl, seed=2)
