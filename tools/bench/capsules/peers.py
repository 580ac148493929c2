"""PaDiM (Defard et al., 2021) and PatchCore (Roth et al., 2022) on ResNet-18, each as one ONNX Runtime graph."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from models.arrays import Plane
from models.verdict import Picture
from tools.bench.resnet import ResNet

INPUT_PIXELS = 448 * 144
PADIM_DIMENSIONS, PADIM_RIDGE = 100, 0.01
CORESET_SHARE, CORESET_DIMENSIONS, CORESET_CANDIDATES = 0.1, 128, 2048
MEMORY_TILE = 512  # rows of the memory at a time, so that their distances stay in cache


@dataclass(frozen=True)
class Lane:
    """The part of the frame that capsules pass through. Cropping to it makes both peers faster and more accurate."""

    left: int
    top: int
    width: int
    height: int

    @property
    def input_size(self) -> tuple[int, int]:
        zoom = math.sqrt(INPUT_PIXELS / (self.width * self.height))
        return 16 * round(self.width * zoom / 16), 16 * round(self.height * zoom / 16)

    def crop(self, picture: Picture) -> Plane:
        lane: Plane = picture[self.top : self.top + self.height, self.left : self.left + self.width]
        if self.width >= 2 * self.input_size[0]:  # halving has a fast path, which other ratios lack
            lane = cv2.resize(lane, (2 * self.input_size[0], 2 * self.input_size[1]))
        return cv2.resize(lane, self.input_size)


def teach_padim(weights: Path, lane: Lane, pictures: Iterable[Picture]) -> Callable[[Picture], float]:
    """A Gaussian for each position, over a random choice of the three stages' channels."""
    network = ResNet(weights, lane.input_size, stages=3)
    chosen = np.sort(np.random.default_rng(0).choice(64 + 128 + 256, PADIM_DIMENSIONS, replace=False))
    stages = []
    for depth, (stage, first) in enumerate(zip(network.stages, (0, 64, 192), strict=True)):
        channels = chosen[(chosen >= first) & (chosen < 2 * first + 64)] - first
        stages.append(network.enlarge(network.node("Gather", stage, channels, axis=1), 2**depth, "nearest"))
    cells = network.cells(network.node("Concat", *stages, axis=1), PADIM_DIMENSIONS)
    taught = np.stack(list(map(network.compile(cells, lane.crop), pictures)), axis=1)
    mean = taught.mean(axis=1, keepdims=True)
    taught -= mean
    whitening = taught.transpose(0, 2, 1) @ taught / np.float32(taught.shape[1] - 1)
    for each in whitening:
        each[:] = np.linalg.inv(np.linalg.cholesky(each + PADIM_RIDGE * np.eye(PADIM_DIMENSIONS))).T
    centred = network.node("Sub", network.node("Unsqueeze", cells, np.array([1])), mean)
    distances = network.compile(
        network.node("ReduceL2", network.node("MatMul", centred, whitening), axes=[2]), lane.crop
    )
    grid = lane.input_size[1] // 4, lane.input_size[0] // 4
    return lambda picture: float(cv2.GaussianBlur(distances(picture).reshape(grid), (0, 0), 1).max())


def teach_patchcore(weights: Path, lane: Lane, pictures: Iterable[Picture]) -> Callable[[Picture], float]:
    """The largest distance from any position to a coreset of the second and third stages' taught features."""
    network = ResNet(weights, lane.input_size, stages=3)
    second, third = (
        network.node("AveragePool", each, kernel_shape=[3, 3], pads=[1] * 4) for each in network.stages[1:]
    )
    cells = network.cells(network.node("Concat", second, network.enlarge(third, 2, "linear"), axis=1), 128 + 256)
    taught = np.concatenate(list(map(network.compile(cells, lane.crop), pictures)))
    projection = np.random.default_rng(0).standard_normal((taught.shape[1], CORESET_DIMENSIONS), np.float32)
    memory = taught[coreset(taught @ projection, round(CORESET_SHARE * len(taught)))]
    nearest = [
        network.node("ReduceMin", network.node("Gemm", cells, -2 * tile.T, (tile**2).sum(axis=1)), axes=[1])
        for tile in np.array_split(memory, -(-len(memory) // MEMORY_TILE))
    ]
    norms = network.node("ReduceSumSquare", cells, axes=[1])
    squares = network.compile(network.node("Add", network.node("Min", *nearest), norms), lane.crop)
    return lambda picture: math.sqrt(max(squares(picture).max(), 0))


def coreset(points: Plane, count: int) -> Sequence[int]:
    """Greedy farthest points. Picks are made among the farthest few for as long as no other point could win."""
    norms = (points**2).sum(axis=1)
    distances = np.full(len(points), np.inf, points.dtype)
    picks, fresh = [0], [0]
    while len(picks) < count:
        for start in range(0, len(points), 4096):
            rows = slice(start, start + 4096)
            nearest = (points[rows] @ (-2 * points[fresh].T) + norms[fresh]).min(axis=1) + norms[rows]
            np.minimum(distances[rows], nearest, out=distances[rows])
        candidates = np.argsort(-distances)[:CORESET_CANDIDATES]
        pool, left, fresh = points[candidates], distances[candidates], []
        while (
            len(picks) < count and left[best := left.argmax()] >= distances[candidates[-1]] and len(fresh) < len(pool)
        ):
            fresh.append(int(candidates[best]))
            picks.append(fresh[-1])
            left = np.minimum(left, norms[candidates] + norms[fresh[-1]] - pool @ (2 * pool[best]))
    return picks
