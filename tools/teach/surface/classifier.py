"""Trains a perceptron with one hidden layer. scikit-learn's is several times slower, and its step does not decay."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from models.arrays import Plane

HIDDEN = 128
STEPS = 2000  # the same for a fold as for the recipe, since longer training raises the readings of good parts too
WARM_UP, BATCH = 30, 256
LEARNING_RATE, WEIGHT_DECAY = 0.01, 0.1
MOST_FAVOURED, NOVEL = 4, 1.5  # a cell is drawn this many times as often if damaged, or novel by these deviations
NO_UNDERFLOW = 1e-20  # a dead unit's moments would decay into subnormal numbers, which are very slow


@dataclass(frozen=True)
class Classifier:
    """logits = max(x @ hidden + hidden_bias, 0) @ output + output_bias"""

    hidden: Plane
    hidden_bias: Plane
    output: Plane
    output_bias: Plane


def train(samples: Plane, labels: Plane, classes: int) -> Classifier:
    """AdamW on cross-entropy, with a step that falls to zero. Class 0 is sound, and the last input is the novelty."""
    rng = np.random.default_rng(0)
    mean, spread = samples[::7].mean(axis=0), samples[::7].std(axis=0)
    spread = np.maximum(spread, np.median(spread))  # an input that teaching hardly moved must not dominate later
    shapes = (samples.shape[1], HIDDEN), (HIDDEN,), (HIDDEN, classes), (classes,)
    parameters, gradients, first, second = np.zeros((4, sum(map(math.prod, shapes))), np.float32)
    hidden, hidden_bias, output, output_bias = _carved(parameters, shapes)
    of_hidden, of_hidden_bias, of_output, of_output_bias = _carved(gradients, shapes)
    hidden[:], output[:] = (rng.standard_normal(each.shape) / len(each) ** 0.5 for each in (hidden, output))

    batches, weights = _importance_sample(labels, samples[:, -1] / spread[-1], rng)
    for step, batch in enumerate(batches):
        x = samples.take(batch, axis=0)
        x -= mean
        x *= 1 / spread
        active = np.maximum(x @ hidden + hidden_bias, 0)
        logits = output.T @ active.T + output_bias[:, None]
        errors = np.exp(np.maximum(logits - logits.max(axis=0), -20))
        errors /= errors.sum(axis=0)
        errors[labels[batch], np.arange(BATCH)] -= 1
        errors *= weights[batch]
        hidden_errors = (errors.T @ output.T) * (active > 0)
        of_hidden[:], of_hidden_bias[:] = x.T @ hidden_errors, hidden_errors.sum(axis=0)
        of_output[:], of_output_bias[:] = (errors @ active).T, errors.sum(axis=1)
        rate = LEARNING_RATE * min(1 - step / STEPS, (step + 1) / WARM_UP)
        first += 0.1 * (gradients + NO_UNDERFLOW - first)
        second += 0.01 * (gradients * gradients + NO_UNDERFLOW - second)
        parameters -= rate * (first / (np.sqrt(second) + 1e-6) + WEIGHT_DECAY * parameters)
    return Classifier(hidden / spread[:, None], hidden_bias - (mean / spread) @ hidden, output, output_bias)


def _carved(flat: Plane, shapes: Sequence[tuple[int, ...]]) -> list[Plane]:
    pieces = np.split(flat, np.cumsum([math.prod(shape) for shape in shapes[:-1]]))
    return [piece.reshape(shape) for piece, shape in zip(pieces, shapes, strict=True)]


def _importance_sample(labels: Plane, novelty: Plane, rng: np.random.Generator) -> tuple[Plane, Plane]:
    """Each step's batch, and each sample's weight. Plain, sound cells teach little, so few are drawn, weighing more."""
    telling = np.where(labels > 0, 1, np.clip((novelty - np.median(novelty)) / NOVEL, 0, 1))
    odds = 1 + (MOST_FAVOURED - 1) * telling.astype(float)
    drawn = odds.cumsum().searchsorted((np.arange(STEPS * BATCH) + 0.5) * (odds.sum() / (STEPS * BATCH)))
    return rng.permutation(drawn).reshape(STEPS, BATCH), (odds.mean() / odds / BATCH).astype(np.float32)
