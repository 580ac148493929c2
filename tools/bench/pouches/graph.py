"""The exported graph against ONNX Runtime's stock SVMClassifier nodes, on the same pixels and SVMs."""

from collections.abc import Callable, Sequence

import numpy as np
from rich.table import Table

from models.pouch.colour import sample
from models.pouch.model import PouchModel
from models.pouch.runtime import Graph
from models.pouch.svms import VOTING_PIXELS
from models.recipe import Recipe
from models.tables import stored
from models.verdict import Capture
from tools.bench.measure import cpu_seconds
from tools.teach.onnx_writer import OnnxWriter
from tools.teach.pouch.ensemble import Packed, PixelSpace
from tools.teach.pouch.svm import Svm

ROUNDS = 5


def stock_graph(svms: Sequence[Svm], space: PixelSpace) -> bytes:
    """Pixels × 2 scores for each SVM, from the nodes that skl2onnx would write."""
    graph = OnnxWriter()
    centred = graph.node("Sub", graph.input("spectra", np.float32, [None] * 2), space.centre.astype(np.float32))
    x = graph.node("MatMul", centred, space.whitening.astype(np.float32))
    scores = [
        graph.node(
            "SVMClassifier",
            x,
            outputs=2,
            domain="ai.onnx.ml",
            classlabels_ints=[0, 1],
            kernel_type="RBF",
            kernel_params=[0.5 / svm.sigma, 0.0, 3.0],
            support_vectors=svm.vectors.ravel().tolist(),
            vectors_per_class=[int((svm.coefficients < 0).sum()), int((svm.coefficients >= 0).sum())],
            coefficients=svm.coefficients.tolist(),
            rho=[svm.intercept - svm.threshold],
        )
        for svm in svms
    ]
    return graph.to_bytes(graph.node("Concat", *scores, axis=1))


def compare_graphs(recipe: Recipe, captures: Sequence[Capture]) -> Table:
    model, svms = PouchModel(recipe), list(stored(Packed, recipe).unpacked().svms.values())
    stock, every = Graph(stock_graph(svms, stored(PixelSpace, recipe))), range(len(svms))
    found = (model.parts(model.frame(capture)) or [] for capture in captures)
    pouches = [
        [(each.shortlist[0].appearance, each.piece.spectra[each.piece.inside]) for each in parts] for parts in found
    ]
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
        "  both, as the station votes": lambda: [
            model.votes.scores(model.svms, *each) for pieces in sampled for each in pieces
        ],
    }
    ms = np.min([[1000 * cpu_seconds(path) for path in paths.values()] for _ in range(ROUNDS)], axis=0) / len(whole)
    difference = np.abs(stock(spectra=whole[0])[:, 1::2].T - model.svms.decide(whole[0], every)).max()
    vectors, pixels = sum(len(svm.vectors) for svm in svms), np.mean([len(each) for each in whole])
    table = Table("Path", "ms a pouch", "Against stock", "Against the graph")
    table.title = f"{len(svms)} SVMs with {vectors:,} support vectors, {pixels:,.0f} pixels a pouch"
    table.caption = f"One thread. The two graphs' decision values differ by {difference:.0e} at most."
    for name, each in zip(paths, ms, strict=True):
        table.add_row(name, f"{each:.3f}", f"{ms[0] / each:,.1f}×", f"{ms[1] / each:,.1f}×" if each <= ms[1] else "")
    return table
