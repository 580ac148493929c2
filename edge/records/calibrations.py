"""Every calibration that a product has had, so that a new one can be undone."""

import hashlib
from datetime import datetime
from pathlib import Path

from edge.config.devices import calibration_file, calibration_path
from edge.config.sections import Config
from edge.records import clock
from edge.records.audit import Audit
from edge.records.database import Database, Row
from hw.whole_file import write_whole
from models.refusal import Refusal

VERSION_DIGITS = 12  # of the file's SHA-256, as for a recipe


class CalibrationChange(Row):
    id: int
    product: str | None
    """None: the shared calibration, for products that have none of their own."""

    version: str | None
    """None if the change took the calibration away."""

    previous: str | None
    undone: bool
    user: str
    why: str
    at: datetime
    synchronised: bool


class Calibrations:
    """A change is recorded first, and its file then put in place, if need be at the next start."""

    def __init__(self, database: Database, audit: Audit, config: Config) -> None:
        self._database, self._audit, self._config = database, audit, config

    def version_for(self, product: str | None) -> str | None:
        """Of the calibration that corrects this product's captures: its own, or the shared one."""
        path = calibration_path(self._config, product)
        return _version(path.read_bytes()) if path.exists() else None

    def save(self, product: str | None, content: bytes, user: str, why: str = "") -> None:
        file = calibration_file(self._config, product)
        self._change(product, self._keep(file.read_bytes()) if file.exists() else None, self._keep(content), user, why)
        self.finish()

    def undo(self, product: str | None, shown: str, user: str, why: str = "") -> None:
        """Return from the version that was `shown` to the one before it."""
        with self._database.transaction():
            if not (last := self.undoable(product)):
                raise Refusal("There is no calibration to undo.")
            if last.version != shown:
                raise Refusal("The calibration has changed since it was shown. Look at it again.")
            self._change(product, last.version, last.previous, user, why, undoing=True)
            self._database.execute("UPDATE calibrations SET undone = 1 WHERE id = ?", last.id)
        self.finish()

    def undoable(self, product: str | None) -> CalibrationChange | None:
        sql = "SELECT * FROM calibrations WHERE product IS ? AND NOT (undone OR undoing) ORDER BY id DESC LIMIT 1"
        return self._database.row(CalibrationChange, sql, product)

    def finish(self) -> None:
        sql = "SELECT * FROM calibrations WHERE NOT in_place ORDER BY id"
        for change in self._database.rows(CalibrationChange, sql):
            file = calibration_file(self._config, change.product)
            if change.version:
                write_whole(file, self._kept(change.version).read_bytes())
            else:
                file.unlink(missing_ok=True)
            self._database.execute("UPDATE calibrations SET in_place = 1 WHERE id = ?", change.id)

    def _change(
        self, product: str | None, previous: str | None, version: str | None, user: str, why: str, undoing: bool = False
    ) -> None:
        with self._database.transaction():
            change = {"product": product, "version": version, "previous": previous, "undoing": undoing}
            self._database.insert(
                "calibrations", **change, user=user, why=why, at=clock.stamp(), synchronised=clock.synchronised()
            )
            subject = product or "(shared)"
            old, new = (f"{subject} {each}" if each else None for each in (previous, version))
            self._audit.append(user, "undo calibration" if undoing else "calibrate", old, new, why)

    def _keep(self, content: bytes) -> str:
        write_whole(self._kept(version := _version(content)), content)
        return version

    def _kept(self, version: str) -> Path:
        return calibration_file(self._config, None).with_name("versions") / f"{version}.npz"


def _version(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:VERSION_DIGITS]
