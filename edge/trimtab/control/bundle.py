"""A controller's bundle: a forward and an inverse NARX model in ONNX, and what is known of their plant."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field

from trimtab.arrays import Floats
from trimtab.control.law import Filter, Models
from trimtab.errors import BundleError
from trimtab.models.graph import Graph
from trimtab.models.network import Numbers, Stored
from trimtab.models.package import REMEDY, read_package

FORMAT, VERSION = "trimtab-controller", 1
FORWARD, INVERSE, REPORT = "forward.onnx", "inverse.onnx", "report.html"
AGREEMENT = 1e-6  # between ONNX Runtime and the trainer, as a share of the signal's range


class Signal(Stored):
    name: str
    range: tuple[float, float]  # in the record
    lags: int = Field(ge=1)  # how many of its past values the models take

    @property
    def span(self) -> float:
        return self.range[1] - self.range[0]

    def widened(self, margin: float) -> tuple[float, float]:
        """`margin` is a share of the span."""
        return self.range[0] - margin * self.span, self.range[1] + margin * self.span


class Vectors(Stored):
    """What the trainer's network gave for these rows."""

    features: Numbers
    values: Numbers


class Manifest(Stored):
    id: str
    period: int = Field(gt=0)  # ms
    input: Signal
    output: Signal
    bounds: tuple[float, float]  # the forward model's output stays within these
    reach: tuple[float, float]
    filter: Filter
    longest_flat: int  # periods for which the output was exactly unchanged in the record
    forward_check: Vectors
    inverse_check: Vectors
    summary: dict[str, Any]  # how it was made and how it scored; the gateway does not read this


@dataclass(frozen=True)
class ControlBundle:
    manifest: Manifest
    models: Models

    @classmethod
    def load(cls, folder: Path) -> "ControlBundle":
        manifest = read_package(folder, FORMAT, VERSION, Manifest, {FORWARD, INVERSE})
        forward = _Model(folder / FORWARD, manifest.forward_check, manifest.output)
        inverse = _Model(folder / INVERSE, manifest.inverse_check, manifest.input)
        lags = manifest.output.lags, manifest.input.lags
        return cls(manifest, Models(forward, inverse, *lags, manifest.reach, manifest.bounds))


class _Model:
    def __init__(self, path: Path, check: Vectors, gives: Signal) -> None:
        self._graph = Graph(path.read_bytes())
        if not np.allclose(self(check.features), check.values, rtol=0, atol=AGREEMENT * gives.span):
            raise BundleError(f"{path}: does not give the values that it gave in training. {REMEDY}")

    def __call__(self, features: Floats) -> Floats:
        return self._graph.run(features)[0][:, 0]
