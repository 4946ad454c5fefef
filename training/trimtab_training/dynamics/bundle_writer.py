"""Turns identified models into the plant's units, and into a bundle for the gateway."""

import hashlib
from pathlib import Path
from typing import Any

import numpy as np

from trimtab.arrays import Floats
from trimtab.control.bundle import FORMAT, FORWARD, INVERSE, REPORT, VERSION, Manifest, Signal, Vectors
from trimtab.control.law import Models
from trimtab.models.network import Network, Scaling
from trimtab.models.package import write_package
from trimtab_training.dynamics.identify import Identified
from trimtab_training.dynamics.narx import Narx
from trimtab_training.dynamics.problem import thinned
from trimtab_training.export import export

CHECKED_ROWS = 8


def networks(found: Identified) -> tuple[Network, Network]:
    """The forward and the inverse model."""
    inputs, outputs = found.series.inputs, found.series.outputs

    def network(narx: Narx, target: Floats) -> Network:
        counts = [narx.outputs, narx.inputs, len(narx.linear) - narx.outputs - narx.inputs]
        scaling = Scaling(
            centres=np.repeat([outputs.mean(), inputs.mean(), 0], counts),
            scales=np.repeat([outputs.std(), inputs.std(), outputs.std()], counts),
            target_centre=target.mean(),
            target_scale=target.std(),
            clip=False,
        )
        return Network(shape=narx.mlp.shape, weights=narx.mlp.weights, scaling=scaling)

    return network(found.rig.forward, outputs), network(found.inverse.narx, inputs)


def plant_models(found: Identified) -> Models:
    """What the gateway gets from the bundle, but in NumPy."""
    (forward, inverse), outputs = networks(found), found.series.outputs
    lags = found.rig.forward.outputs, found.rig.forward.inputs
    least, most = (float(change * outputs.std()) for change in found.inverse.reach)
    low, high = (float(bound * outputs.std() + outputs.mean()) for bound in found.rig.problem.bounds)
    return Models(forward.predict, inverse.predict, *lags, (least, most), (low, high))


def write_bundle(folder: Path, found: Identified, summary: dict[str, Any], report: str) -> Manifest:
    series, models = found.series, plant_models(found)
    samples = thinned(series.with_history(found.rig.forward.memory), CHECKED_ROWS)
    rows = series.past(samples, models.outputs, models.inputs)
    asked = np.column_stack([rows, np.linspace(*models.reach, len(rows))])
    graphs = {
        name: export([network], [range(network.shape.inputs)], network.shape.inputs)
        for name, network in zip((FORWARD, INVERSE), networks(found), strict=True)
    }
    moved = np.flatnonzero(np.diff(series.outputs, prepend=np.nan, append=np.nan))
    manifest = Manifest(
        id=hashlib.sha256(b"".join(graphs.values())).hexdigest()[:12],
        period=series.period,
        input=Signal(name=series.input_name, range=_range(series.inputs), lags=models.inputs),
        output=Signal(name=series.output_name, range=_range(series.outputs), lags=models.outputs),
        bounds=models.bounds,
        reach=models.reach,
        filter=found.filter,
        longest_flat=int(np.diff(moved).max()) - 1,
        forward_check=Vectors(features=rows, values=models.forward(rows)),
        inverse_check=Vectors(features=asked, values=models.inverse(asked)),
        summary=summary,
    )
    write_package(folder, FORMAT, VERSION, manifest, {**graphs, REPORT: report.encode()})
    return manifest


def _range(values: Floats) -> tuple[float, float]:
    return float(values.min()), float(values.max())
