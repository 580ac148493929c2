"""The settings and the software version with which the station has run, and each change of them."""

import json
from collections.abc import Iterator, Mapping
from typing import Any, TypeAlias

from pydantic import Json

from edge.records.audit import Audit
from edge.records.database import NEWEST, Database, Row

Values: TypeAlias = dict[str, Any]
"""By their dotted keys, such as `gate.distance_mm`."""

SOFTWARE = "software"


class StoredSettings(Row):
    entry: int
    """The entry of the audit trail from which they hold."""

    settings: Json[Values]


class SettingsHistory:
    def __init__(self, database: Database, audit: Audit) -> None:
        self._database, self._audit = database, audit

    def record(self, settings: Values, user: str) -> None:
        """Each value that differs from the last ones is audited."""
        with self._database.transaction():
            if (last := self.before(NEWEST)) is None:
                entries = [self._audit.append(user, "record first settings", None, f"{len(settings)} settings")]
            else:
                entries = [
                    self._audit.append(user, f"change setting {key}", shown(old), shown(new))
                    for key, (old, new) in differences(last.settings, settings).items()
                ]
            if entries:
                self._database.insert("settings", entry=entries[-1], settings=json.dumps(settings))

    def before(self, entry: int) -> StoredSettings | None:
        sql = "SELECT * FROM settings WHERE entry < ? ORDER BY entry DESC LIMIT 1"
        return self._database.row(StoredSettings, sql, entry)

    def during(self, first: int, last: int) -> list[StoredSettings]:
        """All that held at some time between these entries."""
        later = self._database.rows(StoredSettings, "SELECT * FROM settings WHERE entry BETWEEN ? AND ?", first, last)
        return [*filter(None, [self.before(first)]), *later]


def product_setting(settings: Values, product: str, name: str) -> Any:
    return settings.get(f"products.{product}.{name}", settings.get(f"product.{name}"))


def differences(old: Mapping[str, Any], new: Mapping[str, Any]) -> dict[str, tuple[Any, Any]]:
    return {key: (old.get(key), new.get(key)) for key in {**new, **old} if old.get(key) != new.get(key)}


def flattened(nested: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in nested.items():
        if isinstance(value, Mapping):
            yield from flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def shown(value: Any) -> str:
    if value is None:
        return "not set"
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
