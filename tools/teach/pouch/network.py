"""A small U-Net with residual blocks: its layers, how it learns in JAX, and its ONNX graph."""

from typing import Any, Protocol, TypeAlias, TypeVar

import jax
import jax.numpy as jnp
import numpy as np

from models.arrays import Floats
from models.pouch.segmentation import OUTPUTS
from tools.teach.onnx_writer import OnnxWriter

FINE, MIDDLE, COARSE = 16, 24, 48  # planes at a half, a quarter and an eighth of the scene's size
LEARNING_RATE, BIAS_LEARNING_RATE, WEIGHT_DECAY = 0.02, 0.004, 0.03
MOMENTUM, POWER_MOMENTUM = 0.9, 0.97

Tensor = TypeVar("Tensor")
Weights: TypeAlias = dict[str, tuple[Any, Any]]
"""Each layer's kernel, as (rows × columns × inputs) × outputs, and its bias."""


class Layers(Protocol[Tensor]):
    """The operations of the network, so that one description both learns and is exported."""

    def convolve(self, name: str, image: Tensor, outputs: int, side: int, stride: int, dilation: int) -> Tensor: ...
    def relu(self, image: Tensor) -> Tensor: ...
    def add(self, first: Tensor, second: Tensor) -> Tensor: ...
    def doubled(self, image: Tensor) -> Tensor: ...


def u_net(layers: Layers[Tensor], planes: Tensor) -> Tensor:
    """The logits of each two by two pixels. Each draws on about 80 pixels across: most of a large tablet's width."""

    def block(name: str, image: Tensor, width: int, dilation: int = 1) -> Tensor:
        return layers.add(image, layers.relu(layers.convolve(name, image, width, 3, 1, dilation)))

    def merge(name: str, coarser: Tensor, finer: Tensor, width: int) -> Tensor:
        return layers.relu(layers.add(finer, layers.doubled(layers.convolve(name, coarser, width, 1, 1, 1))))

    fine = block("fine", layers.convolve("entry", planes, FINE, 2, 2, 1), FINE)
    middle = block("middle", layers.convolve("to middle", fine, MIDDLE, 2, 2, 1), MIDDLE)
    coarse = block("near", layers.convolve("to coarse", middle, COARSE, 2, 2, 1), COARSE)
    coarse = block("far", coarse, COARSE, dilation=2)
    middle = block("middle again", merge("from coarse", coarse, middle, MIDDLE), MIDDLE)
    fine = block("fine again", merge("from middle", middle, fine, FINE), FINE)
    return layers.convolve("exit", fine, 4 * OUTPUTS, 1, 1, 1)


class _JaxLayers:
    """Images are batch × height × width × planes. A layer that has no weights yet gets random ones."""

    relu, add = staticmethod(jax.nn.relu), staticmethod(jnp.add)

    def __init__(self, weights: Weights) -> None:
        self._weights = weights

    def convolve(self, name: str, image: Any, outputs: int, side: int, stride: int, dilation: int) -> Any:
        if name not in self._weights:
            inputs = side * side * image.shape[3]
            kernel = np.random.default_rng(len(self._weights)).normal(0, 0.7 / np.sqrt(inputs), (inputs, outputs))
            self._weights[name] = kernel.astype(np.float32), np.zeros(outputs, np.float32)
        kernel, bias = self._weights[name]
        kernel, layout = kernel.reshape(side, side, -1, outputs), ("NHWC", "HWIO", "NHWC")
        return jax.lax.conv_general_dilated(image, kernel, (stride,) * 2, "SAME", None, (dilation,) * 2, layout) + bias

    def doubled(self, image: Any) -> Any:
        return image.repeat(2, axis=1).repeat(2, axis=2)


