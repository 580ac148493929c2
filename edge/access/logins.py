"""Who is logged in. Guessing is slowed, and a login ends when it is left idle or its user is changed."""

import math
import secrets
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from edge.access.users import User, Users, name_key
from edge.records.audit import Audit
from edge.records.database import CannotRecord
from models.refusal import Refusal

FREE_TRIES_OF_A_NAME = 5
FREE_TRIES_OF_AN_ADDRESS = 20
FIRST_WAIT_S = 5
LONGEST_WAIT_S = 900
FORGET_AFTER_S = 3600
ENDINGS_REMEMBERED = 1000
TURN_PATIENCE_S = 5  # passwords are hashed one at a time, which leaves the other cores to the line


class NotLoggedIn(Refusal):
    pass


class Throttled(Refusal):
    pass


@dataclass
class _Login:
    user: User
    active_s: float


class Logins:
    def __init__(self, users: Users, audit: Audit, idle_s: float, now: Callable[[], float] = time.monotonic) -> None:
        self._users, self._audit, self._idle_s, self._now = users, audit, idle_s, now
        self._logins: dict[str, _Login] = {}
        self._ended: dict[str, str] = {}
        """Why each of the latest logins ended, if not by logging out."""

        self._failures: dict[tuple[object, ...], tuple[int, float]] = {}
        """How many in a row, and when the last was."""

        self._turn = threading.Lock()

    def log_in(self, name: str, password: str, address: str) -> str:
        """Returns the login's token."""
        user, token = self.prove(name, password, address), secrets.token_urlsafe(32)
        self._note(user.name, "log in", address)
        for other in list(self._logins):
            self.user_of(other, active=False)  # drops those that were abandoned
        self._logins[token] = _Login(user, self._now())
        return token

    def log_out(self, token: str) -> None:
        if login := self._logins.pop(token, None):
            self._note(login.user.name, "log out", "")

    def user_of(self, token: str, active: bool) -> User | None:
        """A page that refreshes itself is not `active`: only a person's doing keeps a login alive."""
        login = self._logins.get(token)
        if login is None:
            return None
        idle = self._now() - login.active_s > self._idle_s
        if idle or self._users.find(login.user.name) != login.user:
            cause = "it was left idle" if idle else "your password or roles were changed"
            self._ended = dict([*self._ended.items(), (token, cause)][-ENDINGS_REMEMBERED:])
            self._logins.pop(token, None)
            return None
        if active:
            login.active_s = self._now()
        return login.user

    def why_ended(self, token: str) -> str:
        """Of a login that a browser still holds."""
        return f"Your login has ended, because {self._ended.get(token, 'the station was restarted')}."

    def prove(self, name: str, password: str, address: str, failure: str = "fail to log in") -> User:
        """`failure` is what the audit trail calls a wrong password."""
        if not self._turn.acquire(timeout=TURN_PATIENCE_S):
            raise Throttled("Too many people are logging in at once. Try again.")
        try:
            return self._prove(name, password, address, failure)
        finally:
            self._turn.release()

    def _prove(self, name: str, password: str, address: str, failure: str) -> User:
        now = self._now()
        # Guessing over the network must not lock a person out at the station's own screen.
        of_name = (name_key(name), address in ("127.0.0.1", "::1"))
        free_tries: dict[tuple[object, ...], int] = {
            of_name: FREE_TRIES_OF_A_NAME,
            (address,): FREE_TRIES_OF_AN_ADDRESS,
        }
        self._failures = {key: run for key, run in self._failures.items() if now - run[1] < FORGET_AFTER_S}
        runs = {key: self._failures.get(key, (0, now)) for key in free_tries}
        wait_s = max(last_s + _penalty_s(count - free_tries[key]) - now for key, (count, last_s) in runs.items())
        if wait_s > 0:
            raise Throttled(f"There have been too many wrong passwords. Try again in {math.ceil(wait_s)} s.")
        if user := self._users.verify(name, password):
            for key in runs:  # the address's too, or a shared screen's slips would add up
                self._failures.pop(key, None)
            return user
        self._failures |= {key: (count + 1, self._now()) for key, (count, _) in runs.items()}
        known = self._users.find(name)
        self._note(known.name if known else "(unknown user)", failure, address)  # it could be a password
        raise NotLoggedIn("The name or the password is wrong. Try again, or have it reset.")

    def _note(self, user: str, action: str, address: str) -> None:
        with suppress(CannotRecord):  # people must get in to read that very fault
            self._audit.append(user, action, None, address)


def _penalty_s(tries_over: int) -> int:
    return 0 if tries_over < 0 else min(FIRST_WAIT_S << tries_over, LONGEST_WAIT_S)
