"""Tokens, with which other systems use the HTTP interface. A local command changes them while the station runs."""

import hashlib
import secrets
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace

from pydantic import TypeAdapter, ValidationError

from edge.access.roles import Role
from edge.access.users import LOCK, LOCK_PATIENCE_S, User, name_key
from edge.config.sections import require_name
from edge.records import disk
from edge.storage.store import Records
from hw.whole_file import write_whole
from models.refusal import Refusal

FILE = "tokens.json"
PREFIX = "pillsight_"  # so that a secret scanner, or a person, can tell what it is


@dataclass(frozen=True)
class Token:
    name: str
    role: Role
    sha256: str = field(repr=False)
    """Of the secret, which is too long to guess and so needs no slow hash. Empty once it is revoked."""

    @property
    def standing(self) -> str:
        return self.role.value + ("" if self.sha256 else " (revoked)")

    @property
    def user(self) -> User:
        """No person's name can hold brackets, so the audit trail never mistakes one for the other."""
        return User(f"{self.name} (token)", (self.role,))


_FORMAT = TypeAdapter(list[Token])


class Tokens:
    def __init__(self, records: Records) -> None:
        self._records, self._path = records, records.folder / FILE

    def all(self) -> dict[str, Token]:
        """By `name_key`, as the file has them now."""
        try:
            tokens = _FORMAT.validate_json(self._path.read_bytes()) if self._path.exists() else []
        except ValidationError as error:
            raise Refusal(f"{self._path} is damaged. Restore it, or delete it and add the tokens again.") from error
        return {name_key(token.name): token for token in tokens}

    def user_of(self, secret: str) -> User | None:
        digest = _sha256(secret)
        return next((token.user for token in self.all().values() if secrets.compare_digest(token.sha256, digest)), None)

    def add(self, name: str, role: Role, by: str) -> str:
        """Returns the secret, which is not kept."""
        require_name(name)
        secret = PREFIX + secrets.token_urlsafe(32)
        with self._changing(name, "add token", by) as tokens:
            if name_key(name) in tokens:
                raise Refusal(
                    f"There is or was a token {name!r}. Choose another name, so that the audit trail is clear."
                )
            tokens[name_key(name)] = Token(name.strip(), role, _sha256(secret))
        return secret

    def revoke(self, name: str, by: str) -> None:
        with self._changing(name, "revoke token", by) as tokens:
            if name_key(name) not in tokens:
                raise Refusal(f"There is no token {name!r}. `pillsight-station token list` shows them.")
            tokens[name_key(name)] = replace(tokens[name_key(name)], sha256="")

    @contextmanager
    def _changing(self, name: str, action: str, by: str) -> Iterator[dict[str, Token]]:
        with closing(disk.take(self._records.folder, LOCK, LOCK_PATIENCE_S)):
            tokens = self.all()
            old = tokens.get(name_key(name))
            yield tokens
            new = tokens[name_key(name)]
            self._records.audit.append(by, f"{action} {new.name}", old and old.standing, new.standing)
            write_whole(self._path, _FORMAT.dump_json(list(tokens.values()), indent=1), private=True)


def _sha256(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()
