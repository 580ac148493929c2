"""The station's users, in a file of their own, which a local command may change while the station runs."""

import hashlib
import hmac
import re
import secrets
import unicodedata
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace

from pydantic import TypeAdapter, ValidationError

from edge.access.roles import QUALITY, Role
from edge.config.sections import require_name
from edge.records import disk
from edge.storage.store import Records
from hw.whole_file import write_whole
from models.refusal import Refusal

FILE = "users.json"
LOCK = "users.lock"
LOCK_PATIENCE_S = 10
RESERVED_NAMES = re.compile("orders folder|local user .*")  # what audit trails call the station's own actors
PASSWORD_LENGTHS = range(8, 201)
FEWEST_GUESSES = 10**6  # by zxcvbn's estimate: below it lie common passwords, and their usual variations
ESTIMATED_LENGTH = 64  # zxcvbn is slow on more, and a password that starts well is no worse for being longer
APPROVAL_ON = "switch approval on"
SCRYPT_BLOCKS, SCRYPT_PASSES = 2**14, 5  # 16 MiB a pass: as strong as OWASP asks, in what a small board can spare


@dataclass(frozen=True)
class User:
    name: str
    roles: tuple[Role, ...]
    password: str = field(default="", repr=False)
    """Salt and hash. Empty for a user who is disabled."""

    @property
    def standing(self) -> str:
        return ", ".join(role.value for role in self.roles) + ("" if self.password else " (disabled)")

    def may(self, roles: frozenset[Role]) -> bool:
        return not roles.isdisjoint(self.roles)


_FORMAT = TypeAdapter(list[User])


class Users:
    def __init__(self, records: Records) -> None:
        self._records, self._path = records, records.folder / FILE
        self._parsed: tuple[bytes, dict[str, User]] = b"[]", {}

    def all(self) -> dict[str, User]:
        """By `name_key`, as the file has them now."""
        content = self._path.read_bytes() if self._path.exists() else b"[]"
        if content != self._parsed[0]:
            try:
                self._parsed = content, {name_key(user.name): user for user in _FORMAT.validate_json(content)}
            except ValidationError as error:
                raise Refusal(f"{self._path} is damaged. Restore it, or delete it and add the users again.") from error
        return self._parsed[1]

    def find(self, name: str) -> User | None:
        return self.all().get(name_key(name))

    def get(self, name: str) -> User:
        if user := self.find(name):
            return user
        raise Refusal(f"There is no user {name!r}. `pillsight-station user list` shows who there is.")

    def verify(self, name: str, password: str) -> User | None:
        """Takes as long for a name that nobody has."""
        user = self.find(name)
        known = user.password if user else ""
        return user if hmac.compare_digest(_hashed(password, known.partition("$")[0]), known) else None

    def require_new(self, name: str) -> None:
        require_name(name)
        if RESERVED_NAMES.fullmatch(name_key(name)):
            raise Refusal(f"The audit trail uses the name {name!r} for the station itself. Choose another.")
        if self.find(name):
            raise Refusal(f"There is a user {name!r} already. Choose another name, or reset that user's password.")

    def add(self, name: str, roles: Collection[Role], password: str, by: str) -> None:
        user = User(unicodedata.normalize("NFC", name).strip(), _in_order(roles), _new_hash(password, name))
        with self._changing(name, "add user", by) as users:
            self.require_new(user.name)
            users[name_key(name)] = user

    def set_password(self, name: str, password: str, by: str) -> None:
        """This also enables a user who was disabled."""
        hashed = _new_hash(password, name)
        with self._changing(name, "set password of", by) as users:
            users[name_key(name)] = replace(self.get(name), password=hashed)

    def set_roles(self, name: str, roles: Collection[Role], by: str) -> None:
        with self._changing(name, "set roles of", by) as users:
            users[name_key(name)] = replace(self.get(name), roles=_in_order(roles))

    def disable(self, name: str, by: str) -> None:
        """The name stays taken, so that the audit trail means one person by it."""
        with self._changing(name, "disable user", by) as users:
            users[name_key(name)] = replace(self.get(name), password="")

    @contextmanager
    def _changing(self, name: str, action: str, by: str) -> Iterator[dict[str, User]]:
        """The lock keeps other processes out, and no change goes without its audit entry."""
        with closing(disk.take(self._records.folder, LOCK, LOCK_PATIENCE_S)):
            old, users = self.find(name), dict(self.all())
            yield users
            new = users[name_key(name)]
            self._records.audit.append(by, f"{action} {new.name}", old and old.standing, new.standing)
            if new.may(QUALITY) and not (old and old.may(QUALITY)):
                self._records.audit.append(by, APPROVAL_ON, None, None, f"{new.name} is a QA user")
            write_whole(self._path, _FORMAT.dump_json(list(users.values()), indent=1), private=True)


def name_key(name: str) -> str:
    """Letter case and stray spaces do not make another person."""
    return unicodedata.normalize("NFC", " ".join(name.split())).casefold()


def _in_order(roles: Collection[Role]) -> tuple[Role, ...]:
    return tuple(role for role in Role if role in roles)


def _new_hash(password: str, name: str) -> str:
    if len(password) not in PASSWORD_LENGTHS:
        shortest, longest = PASSWORD_LENGTHS[0], PASSWORD_LENGTHS[-1]
        raise Refusal(f"A password has {shortest} to {longest} characters. Choose another.")
    if name_key(password) == name_key(name):
        raise Refusal("A password cannot be the user's name. Choose another.")
    from zxcvbn import zxcvbn  # its word lists are large, and seldom needed

    if zxcvbn(password[:ESTIMATED_LENGTH], [name, *name.split(), "pillsight"])["guesses"] < FEWEST_GUESSES:
        raise Refusal(
            "This password is too common, or too easy to guess. Choose another, such as three unrelated words."
        )
    return _hashed(password, secrets.token_hex(16))


def _hashed(password: str, salt: str) -> str:
    secret = unicodedata.normalize("NFKC", password).encode(errors="replace")
    return f"{salt}${hashlib.scrypt(secret, salt=salt.encode(), n=SCRYPT_BLOCKS, r=8, p=SCRYPT_PASSES).hex()}"
