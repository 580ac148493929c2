"""Which recipe has been in use, since when, and who chose it."""

from datetime import datetime

from edge.contracts.payloads import RecipeEvent
from edge.records import clock
from edge.records.audit import Audit
from edge.records.database import NEWEST, PAGE, Database, Row
from edge.records.outbox import Outbox


class StoredRecipe(Row):
    id: int
    name: str
    version: str
    kind: str
    needs_order: bool
    user: str
    why: str
    at: datetime
    synchronised: bool


class Recipes:
    def __init__(self, database: Database, outbox: Outbox, audit: Audit) -> None:
        self._database, self._outbox, self._audit = database, outbox, audit

    def activate(self, name: str, version: str, kind: str, user: str, why: str, needs_order: bool = False) -> None:
        """With `needs_order`, every part that does not pass goes to review, also one whose barcode was not read."""
        with self._database.transaction():
            old = self.active()
            self._database.insert(
                "activations",
                name=name,
                version=version,
                kind=kind,
                needs_order=needs_order,
                user=user,
                why=why,
                at=clock.stamp(),
                synchronised=clock.synchronised(),
            )
            self._audit.append(user, "change recipe", old and f"{old.name} {old.version}", f"{name} {version}", why)
            self._outbox.post(RecipeEvent, recipe={"name": name, "version": version})

    def active(self) -> StoredRecipe | None:
        return next(iter(self.history(limit=1)), None)

    def previous(self) -> StoredRecipe | None:
        """What one step of rollback returns to."""
        active = "SELECT name, version FROM activations ORDER BY id DESC LIMIT 1"
        sql = f"SELECT * FROM activations WHERE (name, version) != ({active}) ORDER BY id DESC LIMIT 1"
        return self._database.row(StoredRecipe, sql)

    def all(self) -> list[StoredRecipe]:
        """Each name and version once, the most recently used first."""
        latest = "SELECT max(id) FROM activations GROUP BY version, name"
        return self._database.rows(StoredRecipe, f"SELECT * FROM activations WHERE id IN ({latest}) ORDER BY id DESC")

    def history(self, before: int | None = None, limit: int = PAGE) -> list[StoredRecipe]:
        sql = "SELECT * FROM activations WHERE id < ? ORDER BY id DESC LIMIT ?"
        return self._database.rows(StoredRecipe, sql, before or NEWEST, limit)

    def needs_review(self, version: str | None) -> bool:
        """`Manifest.needs_review` of a version that has been in use."""
        return bool(self._database.value("SELECT needs_order FROM activations WHERE version = ? LIMIT 1", version))
