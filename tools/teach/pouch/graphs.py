"""The SVMs as one ONNX graph of standard operators."""

from collections.abc import Sequence

import numpy as np

from models.arrays import Floats
from models.pouch.svms import SvmInputs
from tools.teach.onnx_writer import OnnxWriter
from tools.teach.pouch.svm import Svm


def svm_graph(svms: Sequence[Svm], centre: Floats, whitening: Floats) -> tuple[bytes, SvmInputs]:
    """All the SVMs in one graph. Its inputs are the pixels' terms, the SVMs to evaluate, and each one's vectors.

    −‖x − s‖² / 2σ is the product of the terms (x, ‖x‖², 1) and the row (2s, −1, −‖s‖²) / 2σ, so all the kernels are one
    product and one Exp.
    """
    rows = [
        np.column_stack([2 * svm.vectors, -np.ones(len(svm.vectors)), -(svm.vectors**2).sum(axis=1)]) / (2 * svm.sigma)
        for svm in svms
    ]
    graph = OnnxWriter()
    node = graph.node
    terms, chosen = graph.input("terms", np.float32, [None] * 2), graph.input("svms", np.int64, [None])
    vectors = graph.input("vectors", np.int64, [None] * 2)
    all_rows = np.concatenate([*rows, np.zeros((1, len(centre) + 2))], dtype=np.float32)
    coefficients = np.concatenate([*(svm.coefficients for svm in svms), [0]], dtype=np.float32)
    offsets = np.array([[svm.intercept - svm.threshold] for svm in svms], np.float32)
    the_rest, middle = np.array([-1], np.int64), np.array([1], np.int64)

    kernels = node("Exp", node("MatMul", node("Flatten", node("Gather", all_rows, vectors), axis=2), terms))
    by_svm = node("Reshape", kernels, node("Concat", node("Shape", vectors), the_rest, axis=0))
    weights = node("Unsqueeze", node("Gather", coefficients, vectors), middle)
    decisions = node("Add", node("Squeeze", node("MatMul", weights, by_svm), middle), node("Gather", offsets, chosen))
    firsts = np.cumsum([0, *map(len, rows)], dtype=np.int64)
    return graph.to_bytes(decisions), SvmInputs(centre.astype(np.float32), whitening.astype(np.float32), firsts)
