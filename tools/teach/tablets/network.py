"""A small two-level convolutional network, and how it learns. Images are batch × height × width × planes."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import expit

from models.pouch.arrays import Floats

FINE, COARSE = 16, 24  # planes at a half and at a quarter of the scene's size
DILATIONS = (1, 2, 1)  # with them, each answer draws on about 45 pixels across
RATE, BIAS_RATE, MOMENTUM, DECAY = 0.03, 0.004, 0.9, 0.02


class Convolution:
    """Stride 1 and zero padding. It remembers its last input, for `backward`."""

    def __init__(
        self, rng: np.random.Generator, inputs: int, outputs: int, side: int, dilation: int = 1, gain: float = 1
    ) -> None:
        self.dilation = dilation
        self.weights = rng.normal(0, gain / np.sqrt(side * side * inputs), (side, side, inputs, outputs)).astype(
            np.float32
        )
        self.bias = np.zeros(outputs, np.float32)
        self._drift = np.zeros((side * side * inputs, outputs), np.float32)
        self._bias_drift, self._bias_power = np.zeros_like(self.bias), np.zeros_like(self.bias)

    def __call__(self, image: Floats) -> Floats:
        self._rows = self._windows(image)
        return (self._rows @ self.weights.reshape(self._drift.shape) + self.bias).reshape(*image.shape[:3], -1)

    def backward(self, slope: Floats) -> Floats:
        """The loss's slope by the input, from that by the output."""
        mirrored = self.weights[::-1, ::-1].transpose(0, 1, 3, 2).reshape(-1, self.weights.shape[2])
        return (self._windows(slope) @ mirrored).reshape(*slope.shape[:3], -1)

    def learn(self, slope: Floats, pace: float) -> None:
        """A step along the orthogonalised momentum (Muon), which needs far fewer steps than Adam at this size."""
        slope = slope.reshape(-1, len(self.bias))
        gradient = self._rows.T @ slope
        self._drift = MOMENTUM * self._drift + gradient
        step = gradient + MOMENTUM * self._drift
        powers, axes = np.linalg.eigh(step.T @ step)
        step = step @ (axes / np.sqrt(powers.clip(0) + 1e-5 * powers[-1] + 1e-20) @ axes.T)
        self.weights -= pace * RATE * (step.reshape(self.weights.shape) + DECAY * self.weights)
        bias_gradient = np.ones(len(slope), np.float32) @ slope
        self._bias_drift += 0.1 * (bias_gradient - self._bias_drift)
        self._bias_power += 0.03 * (bias_gradient**2 - self._bias_power)
        self.bias -= pace * BIAS_RATE * self._bias_drift / np.sqrt(self._bias_power + 1e-12)

    def _windows(self, image: Floats) -> Floats:
        if len(self.weights) > 1:
            step = self.dilation
            padded = np.zeros(np.add(image.shape, (0, 2 * step, 2 * step, 0)), np.float32)
            padded[:, step:-step, step:-step] = image
            windows = sliding_window_view(padded, (2 * step + 1,) * 2, axis=(1, 2))[..., ::step, ::step]
            return windows.transpose(0, 1, 2, 4, 5, 3).reshape(-1, 9 * image.shape[3])
        return image.reshape(-1, image.shape[3])


class Network:
    def __init__(self, planes: int) -> None:
        rng = np.random.default_rng(0)
        self.entry = Convolution(rng, 4 * planes, FINE, 1)
        self.before = Convolution(rng, FINE, FINE, 3)
        self.down = Convolution(rng, 4 * FINE, COARSE, 1)
        self.context = [Convolution(rng, COARSE, COARSE, 3, dilation, 0.5) for dilation in DILATIONS]
        self.up = Convolution(rng, COARSE, FINE, 1, gain=0.5)
        self.after = Convolution(rng, FINE, FINE, 3)
        self.exit = Convolution(rng, FINE, 4, 1)

    def learn(self, planes: Floats, cover: Floats, weight: Floats, pace: float) -> Floats:
        """One step on the cross-entropy. Returns each image's error before it, cubed to stress blunders."""
        entered = self.entry(_folded(planes))
        fine = entered + (detail := np.maximum(self.before(entered), 0))
        coarse, additions = self.down(_folded(fine)), []
        for layer in self.context:
            additions.append(np.maximum(layer(coarse), 0))
            coarse = coarse + additions[-1]
        joined = np.maximum(fine + self.up(coarse).repeat(2, axis=1).repeat(2, axis=2), 0)
        last = np.maximum(self.after(joined), 0)
        error = expit(self.exit(last)) - _folded(cover[..., None])

        def back(layer: Convolution, slope: Floats) -> Floats:
            earlier = layer.backward(slope)
            layer.learn(slope, pace)
            return earlier

        slope = back(self.exit, error * _folded(weight[..., None])) * (last > 0)
        fine_slope = back(self.after, slope) * (joined > 0)
        halves = fine_slope[:, ::2] + fine_slope[:, 1::2]
        slope = back(self.up, halves[:, :, ::2] + halves[:, :, 1::2])
        for layer, addition in zip(self.context[::-1], additions[::-1], strict=True):
            slope += back(layer, slope * (addition > 0))
        fine_slope += _unfolded(back(self.down, slope))
        self.entry.learn(fine_slope + back(self.before, fine_slope * (detail > 0)), pace)
        return np.asarray(np.mean(np.abs(error) ** 3, axis=(1, 2, 3)))


def _folded(image: Floats) -> Floats:
    """Each two by two pixels as one, with four times the planes."""
    batch, height, width, _ = image.shape
    return (
        image.reshape(batch, height // 2, 2, width // 2, -1).swapaxes(2, 3).reshape(batch, height // 2, width // 2, -1)
    )


def _unfolded(image: Floats) -> Floats:
    batch, height, width, _ = image.shape
    return image.reshape(batch, height, width, 2, -1).swapaxes(2, 3).reshape(batch, 2 * height, 2 * width, -1)
