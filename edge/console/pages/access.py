"""Logging in and out, and changing one's own password."""

import re

from starlette.responses import RedirectResponse, Response

from edge.access.roles import EVERYONE
from edge.console.web import ANONYMOUS, Routes, Visit, done
from models.refusal import Refusal

routes = Routes()


@routes.get("/login", roles=None)
def login_page(visit: Visit, next: str = "/") -> Response:
    destination = next if re.fullmatch(r"(/[\w-]+)+", next, re.ASCII) else "/"  # never another site
    if visit.user is not ANONYMOUS:
        return RedirectResponse(destination, 303)
    return visit.page("login.html", destination=destination, has_users=bool(visit.console.users.all()))


@routes.post("/api/login", roles=None)
def log_in(visit: Visit, name: str, password: str) -> Response:
    return done() if visit.console.settings.demo else _logged_in(visit, name, password, done())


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
        raise Refusal("The two new passwords differ. Type them again.")
    try:
        name = visit.console.logins.prove(visit.user.name, password, visit.address).name
    except Refusal as refusal:
        raise Refusal(str(refusal)) from None  # the login itself still stands
    visit.console.users.set_password(name, new_password, by=name)
    return _logged_in(visit, name, new_password, done("Your password is changed."))


def _logged_in(visit: Visit, name: str, password: str, response: Response) -> Response:
    token = visit.console.logins.log_in(name, password, visit.address)
    secure = visit.url.scheme == "https"
    response.set_cookie(visit.cookie, token, secure=secure, httponly=True, samesite="strict")
    return response
