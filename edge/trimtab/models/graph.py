"""Runs networks that were exported to ONNX as one graph.

The graph takes `features` (rows, features) in the plant's units and gives `values` (rows, networks) in the
target's, and `basis`: for each network, its last hidden layer and then its standardised inputs. Networks of
one shape form a group, whose weights are stacked and multiplied in one batch.
"""

from collections.abc import Sequence

import numpy as np
import onnxruntime

from trimtab.arrays import Floats
from trimtab.errors import BundleError
from trimtab.models.mlp import Shape
from trimtab.models.network import Network

_FATAL_ONLY = 4  # ONNX Runtime's log level; faults arrive as exceptions


def groups(networks: Sequence[Network]) -> list[list[int]]:
    grouped: dict[tuple[Shape, bool], list[int]] = {}
    for index, network in enumerate(networks):
        grouped.setdefault((network.shape, network.scaling.clip), []).append(index)
    return list(grouped.values())


def basis_columns(networks: Sequence[Network]) -> list[slice]:
    """Where each network's part of `basis` is."""
    columns, start = {}, 0
    for group in groups(networks):
        for index in group:
            shape = networks[index].shape
            end = start + shape.inputs + sum(shape.hidden[-1:])
            columns[index], start = slice(start, end), end
    return [columns[index] for index in range(len(networks))]


def weight_tensors(group: int, shape: Shape, weights: Floats) -> dict[str, Floats]:
    """A group's weights (networks, size) under the graph's names, for export or to override them in a run."""
    tensors = {}
    for layer, (matrix, biases) in enumerate(shape.split(weights)):
        tensors[f"group{group}.matrix{layer}"] = np.ascontiguousarray(matrix)
        tensors[f"group{group}.biases{layer}"] = np.ascontiguousarray(biases[:, None, :])
    return tensors


class Graph:
    """Safe to run from several threads."""

    def __init__(self, onnx: bytes) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1  # idle pools spin
        options.enable_cpu_mem_arena = False  # an arena for each sensor would keep its largest block for ever
        options.enable_mem_pattern = False  # and so would a plan for each block length
        options.graph_optimization_level = (
            onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        )  # nothing to gain
        options.log_severity_level = _FATAL_ONLY
        try:
            self._session = onnxruntime.InferenceSession(onnx, options, providers=["CPUExecutionProvider"])
        except Exception as error:  # its errors share no base class
            raise BundleError(f"ONNX Runtime cannot load the graph: {error}") from None

    def run(self, features: Floats, weights: dict[str, Floats] | None = None) -> tuple[Floats, Floats]:
        """`values` and `basis`."""
        values, basis = self._session.run(("values", "basis"), {"features": features, **(weights or {})})
        return values, basis
