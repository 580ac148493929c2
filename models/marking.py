"""Verdicts drawn on the part's picture."""

from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple, TypeAlias

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from models.verdict import Outline, Picture, Sighting, Verdict
from models.wording import describe

Colour: TypeAlias = tuple[int, int, int]
Box: TypeAlias = tuple[int, int, int, int]
"""Left, top, right, bottom."""

WRONG: Colour = (200, 30, 30)
RECOGNISED: Colour = (0, 100, 150)  # blue, which differs from red for colour-blind people too
WHITE: Colour = (255, 255, 255)
MIN_SIDE = 720  # pixels; a smaller picture is enlarged, to leave room for labels
LINES_PER_SIDE = 36  # of text, which keeps labels readable on a 7-inch screen
MAX_LABELS = 60
FONT = Path(__file__).parent / "fonts" / "DejaVuSans.ttf"  # Pillow's own font, like OpenCV 4's, is ASCII only


class _Mark(NamedTuple):
    text: str
    outline: Outline
    colour: Colour


def mark(picture: Picture, verdict: Verdict, item_names: Mapping[str, str], view: int = 0) -> Picture:
    """A copy of one view's picture, enlarged if it is small, with what was found outlined and named."""
    scale = max(1, MIN_SIDE / max(picture.shape[:2]))
    canvas = cv2.resize(picture, None, fx=scale, fy=scale, interpolation=cv2.INTER_CUBIC)
    text_size = max(canvas.shape[:2]) // LINES_PER_SIDE
    marks = _marks(verdict, item_names, view)
    polygons = [((np.reshape(each.outline, (-1, 2)) + 0.5) * scale).astype(np.int32) for each in marks]
    for each, polygon in zip(marks[::-1], polygons[::-1], strict=True):  # findings on top
        if each.outline:
            stroke = text_size // (6 if each.colour == WRONG else 10)
            cv2.polylines(canvas, [polygon], True, WHITE, stroke + 2, cv2.LINE_AA)
            cv2.polylines(canvas, [polygon], True, each.colour, stroke, cv2.LINE_AA)
    image = Image.fromarray(canvas)
    _label(image, marks[:MAX_LABELS], polygons[:MAX_LABELS], text_size)
    return np.array(image)


def _marks(verdict: Verdict, item_names: Mapping[str, str], view: int) -> list[_Mark]:
    """Findings first, and of those the ones with no place, which stack in the corner."""
    findings = sorted(
        (each for each in verdict.findings if each.view == view or not each.outline), key=lambda f: bool(f.outline)
    )
    named = {(item, finding.outline) for finding in findings for item in finding.items}
    return [_Mark(describe(finding, item_names), finding.outline, WRONG) for finding in findings] + [
        _Mark(_name(sighting, item_names), sighting.outline, RECOGNISED)
        for sighting in verdict.sightings
        if sighting.view == view and (sighting.item, sighting.outline) not in named
    ]


def _name(sighting: Sighting, item_names: Mapping[str, str]) -> str:
    name = item_names.get(sighting.item) or sighting.item
    return {1: "", 0.5: "½ "}.get(sighting.quantity, f"{sighting.quantity:g} × ") + name


def _label(image: Image.Image, marks: list[_Mark], polygons: list[NDArray[np.int32]], text_size: int) -> None:
    draw, font, margin = ImageDraw.Draw(image), _font(text_size), text_size // 4
    outlined = [_bounds(polygon) for polygon in polygons if len(polygon)]
    labels: list[tuple[Box, str, Colour]] = []
    for each, polygon in zip(marks, polygons, strict=True):
        text = _wrapped(each.text, font, image.width * (0.55 if each.outline else 0.95))
        _, _, right, bottom = draw.multiline_textbbox((0, 0), text, font)
        size = int(right) + 2 * margin, max(int(bottom), text_size * 9 // 8) + margin
        taken = [box for box, _, _ in labels]
        if each.outline:
            box = _free_place(size, _bounds(polygon), image.size, taken, outlined)
            centre = (box[0] + box[2]) // 2, (box[1] + box[3]) // 2
            nearest = polygon[np.hypot(*(polygon - centre).T).argmin()]
            draw.line([centre, tuple(nearest.tolist())], each.colour, max(2, text_size // 10))
        else:
            top = margin + (taken[-1][3] if taken else 0)
            box = margin, top, margin + size[0], top + size[1]
        labels.append((box, text, each.colour))
    for box, text, colour in labels[::-1]:
        draw.rounded_rectangle(box, margin, colour)
        draw.multiline_text((box[0] + margin, box[1] + margin // 2), text, WHITE, font)


def _wrapped(text: str, font: ImageFont.FreeTypeFont, width: float) -> str:
    lines: list[str] = []
    for word in text.split():
        if lines and font.getlength(f"{lines[-1]} {word}") <= width:
            lines[-1] += f" {word}"
        else:
            lines.append(word)
    return "\n".join(lines)


def _free_place(size: tuple[int, int], beside: Box, frame: tuple[int, int], labels: list[Box], parts: list[Box]) -> Box:
    """The place nearest `beside` that hides least: above all no other label, and then nothing outlined."""
    (width, height), (left, top, right, bottom) = size, beside
    gap = min(height, frame[1] // LINES_PER_SIDE) // 3
    columns = [(left + right - width) // 2, left, right - width, right + gap, left - width - gap]
    rows = [(top + bottom - height) // 2]
    rows += [row for step in range(4) for row in (top - (step + 1) * (height + gap), bottom + gap + step * height)]
    x, y = (grid.ravel() for grid in np.meshgrid(columns, rows))
    x, y = x.clip(0, max(0, frame[0] - width)), y.clip(0, max(0, frame[1] - height))

    def hidden(boxes: list[Box]) -> NDArray[np.float64]:
        lefts, tops, rights, bottoms = np.reshape(boxes, (-1, 4)).T[..., None]
        across = (np.minimum(x + width, rights) - np.maximum(x, lefts)).clip(0)
        down = (np.minimum(y + height, bottoms) - np.maximum(y, tops)).clip(0)
        return np.asarray((across * down).sum(axis=0), np.float64)

    distance = np.hypot(x + (width - left - right) / 2, y + (height - top - bottom) / 2)
    best = (20 * hidden(labels) + hidden(parts) + gap * distance).argmin()
    return int(x[best]), int(y[best]), int(x[best]) + width, int(y[best]) + height


def _bounds(polygon: NDArray[np.int32]) -> Box:
    left, top, width, height = cv2.boundingRect(polygon)
    return left, top, left + width, top + height


@lru_cache(maxsize=8)
def _font(size: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(str(FONT), size, layout_engine=ImageFont.Layout.BASIC)
