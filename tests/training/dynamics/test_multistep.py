from dataclasses import replace

import numpy as np
import pytest
from scipy.linalg import block_diag

from tests.support.control import Lag, stepped
from trimtab.models.mlp import Mlp, Shape
from trimtab_training.dynamics import features, forward
from trimtab_training.dynamics.multistep import MultiStep
from trimtab_training.dynamics.narx import Narx, averaged
from trimtab_training.dynamics.problem import Problem
from trimtab_training.search.space import Design

SERIES = stepped(Lag(), 300)
OVERFLOWING = replace(SERIES, outputs=SERIES.outputs.clip(max=27))
BROKEN = replace(SERIES, times=SERIES.times + np.arange(300) // 70 * 100_000)


def random_narx(seed, outputs, inputs):
    mlp = Mlp.random(Shape(outputs + inputs, (3,), skip=True), np.random.default_rng(seed))
    return Narx.of(mlp, np.eye(outputs + inputs), outputs, inputs)


@pytest.mark.parametrize("series", [SERIES, OVERFLOWING, BROKEN], ids=["plain", "overflowing", "broken"])
@pytest.mark.parametrize(("outputs", "steps"), [(1, 1), (1, 40), (2, 16), (4, 40)])
def test_the_jacobian_agrees_with_finite_differences(series, outputs, steps):
    problem, shape = Problem.of(series), Shape(outputs + 3, (3,), skip=True)
    projection = block_diag(features.differences(outputs, problem.usual_step), features.windows(3, 2))
    fit = MultiStep(problem, shape, projection, outputs, steps)
    weights = Mlp.random(shape, np.random.default_rng(0)).weights
    nudges = 1e-7 * np.eye(shape.size)
    differences = [
        (fit.residuals(weights + nudge) - fit.residuals(weights - nudge)) / 2e-7 for nudge in nudges
    ]
    jacobian = fit.linearise(weights)[1]
    assert np.abs(jacobian).max() > 0.1
    np.testing.assert_allclose(jacobian, np.transpose(differences), rtol=1e-4, atol=1e-5)


def test_an_overflow_is_found_and_a_mere_extreme_is_not():
    assert Problem.of(OVERFLOWING).bounds[1] == Problem.of(OVERFLOWING).series.outputs.max()
    assert Problem.of(SERIES).bounds[1] > Problem.of(SERIES).series.outputs.max() + 1


def test_a_free_run_is_the_network_fed_its_own_outputs():
    narx, series = random_narx(0, 2, 3), Problem.of(SERIES).series
    expected = replace(series, outputs=np.append(series.outputs[:3], np.full(297, np.nan)))
    for sample in range(2, 299):
        expected.outputs[sample + 1] = narx.mlp.predict(expected.past(np.array([sample]), 2, 3))[0].clip(
            -1, 1
        )
    np.testing.assert_allclose(narx.free_run(series, (-1, 1))[3:], expected.outputs[3:], atol=1e-9)


def test_an_average_of_networks_with_different_lags_gives_their_mean():
    members, samples = [random_narx(0, 1, 4), random_narx(1, 3, 2)], np.arange(5, 50)
    series = Problem.of(SERIES).series
    each = [narx.mlp.predict(series.past(samples, narx.outputs, narx.inputs)) for narx in members]
    np.testing.assert_allclose(
        averaged(members).mlp.predict(series.past(samples, 3, 4)), np.mean(each, axis=0)
    )


def test_a_ruined_member_is_left_out_of_the_committee():
    problem = Problem.of(SERIES).whole()
    sound = forward.train_multi_step(problem, Design((2, 2, 0), 2, 10, 0.1), 0).model
    assert len(forward.committee(problem, [random_narx(0, 2, 2), sound, sound]).biases) == 4
