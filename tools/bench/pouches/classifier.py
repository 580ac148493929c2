"""A whole verdict against the usual classifier alone: ResNet-18 on a crop of each tablet, which is found for it."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from rich.table import Table

from hw.images import read_image
from models.arrays import Plane
from models.inspector import Inspector
from models.verdict import Picture
from tools.bench.measure import cpu_seconds
from tools.bench.pouches.accuracy import Pouch
from tools.bench.resnet import ResNet

CROP_PX, FEATURES = 224, 512
ROUNDS = 2


def compare_with_classifier(inspector: Inspector, pouches: Sequence[Pouch], weights: Path, classes: int) -> Table:
    network = ResNet(weights, (CROP_PX, CROP_PX), stages=4)
    pooled = network.node("Flatten", network.node("GlobalAveragePool", network.stages[-1]))
    scores = network.node("MatMul", pooled, np.ones((FEATURES, classes), np.float32))
    classify = network.compile(scores, lambda crop: cv2.resize(crop, (CROP_PX, CROP_PX)))

    def classify_all(crops: list[Picture]) -> list[Plane]:
        return list(map(classify, crops))

    seconds, tablets = np.zeros(2), 0
    for pouch in pouches:
        capture = read_image(pouch.path)
        verdict, picture = inspector.inspect([capture], pouch.order), inspector.picture(capture)
        outlines = [each.outline for each in verdict.sightings] + [each.outline for each in verdict.findings]
        boxes = [cv2.boundingRect(np.array(outline)) for outline in outlines if outline]
        crops = [picture[top : top + height, left : left + width] for left, top, width, height in boxes]
        ways = partial(inspector.inspect, [capture], pouch.order), partial(classify_all, crops)
        seconds += np.min([[cpu_seconds(way) for way in ways] for _ in range(ROUNDS)], axis=0)
        tablets += len(crops)
    ours, theirs = 1000 * seconds / len(pouches)
    table = Table(
        "Method", "ms a pouch", "Ratio", title=f"{len(pouches)} right pouches, with {tablets} tablets, on one core"
    )
    table.add_row("ResNet-18 on each tablet", f"{theirs:.1f}", "")
    table.add_row("Pillsight's whole verdict", f"{ours:.1f}", f"{theirs / ours:.1f}×")
    return table
