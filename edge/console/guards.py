"""What every request must satisfy before its handler runs: where it comes from, and how large it is."""

import asyncio
import io
import json
from urllib.parse import parse_qsl

from starlette.requests import ClientDisconnect, Request

from edge.config.console import is_loopback
from edge.console.bad_values import field_label
from models.refusal import Refusal

MAX_FORM_BYTES = 16 * 2**10
MAX_TEXT_LENGTH = 500
UPLOAD_PATIENCE_S = 30  # between two pieces


class Forbidden(Refusal):
    pass


class TooLarge(Refusal):
    pass


def require_same_site(request: Request) -> None:
    """A page from elsewhere can neither act here, nor read here by pointing its own host name at loopback."""
    if request.url.scheme == "http" and not is_loopback(request.url.hostname):
        raise Forbidden("Plain HTTP answers to 127.0.0.1 and localhost only. From elsewhere, use HTTPS.")
    own = f"{request.url.scheme}://{request.url.netloc}"
    foreign = request.headers.get("origin", own) != own
    if request.method == "POST" and (foreign or request.headers.get("sec-fetch-site", "same-origin") != "same-origin"):
        raise Forbidden("This request came from another site's page. Use the console's own.")


async def read_body(request: Request, limit: int) -> bytes:
    size = f"{limit // 2**20} MiB" if limit >= 2**20 else f"{limit // 2**10} KiB"
    too_large = TooLarge(f"What was sent is over the limit of {size}. Check that it is the right file.")
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    body, stream = io.BytesIO(), request.stream()
    try:
        while piece := await asyncio.wait_for(anext(stream), UPLOAD_PATIENCE_S):
            body.write(piece)
            if body.tell() > limit:
                raise too_large
    except (ClientDisconnect, asyncio.TimeoutError):
        raise Refusal("What was sent was cut off, and nothing has changed. Send it again.") from None
    return body.getvalue()


def read_fields(request: Request, body: bytes) -> list[tuple[str, str]]:
    """Those of the query, and then those of a form or a JSON object. An empty field counts as left out."""
    is_json = body and request.headers.get("content-type", "").lower().startswith("application/json")
    fields = parse_qsl(request.url.query) + (
        _json_fields(body) if is_json else parse_qsl(body.decode(errors="replace"))
    )
    for name, value in fields:
        if len(value) > MAX_TEXT_LENGTH:
            raise Refusal(f"{field_label(name[:40])} is over the limit of {MAX_TEXT_LENGTH} characters. Shorten it.")
    return fields


def _json_fields(body: bytes) -> list[tuple[str, str]]:
    unusable = Refusal('The body is not a JSON object of plain fields. Send one such as {"lot": "L1"}.')
    try:
        given = json.loads(body, parse_int=str, parse_float=str)  # as written, so that a lot 1.10 keeps its zero
    except (ValueError, RecursionError):
        raise unusable from None
    if not isinstance(given, dict):
        raise unusable
    fields = [(name, each) for name, value in given.items() for each in (value if isinstance(value, list) else [value])]
    if any(isinstance(value, dict | list) for _, value in fields):
        raise unusable
    return [(name, str(value)) for name, value in fields if value not in (None, "")]
