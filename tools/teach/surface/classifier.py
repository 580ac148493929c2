"""Trains a perceptron with one hidden layer. scikit-learn's is several times slower, and its step does not decay."""

from dataclasses import dataclass

import numpy as np

from models.arrays import Plane

HIDDEN = 128
WARM_UP, BATCH = 30, 256
LEARNING_RATE, WEIGHT_DECAY = 0.01, 0.1
NO_UNDERFLOW = 1e-20  # a dead unit's moments would decay into subnormal numbers, which are very slow


@dataclass(frozen=True)
class Classifier:
    """logits = max(x @ hidden + hidden_bias, 0) @ output + output_bias"""

    hidden: Plane
    hidden_bias: Plane
    output: Plane
    output_bias: Plane


def train(samples: Plane, labels: Plane, classes: int, steps: int) -> Classifier:
    """AdamW on cross-entropy, with a step that falls to zero."""
    rng = np.random.default_rng(0)
    mean, spread = samples[::7].mean(axis=0), samples[::7].std(axis=0)
    spread = np.maximum(spread, np.median(spread))  # an input that teaching hardly moved must not dominate later
    samples = (samples - mean) / spread
    inputs = samples.shape[1]
    hidden = rng.standard_normal((inputs, HIDDEN), np.float32) / inputs**0.5
    output = rng.standard_normal((HIDDEN, classes), np.float32) / HIDDEN**0.5
    hidden_bias, output_bias = np.zeros(HIDDEN, np.float32), np.zeros(classes, np.float32)
    parameters = (hidden, hidden_bias, output, output_bias)
    moments = [(np.zeros_like(each), np.zeros_like(each)) for each in parameters]
    for step in range(steps):
        batch = rng.integers(len(labels), size=BATCH)
        x = samples[batch]
        active = np.maximum(x @ hidden + hidden_bias, 0)
        logits = active @ output + output_bias
        errors = np.exp(np.maximum(logits - logits.max(axis=1, keepdims=True), -20))
        errors /= errors.sum(axis=1, keepdims=True) * BATCH
        errors[np.arange(BATCH), labels[batch]] -= 1 / BATCH
        hidden_errors = (errors @ output.T) * (active > 0)
        gradients = (x.T @ hidden_errors, hidden_errors.sum(axis=0), active.T @ errors, errors.sum(axis=0))
        rate = LEARNING_RATE * min(1 - step / steps, (step + 1) / WARM_UP)
        for parameter, gradient, (first, second) in zip(parameters, gradients, moments, strict=True):
            first += 0.1 * (gradient + NO_UNDERFLOW - first)
            second += 0.01 * (gradient**2 + NO_UNDERFLOW - second)
            parameter -= rate * (first / (np.sqrt(second) + 1e-6) + WEIGHT_DECAY * parameter)
    return Classifier(hidden / spread[:, None], hidden_bias - (mean / spread) @ hidden, output, output_bias)
