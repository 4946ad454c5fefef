"""Has a strategy teach one lesson, and makes a checked bundle of the result."""

import hashlib
from dataclasses import replace

import numpy as np

from trimtab.engine.fold import Fold
from trimtab.models.bundle import Bundle, LabsInMemory
from trimtab.models.ensemble import graph_inputs
from trimtab.models.features import Features
from trimtab.models.inputs import Effect
from trimtab.models.manifest import Manifest
from trimtab_training.effects import measure_effects
from trimtab_training.export import export
from trimtab_training.strategies.teacher import Lesson
from trimtab_training.strategies.teachers import TEACHERS

TEST_VECTORS = 4


def assemble(lesson: Lesson, known_until: int) -> Bundle:
    basics, labs, old = lesson.basics, lesson.labs, lesson.fold
    teacher = TEACHERS[basics.strategy]()
    members = teacher.teach(lesson)
    features, columns = graph_inputs(members)
    onnx = export([member.network for member in members], columns, len(features))
    parent = old.bundle.manifest.id if old else None
    lineage = f"{parent} {known_until} {basics.model_dump_json()}".encode()
    manifest = Manifest(
        **vars(basics),
        id=hashlib.sha256(onnx + lineage + labs.values.tobytes()).hexdigest()[:12],
        parent=parent,
        members=tuple(members),
        members_made=lesson.members_made,
        effects=tuple(Effect() for _ in basics.tags),
        block=teacher.block(basics, len(labs)),
        known_until=known_until,
    )
    windows = labs.take(np.linspace(0, len(labs) - 1, TEST_VECTORS).astype(int)).block
    x = Features(basics, features).of(windows)
    values = np.column_stack(
        [member.network.predict(x[:, own]) for member, own in zip(members, columns, strict=True)]
    )
    checks = {"windows": windows, "values": values, "lab_times": labs.sample_times, "lab_values": labs.values}
    draft = Bundle(manifest, onnx, {}, checks, LabsInMemory(labs))
    draft.check()
    fold = Fold(draft, state=old.state() if old else None)
    fold.refresh(teacher.seed(lesson, fold.learner))
    manifest = manifest.model_copy(update={"effects": measure_effects(fold, labs)})
    return replace(draft, manifest=manifest, seed=fold.state())
