"""Reports as one HTML file each, with their plots and pictures inside.

A report's template lies in `tools/reports/templates` and extends `report.html`. Its filters are `plot` (a figure),
`picture` (an array), each giving the `src` of an image, and `percent`.
"""

import io
import warnings
from datetime import datetime
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from edge.reports.templating import inline, templates_in
from models.pictures import as_jpeg
from models.verdict import Picture
from tools.reports.wording import percent

GOOD_COLOUR = "#006496"
BAD_COLOUR = "#c81e1e"
PLOT_DPI = 144  # sharp on a dense screen and on paper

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


def write_report(path: Path, template: str, title: str, **context: object) -> None:
    templates = templates_in(Path(__file__).parent / "templates", plot=_plot, picture=_picture, percent=percent)
    date = datetime.now().astimezone().strftime("%Y-%m-%d %H:%M %Z")
    page = templates.get_template(template).render({"title": title, "date": date} | context)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(page, encoding="utf-8", errors="replace")


def _plot(figure: Figure) -> str:
    """As SVG with real text, so that the browser's fonts show names in any script."""
    drawn = io.BytesIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure.savefig(drawn, format="svg", metadata={"Date": None})
    return inline(drawn.getvalue(), "image/svg+xml")


def _picture(picture: Picture) -> str:
    return inline(as_jpeg(picture))
