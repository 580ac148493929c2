"""Reads the barcodes in a capture: at any angle, dark on pale or pale on dark."""

import math
import re
from collections.abc import Callable, Iterator, Sequence

import cv2
import numpy as np
import zxingcpp
from numpy.typing import NDArray

from edge.contracts.outcome import NoOrder
from edge.inspection.label import Code, plain
from models.verdict import Capture, Order

Grey = NDArray[np.uint8]

# The library's own "Code39" includes Code 32, which turns one in eleven six-digit numbers into another.
_LINEAR = "Code128,Code93,Code39Std,Codabar,EAN13,EAN8,UPCA,UPCE,DataBar,PDF417"
MATRIX = "DataMatrix,QRCode,Aztec"
FORMATS = f"{_LINEAR},{MATRIX}"
# A scan that leaves an ITF code at a slant can pass for a shorter number. So ITF is read only once it is turned level.
LINEAR = f"{_LINEAR},ITF"
LARGEST_MATRIX = 0.5  # of the capture's longer side; a larger code reaches the middle
CELLS = 80  # along the capture's longer side, in the search for codes
COHERENCE = 0.8  # of the structure tensor: 1 for parallel bars, near 0 for print and matrix codes
FAINTEST = 0.05  # of the strongest cell's squared gradient
FEWEST_CELLS = 12  # a single speck, once averaged, covers nine
MOST_PATCHES = 6  # of each kind, which bounds the time on a busy label
QUIET_ZONE = 0.25  # of a patch's length, at each end


def order_by_label(captures: Sequence[Capture], claim: Callable[[frozenset[Code]], Order | NoOrder]) -> Order | NoOrder:
    """Reads on through the bands until the codes name a known pouch, since each ink may vanish in some."""
    order: Order | NoOrder = NoOrder("no_barcode")
    for codes in _readings(captures):
        if (order := claim(codes)) not in (NoOrder("no_order"), NoOrder("no_barcode")):
            break
    return order


def read_label(captures: Sequence[Capture]) -> frozenset[Code]:
    """Every code in any band."""
    return frozenset().union(*_readings(captures))


def _readings(captures: Sequence[Capture]) -> Iterator[frozenset[Code]]:
    """All codes so far, after each band that adds one. The middle bands, which are visible light, come first."""
    bands = min((capture.shape[2] for capture in captures), default=0)
    codes: frozenset[Code] = frozenset()
    for band in sorted(range(bands), key=lambda each: abs(each - bands // 2)):
        planes = (cv2.extractChannel(capture, band) for capture in captures)
        greys = (cv2.convertScaleAbs(plane, alpha=255 / max(1, int(plane.max()))) for plane in planes)
        if new := {code for grey in greys for code in _codes_in(np.asarray(grey, np.uint8)) if code.text} - codes:
            codes |= new
            yield codes


def _codes_in(grey: Grey) -> Iterator[Code]:
    """The library misses linear codes that are turned or pale, and some turned matrix codes far from the middle.

    So the areas that may hold a code are also cut out, and read again.
    """
    yield from _decode(grey, FORMATS, try_rotate=True)
    cell = max(4, max(grey.shape) // CELLS)
    if min(grey.shape) < cell:
        return
    xx, yy, xy = _structure_tensor(grey, cell)
    printed = xx + yy > FAINTEST * (xx + yy).max()
    bars = printed & (np.hypot(xx - yy, 2 * xy) > COHERENCE * (xx + yy))
    for area in _largest(bars):
        patch = _cut_out(grey, area, cell, math.atan2(2 * xy[area].sum(), (xx - yy)[area].sum()) / 2, (QUIET_ZONE, 0))
        yield from _decode(patch, LINEAR)
        yield from _decode(255 - patch, LINEAR)
    for area in _largest(printed & ~bars):
        _, sides, degrees = cv2.minAreaRect(np.argwhere(area)[:, ::-1].astype(np.float32))
        if max(sides) < CELLS * LARGEST_MATRIX:
            yield from _decode(
                _cut_out(grey, area, cell, math.radians(degrees), (QUIET_ZONE, QUIET_ZONE)), MATRIX, True
            )


def _structure_tensor(grey: Grey, cell: int) -> list[NDArray[np.float32]]:
    """The gradient's products xx, yy and xy, averaged around each square of `cell` pixels."""
    rows, columns = grey.shape[0] // cell, grey.shape[1] // cell
    whole = grey[: rows * cell, : columns * cell]
    dx, dy = cv2.Scharr(whole, cv2.CV_32F, 1, 0), cv2.Scharr(whole, cv2.CV_32F, 0, 1)
    products = (cv2.multiply(a, b) for a, b in ((dx, dx), (dy, dy), (dx, dy)))
    means = (cv2.resize(each, (columns, rows), interpolation=cv2.INTER_AREA) for each in products)
    return [np.asarray(cv2.blur(each, (3, 3)), np.float32) for each in means]


def _largest(cells: NDArray[np.bool_]) -> list[NDArray[np.bool_]]:
    _, labels, statistics, _ = cv2.connectedComponentsWithStats(cells.astype(np.uint8), connectivity=4)
    sizes = statistics[1:, cv2.CC_STAT_AREA]
    return [labels == each + 1 for each in np.argsort(-sizes)[:MOST_PATCHES] if sizes[each] >= FEWEST_CELLS]


def _cut_out(grey: Grey, area: NDArray[np.bool_], cell: int, angle: float, margin: tuple[float, float]) -> Grey:
    """Turned level, with a share of its size around it."""
    turn = np.array([[math.cos(angle), math.sin(angle)], [-math.sin(angle), math.cos(angle)]])
    points = (np.argwhere(area)[:, ::-1] + 0.5) * cell @ turn.T
    around = np.ptp(points, axis=0) * margin + cell
    start, end = points.min(axis=0) - around, points.max(axis=0) + around
    stretch = np.array([1 if margin[1] else 2, 1])  # or resampling would blur the narrowest bars away
    width, height = np.ceil((end - start) * stretch).astype(int).tolist()
    matrix = np.column_stack([turn, -start]) * stretch[:, None]
    return np.asarray(cv2.warpAffine(grey, matrix, (width, height), borderMode=cv2.BORDER_REPLICATE), np.uint8)


def _decode(grey: Grey, names: str, try_rotate: bool = False) -> Iterator[Code]:
    formats = zxingcpp.barcode_formats_from_str(names)  # kept in a global, it would be reported as a leak at exit
    for barcode in zxingcpp.read_barcodes(grey, formats, try_rotate, text_mode=zxingcpp.TextMode.Plain):
        kind, text = barcode.symbology.name, barcode.text
        if barcode.content_type == zxingcpp.ContentType.GS1:
            yield Code.of_gs1(kind, text)
        elif kind == "Codabar":  # its first and last letter are start and stop
            yield Code(kind, text[1:-1], (text,))
        elif kind == "EANUPC" and len(text) == 13 and text[0] == "0":  # UPC-A, or the same bars as EAN-13
            yield Code(kind, text[1:], (text,))
        elif kind == "Code39" and (full_ascii := _full_ascii(text)) != text:
            yield Code(kind, text, (full_ascii,))
        else:
            yield Code(kind, text if plain(text) else "")


def _full_ascii(text: str) -> str:
    """Code 39 does not say whether +A stands for itself or for a small letter, nor /A for a sign."""
    text = re.sub(r"\+([A-Z])", lambda pair: pair[1].lower(), text)
    return re.sub(r"/([A-OZ])|%O", lambda pair: chr(ord(pair[1]) - 32) if pair[1] else "_", text)
