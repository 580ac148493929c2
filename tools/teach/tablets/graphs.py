"""ONNX graphs of standard operators."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from models.pouch.arrays import Floats, Indices
from models.pouch.ensemble import BLOCK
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


def svm_graph(svms: Sequence[Svm], centre: Floats, whitening: Floats) -> tuple[bytes, Indices]:
    """All the SVMs in one graph, and the block at which each starts.

    With x standardised, −‖x − s‖² / 2σ is the product of (x, ‖x‖², 1) and (s / σ, −1 / 2σ, −‖s‖² / 2σ), so all kernels
    are one product and one Exp. A row of zeros, whose kernel is 1, carries the intercept and the threshold.
    """
    rows, coefficients = [], []
    for svm in svms:
        count = len(svm.vectors)
        spare = BLOCK - count % BLOCK
        terms = np.column_stack([2 * svm.vectors, -np.ones(count), -(svm.vectors**2).sum(axis=1)]) / (2 * svm.sigma)
        rows.append(np.pad(terms, ((0, spare), (0, 0))))
        coefficients += [svm.coefficients, [svm.intercept - svm.threshold], np.zeros(spare - 1)]
    terms_each = len(centre) + 2
    constants = {
        "centre": centre[:, None].astype(np.float32),
        "whitening": whitening.T.astype(np.float32),
        "ones": np.ones((1, len(centre)), np.float32),
        "one": np.array(1, np.float32),
        "vectors": np.concatenate(rows).reshape(-1, BLOCK, terms_each).astype(np.float32),
        "coefficients": np.concatenate(coefficients).reshape(-1, 1, BLOCK).astype(np.float32),
        "one_more_row": np.array([0, 0, 1, 0]),
        "as_rows": np.array([-1, terms_each]),
        "first": np.array([0]),
        "second": np.array([1]),
        "in_blocks": np.array([-1, BLOCK, 0]),
    }
    node = helper.make_node
    nodes = [
        node("Transpose", ["spectra"], ["columns"]),
        node("Sub", ["columns", "centre"], ["centred"]),
        node("MatMul", ["whitening", "centred"], ["x"]),
        node("Mul", ["x", "x"], ["squares"]),
        node("MatMul", ["ones", "squares"], ["norms"]),
        node("Concat", ["x", "norms"], ["x_and_norms"], axis=0),
        node("Pad", ["x_and_norms", "one_more_row", "one"], ["terms"]),
        node("Gather", ["vectors", "blocks"], ["chosen"]),
        node("Reshape", ["chosen", "as_rows"], ["rows"]),
        node("MatMul", ["rows", "terms"], ["exponents"]),
        node("Exp", ["exponents"], ["kernels"]),
        node("Unsqueeze", ["kernels", "first"], ["stacked"]),
        node("Reshape", ["stacked", "in_blocks"], ["blocked"]),
        node("Gather", ["coefficients", "blocks"], ["weights"]),
        node("MatMul", ["weights", "blocked"], ["weighted"]),
        node("Squeeze", ["weighted", "second"], ["sums"]),
        node("MatMul", ["owners", "sums"], ["decisions"]),
    ]
    inputs = {"spectra": (TensorProto.FLOAT, 2), "blocks": (TensorProto.INT64, 1), "owners": (TensorProto.FLOAT, 2)}
    return graph_bytes(nodes, inputs, constants), np.cumsum([0, *(len(each) // BLOCK for each in rows)], dtype=np.int64)
