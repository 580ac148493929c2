"""Logging in and out, and changing one's own password."""

import re
from urllib.parse import quote

from starlette.responses import FileResponse, RedirectResponse, Response

from edge.access.logins import NotLoggedIn
from edge.access.roles import EVERYONE
from edge.console.bad_values import BadValue
from edge.console.rendering import STATIC
from edge.console.web import ANONYMOUS, DEMO_NAME, Routes, Visit, done
from models.refusal import Refusal

routes = Routes()

OWN_ADDRESS = re.compile(r"(/|(/[\w%.+-]+)+)(\?[\w%.+=&~-]*)?", re.ASCII)  # a login never leads to another site


@routes.get("/offline.js", roles=None)
def service_worker() -> Response:
    """It serves only the addresses below its own, so it cannot lie with the other scripts."""
    return FileResponse(STATIC / "offline.js")


@routes.get("/login", roles=None)
def login_page(visit: Visit, next: str = "/") -> Response:
    destination = next if OWN_ADDRESS.fullmatch(next) else "/"
    if visit.user is not ANONYMOUS:
        return RedirectResponse(destination, 303)
    return visit.page(
        "login.html",
        destination=destination,
        has_users=bool(visit.console.users.all()),
        why_ended=visit.login and visit.console.logins.why_ended(visit.login),
    )


@routes.post("/api/login", roles=None)
def log_in(visit: Visit, name: str, password: str) -> Response:
    if not visit.console.settings.demo:
        return _logged_in(visit, name, password, done())
    (response := done()).set_cookie(DEMO_NAME, quote(name), httponly=True, samesite="strict")
    return response


@routes.post("/api/logout", roles=None)
def log_out(visit: Visit) -> Response:
    visit.console.logins.log_out(visit.login)
    response = done(next="/login")
    response.delete_cookie(visit.cookie)
    return response


@routes.get("/account")
def account_page(visit: Visit) -> Response:
    return visit.page("account.html")


@routes.post("/api/password", EVERYONE)
def change_password(visit: Visit, password: str, new_password: str, again: str) -> Response:
    if new_password != again:
        raise BadValue("again", "The two new passwords differ. Type the second one again.")
    try:
        name = visit.console.logins.prove(visit.user.name, password, visit.address).name
    except NotLoggedIn:  # the login itself still stands
        raise BadValue("password", "The present password is wrong. Type it again.") from None
    try:
        if visit.console.users.verify(name, new_password):
            raise Refusal("The new password is the present one. Choose another.")
        visit.console.users.set_password(name, new_password, by=name)
    except Refusal as refusal:
        raise BadValue("new_password", str(refusal)) from None
    return _logged_in(visit, name, new_password, done("Your password is changed."))


def _logged_in(visit: Visit, name: str, password: str, response: Response) -> Response:
    token = visit.console.logins.log_in(name, password, visit.address)
    secure = visit.url.scheme == "https"
    response.set_cookie(visit.cookie, token, secure=secure, httponly=True, samesite="strict")
    return response
