"""Reports as one HTML file each, with their plots and pictures inside.

A report's template lies in `tools/templates` and extends `report.html`. Its filters are `plot` (a figure),
`picture` (an array), each giving the `src` of an image, and `percent`.
"""

import base64
import io
import warnings
from pathlib import Path

import cv2
import matplotlib
import numpy as np
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from matplotlib.figure import Figure

from models.verdict import Picture
from tools.metrics import percent

GOOD_COLOUR = "#006496"
BAD_COLOUR = "#c81e1e"
PLOT_DPI = 144  # sharp on a dense screen and on paper
MAX_PICTURE_SIDE = 900
JPEG_QUALITY = 88

matplotlib.rcParams.update(
    {
        "text.parse_math": False,  # a name with two dollar signs is no formula
        "axes.spines.top": False,
        "axes.spines.right": False,
        "legend.frameon": False,
    }
)


def new_figure(width_inches: float = 6, height_inches: float = 4) -> Figure:
    return Figure(figsize=(width_inches, height_inches), dpi=PLOT_DPI, layout="constrained")


def shrunk(picture: Picture) -> Picture:
    """No larger than a report shows it."""
    scale = min(1, MAX_PICTURE_SIDE / max(picture.shape[:2]))
    return np.asarray(cv2.resize(picture, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA), np.uint8)


def write_report(path: Path, template: str, title: str, **context: object) -> None:
    templates = Environment(
        loader=FileSystemLoader(Path(__file__).parent / "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(plot=_plot_source, picture=_picture_source, percent=percent)
    page = templates.get_template(template).render(title=title, **context)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(page, encoding="utf-8", errors="replace")


def _plot_source(figure: Figure) -> str:
    """As SVG with real text, so that the browser's fonts show names in any script."""
    drawn = io.BytesIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure.savefig(drawn, format="svg", metadata={"Date": None})
    return _source("image/svg+xml", drawn.getvalue())


def _picture_source(picture: Picture) -> str:
    small = shrunk(picture)
    _, jpeg = cv2.imencode(".jpg", cv2.cvtColor(small, cv2.COLOR_RGB2BGR), [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])
    return _source("image/jpeg", jpeg.tobytes())


def _source(media_type: str, content: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"
