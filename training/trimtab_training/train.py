"""Trains a soft sensor on a record, and retrains it as new labs come."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from trimtab.engine.fold import Fold, Outcome
from trimtab.errors import UserError
from trimtab.models.bundle import Bundle
from trimtab.models.features import StandIns
from trimtab.models.lab_windows import Lab, LabWindows, survivors
from trimtab.models.manifest import Basics, Recipe
from trimtab_training.assemble import assemble
from trimtab_training.files import hold_blanks
from trimtab_training.limits import tag_range
from trimtab_training.options import Options
from trimtab_training.progress import progress
from trimtab_training.record import Record
from trimtab_training.sensor_search import search
from trimtab_training.strategies.teacher import Lesson
from trimtab_training.strategies.teachers import TEACHERS
from trimtab_training.survey import known_at, pair_labs, require_labs, survey
from trimtab_training.typos import plausible


def _unheard(note: str) -> None:
    pass


def train(record: Record, options: Options | Recipe, note: Callable[[str], None] = _unheard) -> Bundle:
    """`note` is told of each tag or lab that is left out."""
    options = options if isinstance(options, Options) else Options(options)
    basics, labs = prepare(record, options, note)
    if options.search:
        basics, labs = search(basics, labs, options.search, options.workers, note)
    return train_on(basics, labs)


def prepare(
    record: Record, options: Options, note: Callable[[str], None] = _unheard
) -> tuple[Basics, LabWindows]:
    """What is known of the plant, and the labs that can be trained on."""
    record = known_at(record, options.until)
    record = replace(record, tags=hold_blanks(record.tags, None, options.on_change))
    basics = survey(record, options.recipe, options.drop, options.on_change, note)
    labs = pair_labs(record.tags, record.labs, basics, options.settings)
    labs = labs.take(labs.complete)
    require_labs(len(labs), record, "have sound tags at their sample time")
    if unmatched := len(record.labs) - len(labs):
        note(
            f"{unmatched} of {len(record.labs)} labs are not used: a tag had failed, or the plant was not running."
        )
    low, high = options.settings.lab_limits or basics.labs.limits
    believed = (
        (labs.values >= low) & (labs.values <= high) & (options.recipe.as_published | plausible(labs.values))
    )
    if not believed.all():
        note(f"Labs that are far from all the others, like typos, are not used: {(~believed).sum()}.")
    require_labs(int(believed.sum()), record, "are within the lab limits")
    labs = labs.take(believed)
    return _surveyed(basics, labs), _filled(basics, labs)


def train_on(basics: Basics, labs: LabWindows) -> Bundle:
    first, *later = TEACHERS[basics.strategy]().stages(basics, 0, len(labs))
    kept = _bounded(basics, labs.take(slice(first)))
    lesson = Lesson(basics, kept, len(kept), labs, None, np.random.default_rng([basics.recipe.seed, 0]), 0)
    bundle = assemble(lesson, int(labs.result_times[:first].max()))
    bundle = _taught(bundle, labs.take(slice(first, None)), [count - first for count in later], labs)
    return _child_of(None, bundle)


def retrain(bundle: Bundle, queue: LabWindows) -> Bundle:
    """`queue` may hold labs that the bundle knows; only corrections to those count."""
    manifest = bundle.manifest
    if missing := set(manifest.tag_names) - set(queue.layout.tags):
        raise UserError(
            f"The queue has no {', '.join(sorted(missing))}, which the bundle reads: it is another sensor's. "
            "Name the bundle that the sensor runs (`trimtab model list`)."
        )
    queue, kept = queue.in_layout(bundle.layout), bundle.read_labs()
    known = np.array([bundle.knows(lab) for lab in queue], dtype=bool)
    amended, fresh = _amended(kept, queue.take(known), queue.withdrawn.tolist()), queue.take(~known)
    if not fresh.complete.any() and np.array_equal(amended.values, kept.values):
        raise UserError(
            f"There is no new lab with sound tags for bundle {manifest.id}. Retrain once some have come."
        )
    stages = TEACHERS[manifest.strategy]().stages(manifest, len(kept), len(fresh)) if len(fresh) else [0]
    return _child_of(manifest.id, _taught(replace(bundle, read_labs=lambda: amended), fresh, stages))


def retrain_on(bundle: Bundle, record: Record, options: Options) -> Bundle:
    """From files instead of a queue. The bundle keeps its own recipe; `options` say only how tags behave."""
    tags = hold_blanks(record.tags, None, options.on_change)
    return retrain(bundle, pair_labs(tags, record.labs, bundle.manifest, options.settings))


def retrain_from(
    fold: Fold, believed: Sequence[Lab], known_until: int, history: LabWindows | None = None
) -> Bundle:
    """The next bundle, from a fold that has learned `believed` since its own was made."""
    manifest = fold.bundle.manifest
    basics = Basics(**{name: getattr(manifest, name) for name in Basics.model_fields})
    fresh = LabWindows.of(fold.bundle.layout, believed)
    fresh = _filled(basics, fresh.take(fresh.complete))
    labs = _bounded(basics, fold.bundle.read_labs().joined(fresh))
    rng = np.random.default_rng([basics.recipe.seed, manifest.members_made, known_until % 2**32])
    basics = basics if history else _surveyed(basics, labs)
    lesson = Lesson(
        basics, labs, min(len(fresh), len(labs)), history or labs, fold, rng, manifest.members_made
    )
    return assemble(lesson, max(known_until, manifest.known_until))


def believed_labs(labs: Sequence[Lab], outcomes: Sequence[Outcome]) -> list[Lab]:
    pairs = zip(labs, outcomes, strict=True)
    return [own for lab, outcome in pairs if outcome.status == "accepted" for own in (*outcome.released, lab)]


def _taught(
    bundle: Bundle, fresh: LabWindows, stages: list[int], history: LabWindows | None = None
) -> Bundle:
    for start, end in progress(list(zip([0, *stages], stages, strict=False)), "Training", "block"):
        fold, labs = Fold(bundle), list(fresh.take(slice(start, end)))
        known_until = max((lab.result_time for lab in labs), default=0)
        bundle = retrain_from(fold, believed_labs(labs, fold.extend(labs)), known_until, history)
    return bundle


def _child_of(parent: str | None, bundle: Bundle) -> Bundle:
    """Nobody ever saw the stages in between."""
    return replace(bundle, manifest=bundle.manifest.model_copy(update={"parent": parent}))


def _amended(kept: LabWindows, known: LabWindows, withdrawn: list[int]) -> LabWindows:
    """A site and a historian may call one lab by two ids, so the sample time identifies it too."""
    by_id = dict(zip(known.ids.tolist(), known.values.tolist(), strict=True))
    times, counts = np.unique(kept.sample_times, return_counts=True)
    alone = set(times[counts == 1].tolist())
    by_time = {lab.sample_time: lab.value for lab in known if lab.sample_time in alone}
    values = np.array([by_id.get(lab.id, by_time.get(lab.sample_time, lab.value)) for lab in kept])
    gone = np.isin(kept.sample_times, withdrawn) & ~np.isin(kept.ids, known.ids)
    return replace(kept, values=values).take(~gone & ((values == kept.values) | plausible(values)))


def _surveyed(basics: Basics, labs: LabWindows) -> Basics:
    """With the tags' spread as these labs show it, and ranges widened to take them in."""
    present, tags = labs.windows[:, 0], []
    for tag, values in zip(basics.tags, present.T, strict=True):
        low, high = tag_range(values)
        tags.append(tag.model_copy(update={"range": (min(low, tag.range[0]), max(high, tag.range[1]))}))
    spread = {"tag_centres": present.mean(axis=0), "tag_covariance": np.atleast_2d(np.cov(present.T))}
    return basics.model_copy(update={"tags": tuple(tags), **spread})


def _filled(basics: Basics, labs: LabWindows) -> LabWindows:
    return replace(labs, windows=StandIns(basics).fill(labs.block).transpose(1, 0, 2))


def _bounded(basics: Basics, labs: LabWindows) -> LabWindows:
    keep = survivors(labs.values, basics.labs.bins)
    return labs if keep.all() else labs.take(keep)
