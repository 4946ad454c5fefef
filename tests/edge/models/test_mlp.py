import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from trimtab.models.graph import Graph, basis_columns, weight_tensors
from trimtab.models.mlp import Mlp, Shape
from trimtab.models.network import Network, Scaling
from trimtab_training.export import export

shapes = st.builds(
    Shape,
    st.integers(1, 4),
    st.lists(st.integers(1, 4), max_size=3).map(tuple),
    st.sampled_from(["tanh", "leaky-relu"]),
    st.booleans(),
)


def differences(function, point, step=1e-6):
    nudges = step * np.eye(point.shape[-1])
    return np.stack([(function(point + n) - function(point - n)) / (2 * step) for n in nudges], axis=-1)


@given(shapes, st.integers(0, 99))
def test_derivatives_match_finite_differences(shape, seed):
    rng = np.random.default_rng(seed)
    mlp = Mlp(shape, rng.normal(size=shape.size))
    x, y = rng.normal(size=(6, shape.inputs)), rng.normal(size=6)
    by_weight = differences(lambda w: Mlp(shape, w).predict(x), mlp.weights)
    of_loss = differences(lambda w: np.mean((Mlp(shape, w).predict(x) - y) ** 2), mlp.weights)
    assert mlp.jacobian(x)[1] == pytest.approx(by_weight, abs=1e-5)
    assert mlp.input_gradient(x) == pytest.approx(differences(mlp.predict, x), abs=1e-5)
    assert mlp.gradient(x, y) == pytest.approx(of_loss, rel=1e-5, abs=1e-5)


@given(st.lists(shapes, min_size=1, max_size=3), st.booleans())
def test_the_graph_agrees_with_numpy(distinct, clip):
    rng = np.random.default_rng(0)
    x = 1000 + 50 * rng.standard_t(2, size=(40, 5))
    networks, columns = [], []
    for shape in distinct * 2:
        columns.append(rng.permutation(5)[: shape.inputs])
        scaling = Scaling.of(x[:10, columns[-1]], rng.normal(70, 3, 10), clip)
        networks.append(Network(shape=shape, weights=rng.normal(size=shape.size), scaling=scaling))
    values, basis = Graph(export(networks, columns, 5)).run(x)
    for index, (network, part) in enumerate(zip(networks, basis_columns(networks), strict=True)):
        own = x[:, columns[index]]
        z = network.scaling.inputs(own)
        hidden = network.mlp.feeds(z)[-1][:, : sum(network.shape.hidden[-1:])]
        assert values[:, index] == pytest.approx(network.predict(own), rel=1e-9)
        assert basis[:, part] == pytest.approx(np.hstack([hidden, z]), abs=1e-9)


def test_weights_can_be_overridden_for_one_run():
    rng = np.random.default_rng(0)
    shape, x = Shape(3, (12, 12), "leaky-relu"), rng.normal(size=(9, 3))
    first, second = (
        Network(shape=shape, weights=Mlp.random(shape, rng).weights, scaling=Scaling.of(x, x[:, 0]))
        for _ in range(2)
    )
    graph = Graph(export([first], [range(3)], 3))
    overridden = graph.run(x, weight_tensors(0, shape, second.weights[None]))[0]
    assert overridden[:, 0] == pytest.approx(second.predict(x))
    assert graph.run(x)[0][:, 0] == pytest.approx(first.predict(x))
