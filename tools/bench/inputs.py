"""Simulated inputs of any size, for timing."""

from itertools import cycle, islice
from pathlib import Path

import cv2
import numpy as np

from hw.images import write_image
from hw.sim.capsules import DEFECTS, CapsuleProduct
from hw.sim.pouches import Pharmacy, Piece

SEED = 7  # not the demo's or the samples'
BAD_EVERY = 10
EMPTIES = 8
SMALL_ITEMS = 5  # of which 15 tablets fit in one pouch


def write_capsules(folder: Path, frame_px: tuple[int, int], taught: int, tested: int) -> Path:
    """JPEGs in teach/ and test/, enlarged to this width and height."""
    capsule, rng = CapsuleProduct(SEED), np.random.default_rng(SEED)
    defects = [None if number % BAD_EVERY else DEFECTS[number // BAD_EVERY % len(DEFECTS)] for number in range(tested)]
    places = [("teach", None)] * taught + [(f"test/{defect or 'good'}", defect) for defect in defects]
    for number, (place, defect) in enumerate(places):
        capture = capsule.specimen(rng, defect).captures[0]
        zoom = frame_px[0] / capture.shape[1]
        centred = np.array([[zoom, 0, 0], [0, zoom, (frame_px[1] - zoom * capture.shape[0]) / 2]])
        frame = cv2.warpAffine(capture, centred, frame_px, borderMode=cv2.BORDER_REPLICATE)
        (folder / place).mkdir(parents=True, exist_ok=True)
        (folder / place / f"{number:04}.jpg").write_bytes(cv2.imencode(".jpg", frame[..., ::-1])[1].tobytes())
    return folder


def write_pouches(folder: Path, bands: int, px_per_mm: float, captures: int, tablets: int, pouches: int) -> None:
    """library/, empty/, and right pouches in test/ with their orders.csv."""
    pharmacy, rng = Pharmacy(SEED, bands=bands, px_per_mm=px_per_mm), np.random.default_rng(SEED)
    for number in range(EMPTIES):
        write_image(folder / "empty" / str(number), pharmacy.empty(rng))
    for item, drug in pharmacy.drugs.items():
        for number, capture in enumerate(pharmacy.library(rng, drug, captures)):
            write_image(folder / "library" / item / str(number), capture)
    small = sorted(pharmacy.drugs.values(), key=lambda drug: drug.size_mm[0])[:SMALL_ITEMS]
    packed = list(islice(cycle(small), tablets))
    rows = ["pouch,item,quantity"]
    for number in range(pouches):
        write_image(folder / "test" / f"P{number}", pharmacy.photograph(rng, [Piece(drug) for drug in packed]))
        rows += [f"P{number},{drug.item},{packed.count(drug)}" for drug in packed[:SMALL_ITEMS]]
    (folder / "orders.csv").write_text("\n".join([*rows, ""]), "utf-8")


def write_more_orders(orders: Path, count: int) -> Path:
    """The same orders, among others that make up the count."""
    text = orders.read_text("utf-8")
    more = orders.with_stem(f"orders-{count}")
    rows = (f"X{number},{item:06},1\n" for number in range(count) for item in range(3))
    more.write_text(text + "".join(rows), "utf-8")
    return more