class _OnnxLayers:
    def __init__(self, weights: Weights, graph: OnnxWriter) -> None:
        self._weights, self._graph = weights, graph

    def convolve(self, name: str, image: str, outputs: int, side: int, stride: int, dilation: int) -> str:
        kernel, bias = self._weights[name]
        kernel = kernel.reshape(side, side, -1, outputs).transpose(3, 2, 0, 1)
        pads = [(side - stride) // 2 * dilation] * 4
        return self._graph.node("Conv", image, kernel, bias, strides=[stride] * 2, dilations=[dilation] * 2, pads=pads)

    def relu(self, image: str) -> str:
        return self._graph.node("Relu", image)

    def add(self, first: str, second: str) -> str:
        return self._graph.node("Add", first, second)

    def doubled(self, image: str) -> str:
        scales = np.array([1, 1, 2, 2], np.float32)
        return self._graph.node(
            "Resize", image, "", scales, coordinate_transformation_mode="asymmetric", nearest_mode="floor"
        )


class Network:
    def __init__(self, planes: int) -> None:
        self._weights: Weights = {}
        jax.eval_shape(lambda image: u_net(_JaxLayers(self._weights), image), np.zeros((1, 8, 8, planes), np.float32))
        self._momenta = jax.tree.map(np.zeros_like, self._weights)
        self._bias_powers = {name: np.zeros_like(bias) for name, (_, bias) in self._weights.items()}

    def gradients(self, planes: Floats, targets: Floats, importance: Floats) -> Any:
        """Of the cross-entropy, for `learn`. JAX returns at once, and works them out meanwhile."""
        return _gradients(self._weights, planes, _folded(targets), _folded(importance))

    def learn(self, pending: Any, pace: float) -> Floats:
        """One step, at a share of the full learning rate. Returns each image's error before it.

        Kernels move along their orthogonalised momentum (Muon), which needs far fewer steps than Adam at this size.
        """
        gradients, errors = jax.tree.map(np.asarray, pending)
        for name, (kernel, bias) in self._weights.items():
            for momentum, gradient in zip(self._momenta[name], gradients[name], strict=True):
                momentum += (1 - MOMENTUM) * (gradient - momentum)
            ahead = (1 - MOMENTUM) * gradients[name][0] + MOMENTUM * self._momenta[name][0]
            kernel -= pace * LEARNING_RATE * (_orthogonalised(ahead) + WEIGHT_DECAY * kernel)
            self._bias_powers[name] += (1 - POWER_MOMENTUM) * (gradients[name][1] ** 2 - self._bias_powers[name])
            bias -= pace * BIAS_LEARNING_RATE * self._momenta[name][1] / np.sqrt(self._bias_powers[name] + 1e-12)
        return np.asarray(errors)

    def graph(self) -> bytes:
        graph = OnnxWriter()
        logits = u_net(_OnnxLayers(self._weights, graph), graph.input("planes", np.float32, [None] * 4))
        return graph.to_bytes(graph.node("DepthToSpace", graph.node("Sigmoid", logits), blocksize=2))


def _loss(weights: Weights, planes: Any, targets: Any, importance: Any) -> Any:
    """The cross-entropy, and each image's error."""
    logits = u_net(_JaxLayers(weights), planes)
    errors = (jax.nn.sigmoid(logits) - targets) ** 2 * importance
    return ((jax.nn.softplus(logits) - logits * targets) * importance).sum(), errors.mean(axis=(1, 2, 3))


_gradients = jax.jit(jax.grad(_loss, has_aux=True))


def _orthogonalised(matrix: Floats) -> Floats:
    powers, axes = np.linalg.eigh(matrix.T @ matrix)
    return np.asarray(matrix @ (axes / np.sqrt(powers.clip(0) + 1e-5 * powers[-1] + 1e-20) @ axes.T))


def _folded(image: Floats) -> Floats:
    """Each two by two pixels as one, with four times the planes: the inverse of ONNX's DepthToSpace."""
    batch, height, width, _ = image.shape
    cells = image.reshape(batch, height // 2, 2, width // 2, -1).swapaxes(2, 3)
    return cells.reshape(batch, height // 2, width // 2, -1)
