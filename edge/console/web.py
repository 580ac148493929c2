"""How a request reaches its handler: where it comes from, who sent it, how large it is, and what it asks for."""

import asyncio
import inspect
import io
import logging
import traceback
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Annotated, Any, Literal, TypeAlias
from urllib.parse import parse_qsl, quote, urlencode

from pydantic import BaseModel, ConfigDict, Field, ValidationError, create_model
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import HTMLResponse, JSONResponse, RedirectResponse, Response, StreamingResponse
from starlette.routing import Route

from edge.access.logins import NotLoggedIn, Throttled
from edge.access.roles import EVERYONE, Role
from edge.access.users import User
from edge.config.console import is_loopback
from edge.console.console import Console
from edge.console.rendering import render
from edge.records.database import NEWEST
from edge.services.station import Station
from edge.storage.store import Records
from models.refusal import Refusal

log = logging.getLogger(__name__)

MAX_FORM_BYTES = 16 * 2**10
MAX_TEXT_LENGTH = 500
UPLOAD_PATIENCE_S = 30  # between two pieces
DEMO_USER = User("demo", tuple(Role))
ANONYMOUS = User("", ())
POLICY = "default-src 'self'; img-src 'self' data:; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
HEADERS = {
    "Content-Security-Policy": POLICY,
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}

Number: TypeAlias = Annotated[int, Field(ge=0, le=NEWEST)]
Handler: TypeAlias = Callable[..., Response]
"""Takes the visit, and then by name what the path, the query and the form give, checked against its annotations."""


class Forbidden(Refusal):
    pass


class NotFound(Refusal):
    pass


class TooLarge(Refusal):
    pass


STATUS = {NotLoggedIn: 401, Forbidden: 403, NotFound: 404, TooLarge: 413, Throttled: 429}


@dataclass(frozen=True)
class Visit:
    console: Console
    request: Request
    user: User = ANONYMOUS
    upload: bytes = b""

    @property
    def station(self) -> Station:
        return self.console.station

    @property
    def records(self) -> Records:
        return self.console.station.records

    @property
    def cookie(self) -> str:
        """Browsers share cookies between the ports of a host, and so between two stations on it."""
        return f"pillsight-{self.request.url.scheme}-{self.request.scope['server'][1]}"

    @property
    def token(self) -> str:
        return self.request.cookies.get(self.cookie, "")

    @property
    def address(self) -> str:
        return self.request.client.host if self.request.client else ""

    def page(self, template: str, status: int = 200, /, **context: object) -> Response:
        shared = {"user": self.user, "path": self.request.url.path, "fragment": self.console.fragments.html}
        return HTMLResponse(render(template, station=self.station, **shared, **context), status)


def done(message: str = "", **more: object) -> Response:
    """An action's answer. The page shows the message, and goes to `next` if that is given."""
    return JSONResponse({"message": message, **more})


def download(name: str, text: Iterable[str]) -> Response:
    headers = {"Content-Disposition": f'attachment; filename="{quote(name)}"'}
    return StreamingResponse(text, media_type="text/csv", headers=headers)


def no_such_page(request: Request, error: Exception) -> Response:
    return HTMLResponse('<!doctype html><title>Pillsight</title>There is no such page. <a href="/">Line</a>', 404)


