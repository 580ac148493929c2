"""The templates, and the forms in which they show numbers and times."""

import base64
import hashlib
from datetime import datetime
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from edge.alarms import ALARMS
from edge.console import roles
from edge.records.database import PAGE

STATIC = Path(__file__).parent / "static"
_STATIC_HASH = hashlib.sha256(b"".join(file.read_bytes() for file in sorted(STATIC.iterdir())))
STATIC_URL = f"/static/{_STATIC_HASH.hexdigest()[:8]}"  # so that no browser keeps an older Pillsight's script


def render(template: str, **context: object) -> str:
    return _TEMPLATES.get_template(template).render(context)


def _time(at: datetime | None, synchronised: bool = True) -> str:
    """The page's script turns it into the reader's own time zone."""
    if at is None:
        return ""
    shown = Markup('<time datetime="{}">{} UTC</time>').format(at.isoformat(), f"{at:%Y-%m-%d %H:%M:%S}")
    return shown if synchronised else shown + Markup('<abbr title="The clock was not synchronised">†</abbr>')


def _score(score: float | None) -> str:
    """Never rounded up to the threshold."""
    return "–" if score is None else f"{min(score, 0.99) if score < 1 else score:.2f}"


def _quantity(quantity: float) -> str:
    whole, half = divmod(quantity, 1)
    return f"{whole:.0f}½".lstrip("0") if half else f"{whole:.0f}"


_TEMPLATES = Environment(
    loader=FileSystemLoader(Path(__file__).parent / "templates"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_TEMPLATES.filters.update(
    time=_time,
    score=_score,
    quantity=_quantity,
    number="{:,}".format,
    words=lambda code: code.replace("_", " ").capitalize(),
    inline=lambda jpeg: Markup(f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}"),
)
_TEMPLATES.globals.update(ALARMS=ALARMS, PAGE=PAGE, STATIC=STATIC_URL, roles=roles)
