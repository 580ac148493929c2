"""How a request reaches its handler. FastAPI routes it and checks its fields; this adds the guards and the user."""

import logging
import re
import traceback
from collections.abc import Awaitable, Callable, Coroutine, Iterable
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from typing import Annotated, Any, TypeAlias
from urllib.parse import parse_qsl, quote, unquote, urlencode

from fastapi.encoders import jsonable_encoder
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from pydantic import Field
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, RedirectResponse, Response, StreamingResponse

from edge.access.logins import NotLoggedIn, Throttled
from edge.access.roles import EVERYONE, PHARMACY, STAFF, Role
from edge.access.users import User
from edge.console.bad_values import BadValue, bad_value
from edge.console.console import Console
from edge.console.guards import (
    MAX_FORM_BYTES,
    MAX_TEXT_LENGTH,
    Forbidden,
    TooLarge,
    read_body,
    read_fields,
    require_same_site,
)
from edge.console.rendering import render
from edge.console.staleness import FIELD, Stale, fingerprint, line_state
from edge.records.database import NEWEST, CannotRecord
from edge.services.station import Station
from edge.storage.store import Records
from models.refusal import Refusal

log = logging.getLogger(__name__)

DEMO_NAME = "pillsight-demo-name"  # a cookie: who deploys with a command is not the "demo" who approves in the browser
ANONYMOUS = User("", ())

POLICY = "default-src 'self'; img-src 'self' data:; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
REPORT_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'; frame-ancestors 'self'"
HEADERS = {
    "Content-Security-Policy": POLICY,
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}

Number: TypeAlias = Annotated[int, Field(ge=0, le=NEWEST)]
Length: TypeAlias = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Handler: TypeAlias = Callable[..., object]
"""Takes the visit, and by name the fields of the path, the query and the body. Returns a response or a model."""


class NotFound(Refusal):
    pass


STATUS = {NotLoggedIn: 401, Forbidden: 403, NotFound: 404, Stale: 409, TooLarge: 413, Throttled: 429}


class Visit(Request):
    """A request, with who sent it and the station that it is for."""

    user: User = ANONYMOUS
    upload = b""
    basis: str | None = None
    """The fingerprint of the facts that the form showed. A program need not send one."""

    @property
    def console(self) -> Console:
        console: Console = self.app.state.console
        return console

    @property
    def station(self) -> Station:
        return self.console.station

    @property
    def records(self) -> Records:
        return self.console.station.records

    @property
    def cookie(self) -> str:
        """Browsers share cookies between the ports of a host, and so between two stations on it."""
        return f"pillsight-{self.url.scheme}-{self.scope['server'][1]}"

    @property
    def login(self) -> str:
        return self.cookies.get(self.cookie, "")

    @property
    def token(self) -> str:
        scheme, _, secret = self.headers.get("authorization", "").partition(" ")
        return secret.strip() if scheme.lower() == "bearer" else ""

    @property
    def address(self) -> str:
        return self.client.host if self.client else ""

    @property
    def is_refresh(self) -> bool:
        """An open page asks for itself again."""
        return "pillsight-refresh" in self.headers

    def require_unchanged(self, subject: str, facts: object) -> None:
        """The template gives the same facts to `as_shown`, or to a dialog as its `basis`."""
        if self.basis not in (None, fingerprint(facts)):
            raise Stale(subject)

    def require_line_unchanged(self) -> None:
        self.require_unchanged("The line's recipe, batch, test or set-up", line_state(self.station))

    def withholds_pictures(self, recipe: str | None) -> bool:
        return not self.user.may(PHARMACY) and self.records.shows_patients(recipe)

    def require_right_to_pictures(self, recipe: str | None) -> None:
        if self.withholds_pictures(recipe):
            raise Forbidden("A pouch's label names its patient, so its pictures need a pharmacy role. Log in with one.")

    def confirm_password(self, password: str) -> None:
        """Before a signature. The demo has no passwords."""
        if self.console.settings.demo:
            return
        try:
            self.console.logins.prove(self.user.name, password, self.address, failure="fail to sign")
        except NotLoggedIn:  # the login itself still stands
            raise BadValue("password", "The password is wrong, so nothing was signed. Type it again.") from None

    def page(self, template: str, status: int = 200, /, **context: object) -> Response:
        shared = {"user": self.user, "path": self.url.path, "fragment": self.console.fragments.html}
        shared |= {"station": self.station, "line_state": line_state(self.station)}
        shared |= {"withholds_pictures": self.withholds_pictures}
        return HTMLResponse(render(template, **shared, **context), status)


