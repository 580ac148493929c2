"""Where the simulated line's parts come from: a folder of photographs, or a renderer."""

import itertools
import queue
import random
import tempfile
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hw.errors import HardwareError
from hw.images import Pixels, UnreadableImage, find_images, read_image
from hw.sim import capsules, pouches, tablets
from hw.sim.specimen import Specimen

MAX_REPLAY_BYTES = 4 * 2**30
RENDERED_AHEAD = 16
FILES_KEPT = 256  # far more parts than a belt and the queue ahead of it hold
POUCHES_A_STRIP = 14
ORDERS_LEAD_S = 1.5  # for a station to read a strip's orders before its first pouch


@dataclass(frozen=True)
class Supply:
    """A part's views, in files that a camera in another process can load at a real camera's cost."""

    label: str
    defective: bool
    views: tuple[Path, ...]


class PartFeed:
    """Prepares parts in a thread of its own, so that the belt never waits for a picture."""

    def __init__(
        self, empty: Path, supplies: Iterator[Supply], bad_supplies: Iterator[Supply], sample: Callable[[str], Path]
    ) -> None:
        """`sample` gives the picture of one good part, or one tablet, to be captured under a teaching label."""
        self.empty, self.bad_supplies, self.sample = empty, bad_supplies, sample
        self._ready: queue.Queue[Supply] = queue.Queue(RENDERED_AHEAD)
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._prepare, args=(supplies,), daemon=True)
        self._thread.start()

    def take(self) -> Supply | None:
        return None if self._ready.empty() else self._ready.get()

    def close(self) -> None:
        self._closed.set()
        self.take()
        self._thread.join()

    def _prepare(self, supplies: Iterator[Supply]) -> None:
        while not self._closed.is_set():
            self._ready.put(next(supplies))


class Spool:
    def __init__(self, parent: Path) -> None:
        self._folder = Path(tempfile.mkdtemp(dir=parent))
        self._numbers = itertools.count()
        self._recent: deque[tuple[Path, ...]] = deque()

    def keep(self, pixels: Pixels) -> Path:
        path = self._folder / f"{next(self._numbers)}.npy"
        np.save(path, pixels)
        return path

    def pass_through(self, specimen: Specimen) -> Supply:
        views = tuple(map(self.keep, specimen.captures))
        self._recent.append(views)
        if len(self._recent) > FILES_KEPT:
            for path in self._recent.popleft():
                path.unlink()
        return Supply(specimen.pouch or specimen.defect or "good", specimen.defect is not None, views)


def replayed(folder: Path, spool: Spool, seed: int) -> PartFeed:
    """Every photograph once, in a shuffled order, again and again. Those in a folder named `good` are good."""
    supplies, size = [], 0
    for path in find_images(folder):
        try:
            pixels = read_image(path)
        except UnreadableImage as error:
            raise HardwareError(f"{path} cannot be replayed: {error}") from error
        if (size := size + pixels.nbytes) > MAX_REPLAY_BYTES:
            raise HardwareError(f"{folder} holds over {MAX_REPLAY_BYTES // 2**30} GiB of pixels. Replay fewer.")
        label = path.relative_to(folder).as_posix()
        supplies.append(Supply(label, path.parent.name.lower() != "good", (spool.keep(pixels),)))
    if not supplies:
        raise HardwareError(f"{folder} holds no photographs to replay. Name a folder of images.")
    random.Random(seed).shuffle(supplies)
    empty = spool.keep(np.zeros_like(np.load(supplies[0].views[0])))
    bad = itertools.cycle([one for one in supplies if one.defective])
    good = itertools.cycle([one.views[0] for one in supplies if not one.defective] or [empty])
    return PartFeed(empty, itertools.cycle(supplies), bad, lambda label: next(good))


def simulated_parts(
    kind: str, spool: Spool, seed: int, defect_rate: float, views: int, new_shade_rate: float
) -> PartFeed:
    """`kind` is "capsules" or "tablets". Only capsules come in a new shade."""
    product = capsules.CapsuleProduct(seed) if kind == "capsules" else tablets.TabletProduct(seed)
    new_lot = product.of_another_shade() if isinstance(product, capsules.CapsuleProduct) else product
    defects = capsules.DEFECTS if kind == "capsules" else tablets.DEFECTS

    def render(rate: float) -> Iterator[Supply]:
        rng = np.random.default_rng([seed, round(rate * 1e6)])
        while True:
            defect = str(rng.choice(defects)) if rng.random() < rate else None
            lot = new_lot if new_shade_rate and rng.random() < new_shade_rate else product
            yield spool.pass_through(lot.specimen(rng, defect, views))

    good = render(0)
    empty = spool.keep(product.empty(np.random.default_rng(seed)))
    return PartFeed(empty, render(defect_rate), render(1), lambda label: next(good).views[0])


def simulated_pouches(spool: Spool, seed: int, error_rate: float, orders: Path) -> PartFeed:
    """Plays the pharmacy system too: each strip's orders are renamed into the station's folder."""
    pharmacy = pouches.Pharmacy(seed)
    # A strip takes over a second, so no recent line has used these. Pouch numbers have eight digits, as in teaching.
    strips = itertools.count(100_000 + int(time.time()) % 800_000)

    def render(rate: float) -> Iterator[Supply]:
        rng = np.random.default_rng([seed, round(rate * 1e6)])
        for strip in strips:
            errors = [str(rng.choice(pouches.ERRORS)) if rng.random() < rate else None for _ in range(POUCHES_A_STRIP)]
            packed = [pharmacy.specimen(rng, f"{strip}{number:02}", error) for number, error in enumerate(errors, 1)]
            rows = [
                f"{one.pouch},{item},{quantity:g}" for one in packed for item, quantity in (one.order or {}).items()
            ]
            orders.mkdir(parents=True, exist_ok=True)
            unfinished = orders / f"strip-{strip}.part"
            unfinished.write_text("\n".join(["pouch,item,quantity", *rows, ""]), encoding="utf-8")
            unfinished.replace(unfinished.with_suffix(".csv"))
            time.sleep(ORDERS_LEAD_S)
            yield from map(spool.pass_through, packed)

    def sample(item: str) -> Path:
        if item not in pharmacy.names:
            raise HardwareError(f"The simulated pharmacy has no item {item}. It has {', '.join(pharmacy.names)}.")
        return spool.keep(pharmacy.tablet(np.random.default_rng(), item))

    return PartFeed(spool.keep(pharmacy.empty(np.random.default_rng(seed))), render(error_rate), render(1), sample)
