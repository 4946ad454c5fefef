"""Turns a trained network into a member of a pool."""

import warnings
from collections.abc import Sequence

import numpy as np
from scipy.cluster.vq import kmeans2, vq

from trimtab.arrays import Floats, Ints
from trimtab.models.inputs import Feature
from trimtab.models.manifest import Clusters, Member
from trimtab.models.network import Network

CLUSTERS = 10
LABS_PER_CLUSTER = 5  # at least, on average
KEPT_ERRORS = 100


def held_out_count(labs: int) -> int:
    """How many of a block's last labs validate instead of train: a fifth, up to 50."""
    return min(labs // 5, 50)


def make_member(
    id: str,
    features: Sequence[Feature],
    network: Network,
    training: tuple[Floats, Floats, Ints],
    held_out_errors: Floats,
    rng: np.random.Generator,
    role: str = "",
) -> Member:
    """`training` is the features, values and sample times of the labs that the weights were fitted to."""
    x, y, sample_times = training
    return Member(
        id=id,
        features=tuple(features),
        network=network,
        ranges=np.array([x.min(axis=0), x.max(axis=0)]),
        clusters=_clusters(network.scaling.inputs(x), np.abs(y - network.predict(x)), rng),
        trained_from=int(sample_times.min()),
        trained_until=int(sample_times.max()),
        held_out_errors=held_out_errors[-KEPT_ERRORS:],
        role=role,
    )


def _clusters(z: Floats, errors: Floats, rng: np.random.Generator) -> Clusters:
    count = int(np.clip(len(z) // LABS_PER_CLUSTER, 1, CLUSTERS))
    with warnings.catch_warnings(action="ignore"):  # of empty clusters, which are dropped below
        centres, _ = kmeans2(
            z, z[rng.choice(len(z), count, replace=False)], minit="matrix", check_finite=False
        )
    labels, distances = vq(z, centres, check_finite=False)
    sizes = np.bincount(labels, minlength=count)
    mean_errors = np.bincount(labels, errors, count)[sizes > 0] / sizes[sizes > 0]
    radius = max(float(np.sqrt(np.mean(distances**2))), 0.1)  # inputs that only step would give none
    return Clusters(centres=centres[sizes > 0], errors=mean_errors, radius=radius)
