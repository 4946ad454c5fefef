"""Finds how each tag acts on the lab: first its filter through time, then the shape of the response."""

from typing import NamedTuple

import numpy as np

from trimtab.arrays import Floats, Ints
from trimtab.models.manifest import Recipe
from trimtab.models.mlp import Mlp, Shape
from trimtab_training.auto.network import Fitted, first_guess, improve
from trimtab_training.auto.relevance import Regression, regress

MOST_SIGNALS = 10
ROUNDS = 3
MOST_PAST_WINDOWS = 36  # inputs of a member, besides each tag's nearest window
CHANCE = 4.0  # standard errors: a filter much weaker than this is noise
UNSEEN, SEEN = 2.0, 5.5  # standard errors: the usual filter's share, and the strength at which that halves


class Response(NamedTuple):
    inputs: Ints  # among the windows of all tags, flattened; each tag's nearest comes first
    mlp: Mlp  # on those inputs
    filters: Floats  # (inputs, signals), the most telling signal first
    slopes: Floats  # each signal's typical effect
    straight: Regression  # a linear model on the inputs, and 1
    noise: float


def fit_straight(z: Floats, y: Floats, guesses: Floats | None = None) -> Regression:
    """`z` is (labs, tags, windows); it and `y` are standardised. Recent windows start as the likelier."""
    labs, tags, size = z.shape
    if guesses is None:
        guesses = np.tile(0.1 / tags / np.sqrt(1 + np.arange(size)), (tags, 1))
    return regress(np.column_stack([z.reshape(labs, -1), np.ones(labs)]), y, guesses, np.ones(1), ROUNDS)


def find_response(
    z: Floats, y: Floats, straight: Regression, recipe: Recipe, rng: np.random.Generator
) -> Response:
    labs, tags, size = z.shape
    flat = z.reshape(labs, -1)
    chosen, filters, strengths = _first_filters(z, straight)
    own = z[:, chosen]
    fitted = first_guess(0.5 * strengths, straight.noise, straight.echo, recipe, rng)
    fitted = improve(fitted, _signals(own, filters), y, recipe, rounds=4)
    everyone = np.zeros((tags, size))
    everyone[chosen] = _refined(own, y, filters, fitted)

    worth = straight.variances[:-1].reshape(tags, size).copy()
    worth[chosen] += (everyone[chosen] * _slopes(fitted, _signals(own, filters))[:, None]) ** 2
    worth[:, 0] = np.inf
    inputs = np.argsort(-worth.ravel(), kind="stable")[: tags + MOST_PAST_WINDOWS]
    filters = everyone.ravel()[inputs, None] * (inputs[:, None] // size == chosen)
    filters /= (flat[:, inputs] @ filters).std(axis=0) + 1e-9
    signals = flat[:, inputs] @ filters
    fitted = improve(fitted, signals, y, recipe, rounds=2)
    slopes, kept = _slopes(fitted, signals), np.append(inputs, -1)
    straight = straight._replace(weights=straight.weights[kept], variances=straight.variances[kept])
    order = np.argsort(-slopes, kind="stable")
    return Response(
        inputs, _through(filters, fitted.mlp), filters[:, order], slopes[order], straight, fitted.noise
    )


def _first_filters(z: Floats, straight: Regression) -> tuple[Ints, Floats, Floats]:
    """The strongest tags, their filters, and their strengths.

    A tag may act only through a curve or with another tag, which a linear model cannot see. It starts from
    the filter that is usual for the others.
    """
    weights, error = straight.weights[:-1].reshape(z.shape[1:]), np.sqrt(straight.noise / len(z))
    usual = (weights**2).sum(axis=0) + 1e-12
    strengths = _signals(z, weights).std(axis=0)
    clarity = ((strengths / error) ** 2)[:, None]
    signs = np.where(weights.sum(axis=1, keepdims=True) < 0, -1, 1)
    filters = weights * clarity / (clarity + CHANCE**2)
    filters += signs * usual / usual.sum() * UNSEEN * error / (1 + clarity / SEEN**2)
    filters /= _signals(z, filters).std(axis=0)[:, None] + 1e-9
    chosen = np.argsort(-strengths, kind="stable")[:MOST_SIGNALS]
    return chosen, filters[chosen], strengths[chosen]


def _refined(z: Floats, y: Floats, filters: Floats, fitted: Fitted) -> Floats:
    """The filters again, now that the network says how each signal's effect varies from lab to lab."""
    signals = _signals(z, filters)
    gradient, slopes = fitted.mlp.input_gradient(signals), _slopes(fitted, signals)
    hidden = fitted.mlp.feeds(signals)[-1][:, : -len(filters)]
    design = np.column_stack(
        [(z * (gradient / slopes)[:, :, None]).reshape(len(y), -1), hidden, np.ones(len(y))]
    )
    target = y - fitted.mlp.predict(signals) + np.vecdot(gradient, signals)
    guesses = (filters**2 + 0.02) * slopes[:, None] ** 2 + 1e-6
    fit = regress(design, target, guesses, np.append(np.full(hidden.shape[1], 0.01), 1), rounds=2)
    return np.asarray(
        fit.weights[: filters.size].reshape(filters.shape) + filters * np.sqrt(fit.noise / len(y))
    )


def _signals(z: Floats, filters: Floats) -> Floats:
    return np.asarray(np.einsum("ltw,tw->lt", z, filters))


def _slopes(fitted: Fitted, signals: Floats) -> Floats:
    return np.asarray(np.sqrt(np.mean(fitted.mlp.input_gradient(signals) ** 2, axis=0)) + 1e-9)


def _through(filters: Floats, mlp: Mlp) -> Mlp:
    """The same network with the filters folded into its weights, so that it reads the windows themselves."""
    (first, biases), (output, offset) = mlp.layers
    hidden = len(biases)
    weights = [(filters @ first).ravel(), biases, output[:hidden, 0], filters @ output[hidden:, 0], offset]
    return Mlp(Shape(len(filters), (hidden,), skip=True), np.concatenate(weights))
