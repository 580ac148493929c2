"""What people can do with a running station. Any thread may call; what cannot be done raises Refusal."""

import logging
import secrets
import threading
from collections.abc import Container, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from datetime import datetime, timezone
from pathlib import Path
from typing import Protocol

from edge.config.sections import Config, require_name
from edge.contracts.activity import Activity, Mode
from edge.inspection.preview import Preview
from edge.orders.folder import OrderFolder
from edge.quality.approvals import Approvals
from edge.records.audit import STATION_USER
from edge.records.batches import Batch
from edge.records.database import CannotRecord
from edge.services.active_alarms import ActiveAlarms
from edge.services.line_control import LineControl
from edge.services.recipe_loader import RecipeLoader
from edge.storage.recipe_files import RecipeFiles
from edge.storage.store import Records
from models.inspector import Inspector
from models.recipe import Manifest, Recipe, read_recipe
from models.refusal import Refusal

log = logging.getLogger(__name__)

DRAIN_S = 3  # for the parts in flight to land, before a change


class Operator(Protocol):
    """Stands in for the person at the belt, where there is none."""

    def feed_challenge_parts(self, parts: int) -> None:
        """In place of any that still wait to be fed."""

    def mark_stopped_pouch(self) -> None: ...

    def showing(self, scene: str, label: str = "") -> AbstractContextManager[None]:
        """With the feed stopped, the camera sees the "dark" or the "white" reference, or a "part" of this label."""