def done(message: str = "", **more: object) -> Response:
    """An action's answer. The page shows the message, and goes to `next` if that is given."""
    return JSONResponse(jsonable_encoder({"message": message, **more}))


def printable_report(html: str) -> Response:
    return HTMLResponse(html, headers={"Content-Security-Policy": REPORT_POLICY})


def download(name: str, text: Iterable[str]) -> Response:
    headers = {"Content-Disposition": f'attachment; filename="{quote(name)}"'}
    return StreamingResponse(text, media_type="text/csv", headers=headers)


async def no_such_page(request: Request, error: Exception) -> Response:
    if request.url.path.startswith("/api/"):
        return JSONResponse({"error": "There is no such request. /api/openapi.json lists them."}, 404)
    return HTMLResponse('<!doctype html><title>Pillsight</title>There is no such page. <a href="/">Line</a>', 404)


@dataclass(frozen=True)
class Rules:
    roles: frozenset[Role] | None
    """None: it needs no login."""

    upload_bytes: int = 0
    """If given, the body is a file of at most this size. Otherwise it is a form or JSON."""

    audited_as: str = ""
    """If given, a refusal of a known user is audited as a failure to do this."""


class GuardedRoute(APIRoute):
    def __init__(self, method: str, path: str, handler: Handler, rules: Rules) -> None:
        self.method, self.rules = method, rules
        name = "_".join(re.findall("[a-z]+", f"{method.lower()} {path.removeprefix('/api')}"))
        super().__init__(path, handler, methods=[method], include_in_schema=path.startswith("/api/"), operation_id=name)

    @property
    def needs_a_person(self) -> bool:
        """What neither an operator nor an engineer may do is a judgement: deciding a pouch, or signing."""
        roles, is_action = self.rules.roles, self.method == "POST" and not self.rules.upload_bytes
        return is_action and roles is not None and roles.isdisjoint({Role.OPERATOR, Role.ENGINEER})

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def guarded(request: Request) -> Response:
            visit = Visit(request.scope, request.receive)
            try:
                require_same_site(visit)
                if visit.is_refresh and not visit.station.control.answering:
                    return JSONResponse({"error": "The station is not answering."}, 503)
                self._identify(visit)
                response = await (self._take_upload if self.rules.upload_bytes else self._take_fields)(visit, handle)
            except Refusal as refusal:
                response = await run_in_threadpool(self._refuse, visit, refusal)
            except Exception as error:  # its text could name a pouch or a drug, so only its place is logged
                place = "".join(traceback.format_tb(error.__traceback__))
                log.error("%s failed with %s\n%s", self.path, type(error), place)
                response = JSONResponse({"error": "The console failed. Try again, and report the journal."}, 500)
            for name, value in HEADERS.items():
                response.headers.setdefault(name, value)
            return response

        return guarded

    def _identify(self, visit: Visit) -> None:
        if visit.console.settings.demo:
            visit.user = User(unquote(visit.cookies.get(DEMO_NAME, "demo")), tuple(Role))
        elif visit.token:
            visit.user = self._user_of_token(visit)
        else:
            by_person = not visit.is_refresh and visit.headers.get("sec-fetch-dest") not in ("image", "iframe")
            visit.user = visit.console.logins.user_of(visit.login, by_person) or ANONYMOUS
        roles = self.rules.roles
        if roles is None or visit.user.may(roles):
            return
        if visit.user is ANONYMOUS:
            raise NotLoggedIn("Log in first.")
        wanted = " or ".join(role.plural for role in Role if role in roles)
        raise Forbidden(f"This is for {wanted}, and {visit.user.name} is not one. Log in as one.")

    def _user_of_token(self, visit: Visit) -> User:
        if (user := visit.console.tokens.user_of(visit.token)) is None:
            raise NotLoggedIn("This token is unknown or revoked. `pillsight-station token add` makes a new one.")
        if self.needs_a_person:
            raise Forbidden("A token never signs, or decides a pouch. A person must log in for that.")
        return user

    async def _take_fields(self, visit: Visit, handle: Callable[[Request], Awaitable[Response]]) -> Response:
        return await self._run(visit, handle, await read_body(visit, MAX_FORM_BYTES) if self.method == "POST" else b"")

    async def _take_upload(self, visit: Visit, handle: Callable[[Request], Awaitable[Response]]) -> Response:
        if not visit.console.uploading.acquire(blocking=False):
            raise Throttled("Another file is being uploaded. Try again in a moment.")
        try:
            visit.upload = await read_body(visit, self.rules.upload_bytes)
            return await self._run(visit, handle, b"")
        finally:
            visit.console.uploading.release()

    async def _run(self, visit: Visit, handle: Callable[[Request], Awaitable[Response]], body: bytes) -> Response:
        # FastAPI reads each field from one place. Putting all into the query lets one handler take a form or JSON.
        fields = read_fields(visit, body)
        visit.scope = {**visit.scope, "query_string": urlencode(fields, errors="replace").encode()}
        visit.basis = dict(fields).get(FIELD)
        try:
            async with visit.console.acting if visit.basis else nullcontext():
                return await handle(visit)
        except RequestValidationError as error:
            raise bad_value(error.errors()[0]) from None
        finally:
            if self.method == "POST":
                visit.console.fragments.expire()

    def _refuse(self, visit: Visit, refusal: Refusal) -> Response:
        status = STATUS.get(type(refusal), 400)
        if self.rules.audited_as and visit.user is not ANONYMOUS:
            _audit_failure(visit, self.rules.audited_as, refusal)
        if self.path.startswith("/api/") or (isinstance(refusal, Forbidden) and visit.user is ANONYMOUS):
            blamed = {"field": refusal.field} if isinstance(refusal, BadValue) else {}
            return JSONResponse({"error": str(refusal), **blamed}, status)
        if isinstance(refusal, NotLoggedIn):
            asked = f"{visit.url.path}?{visit.url.query}".removesuffix("?")
            return RedirectResponse(f"/login?{urlencode({'next': asked})}", 303)
        return visit.page("refused.html", status, refusal=str(refusal))


class Routes(list[GuardedRoute]):
    """Decorators that make routes of handlers. By default, any user may read, and all but a read-only one may act."""

    def get(self, path: str, roles: frozenset[Role] | None = EVERYONE) -> Callable[[Handler], None]:
        return lambda handler: self.append(GuardedRoute("GET", path, handler, Rules(roles)))

    def post(
        self, path: str, roles: frozenset[Role] | None = STAFF, upload_bytes: int = 0, audited_as: str = ""
    ) -> Callable[[Handler], None]:
        return lambda handler: self.append(GuardedRoute("POST", path, handler, Rules(roles, upload_bytes, audited_as)))


def _audit_failure(visit: Visit, action: str, refusal: Refusal) -> None:
    named = [
        value
        for key, value in parse_qsl(visit.scope["query_string"].decode("latin-1"))
        if key in ("name", "file", "version")
    ]
    with suppress(CannotRecord):
        visit.records.audit.append(
            visit.user.name, f"fail to {action}", None, " ".join(named)[:MAX_TEXT_LENGTH], str(refusal)
        )
