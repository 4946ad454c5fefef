"""A bundle's members, ready to run on windows of tags."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from trimtab.arrays import Floats, Ints
from trimtab.models.features import Features, StandIns
from trimtab.models.graph import Graph, basis_columns
from trimtab.models.inputs import Feature
from trimtab.models.manifest import Manifest, Member


class Outputs(NamedTuple):
    features: Floats  # (rows, features): the graph's input
    values: Floats  # (rows, members), in the target's units
    basis: Floats  # (rows, columns): each member's last hidden units, then its standardised inputs

    def rows(self, which: slice | Ints) -> "Outputs":
        return Outputs(self.features[which], self.values[which], self.basis[which])


def graph_inputs(members: Sequence[Member]) -> tuple[list[Feature], list[list[int]]]:
    """The distinct features, in the order that the graph takes them, and each member's columns among them."""
    places: dict[Feature, int] = {}
    columns = [[places.setdefault(feature, len(places)) for feature in member.features] for member in members]
    return list(places), columns


class Ensemble:
    """Never changes, so sensors and threads can share one."""

    def __init__(self, manifest: Manifest, onnx: bytes) -> None:
        self.manifest = manifest
        self.members = manifest.members
        self.ids = tuple(member.id for member in self.members)
        features, columns = graph_inputs(self.members)
        self.features = Features(manifest, features)
        self.feature_columns = [np.array(own) for own in columns]
        self.basis_columns = basis_columns([member.network for member in self.members])
        self.stand_ins = StandIns(manifest)
        self.graph = Graph(onnx)

    def evaluate(self, windows: Floats) -> Outputs:
        """`windows` (lags, rows, tags) may have NaN in them."""
        return self.run(self.features.of(self.stand_ins.fill(windows[: self.features.depth])))

    def run(self, features: Floats) -> Outputs:
        return Outputs(features, *self.graph.run(features))

    def input_columns(self, member: int) -> slice:
        """Where `basis` has this member's standardised inputs."""
        end = self.basis_columns[member].stop
        return slice(end - len(self.members[member].features), end)
