"""Has inspection load a recipe, or a product for set-up, and knows what it has loaded."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from edge.config.sections import Config
from edge.process.memory import give_back_memory
from edge.quality.approvals import Approvals
from edge.quality.dossier import changes, changes_in_words, dossier
from edge.records.audit import STATION_USER
from edge.records.batches import Batch
from edge.services.active_alarms import ActiveAlarms
from edge.services.line_control import LineControl
from edge.services.monitor import LineMonitor
from edge.storage.recipe_files import RecipeFiles
from edge.storage.recipe_migration import runnable
from edge.storage.store import Records
from hw.errors import HardwareError
from models.inspector import Inspector
from models.recipe import Manifest, Recipe, read_recipe
from models.refusal import Refusal

log = logging.getLogger(__name__)


class RecipeLoader:
    """Its caller holds the station's lock, and has paused the line."""

    def __init__(self, config: Config, records: Records, alarms: ActiveAlarms, control: LineControl) -> None:
        self._config, self._records, self._alarms, self._control = config, records, alarms, control
        self._files, self._approvals = RecipeFiles(records.folder), Approvals(records)
        self.manifest: Manifest | None = None
        """Of the recipe in use. None if there is none, or it could not be loaded."""

        self.orderable: dict[str, str] | None = None
        """The items of the recipe that was loaded last, if it checks orders."""

    def load(self, name: str, recipe: Recipe) -> None:
        self._ask_inspection(name, self._files.path(recipe.version))
        self._control.recorder.monitor = LineMonitor(recipe.manifest, self._config.product_named(name).views)
        self.orderable = Inspector(recipe).orderable if recipe.manifest.needs_order else None
        self.manifest = recipe.manifest
        give_back_memory()

    def load_for_setup(self, product: str) -> None:
        self._ask_inspection(product, None)

    def load_active(self) -> None:
        """The recipe that the records name. One that cannot be loaded is a fault."""
        self.manifest = None
        if active := self._records.recipes.active():
            try:
                self.load(active.name, self._migrate_active(active.name, active.version))
            except Refusal as refusal:
                log.error("%s", refusal)
                self._alarms.begin("camera_failed" if isinstance(refusal.__cause__, HardwareError) else "recipe_failed")

    def runnable(self, name: str, recipe: Recipe) -> Recipe:
        return runnable(recipe, name, self._files, self._records.recipes)

    def stored(self, name: str, version: str) -> Recipe:
        return self.runnable(name, read_recipe(self._files.path(version)))

    def changes_from_last(self, name: str, recipe: Recipe) -> list[str]:
        """From the product's version that was used last, if its file is still whole."""
        if last := next((each for each in self._records.recipes.all() if each.name == name), None):
            with suppress(Refusal):
                return changes_in_words(changes(dossier(self._approvals.recipe(last.version)), dossier(recipe)))
        return []

    def record_use(self, name: str, recipe: Recipe, user: str, why: str, changed: Sequence[str] = ()) -> None:
        kind, needs_order = recipe.manifest.kind, recipe.manifest.needs_order
        self._records.recipes.activate(name, recipe.version, kind, user, why, needs_order, changed)

    def record_batch(self, lot: str, user: str, automatic: bool) -> Batch:
        """Starts a batch of the recipe in use, which must be approved."""
        active = self._records.recipes.active()
        assert active
        self._approvals.require(active.name, active.version)
        calibration = self._records.calibrations.version_for(active.name)
        return self._records.batches.start(lot, active.name, active.version, user, calibration, automatic)

    def _migrate_active(self, name: str, version: str) -> Recipe:
        """The recipe in use, which the station first replaces with its migrated version if it has to."""
        recipe, batches = self.stored(name, version), self._records.batches
        if recipe.version != version:
            with self._records.database.transaction():
                if batch := batches.current():
                    batches.end(STATION_USER)
                self.record_use(name, recipe, STATION_USER, f"Migrated from version {version}")
                if batch and self._approvals.active_may_run():
                    self.record_batch(batch.lot, STATION_USER, batch.automatic)
        return recipe

    def _ask_inspection(self, product: str, recipe: Path | None) -> None:
        self.manifest = None
        try:
            self._control.load(product, recipe)
        except HardwareError as error:
            raise Refusal(str(error)) from error
