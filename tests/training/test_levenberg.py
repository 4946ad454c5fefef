import numpy as np
import pytest

from trimtab.models.mlp import Mlp, Shape
from trimtab_training.levenberg import Schedule, fit_mlp


def error(mlp, x, y):
    return np.sqrt(np.mean((mlp.predict(x) - y) ** 2))


def test_a_linear_model_with_decay_is_ridge_regression():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(30, 3)), rng.normal(size=30)
    design = np.c_[x, np.ones(30)]
    fitted = fit_mlp(Mlp.random(Shape(3, ()), rng), x, y, Schedule(decay=5, tolerance=0))
    assert fitted.weights == pytest.approx(np.linalg.solve(design.T @ design + 5 * np.eye(4), design.T @ y))


def test_it_learns_a_product():
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, size=(200, 2))
    y = x[:, 0] * x[:, 1]
    assert error(fit_mlp(Mlp.random(Shape(2, (5,)), rng), x, y, Schedule()), x, y) < 0.01


@pytest.mark.parametrize("guard", ["early stopping", "evidence"])
def test_regularisation_beats_none_on_few_noisy_labs(guard):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(600, 4))
    y = np.tanh(x[:, 0]) + 0.4 * rng.normal(size=600)
    start = Mlp.random(Shape(4, (10,)), rng)
    free = fit_mlp(start, x[:70], y[:70], Schedule())
    if guard == "evidence":
        guarded = fit_mlp(start, x[:70], y[:70], Schedule(decay=0.1, evidence=True))
    else:
        guarded = fit_mlp(start, x[:70], y[:70], Schedule(), (x[70:100], y[70:100]))
    assert error(guarded, x[100:], y[100:]) < 0.6 * error(free, x[100:], y[100:])
