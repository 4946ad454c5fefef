"""A trained soft sensor: a folder of ONNX, JSON and plain arrays that is checked whenever it is loaded."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from trimtab.arrays import Floats, State
from trimtab.errors import BundleError
from trimtab.models.ensemble import Ensemble
from trimtab.models.lab_windows import Lab, LabWindows, Layout
from trimtab.models.manifest import Manifest
from trimtab.models.package import REMEDY, pack_arrays, read_package, unpack_arrays, write_package

FORMAT, VERSION = "trimtab-sensor", 1
GRAPH, SEED, CHECKS, LABS = "model.onnx", "seed.npz", "checks.npz", "labs.npz"
AGREEMENT = 1e-5  # of the target's spread, between ONNX Runtime here and the trainer's own arithmetic


@dataclass(frozen=True, eq=False)
class Bundle:
    manifest: Manifest
    onnx: bytes
    seed: State  # what its strategy had learned by the last lab that it knows
    checks: State  # test vectors (`windows`, `values`), and the `lab_times` and `lab_values` that it keeps
    read_labs: Callable[[], LabWindows]  # its training windows; large, and a gateway seldom needs them

    @classmethod
    def load(cls, folder: Path) -> "Bundle":
        manifest = read_package(folder, FORMAT, VERSION, Manifest, {GRAPH, SEED, CHECKS, LABS})
        try:
            seed, checks = unpack_arrays(folder / SEED), unpack_arrays(folder / CHECKS)
            labs = _LabsOnDisk(folder.resolve() / LABS, checks["lab_values"])
            bundle = cls(manifest, (folder / GRAPH).read_bytes(), seed, checks, labs)
            bundle.check()
        except Exception as error:  # whatever is wrong, the caller must be able to refuse it and go on
            raise BundleError(f"{folder}: {error}. {REMEDY}") from None
        return bundle

    def save(self, folder: Path) -> None:
        arrays = {SEED: self.seed, CHECKS: self.checks, LABS: self.read_labs().arrays()}
        files = {GRAPH: self.onnx} | {name: pack_arrays(content) for name, content in arrays.items()}
        write_package(folder, FORMAT, VERSION, self.manifest, files)

    def check(self) -> None:
        values = self.ensemble.evaluate(self.checks["windows"]).values
        worst = np.abs(values - self.checks["values"]).max()
        if not worst <= AGREEMENT * self.manifest.labs.spread:
            raise BundleError(f"its graph misses its own test vectors by {worst:.3g}")

    @cached_property
    def ensemble(self) -> Ensemble:
        return Ensemble(self.manifest, self.onnx)

    @cached_property
    def layout(self) -> Layout:
        return Layout(self.manifest.grid.lags, self.manifest.tag_names)

    def is_trained_on(self, sample_time: int, value: float) -> bool:
        """Correcting or withdrawing such a lab flags the bundle."""
        return bool(((self.checks["lab_times"] == sample_time) & (self.checks["lab_values"] == value)).any())

    def knows(self, lab: Lab) -> bool:
        """Its seed has already counted this lab, so a fold that starts from the bundle must skip it."""
        times = self.checks["lab_times"]
        return lab.result_time <= self.manifest.known_until or bool((times == lab.sample_time).any())

    def __getstate__(self) -> dict[str, object]:
        """Workers are sent the data, and open their own ONNX Runtime session."""
        return {name: value for name, value in vars(self).items() if name != "ensemble"}


@dataclass(frozen=True)
class _LabsOnDisk:
    path: Path
    values: Floats

    def __call__(self) -> LabWindows:
        labs = LabWindows.from_arrays(unpack_arrays(self.path))
        if not np.array_equal(labs.values, self.values):
            raise BundleError(
                f"{self.path.parent}: another bundle has been saved here since this one was loaded."
            )
        return labs


@dataclass(frozen=True)
class LabsInMemory:
    labs: LabWindows

    def __call__(self) -> LabWindows:
        return self.labs
