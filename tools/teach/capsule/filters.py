"""Exports the pretrained filters, slimmed to what they do on this product."""

from collections.abc import Sequence

import numpy as np

from models.arrays import Plane
from models.capsule.surface import filter_input
from models.litert import Graph
from tools.teach.capsule.weights import Convolution, Filters
from tools.teach.tflite import GraphWriter

RANKS = (32, 16, 16)  # of each layer's 64 filters: a fraction of the work. A slimmer stem misses faint scratches
CELL_MEAN = np.outer([1, 1, 1, 0], [1, 1, 1, 0]) / 9  # the zeros centre each mean on its cell of the strip


def export_filters(filters: Filters, strips: Sequence[Plane]) -> bytes:
    """Each layer becomes a few filters and a mix of them, from its principal responses to `strips`."""
    inputs = [filter_input(strip) for strip in strips]
    layers = [[each] for each in filters]
    for depth, rank in enumerate(RANKS):
        graph = Graph(_network(layers, inputs[0].shape, until=depth))
        responses = np.concatenate([graph(each)[0][::2, ::2].reshape(-1, 64) for each in inputs]).astype(np.float64)
        layers[depth] = _factored(filters[depth], responses, rank, rectified=depth < 2)
    return _network(layers, inputs[0].shape, until=None)


def _factored(layer: Convolution, responses: Plane, rank: int, rectified: bool) -> list[Convolution]:
    importance = 1 / (responses.std(axis=0) + 1e-6)
    if rectified:  # a filter that never passes its rectifier does not matter
        importance *= np.sqrt((responses > 0).mean(axis=0)) + 0.01
    axes = np.linalg.eigh(np.cov((responses * importance).T))[1][:, -rank:]
    down, up, mean = (axes * importance[:, None]).T, axes / importance[:, None], responses.mean(axis=0)
    return [
        Convolution(np.tensordot(down, layer.weights, 1), np.zeros(rank)),
        Convolution(up[:, None, None], mean + up @ down @ (layer.bias - mean)),
    ]


def _network(layers: list[list[Convolution]], shape: tuple[int, ...], until: int | None) -> bytes:
    """The whole graph, or the part that ends in layer `until`'s responses."""
    graph = GraphWriter()

    def layer(depth: int, image: int, stride: int = 1, relu: bool = False) -> int:
        for step in layers[depth]:
            last = step is layers[depth][-1]
            image = graph.convolve(image, step.weights, step.bias, stride, relu and last and depth != until)
            stride = 1
        return image

    stem = layer(0, graph.input(1, *shape), stride=2, relu=True)
    if until == 0:
        return graph.to_bytes(stem)
    pooled = graph.pool(stem, (3, 3), stride=2)
    first = layer(1, pooled, relu=True)
    if until == 1:
        return graph.to_bytes(first)
    second = layer(2, first)
    if until == 2:
        return graph.to_bytes(second)
    return graph.to_bytes(graph.smooth(graph.add(pooled, second, relu=True), CELL_MEAN, stride=2))
