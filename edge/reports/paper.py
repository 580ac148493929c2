"""Printable reports: one HTML file each, from a template that extends `paper.html`."""

from datetime import datetime
from pathlib import Path

from markupsafe import Markup

from edge.contracts.alarms import ALARMS
from edge.reports.templating import templates_in
from edge.reports.trend import axis_top


def render_report(template: str, most_rows: int, /, **context: object) -> str:
    """A list that is longer than `most_rows` is cut, and says so."""
    return _TEMPLATES.get_template(template).render(context, MOST_ROWS=most_rows)


def _time(at: datetime | None, synchronised: bool = True) -> str:
    return f"{at:%Y-%m-%d %H:%M:%S}{'' if synchronised else ' †'}" if at else ""


def _css_string(html: Markup) -> str:
    """Every character as its escape, so that a lot number cannot end the string."""
    return "".join(f"\\{ord(character):06x}" for character in html.unescape())


_TEMPLATES = templates_in(Path(__file__).parent / "templates", time=_time, css_string=_css_string)
_TEMPLATES.globals.update(ALARMS=ALARMS, axis_top=axis_top)
