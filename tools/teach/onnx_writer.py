"""Writes ONNX graphs."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from models.arrays import Floats

OPSET, IR_VERSION = 17, 8  # old enough for every runtime that a station may have


class OnnxWriter:
    """Tensors go by name. An array in a tensor's place becomes a constant."""

    def __init__(self) -> None:
        self._inputs: list[onnx.ValueInfoProto] = []
        self._constants: list[onnx.TensorProto] = []
        self._nodes: list[onnx.NodeProto] = []

    def input(self, name: str, dtype: type, shape: Sequence[int | None]) -> str:
        kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        self._inputs.append(helper.make_tensor_value_info(name, kind, shape))
        return name

    def node(self, operator: str, *inputs: str | Floats, outputs: int = 1, **attributes: Any) -> str:
        """Returns its last output."""
        names = [f"node{len(self._nodes)}.{output}" for output in range(outputs)]
        given = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        self._nodes.append(helper.make_node(operator, given, names, **attributes))
        return names[-1]

    def to_bytes(self, output: str) -> bytes:
        """The graph that gives this tensor of floats."""
        outputs = [helper.make_tensor_value_info(output, TensorProto.FLOAT, None)]
        graph = helper.make_graph(self._nodes, "pillsight", self._inputs, outputs, self._constants)
        domains = sorted({""} | {node.domain for node in self._nodes})
        opsets = [helper.make_opsetid(domain, 1 if domain else OPSET) for domain in domains]
        model = helper.make_model(graph, ir_version=IR_VERSION, opset_imports=opsets)
        return bytes(onnx.shape_inference.infer_shapes(model).SerializeToString())

    def _constant(self, values: Floats) -> str:
        name = f"constant{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(np.ascontiguousarray(values), name))
        return name
