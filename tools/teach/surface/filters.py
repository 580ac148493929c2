"""Exports the pretrained filters, pruned to what they do on this product."""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from models.arrays import Plane
from models.litert import Graph
from models.part.surface import filter_input
from tools.teach.quantize import quantized
from tools.teach.tflite import GraphWriter
from tools.teach.weights import Convolution, Filters

CHANNELS = 32  # of each layer's 64. Two layers' worth describe a cell as well as all 64 of the last, in half the time
RANK = 16  # of each layer
STEM_PX = 5  # of the stem's 7, which halves its work
CELL_MEAN = np.outer([1, 1, 1, 0], [1, 1, 1, 0]) / 9  # the zeros centre each mean on its cell of the image

Layer = list[Convolution]


def export_filters(filters: Filters, images: Sequence[Plane], int8: bool = False) -> bytes:
    """Channels that the others predict on `images` are pruned, and each layer is cut to a low rank."""
    inputs = [filter_input(image) for image in images]

    def responses(*layers: Layer, linear: bool = False) -> Plane:
        writer, outputs = _network(inputs[0].shape, *layers, linear=linear)
        graph = Graph(writer.to_bytes(outputs[-1]))
        return np.concatenate([graph(each)[0][::2].reshape(-1, writer.shape(outputs[-1])[3]) for each in inputs])

    stem, first, second = filters
    kept, first = _pruned(responses([stem]), first)
    stem, second = _only(stem, kept), _only(second, kept)
    stem = _narrowed(stem, inputs)
    stems = _factored(stem, responses([stem], linear=True))
    inner_responses = responses(stems, [first])
    kept, second = _pruned(np.maximum(inner_responses, 0), second)
    firsts = _factored(_only(first, kept), inner_responses[:, kept])
    firsts = _with_fewer_inputs(firsts, responses(stems))
    seconds = _factored(second, responses(stems, firsts, [second]))
    seconds = _with_fewer_inputs(seconds, np.maximum(responses(stems, firsts), 0))
    writer, (pooled, inner, residual) = _network(inputs[0].shape, stems, firsts, seconds)
    block = writer.add(pooled, residual, relu=True)
    cells = writer.join(*(writer.smooth(each, CELL_MEAN, stride=2) for each in (block, inner)))
    return quantized(writer, cells, inputs) if int8 else writer.to_bytes(cells)


def _only(layer: Convolution, outputs: Plane) -> Convolution:
    return Convolution(layer.weights[outputs], layer.bias[outputs])


def _pruned(responses: Plane, following: Convolution) -> tuple[Plane, Convolution]:
    """The channels to keep, by pivoted QR, and the following layer made to take only those, by least squares."""
    from scipy.linalg import qr  # slow to import, and only teaching a surface needs it

    mean = responses.mean(axis=0, dtype=np.float64)
    centred = responses - mean
    kept = np.sort(qr(centred, mode="r", pivoting=True)[1][:CHANNELS])
    mixing = np.linalg.lstsq(centred[:, kept], centred, rcond=1e-4)[0]
    bias = following.bias + (following.weights @ (mean - mean[kept] @ mixing)).sum(axis=(1, 2))
    return kept, Convolution(following.weights @ mixing.T, bias)


def _narrowed(stem: Convolution, images: Sequence[Plane]) -> Convolution:
    """Filters of STEM_PX that respond to these images as the stem's do, by least squares."""
    side = stem.weights.shape[1]
    windows = np.concatenate([sliding_window_view(each, (side, side, 3))[::3, ::3, 0] for each in images])
    middle = slice((side - STEM_PX) // 2, (side + STEM_PX) // 2)
    inner = windows[:, :, middle, middle].reshape(-1, 3 * STEM_PX**2).astype(float)
    responses = np.tensordot(windows, stem.weights, ((2, 3, 4), (1, 2, 3))).reshape(len(inner), -1)
    centred = inner - inner.mean(axis=0)
    weights = np.linalg.lstsq(centred.T @ centred, centred.T @ responses, rcond=1e-6)[0]
    bias = stem.bias + responses.mean(axis=0) - inner.mean(axis=0) @ weights
    return Convolution(weights.T.reshape(-1, STEM_PX, STEM_PX, 3), bias)


def _factored(layer: Convolution, responses: Plane) -> Layer:
    """RANK filters and a mix of them, from the layer's principal responses."""
    mean, scales = responses.mean(axis=0), responses.std(axis=0) + 1e-6
    axes = np.linalg.eigh(np.cov((responses / scales).T))[1][:, -RANK:]
    reach = np.abs((responses - mean) / scales @ axes).max(axis=0) + 1e-6  # each then fills int8's one range
    down, up = (axes / scales[:, None] / reach).T, axes * scales[:, None] * reach
    return [
        Convolution(np.tensordot(down, layer.weights, 1), down @ (layer.bias - mean)),
        Convolution(up[:, None, None], mean),
    ]


def _with_fewer_inputs(layer: Layer, inputs: Plane) -> Layer:
    """Its filters take RANK mixes of these inputs, which completes a Tucker decomposition."""
    filters, *rest = layer
    channels = inputs.shape[1]
    root = np.linalg.cholesky(inputs.T.astype(float) @ inputs / len(inputs) + 1e-6 * np.eye(channels))
    axes = np.linalg.svd(filters.weights.reshape(-1, channels) @ root, full_matrices=False)[2][:RANK]
    mixes = Convolution((axes @ np.linalg.inv(root))[:, None, None], np.zeros(RANK))
    return [mixes, Convolution(filters.weights @ root @ axes.T, filters.bias), *rest]


def _network(shape: tuple[int, ...], stem: Layer, *block: Layer, linear: bool = False) -> tuple[GraphWriter, list[int]]:
    """The pooled stem's output, and each further layer's, the last before its rectifier. Or the `linear` stem's."""
    graph = GraphWriter()
    image = graph.input(1, *shape)
    for step in stem:
        stride = 2 if step is stem[0] else 1
        image = graph.convolve(image, step.weights, step.bias, stride, relu=step is stem[-1] and not linear)
    if linear:
        return graph, [image]
    outputs = [image := graph.pool(image, (3, 3), stride=2)]
    for layer in block:
        for step in layer:
            image = graph.convolve(image, step.weights, step.bias, relu=step is layer[-1] and layer is not block[-1])
        outputs.append(image)
    return graph, outputs
