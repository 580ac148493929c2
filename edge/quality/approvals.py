"""Where approval is required, a recipe version runs only once someone who did not make it has signed it."""

import hashlib
from datetime import datetime
from typing import Literal

from edge.access.users import name_key
from edge.quality.policy import approval_required
from edge.records.audit import Entry
from edge.records.database import Row
from edge.records.recipes import StoredRecipe
from edge.records.signatures import Facts, Meaning, Signature
from edge.storage.recipe_files import RecipeFiles
from edge.storage.store import Records
from models.recipe import Recipe, read_recipe
from models.refusal import Refusal

UPLOAD = "upload recipe"


class RecipeVersion(Row):
    """A version that the station holds for a product, and who brought it there."""

    name: str
    version: str
    user: str
    why: str
    at: datetime
    synchronised: bool
    signature: Signature | None
    """The latest."""

    @property
    def approved(self) -> bool:
        return approves(self.signature)


class Approvals:
    def __init__(self, records: Records) -> None:
        self._records, self._files = records, RecipeFiles(records.folder)

    def may_run(self, name: str, version: str) -> bool:
        return approves(self._latest_signature(name, version)) or not approval_required(self._records)

    def signatures(self, name: str, version: str) -> list[Signature]:
        """Oldest first. An old version only ever runs migrated, so a signature on either holds for both."""
        versions = self._records.recipes.with_migrations(name, version)
        signed = [signature for each in versions for signature in self._records.signatures.of(subject_of(name, each))]
        return sorted(signed, key=lambda signature: signature.entry)

    def active_may_run(self) -> bool:
        active = self._records.recipes.active()
        return active is None or self.may_run(active.name, active.version)

    def require(self, name: str, version: str) -> None:
        if not self.may_run(name, version):
            raise Refusal(f"{name} {version} is not approved. Ask QA to sign it, under Records, Approvals.")

    def reason_to_switch(self, name: str, version: str, why: str, mid_lot: bool) -> str:
        """Refuses a version that may not run. Without a reason of its own, a version's first use has its upload's."""
        self.require(name, version)
        if (name, version) not in self._first_uses():
            why = why.strip() or next((each.why for each in self._uploads() if each.new == f"{name} {version}"), "")
        if mid_lot and not why.strip() and approval_required(self._records):
            raise Refusal("A lot is running, and its record must say why the recipe changed. Give a reason.")
        return why

    def submit(self, name: str, version: str, user: str, why: str) -> None:
        """A version that is sent again, as the configured one is at each start, is recorded once for each sender."""
        if (user, f"{name} {version}", why) not in {(each.user, each.new, each.why) for each in self._uploads()}:
            self._records.audit.append(user, UPLOAD, None, f"{name} {version}", why)

    def versions(self) -> list[RecipeVersion]:
        """Those that were uploaded for approval, newest first, and then those that ran without."""
        brought: dict[tuple[str, str], Row] = {}
        for upload in self._uploads():
            name, _, version = upload.new.rpartition(" ")
            brought.setdefault((name, version), upload)
        for key, use in self._first_uses().items():
            brought.setdefault(key, use)
        return [
            RecipeVersion(
                name=name,
                version=version,
                signature=self._latest_signature(name, version),
                **row.model_dump(include={"user", "why", "at", "synchronised"}),
            )
            for (name, version), row in brought.items()
        ]

    def get(self, name: str, version: str) -> RecipeVersion:
        for each in self.versions():
            if (each.name, each.version) == (name, version):
                return each
        raise Refusal("This station has no such recipe. Deploy it first.")

    def recipe(self, version: str) -> Recipe:
        return read_recipe(self._files.path(version))

    def makers(self, version: str) -> set[str]:
        """By `name_key`: all who taught this version, or brought it to the station under any product's name."""
        uploaders = [each.user for each in self._uploads() if each.new.endswith(f" {version}")]
        uploaders += [each.user for each in self.versions() if each.version == version]
        return set(map(name_key, [*uploaders, *self.recipe(version).manifest.taught_by]))

    def facts(self, name: str, version: str) -> Facts:
        path = self._files.path(version)
        return {
            "product": name,
            "the recipe file": hashlib.sha256(path.read_bytes()).hexdigest() if path.exists() else None,
        }

    def sign(
        self, name: str, version: str, decision: Literal["approve", "reject"], user: str, shown_hash: str, why: str
    ) -> Signature:
        self.get(name, version)
        versions = self._records.recipes.with_migrations(name, version)
        if decision == "approve" and any(name_key(user) in self.makers(each) for each in versions):
            raise Refusal(f"{user} taught or uploaded this version, and so cannot approve it. Ask another QA user.")
        if decision == "reject" and not why.strip():
            raise Refusal("Say why this version is rejected.")
        meaning: Meaning = "approve recipe" if decision == "approve" else "reject recipe"
        return self._records.signatures.add(
            user, meaning, subject_of(name, version), self.facts(name, version), shown_hash, why
        )

    def _latest_signature(self, name: str, version: str) -> Signature | None:
        return next(reversed(self.signatures(name, version)), None)

    def _uploads(self) -> list[Entry]:
        return self._records.database.rows(Entry, "SELECT * FROM audit WHERE action = ? ORDER BY id DESC", UPLOAD)

    def _first_uses(self) -> dict[tuple[str, str], StoredRecipe]:
        first = "SELECT min(id) FROM activations GROUP BY version, name"
        sql = f"SELECT * FROM activations WHERE id IN ({first}) ORDER BY id DESC"
        return {(each.name, each.version): each for each in self._records.database.rows(StoredRecipe, sql)}


def subject_of(name: str, version: str) -> str:
    return f"recipe {name} {version}"


def approves(signature: Signature | None) -> bool:
    return signature is not None and signature.meaning == "approve recipe"
