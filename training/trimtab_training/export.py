"""Writes networks as the one ONNX graph that `trimtab.models.graph` describes and runs."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper

from trimtab.arrays import Floats
from trimtab.models.graph import groups, weight_tensors
from trimtab.models.mlp import LEAKY_SLOPE
from trimtab.models.network import CLIP_END, CLIP_KNEE, CLIP_SLOPE, Network

OPSET, IR_VERSION = 17, 8  # ONNX Runtime lacks float64 kernels at some other opsets


def export(networks: Sequence[Network], columns: Sequence[Sequence[int]], features: int) -> bytes:
    """`columns` says which of the graph's `features` inputs each network reads, in its own order."""
    builder = _Builder()
    grouped = groups(networks)
    parts = [
        builder.group(number, [networks[i] for i in group], [columns[i] for i in group])
        for number, group in enumerate(grouped)
    ]
    values, basis = (builder.joined(names) for names in zip(*parts, strict=True))
    order = np.argsort(np.concatenate(grouped))
    if (np.diff(order) < 0).any():
        values = builder.node("Gather", values, order, axis=1)
    for node in builder.nodes:
        node.output[0] = {values: "values", basis: "basis"}.get(node.output[0], node.output[0])
        node.input[:] = ["basis" if name == basis else name for name in node.input]
    graph = helper.make_graph(
        builder.nodes,
        "trimtab",
        [_tensor("features", ["rows", features]), *builder.overridable],
        [_tensor("values", ["rows", len(networks)]), _tensor("basis", ["rows", None])],
        builder.constants,
    )
    opsets = [helper.make_opsetid("", OPSET)]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION, producer_name="trimtab")
    return bytes(model.SerializeToString())


def _tensor(name: str, shape: Sequence[int | str | None]) -> ValueInfoProto:
    return helper.make_tensor_value_info(name, TensorProto.DOUBLE, shape)


class _Builder:
    def __init__(self) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []
        self.overridable: list[ValueInfoProto] = []

    def node(self, operation: str, *inputs: Any, **attributes: Any) -> str:
        """Inputs are names of earlier results, or numbers, which become constants."""
        names = [item if isinstance(item, str) else self._constant(item) for item in inputs]
        result = f"{operation.lower()}{len(self.nodes)}"
        self.nodes.append(helper.make_node(operation, names, [result], **attributes))
        return result

    def joined(self, names: Sequence[str]) -> str:
        return names[0] if len(names) == 1 else self.node("Concat", *names, axis=1)

    def group(self, number: int, networks: list[Network], columns: list[Sequence[int]]) -> tuple[str, str]:
        """The group's values and basis. Layers work on (networks, rows, units)."""
        shape, scalings = networks[0].shape, [network.scaling for network in networks]
        names = iter(self._weights(weight_tensors(number, shape, np.stack([n.weights for n in networks]))))

        def layer(feed: str) -> str:
            return self.node("Add", self.node("MatMul", feed, next(names)), next(names))

        z = self.node("Gather", "features", np.array(columns, dtype=np.int64), axis=1)
        z = self.node("Sub", z, np.stack([scaling.centres for scaling in scalings]))
        z = self.node("Mul", z, 1 / np.stack([scaling.scales for scaling in scalings]))
        if scalings[0].clip:
            near = self.node("Mul", self.node("Clip", z, -CLIP_KNEE, CLIP_KNEE), 1 - CLIP_SLOPE)
            far = self.node("Mul", self.node("Clip", z, -CLIP_END, CLIP_END), CLIP_SLOPE)
            z = self.node("Add", near, far)
        hidden = z = self.node("Transpose", z, perm=[1, 0, 2])
        for _ in shape.hidden:
            if shape.activation == "tanh":
                hidden = self.node("Tanh", layer(hidden))
            else:
                hidden = self.node("LeakyRelu", layer(hidden), alpha=LEAKY_SLOPE)
        basis = self.node("Concat", hidden, z, axis=2) if shape.hidden else z
        values = self._by_row(layer(basis if shape.skip else hidden))
        values = self.node("Mul", values, np.array([scaling.target_scale for scaling in scalings]))
        values = self.node("Add", values, np.array([scaling.target_centre for scaling in scalings]))
        return values, self._by_row(basis)

    def _by_row(self, name: str) -> str:
        return self.node("Flatten", self.node("Transpose", name, perm=[1, 0, 2]), axis=1)

    def _constant(self, value: Any) -> str:
        name = f"constant{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name

    def _weights(self, tensors: dict[str, Floats]) -> list[str]:
        for name, tensor in tensors.items():
            self.constants.append(numpy_helper.from_array(tensor, name))
            self.overridable.append(_tensor(name, tensor.shape))
        return list(tensors)
