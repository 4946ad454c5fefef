"""Each lesson adds one member, trained on the long history, and plans its online correction."""

import numpy as np

from trimtab.arrays import Floats, Ints, State
from trimtab.engine.auto.learner import Auto
from trimtab.engine.auto.terms import Terms
from trimtab.engine.auto.trackers import ECHOES
from trimtab.engine.learner import Learner
from trimtab.models.features import Features
from trimtab.models.lab_windows import LabWindows
from trimtab.models.manifest import Basics, Member
from trimtab.models.mlp import Mlp
from trimtab.models.network import Network, Scaling
from trimtab_training.auto.metric import fit_neighbours
from trimtab_training.auto.plans import Planner
from trimtab_training.auto.response import Response, find_response, fit_straight
from trimtab_training.auto.windows import as_features, coarse_windows, finer_windows
from trimtab_training.members import make_member
from trimtab_training.pruning import prune
from trimtab_training.strategies.teacher import Lesson, Teacher

HISTORY = 1000  # labs that a member is trained on
BLOCK_LIMITS = (50, 500)  # labs between retrainings: half of those that are kept, within these
WARM_UP = 400  # of the latest of those, which its trackers go through before they predict
FIRST_SHARE = 0.6  # of a first history; the rest shows how to blend, as new labs would on a site
MOST_STAGES = 3
MOST_MEMBERS = 4
HELD_OUT = 0.15  # of the very first member's labs
WIDE = 2.0  # standard deviations to a member's unit of input, which moves its clipping out beyond six


class AutoTeacher(Teacher):
    _response: Response

    def block(self, basics: Basics, labs: int) -> int:
        return basics.recipe.block or int(np.clip(labs // 2, *BLOCK_LIMITS))

    def stages(self, basics: Basics, known: int, fresh: int) -> list[int]:
        """A member sees the long history anyway, so only the last few blocks get one."""
        stages = super().stages(basics, known, fresh)[-MOST_STAGES:]
        return stages if known or len(stages) == MOST_STAGES else [int(FIRST_SHARE * fresh), fresh]

    def teach(self, lesson: Lesson) -> list[Member]:
        basics, labs = lesson.basics, lesson.labs.take(slice(-HISTORY, None))
        held_out = 0 if lesson.members else max(int(HELD_OUT * len(labs)), 2)
        fitted = labs.take(slice(len(labs) - held_out))
        block, windows = np.ascontiguousarray(fitted.block), coarse_windows(basics)
        _, z, y = _standardised(basics, windows, block, fitted.values)
        coarse = fit_straight(z, y)
        weights, variances = (own[:-1].reshape(z.shape[1:]) for own in (coarse.weights, coarse.variances))
        windows, parents = finer_windows(basics, windows, weights, block)
        scaling, z, y = _standardised(basics, windows, block, fitted.values)
        straight = fit_straight(z, y, np.take_along_axis(variances, parents, axis=1))
        response = self._response = find_response(z, y, straight, basics.recipe, lesson.rng)

        inputs, candidates = response.inputs, as_features(basics, windows)
        features = [candidates[index] for index in inputs]
        scaling = scaling.model_copy(
            update={"centres": scaling.centres[inputs], "scales": scaling.scales[inputs]}
        )
        network = Network(shape=response.mlp.shape, weights=_widened(response.mlp), scaling=scaling)
        x = Features(basics, features).of(labs.block)
        errors = (
            _forebear_errors(lesson) if lesson.members else (labs.values - network.predict(x))[-held_out:]
        )
        training = x[: len(fitted)], fitted.values, fitted.sample_times
        member = make_member(lesson.new_id(), features, network, training, errors, lesson.rng)
        return prune([*lesson.members, member], basics, lesson.labs, MOST_MEMBERS)

    def seed(self, lesson: Lesson, learner: Learner) -> list[tuple[int, State]]:
        assert isinstance(learner, Auto)
        ensemble, labs, response = learner.ensemble, lesson.labs.take(slice(-HISTORY, None)), self._response
        scaling, start = ensemble.members[-1].network.scaling, ensemble.input_columns(-1).start
        terms = Terms(start, WIDE * response.filters, scaling.target_centre, scaling.target_scale)
        outputs = ensemble.evaluate(np.ascontiguousarray(labs.block))
        rows, y, known = terms.of(outputs), scaling.target(labs.values), _known(labs)
        pending = int(np.median((np.arange(len(labs)) - known)[len(labs) // 2 :]))
        sizes = np.append(np.full(len(response.inputs), WIDE), 1)
        straight = response.straight
        straight = straight._replace(
            weights=straight.weights * sizes, variances=straight.variances * sizes**2
        )
        plans = Planner(ensemble, terms, rows, y, known).plans(response._replace(straight=straight))
        signals = rows[:, : terms.count]
        learner.equip(terms, plans, fit_neighbours(signals, y, response.slopes, response.noise, pending))

        # Labs that are still on their way will be judged by the readouts of their own sample times.
        awaited = labs.result_times[-1] - lesson.basics.labs.longest_delay
        first_kept, readouts = max(int(labs.result_times.searchsorted(awaited)) - 1, 0), []
        learner.neighbours.take_in(signals[:first_kept], y[:first_kept])
        latest = np.zeros((len(labs) + 1, ECHOES))
        for lab, value in enumerate(labs.values.tolist()):
            learner.cautious.add(outputs.features[lab], value)
            if lab >= first_kept - WARM_UP:
                learner.trackers.add(rows[lab], y[lab], latest[known[lab]])
                latest[lab + 1] = learner.trackers.latest_labs
            if lab >= first_kept:
                learner.neighbours.add(signals[lab], y[lab])
                readouts.append((int(labs.result_times[lab]), learner.readout()))
        return readouts


def _standardised(
    basics: Basics, windows: Ints, block: Floats, values: Floats
) -> tuple[Scaling, Floats, Floats]:
    """All windows of a tag share one scale, so that a weight means the same in each."""
    x, (tags, size, _) = Features(basics, as_features(basics, windows)).of(block), windows.shape
    scaling = Scaling.of(x, values)
    scaling = scaling.model_copy(update={"scales": WIDE * scaling.scales[::size].repeat(size)})
    return scaling, WIDE * scaling.inputs(x).reshape(-1, tags, size), scaling.target(values)


def _widened(mlp: Mlp) -> Floats:
    wide = Mlp(mlp.shape, mlp.weights.copy())
    (first, biases), (output, _) = wide.layers
    first *= WIDE
    output[len(biases) :] *= WIDE
    return wide.weights


def _forebear_errors(lesson: Lesson) -> Floats:
    """A member is trained on every lab, so it carries the errors that the one before it made on the new ones."""
    forebear = lesson.members[-1]
    unseen = lesson.labs.take(lesson.labs.sample_times > forebear.trained_until)
    if len(unseen) < 2:
        return forebear.held_out_errors
    return unseen.values - forebear.network.predict(
        Features(lesson.basics, forebear.features).of(unseen.block)
    )


def _known(labs: LabWindows) -> Ints:
    arrived = np.maximum.accumulate(labs.result_times).searchsorted(labs.sample_times, side="right")
    return np.minimum(arrived, np.arange(len(labs)))
