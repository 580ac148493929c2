"""The templates, and the forms in which they show numbers and times."""

import hashlib
from datetime import datetime
from pathlib import Path

from markupsafe import Markup

from edge.access import roles
from edge.console.staleness import fingerprint
from edge.contracts.alarms import ALARMS
from edge.orders.pouch import STATE_WORDS
from edge.records.database import PAGE
from edge.reports.templating import templates_in

FRACTIONS = {0.25: "¼", 0.5: "½", 0.75: "¾"}
STATIC = Path(__file__).parent / "static"
_STATIC_HASH = hashlib.sha256(b"".join(file.read_bytes() for file in sorted(STATIC.iterdir())))
STATIC_URL = f"/static/{_STATIC_HASH.hexdigest()[:8]}"  # so that no browser keeps an older Pillsight's script
_STYLES = sorted(file.name for file in STATIC.glob("*.css"))  # base.css comes first


def render(template: str, **context: object) -> str:
    return _TEMPLATES.get_template(template).render(context)


def _time(at: datetime | None, synchronised: bool = True) -> str:
    """The page's script turns it into the reader's own time zone."""
    if at is None:
        return ""
    doubt = Markup("" if synchronised else ' class="unsynchronised" title="The clock was not synchronised"')
    return Markup('<time datetime="{}"{}>{} UTC</time>').format(at.isoformat(), doubt, f"{at:%Y-%m-%d %H:%M:%S}")


def _quantity(quantity: float) -> str:
    whole, share = divmod(quantity, 1)
    return f"{whole:.0f}{FRACTIONS[share]}".lstrip("0") if share in FRACTIONS else f"{quantity:g}"


def counted(count: float, noun: str, plural: str = "") -> str:
    return f"{count:,.10g} {noun if count == 1 else plural or f'{noun}s'}"


_TEMPLATES = templates_in(
    Path(__file__).parent / "templates", time=_time, quantity=_quantity, counted=counted, fingerprint=fingerprint
)
_TEMPLATES.globals.update(
    ALARMS=ALARMS, PAGE=PAGE, STATIC=STATIC_URL, STYLES=_STYLES, POUCH_STATES=STATE_WORDS, roles=roles
)
