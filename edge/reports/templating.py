"""What every page and report shares: users' text stays text, and figures have one form."""

import base64
from collections.abc import Callable
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from models.wording import in_words, shown_score


def templates_in(folder: Path, **filters: Callable[..., object]) -> Environment:
    templates = Environment(
        loader=FileSystemLoader(folder),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    templates.filters.update(number="{:,}".format, words=in_words, score=shown_score, inline=inline, **filters)
    return templates


def inline(image: bytes, media_type: str = "image/jpeg") -> Markup:
    """The `src` of an image that travels inside its page."""
    return Markup(f"data:{media_type};base64,{base64.b64encode(image).decode()}")
