"""Set-up: the live view, teaching captures and calibration, all through the production path."""

import secrets
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeAlias

from edge.config.devices import calibration_path
from edge.contracts.alarms import ALARMS
from edge.gate.exposures import phases
from edge.inspection.messages import Shot
from edge.inspection.preview import Preview
from edge.services.station import Station
from edge.services.teaching_captures import MAX_CAPTURES, TeachingCaptures, is_full, parts_among
from hw.calibration import Calibration, read_calibration
from hw.errors import HardwareError
from hw.images import write_image
from models.refusal import Refusal
from models.verdict import Capture

Reference: TypeAlias = Literal["dark", "white"]

REFERENCE_CAPTURES = 8  # averaged, which cuts a reference's noise to about a third
SHOT_PATIENCE_S = 2  # beyond the capture's own duration
VIEW_PATIENCE_S = 0.5  # the same for the live view, whose page must go on answering
LANDING_PATIENCE_S = 1  # for the last part, once the feed has stopped
LIVE_S = 2  # a picture older than this is not called live


@dataclass(frozen=True)
class LiveView:
    preview: Preview | None
    obstacle: str = ""
    """Why there is no picture."""

    @property
    def live(self) -> bool:
        return self.preview is not None and self.preview.age_s < LIVE_S


class Setup:
    def __init__(self, station: Station) -> None:
        self._station = station
        self._references: dict[Reference, list[Capture]] = {}
        self._references_of: int | None = None
        self._shooting = threading.RLock()  # the gate takes one shot at a time
        self.teaching = station.config.station.data / "teaching"
        """Holds a folder for each product."""

    @property
    def collecting(self) -> str | None:
        folder = self._station.control.activity.collect
        return folder.name if folder else None

    @property
    def references_taken(self) -> set[Reference]:
        """In this set-up. Since an earlier one, the lens or the lamps may have been changed."""
        return set(self._references) if self._references_of == self._station.setup_entry else set()

    @property
    def travel_mm(self) -> float | None:
        """Since the latest part reached the sensor. Stop it at the actuator, and this is `gate.distance_mm`."""
        return self._station.control.travel_mm

    def products(self) -> list[str]:
        """Those that have settings, a recipe or teaching captures."""
        known = {*self._station.config.products, *(recipe.name for recipe in self._station.records.recipes.all())}
        return sorted(known | {folder.name for folder in self.teaching.glob("*/")}, key=str.casefold)

    def live_view(self) -> LiveView:
        """A fresh capture while no parts come, and otherwise the latest part."""
        station, obstacle = self._station, ""
        if faults := station.alarms.faults:
            return LiveView(None, f"{ALARMS[min(faults)].cause} Clear the fault under Line.")
        can_shoot = not (station.config.only_parts_trigger or station.control.in_flight)
        if can_shoot and self._shooting.acquire(blocking=False):
            try:
                self._shoot(True, VIEW_PATIENCE_S)
            except Refusal as refusal:
                obstacle = str(refusal)
            finally:
                self._shooting.release()
        view = LiveView(station.preview())
        if view.live or (view.preview and not obstacle):
            return view
        return LiveView(None, obstacle or "No frame has come yet. If only parts trigger the camera, send a part.")

    def counts(self) -> dict[str, int]:
        return self._captures().counts()

    def collect(self, label: str | None) -> None:
        """Keep every part that passes the camera under this label: "good", "empty" or an item number. None stops."""
        self._station.collect(self._folder_with_room(label) if label else None)

    def capture(self, label: str) -> str:
        """Keep what lies under the camera now. Returns the label as it is filed."""
        folder = self._folder_with_room(label)
        with self._showing("part", folder.name):
            shot = self._shoot(lit=True)
        if shot.corrected is None:
            raise Refusal("The calibration does not fit this camera and product. Calibrate first.")
        write_image(folder / secrets.token_hex(6), shot.corrected)
        return folder.name

    def discard(self, label: str, user: str) -> int:
        """Returns the number of parts."""
        if not (files := self._captures().files_of(label)):
            raise Refusal(f"There are no captures of {label}, so nothing was discarded. Choose a label that is listed.")
        discarded = f"{files[0].parent.name}: {len(files)}"
        self._station.records.audit.append(user, "discard teaching captures", discarded, None, "")
        for path in files:
            path.unlink(missing_ok=True)
        return parts_among(files)

    def stop_when_full(self) -> None:
        folder = self._station.control.activity.collect
        if folder and is_full(folder):
            self.collect(None)

    def take_reference(self, kind: Reference) -> None:
        """For dark, the station's lamps stay off; cover the lens against others. For white, a target fills the view."""
        setup = self._station.setup_entry
        with self._showing(kind):
            captures = [self._shoot(lit=kind == "white").raw for _ in range(REFERENCE_CAPTURES)]
            earlier = self._references if self._references_of == setup else {}
            self._references, self._references_of = earlier | {kind: captures}, setup

    def calibrate(self, field_width_mm: float | None, user: str, why: str = "", shared: bool = False) -> None:
        """The product in set-up alone, or with `shared`, every product that has no calibration of its own.

        Without a width, the scale stays as it was.
        """
        station, setup, product = self._station, self._station.setup_entry, self._product()
        if self.references_taken != {"dark", "white"}:
            raise Refusal("Take the dark and the white reference first.")
        dark, white = self._references["dark"], self._references["white"]
        subject = None if shared else product
        try:
            calibration = Calibration.from_references(dark, white, field_width_mm or self._field_width_mm(subject))
        except HardwareError as error:
            raise Refusal(str(error)) from error
        scale = f"{calibration.mm_per_px:.5f} mm a pixel" if calibration.mm_per_px else "No scale"
        with station.recalibrating(setup):
            station.records.calibrations.save(subject, calibration.to_bytes(), user, f"{scale}. {why}".strip())
            self._references.clear()

    def undo_calibration(self, shown: str, user: str, why: str = "") -> None:
        self._product()
        with self._station.recalibrating(self._station.setup_entry) as product:
            self._station.records.calibrations.undo(product, shown, user, why)

    def _field_width_mm(self, product: str | None) -> float | None:
        try:
            present = read_calibration(calibration_path(self._station.config, product))
        except HardwareError:
            return None
        return present.mm_per_px and present.mm_per_px * present.dark.shape[1]

    def _product(self) -> str:
        if self._station.setup_product is None:
            raise Refusal("The station is not in set-up. Start that first.")
        return self._station.setup_product

    def _captures(self) -> TeachingCaptures:
        return TeachingCaptures(self.teaching / self._product())

    def _folder_with_room(self, label: str) -> Path:
        if is_full(folder := self._captures().folder_of(label)):
            raise Refusal(f"There are {MAX_CAPTURES} captures of {label}, which is plenty. Discard them first.")
        return folder

    @contextmanager
    def _showing(self, scene: str, label: str = "") -> Iterator[None]:
        """At a real line, the person has stopped the feed and laid the scene out before tapping."""
        station = self._station
        self._product()
        if station.config.only_parts_trigger:
            raise Refusal("Only parts trigger this camera. Add pins.trigger, or let it run free for this.")
        if faults := station.alarms.faults:
            raise Refusal(f"{ALARMS[min(faults)].cause} Clear the fault under Line first.")
        with self._shooting, station.operator.showing(scene, label) if station.operator else nullcontext():
            if station.operator:
                station.control.wait_for_empty_belt(LANDING_PATIENCE_S)
            yield

    def _shoot(self, lit: bool, patience_s: float = SHOT_PATIENCE_S) -> Shot:
        config, control = self._station.config, self._station.control
        if control.in_flight:
            raise Refusal("Parts are passing the camera. Stop the feed, and let the belt run empty.")
        duration_ns = sum(phase.duration_ns for phase in phases(config, config.product_named(self._product())))
        return control.shoot(lit, patience_s + duration_ns / 1e9)
