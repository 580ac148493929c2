"""Which recipe has been in use, since when, and who chose it."""

from collections.abc import Sequence
from datetime import datetime

from edge.contracts.payloads import RecipeEvent
from edge.records import clock
from edge.records.audit import Audit, Entry
from edge.records.database import NEWEST, PAGE, Database, Row
from edge.records.outbox import Outbox

CHANGE, MIGRATE = "change recipe", "migrate recipe"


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

    def activate(
        self,
        name: str,
        version: str,
        kind: str,
        user: str,
        why: str,
        needs_order: bool = False,
        changes: Sequence[str] = (),
    ) -> None:
        """With `needs_order`, every part that does not pass goes to review, also one whose barcode was not read.

        In the audit trail, `changes` follow the new name and version, a line each.
        """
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
            new = "\n".join([f"{name} {version}", *changes])
            self._audit.append(user, CHANGE, old and f"{old.name} {old.version}", new, why)
            self._outbox.post(RecipeEvent, recipe={"name": name, "version": version})

    def active(self) -> StoredRecipe | None:
        return next(iter(self.history(limit=1)), None)

    def last_change(self, before: int) -> Entry | None:
        """The entry of the audit trail that chose the recipe which was in use at this one."""
        sql = "SELECT * FROM audit WHERE action = ? AND id < ? ORDER BY id DESC LIMIT 1"
        return self._database.row(Entry, sql, CHANGE, before)

    def previous(self) -> StoredRecipe | None:
        """What one step of rollback returns to."""
        if (active := self.active()) is None:
            return None
        same = {(active.name, version) for version in self.with_migrations(active.name, active.version)}
        return next((each for each in self.all() if (each.name, each.version) not in same), None)

    def note_migration(self, name: str, old: str, new: str, user: str) -> None:
        self._audit.append(user, MIGRATE, f"{name} {old}", f"{name} {new}", "It was written in an older format")

    def migrations(self, name: str) -> dict[str, str]:
        """The product's versions that the station has migrated, each with what it became."""
        rows = self._database.query("SELECT old, new FROM audit WHERE action = ? ORDER BY id", MIGRATE)
        pairs = [(old.rpartition(" "), new.rpartition(" ")) for old, new in rows]
        return {old[2]: new[2] for old, new in pairs if old[0] == name}

    def with_migrations(self, name: str, version: str) -> set[str]:
        """This version, and the one that it was migrated from or to. They are one recipe to choose and to approve."""
        return {version}.union(*(pair for pair in self.migrations(name).items() if version in pair))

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