class Station:
    def __init__(self, config: Config, records: Records, operator: Operator | None = None) -> None:
        """Starts the gate and inspection. The line stays idle until `resume_work`."""
        self.config, self.records, self.operator = config, records, operator
        self.recipe_files, self.alarms = RecipeFiles(config.station.data), ActiveAlarms(records)
        self.approvals = Approvals(records)
        self.order_folder = OrderFolder(config.station.orders, records.orders) if config.station.orders else None
        self.setup_product: str | None = None
        self._setup_entry = 0
        self._ended_by_hand = False
        """No automatic batch starts by itself after a person has ended one."""

        self._lock = threading.RLock()
        records.calibrations.finish()
        run = secrets.token_hex(6)
        could_pass = config.gate.wiring == "reject" or records.batches.current() is not None
        # A killed gate may have left the actuator on, or a fault unreported. A strip waits for a person in any case.
        if records.runs.begin(run) and could_pass and config.gate.action == "pulse":
            self.alarms.begin("unchecked_stop")
            self.alarms.store()
        self.control = LineControl(config, records, self.alarms, run)
        self._loader = RecipeLoader(config, records, self.alarms, self.control)

    @property
    def manifest(self) -> Manifest | None:
        return self._loader.manifest

    @property
    def orderable(self) -> dict[str, str] | None:
        return self._loader.orderable

    @property
    def mode(self) -> Mode:
        return self.control.activity.mode

    @property
    def setup_entry(self) -> int | None:
        """The entry of the audit trail that began this set-up, which tells it from any other."""
        return self._setup_entry if self.setup_product else None

    @property
    def automatic_lot(self) -> str | None:
        """Today's."""
        pattern = self.config.station.automatic_lot
        return pattern and " ".join(pattern.replace("{date}", f"{datetime.now(timezone.utc):%Y-%m-%d}").split())

    def preview(self) -> Preview | None:
        return self.control.preview()

    def resume_work(self) -> None:
        """Go on where the last run ended, with the configured recipe if it is a new one."""
        with self._lock:
            path, known = self.config.station.recipe, {each.version for each in self.records.recipes.all()}
            recipe = _read_configured(path, needed=not known) if path else None
            self.alarms.warn({"recipe_file_missing": bool(path and not recipe)})
            if path and recipe and not known & self.records.recipes.with_migrations(path.stem, recipe.version):
                self.deploy(recipe, path.stem, STATION_USER, "Named in the configuration")
            if self.manifest is None:
                self._loader.load_active()
            if self.order_folder:
                self.order_folder.poll()  # a cancellation that came meanwhile goes before the first pouch
            self._assign()

    def start_batch(self, lot: str, user: str) -> Batch:
        with self._lock:
            self._require_production()
            if self.records.challenges.retest_due():
                raise Refusal("The last challenge test failed. Find the cause, and pass a challenge test first.")
            batch = self._loader.record_batch(lot, user, automatic=lot == self.automatic_lot)
            self._ended_by_hand = False
            self._assign()
            return batch

    def end_batch(self, user: str) -> Batch:
        with self._lock:
            self._require_no_challenge()
            with self._paused():
                batch = self.records.batches.end(user)
            self._ended_by_hand = user != STATION_USER
            return batch

    def start_challenge(self, parts: int, user: str) -> None:
        with self._lock:
            self._require_production()
            with self._paused():
                self.records.challenges.start(parts, user)
            self._feed_challenge_parts(parts)

    def end_challenge(self, user: str) -> bool:
        """Whether every part was seen and caught. If not, that is a fault, and nothing passes until a test does."""
        with self._lock:
            self._feed_challenge_parts(0)
            with self._paused():
                with self.records.database.transaction():
                    if not (passed := self.records.challenges.end(user)):
                        self.records.alarms.begin("challenge_failed")
                if not passed:
                    self.alarms.begin("challenge_failed")
            return passed

    def cancel_challenge(self, user: str, why: str) -> None:
        with self._lock:
            self._feed_challenge_parts(0)
            with self._paused():
                self.records.challenges.cancel(user, why)

    def clear_alarms(self, user: str, why: str = "", shown: Container[str] | None = None) -> None:
        """Clears the faults and restarts a stopped strip. A fault whose cause remains comes back.

        `shown` is what the person saw: alarms' occurrences, or their bare codes. It must cover all that are cleared.
        """
        with self._lock:
            stops = self.alarms.stops
            if shown is not None and any(code not in shown and this not in shown for code, this in stops.items()):
                raise Refusal("The line has stopped for another fault or pouch since this was shown. Read it first.")
            self.alarms.clear(stops, user, why)
            if "strip_stopped" in stops:
                if self.operator:
                    self.operator.mark_stopped_pouch()
                self.control.resume_strip()
            if self.manifest is None and self.setup_product is None:
                self._loader.load_active()
                self._assign()

    def deploy(self, recipe: Recipe, name: str, user: str, why: str = "") -> str:
        """Check a new recipe and switch to it, unless it is refused or must be approved first. Returns its version."""
        require_name(name)
        with self._lock:
            recipe = self._loader.runnable(name, recipe)
        Inspector(recipe).prove()
        with self._lock:
            known = self.recipe_files.path(recipe.version).exists()
            self.recipe_files.put(recipe)
            try:
                if self.approvals.may_run(name, recipe.version):
                    self._switch(name, recipe, user, why)
                else:
                    self.approvals.submit(name, recipe.version, user, why)
            except Refusal:
                if not known:
                    self.recipe_files.path(recipe.version).unlink()
                raise
        return recipe.version

    def choose_recipe(self, name: str, version: str, user: str, why: str = "") -> None:
        with self._lock:
            self.approvals.get(name, version)  # refuses a version that the station does not hold
            self._switch(name, self._loader.stored(name, version), user, why)

    def roll_back(self, user: str, why: str = "") -> None:
        with self._lock:
            if (previous := self.records.recipes.previous()) is None:
                raise Refusal("There is no earlier recipe to roll back to.")
            self.choose_recipe(previous.name, previous.version, user, f"Rolled back: {why}" if why else "Rolled back")

    def start_setup(self, product: str, user: str) -> None:
        """Every part is rejected, and the camera has the settings of this product, which needs no recipe yet."""
        require_name(product)
        with self._lock:
            self._require_no_challenge()
            if self.setup_product == product:
                return
            if self.setup_product:
                raise Refusal(f"The station is in set-up for {self.setup_product}. End that first.")
            if (batch := self.records.batches.current()) and not batch.automatic:
                raise Refusal("A batch is running. End it first.")
            with self._paused():
                try:
                    self._loader.load_for_setup(product)
                    with self.records.database.transaction():
                        if batch:
                            self.records.batches.end(user)
                        self._setup_entry = self.records.audit.append(user, "start set-up", None, product, "")
                except Refusal:
                    self._loader.load_active()
                    raise
                self.setup_product = product

    def end_setup(self, user: str) -> None:
        with self._lock:
            if self.setup_product is None:
                raise Refusal("The station is not in set-up.")
            with self._paused():
                self.records.audit.append(user, "end set-up", self.setup_product, None, "")
                self.setup_product = None
                self._loader.load_active()

    def collect(self, folder: Path | None) -> None:
        """In set-up, keep the captures of the parts that pass the camera in this folder."""
        with self._lock:
            self._assign(folder)

    @contextmanager
    def recalibrating(self, setup_entry: int | None) -> Iterator[str]:
        """Gives the product of this set-up, which nobody can end meanwhile. Its new calibration is then loaded."""
        with self._lock:
            if self.setup_product is None or self.setup_entry != setup_entry:
                raise Refusal("Set-up has just been ended, so the calibration was not changed. Start it again.")
            yield self.setup_product
            self._loader.load_for_setup(self.setup_product)

    def do_housekeeping(self) -> None:
        """The work that is too slow for the recording loop. Call it about twice a second."""
        if (shown := self.control.reset_pressed_for) is not None:
            self.control.reset_pressed_for = None
            try:
                self.clear_alarms("(reset button)", shown=shown)
            except CannotRecord:
                raise
            except Refusal as refusal:
                log.warning("The reset button was ignored: %s", refusal)
        if self.order_folder:
            self.order_folder.poll()
            self.alarms.warn({"orders_refused": bool(self.order_folder.refusals)})
        if self.records.integrity and self.records.integrity.damage:
            self.alarms.begin("records_damaged")
        warnings = self.records.tidy()
        warnings["clock_unsynchronised"] &= self.config.simulation is None  # simulated parts need no true time
        self.alarms.warn(warnings | {"awaiting_approval": not self.approvals.active_may_run()})
        if monitor := self.control.recorder.monitor:
            self.alarms.warn(monitor.drift.warnings())
        if self._lock.acquire(blocking=False):  # a recipe may be loading, and housekeeping must go on
            try:
                self._start_automatic_batch()
            finally:
                self._lock.release()

    def close(self) -> None:
        with self._lock:
            self.control.drain(DRAIN_S)
            self.control.close()
            if self.order_folder:
                self.order_folder.close()
            with suppress(CannotRecord):  # then the next run finds that this one did not end
                self.alarms.store()
                if self.control.recorder.all_recorded and self.control.failure is None:
                    self.records.runs.end()

    def _start_automatic_batch(self) -> None:
        lot, challenges = self.automatic_lot, self.records.challenges
        if not lot or self._ended_by_hand or self.manifest is None or challenges.current() or challenges.retest_due():
            return
        batch = self.records.batches.current()
        may_start = self.approvals.active_may_run()
        if batch is None:
            if may_start:
                self.start_batch(lot, STATION_USER)
        elif batch.automatic and batch.lot != lot:
            with self._paused(), self.records.database.transaction():
                self.records.batches.end(STATION_USER)
                if may_start:
                    self._loader.record_batch(lot, STATION_USER, automatic=True)

    def _feed_challenge_parts(self, parts: int) -> None:
        if self.operator and self.records.challenges.current():
            self.operator.feed_challenge_parts(parts)

    def _switch(self, name: str, recipe: Recipe, user: str, why: str) -> None:
        """A batch has one version, so a new version of its product carries the lot on in a new batch."""
        self._require_no_challenge()
        batch, active = self.records.batches.current(), self.records.recipes.active()
        if self.manifest and active and (active.name, active.version) == (name, recipe.version):
            return
        if batch and batch.recipe_name != name and user != STATION_USER:
            raise Refusal(f"A batch of {batch.recipe_name} is running. End it before changing to {name}.")
        why = self.approvals.reason_to_switch(
            name, recipe.version, why, mid_lot=bool(batch and batch.recipe_name == name)
        )
        changed = self._loader.changes_from_last(name, recipe)
        with self._paused():
            try:
                self._loader.load(name, recipe)
                with self.records.database.transaction():
                    if batch:
                        self.records.batches.end(user)
                    if self.setup_product:
                        self.records.audit.append(user, "end set-up", self.setup_product, None, "Recipe change")
                    self._loader.record_use(name, recipe, user, why, changed)
                    if batch and batch.recipe_name == name:
                        self._loader.record_batch(batch.lot, user, batch.automatic)
            except Exception:
                if self.setup_product:
                    self._loader.load_for_setup(self.setup_product)
                else:
                    self._loader.load_active()
                raise
            self.setup_product = None

    @contextmanager
    def _paused(self) -> Iterator[None]:
        collect = self.control.activity.collect
        self.control.drain(DRAIN_S)
        try:
            yield
        finally:
            self._assign(collect)

    def _assign(self, collect: Path | None = None) -> None:
        """The activity follows from the records, so that a restart finds the same one."""
        active, batch = self.records.recipes.active(), self.records.batches.current()
        challenge = self.records.challenges.current()
        retest_due = self.records.challenges.retest_due()
        teach_again = bool(self.manifest and self.manifest.settings.get("teach_again"))
        self.alarms.warn({"retest_due": retest_due, "teach_again": teach_again})
        if self.setup_product:
            self.control.assign(Activity("setup", collect=collect), self.setup_product)
        elif active and self.manifest:
            mode: Mode = "challenge" if challenge else "batch" if batch and not retest_due else "idle"
            activity = Activity(mode, active.version, batch.id if batch else None, challenge.id if challenge else None)
            self.control.assign(activity, active.name)
        else:
            self.control.assign(Activity(), None)

    def _require_production(self) -> None:
        self._require_no_challenge()
        if self.setup_product:
            raise Refusal("The station is in set-up. End that first.")
        if self.manifest is None:
            raise Refusal("No recipe is in use. Choose one, or deploy one.")

    def _require_no_challenge(self) -> None:
        if self.records.challenges.current():
            raise Refusal("A challenge test is running. End it first.")


def _read_configured(path: Path, needed: bool) -> Recipe | None:
    try:
        return read_recipe(path)
    except (Refusal, OSError) as error:
        if needed:
            raise
        log.warning("%s", error)
        return None