@dataclass(frozen=True)
class Endpoint:
    method: Literal["GET", "POST"]
    path: str
    handler: Handler
    roles: frozenset[Role] | None
    """None: it needs no login."""

    by_person: bool
    """Not fetched by a page on its own."""

    upload_bytes: int = 0

    def route(self, console: Console) -> Route:
        return Route(self.path, partial(self._answer, console), methods=[self.method])

    async def _answer(self, console: Console, request: Request) -> Response:
        visit = Visit(console, request)
        try:
            _require_same_site(request)
            visit = replace(visit, user=self._user(visit))
            self._require_role(visit.user)
            response = await (self._take_upload(visit) if self.upload_bytes else self._take_form(visit))
        except Refusal as refusal:
            response = await run_in_threadpool(self._refuse, visit, refusal, STATUS.get(type(refusal), 400))
        except Exception as error:  # its text could name a pouch or a drug, so only its place is logged
            log.error(
                "%s failed with %s\n%s", self.path, type(error), "".join(traceback.format_tb(error.__traceback__))
            )
            response = JSONResponse({"error": "The console failed. Try again, and report the journal."}, 500)
        for name, value in HEADERS.items():
            response.headers.setdefault(name, value)
        return response

    def _user(self, visit: Visit) -> User:
        if visit.console.settings.demo:
            return DEMO_USER
        return visit.console.logins.user_of(visit.token, self.by_person) or ANONYMOUS

    def _require_role(self, user: User) -> None:
        if self.roles is None or user.may(self.roles):
            return
        if user is ANONYMOUS:
            raise NotLoggedIn("Log in first.")
        wanted = " or ".join(f"{role.value}s" for role in Role if role in self.roles)
        raise Forbidden(f"This is for {wanted}, and {user.name} is not one. Log in as one.")

    async def _take_form(self, visit: Visit) -> Response:
        form = await _body(visit.request, MAX_FORM_BYTES) if self.method == "POST" else b""
        return await run_in_threadpool(self._handle, visit, form.decode(errors="replace"))

    async def _take_upload(self, visit: Visit) -> Response:
        if not visit.console.uploading.acquire(blocking=False):
            raise Throttled("Another file is being uploaded. Try again in a moment.")
        try:
            upload = await _body(visit.request, self.upload_bytes)
            return await run_in_threadpool(self._handle, replace(visit, upload=upload), "")
        finally:
            visit.console.uploading.release()

    def _handle(self, visit: Visit, form: str) -> Response:
        given = dict(parse_qsl(visit.request.url.query) + parse_qsl(form)) | visit.request.path_params
        try:
            arguments = self._arguments.model_validate(given)
        except ValidationError as error:
            problem = error.errors()[0]
            raise Refusal(f"{str(problem['loc'][0]).replace('_', ' ').capitalize()}: {problem['msg']}.") from None
        try:
            return self.handler(visit, **dict(arguments))
        finally:
            if self.method == "POST":
                visit.console.fragments.expire()

    @cached_property
    def _arguments(self) -> type[BaseModel]:
        _, *named = inspect.signature(self.handler).parameters.values()
        fields: dict[str, Any] = {
            each.name: (each.annotation, ... if each.default is each.empty else each.default) for each in named
        }
        limits = ConfigDict(str_max_length=MAX_TEXT_LENGTH, allow_inf_nan=False)
        return create_model("Arguments", __config__=limits, **fields)

    def _refuse(self, visit: Visit, refusal: Refusal, status: int) -> Response:
        if self.path.startswith(("/api/", "/live/")) or (isinstance(refusal, Forbidden) and visit.user is ANONYMOUS):
            return JSONResponse({"error": str(refusal)}, status)
        if isinstance(refusal, NotLoggedIn):
            return RedirectResponse(f"/login?{urlencode({'next': visit.request.url.path})}", 303)
        return visit.page("refused.html", status, refusal=str(refusal))


class Routes(list[Endpoint]):
    """Decorators that make endpoints of handlers. Unless they say otherwise, any user who is logged in may call."""

    def get(self, path: str, roles: frozenset[Role] | None = EVERYONE) -> Callable[[Handler], None]:
        by_person = not path.startswith("/live/")
        return lambda handler: self.append(Endpoint("GET", path, handler, roles, by_person))

    def post(
        self, path: str, roles: frozenset[Role] | None = EVERYONE, upload_bytes: int = 0
    ) -> Callable[[Handler], None]:
        """The body is a form or, given `upload_bytes`, a file of at most that size."""
        return lambda handler: self.append(Endpoint("POST", path, handler, roles, True, upload_bytes))


def _require_same_site(request: Request) -> None:
    """A page from elsewhere can neither act here, nor read here by pointing its own host name at loopback."""
    if request.url.scheme == "http" and not is_loopback(request.url.hostname):
        raise Forbidden("Plain HTTP answers to 127.0.0.1 and localhost only. From elsewhere, use HTTPS.")
    own = f"{request.url.scheme}://{request.url.netloc}"
    foreign = request.headers.get("origin", own) != own
    if request.method == "POST" and (foreign or request.headers.get("sec-fetch-site", "same-origin") != "same-origin"):
        raise Forbidden("This request came from another site's page. Use the console's own.")


async def _body(request: Request, limit: int) -> bytes:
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
