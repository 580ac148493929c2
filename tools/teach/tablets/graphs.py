"""ONNX graphs of standard operators."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from models.pouch.arrays import Floats
from models.pouch.ensemble import Layout
from tools.teach.tablets.network import Convolution, Network
from tools.teach.tablets.svm import Svm

OPSET, IR_VERSION = 17, 8  # old enough for every runtime that a station may have


def graph_bytes(
    nodes: Sequence[onnx.NodeProto], inputs: Mapping[str, tuple[int, int]], constants: Mapping[str, Floats]
) -> bytes:
    """`inputs` gives each input's element type and rank. The last node gives floats, of the first input's rank."""
    graph = helper.make_graph(
        nodes,
        "pillsight",
        [helper.make_tensor_value_info(name, kind, [None] * rank) for name, (kind, rank) in inputs.items()],
        [
            helper.make_tensor_value_info(
                nodes[-1].output[0], TensorProto.FLOAT, [None] * next(iter(inputs.values()))[1]
            )
        ],
        [numpy_helper.from_array(constant, name) for name, constant in constants.items()],
    )
    domains = sorted({""} | {node.domain for node in nodes})
    opsets = [helper.make_opsetid(domain, 1 if domain else OPSET) for domain in domains]
    return bytes(helper.make_model(graph, ir_version=IR_VERSION, opset_imports=opsets).SerializeToString())


def network_graph(network: Network, second_look: bool = False) -> bytes:
    """The same steps as in `Network.learn`. A folding and the convolution after it are one strided convolution.

    A second look, with every kernel turned half round, errs in other places than the first. The two are averaged.
    """
    nodes: list[onnx.NodeProto] = []
    constants: dict[str, Floats] = {"twice": np.array([1, 1, 2, 2], np.float32)}

    def step(operator: str, *inputs: str, **attributes: Any) -> str:
        nodes.append(helper.make_node(operator, inputs, [name := f"step{len(nodes)}"], **attributes))
        return name

    def look(way: int) -> str:
        def convolved(layer: Convolution, image: str, stride: int = 1) -> str:
            weights = layer.weights.reshape(2, 2, -1, len(layer.bias)) if stride == 2 else layer.weights
            outputs = slice(None, None, way if layer is network.exit else 1)  # its planes are a cell's four pixels
            names = f"weights{len(nodes)}", f"bias{len(nodes)}"
            constants[names[0]] = weights[::way, ::way, :, outputs].transpose(3, 2, 0, 1)
            constants[names[1]] = layer.bias[outputs]
            margin = len(layer.weights) // 2 * layer.dilation
            return step("Conv", image, *names, strides=[stride] * 2, dilations=[layer.dilation] * 2, pads=[margin] * 4)

        entered = convolved(network.entry, "planes", stride=2)
        fine = step("Add", entered, step("Relu", convolved(network.before, entered)))
        coarse = convolved(network.down, fine, stride=2)
        for layer in network.context:
            coarse = step("Add", coarse, step("Relu", convolved(layer, coarse)))
        nearest = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
        context = step("Resize", convolved(network.up, coarse), "", "twice", **nearest)
        last = step("Relu", convolved(network.after, step("Relu", step("Add", fine, context))))
        return step("Sigmoid", convolved(network.exit, last))

    step("DepthToSpace", step("Mean", look(1), look(-1)) if second_look else look(1), blocksize=2)
    return graph_bytes(nodes, {"planes": (TensorProto.FLOAT, 4)}, constants)


def svm_graph(svms: Sequence[Svm], centre: Floats, whitening: Floats) -> tuple[bytes, Layout]:
    """All the SVMs in one graph. Its inputs are the pixels' terms, the SVMs to evaluate, and each one's vectors.

    −‖x − s‖² / 2σ is the product of the terms (x, ‖x‖², 1) and the row (2s, −1, −‖s‖²) / 2σ, so all the kernels are one
    product and one Exp.
    """
    rows = [
        np.column_stack([2 * svm.vectors, -np.ones(len(svm.vectors)), -(svm.vectors**2).sum(axis=1)]) / (2 * svm.sigma)
        for svm in svms
    ]
    constants: dict[str, Floats] = {
        "rows": np.concatenate([*rows, np.zeros((1, len(centre) + 2))], dtype=np.float32),
        "coefficients": np.concatenate([*(svm.coefficients for svm in svms), [0]], dtype=np.float32),
        "offsets": np.array([[svm.intercept - svm.threshold] for svm in svms], np.float32),
        "the_rest": np.array([-1], np.int64),
        "middle": np.array([1], np.int64),
    }
    node = helper.make_node
    nodes = [
        node("Gather", ["rows", "vectors"], ["chosen"]),
        node("Flatten", ["chosen"], ["stacked"], axis=2),
        node("MatMul", ["stacked", "terms"], ["exponents"]),
        node("Exp", ["exponents"], ["kernels"]),
        node("Shape", ["vectors"], ["batch"]),
        node("Concat", ["batch", "the_rest"], ["shape"], axis=0),
        node("Reshape", ["kernels", "shape"], ["by_svm"]),
        node("Gather", ["coefficients", "vectors"], ["weights"]),
        node("Unsqueeze", ["weights", "middle"], ["weight_rows"]),
        node("MatMul", ["weight_rows", "by_svm"], ["weighted"]),
        node("Squeeze", ["weighted", "middle"], ["sums"]),
        node("Gather", ["offsets", "svms"], ["offset"]),
        node("Add", ["sums", "offset"], ["decisions"]),
    ]
    inputs = {"terms": (TensorProto.FLOAT, 2), "svms": (TensorProto.INT64, 1), "vectors": (TensorProto.INT64, 2)}
    firsts = np.cumsum([0, *map(len, rows)], dtype=np.int64)
    return graph_bytes(nodes, inputs, constants), Layout(
        centre.astype(np.float32), whitening.astype(np.float32), firsts
    )
