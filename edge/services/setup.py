"""Set-up: the live view, teaching captures and calibration, all through the production path."""

import secrets
import threading
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Literal, TypeAlias

from edge.config.devices import calibration_path
from edge.config.sections import require_name
from edge.gate.exposures import phases
from edge.inspection.messages import Shot
from edge.inspection.preview import Preview
from edge.services.station import Station
from hw.calibration import Calibration, read_calibration
from hw.errors import HardwareError
from hw.images import find_images, write_image
from models.refusal import Refusal
from models.verdict import Capture

Reference: TypeAlias = Literal["dark", "white"]

REFERENCE_CAPTURES = 8  # averaged, which cuts a reference's noise to about a third
SHOT_PATIENCE_S = 2  # beyond the capture's own duration
MAX_TEACHING_CAPTURES = 5000  # in one folder
PLAIN_FOLDERS = ("good", "empty")


class Setup:
    def __init__(self, station: Station) -> None:
        self._station = station
        self._references: dict[tuple[str, Reference], list[Capture]] = {}
        self._shooting = threading.Lock()
        self.teaching = station.config.station.data / "teaching"
        """Holds PRODUCT/good, PRODUCT/empty and PRODUCT/library/ITEM, as `pillsight teach` reads them."""

    @property
    def collecting(self) -> str | None:
        folder = self._station.control.activity.collect
        return folder.name if folder else None

    @property
    def references_taken(self) -> set[Reference]:
        return {kind for product, kind in self._references if product == self._station.setup_product}

    @property
    def travel_mm(self) -> float | None:
        """Since the latest part reached the sensor. Stop it at the actuator, and this is `gate.distance_mm`."""
        return self._station.control.travel_mm

    def live_view(self) -> Preview | None:
        """A fresh capture while no parts come, and otherwise the latest part."""
        station = self._station
        if station.setup_product and not station.alarms.faults:
            with suppress(Refusal):
                self._shoot(lit=True)
        return self._station.preview()

    def counts(self) -> Counter[str]:
        """How many teaching captures the product has under each label."""
        return Counter(path.parent.name for path in find_images(self.teaching / self._product()))

    def collect(self, label: str | None) -> None:
        """Keep every part that passes the camera under this label: "good", "empty" or an item number. None stops."""
        self._station.collect(self._folder(label) if label else None)

    def capture(self, label: str) -> None:
        """Keep what lies under the camera now."""
        folder, shot = self._folder(label), self._shoot(lit=True)
        if shot.corrected is None:
            raise Refusal("The calibration does not fit this camera and product. Calibrate first.")
        write_image(folder / secrets.token_hex(6), shot.corrected)

    def discard(self, label: str, user: str) -> None:
        captures = find_images(self._folder(label, to_add=False))
        self._station.records.audit.append(user, "discard teaching captures", f"{label}: {len(captures)}", None, "")
        for path in captures:
            path.unlink(missing_ok=True)

    def stop_when_full(self) -> None:
        folder = self._station.control.activity.collect
        if folder and _is_full(folder):
            self.collect(None)

    def take_reference(self, kind: Reference) -> None:
        """For dark, the station's lamps stay off; cover the lens against others. For white, a target fills the view."""
        product = self._product()
        self._references[product, kind] = [self._shoot(lit=kind == "white").raw for _ in range(REFERENCE_CAPTURES)]

    def calibrate(self, field_width_mm: float | None, user: str, why: str = "", shared: bool = False) -> None:
        """The product in set-up alone, or with `shared`, every product that has no calibration of its own.

        Without a width, the scale stays as it was.
        """
        station, product = self._station, self._product()
        if self.references_taken != {"dark", "white"}:
            raise Refusal("Take the dark and the white reference first.")
        dark, white = self._references[product, "dark"], self._references[product, "white"]
        subject = None if shared else product
        try:
            calibration = Calibration.from_references(dark, white, field_width_mm or self._field_width_mm(subject))
        except HardwareError as error:
            raise Refusal(str(error)) from error
        scale = f"{calibration.mm_per_px:.5f} mm a pixel" if calibration.mm_per_px else "No scale"
        station.records.calibrations.save(subject, calibration.to_bytes(), user, f"{scale}. {why}".strip())
        self._references.clear()
        station.load(product, None)

    def undo_calibration(self, shown: str, user: str, why: str = "") -> None:
        self._station.records.calibrations.undo(product := self._product(), shown, user, why)
        self._station.load(product, None)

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

    def _folder(self, label: str, to_add: bool = True) -> Path:
        require_name(label)
        folder = self.teaching / self._product() / ("" if label in PLAIN_FOLDERS else "library") / label
        if to_add and _is_full(folder):
            raise Refusal(
                f"There are {MAX_TEACHING_CAPTURES} captures of {label}, which is plenty. Discard them first."
            )
        return folder

    def _shoot(self, lit: bool) -> Shot:
        config = self._station.config
        if config.only_parts_trigger:
            raise Refusal("Only parts trigger this camera. Add pins.trigger, or let it run free for this.")
        if self._station.control.in_flight:
            raise Refusal("Parts are passing the camera. Stop the feed, and let the belt run empty.")
        duration_ns = sum(phase.duration_ns for phase in phases(config, config.product_named(self._product())))
        with self._shooting:  # the gate takes one shot at a time
            return self._station.control.shoot(lit, patience_s=SHOT_PATIENCE_S + duration_ns / 1e9)


def _is_full(folder: Path) -> bool:
    return folder.is_dir() and sum(1 for _ in folder.iterdir()) >= MAX_TEACHING_CAPTURES
