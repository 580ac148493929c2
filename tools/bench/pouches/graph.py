"""The exported graph against ONNX Runtime's stock SVMClassifier nodes, on the same pixels and SVMs."""

import time
from collections.abc import Callable, Sequence

import numpy as np
from onnx import TensorProto, helper
from rich.table import Table

from models.pouch.arrays import stored
from models.pouch.ensemble import VOTING_PIXELS
from models.pouch.model import PouchModel
from models.pouch.runtime import Graph
from models.pouch.spectrum import body, sample
from models.recipe import Recipe
from models.verdict import Capture
from tools.teach.tablets.ensemble import Packed, PixelSpace
from tools.teach.tablets.graphs import graph_bytes
from tools.teach.tablets.svm import Svm

ROUNDS = 5


def stock_graph(svms: Sequence[Svm], space: PixelSpace) -> bytes:
    """Pixels × 2 scores for each SVM, from the nodes that skl2onnx would write."""
    nodes = [
        helper.make_node("Sub", ["spectra", "centre"], ["centred"]),
        helper.make_node("MatMul", ["centred", "whitening"], ["x"]),
    ]
    for index, svm in enumerate(svms):
        nodes.append(
            helper.make_node(
                "SVMClassifier",
                ["x"],
                [f"label{index}", f"scores{index}"],
                domain="ai.onnx.ml",
                classlabels_ints=[0, 1],
                kernel_type="RBF",
                kernel_params=[0.5 / svm.sigma, 0.0, 3.0],
                support_vectors=svm.vectors.ravel().tolist(),
                vectors_per_class=[int((svm.coefficients < 0).sum()), int((svm.coefficients >= 0).sum())],
                coefficients=svm.coefficients.tolist(),
                rho=[svm.intercept - svm.threshold],
            )
        )
    nodes.append(helper.make_node("Concat", [f"scores{index}" for index in range(len(svms))], ["scores"], axis=1))
    constants = {"centre": space.centre.astype(np.float32), "whitening": space.whitening.astype(np.float32)}
    return graph_bytes(nodes, {"spectra": (TensorProto.FLOAT, 2)}, constants)


def compare_graphs(recipe: Recipe, captures: Sequence[Capture]) -> Table:
    model, svms = PouchModel(recipe), list(stored(Packed, recipe).unpacked().svms.values())
    stock, every = Graph(stock_graph(svms, stored(PixelSpace, recipe))), range(len(svms))
    pouches = []
    for scene in (model.backdrop.level(capture)[0] for capture in captures):
        pieces = model.pieces(scene) or []
        bodies = (body(scene, piece.outline) for piece in pieces)
        pouches.append(
            [(piece.best.appearance, spectra[inside]) for piece, (spectra, inside) in zip(pieces, bodies, strict=True)]
        )
    whole = [np.concatenate([spectra for _, spectra in pieces]) for pieces in pouches if pieces]
    sampled = [[(own, sample(spectra, VOTING_PIXELS)) for own, spectra in pieces] for pieces in pouches if pieces]
    joined = [np.concatenate([spectra for _, spectra in pieces]) for pieces in sampled]
    paths: dict[str, Callable[[], object]] = {
        "Stock SVMClassifier nodes": lambda: [stock(spectra=spectra) for spectra in whole],
        "Exported graph, same pixels and SVMs": lambda: [model.svms.decide(spectra, every) for spectra in whole],
        "  sampling pixels only": lambda: [model.svms.decide(spectra, every) for spectra in joined],
        "  skipping SVMs only": lambda: [
            model.votes.scores(model.svms, *each) for pieces in pouches for each in pieces
        ],
        "  both, as the station runs": lambda: [
            model.votes.scores(model.svms, *each) for pieces in sampled for each in pieces
        ],
    }
    ms = np.min([[_ms(path) for path in paths.values()] for _ in range(ROUNDS)], axis=0) / len(whole)
    difference = np.abs(stock(spectra=whole[0])[:, 1::2].T - model.svms.decide(whole[0], every)).max()
    vectors, pixels = sum(len(svm.vectors) for svm in svms), np.mean([len(each) for each in whole])
    table = Table("Path", "ms a pouch", "Against stock", "Against the graph")
    table.title = f"{len(svms)} SVMs with {vectors:,} support vectors, {pixels:,.0f} pixels a pouch"
    table.caption = f"One thread. The two graphs' decision values differ by {difference:.0e} at most."
    for name, each in zip(paths, ms, strict=True):
        table.add_row(name, f"{each:.3f}", f"{ms[0] / each:,.1f}×", f"{ms[1] / each:,.1f}×" if each <= ms[1] else "")
    return table


def _ms(work: Callable[[], object]) -> float:
    start_s = time.perf_counter()
    work()
    return 1000 * (time.perf_counter() - start_s)
