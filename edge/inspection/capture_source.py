"""From a job's exposure windows to a part's captures."""

import cv2
import numpy as np

from edge.config.devices import open_camera, open_optics
from edge.config.sections import Config
from edge.gate.messages import Job
from hw.errors import HardwareError
from hw.images import describe_shape
from hw.movement import moved_between_bands
from models.recipe import Manifest
from models.refusal import Refusal
from models.verdict import Capture


class Uninspectable(Exception):
    """Its argument is the reason code."""


class CaptureSource:
    """The camera and optics, set up for one product."""

    def __init__(self, config: Config, product_name: str | None, manifest: Manifest | None) -> None:
        """Without a recipe, a calibration that does not fit is no obstacle: set-up is where it is replaced."""
        self.product = config.product_named(product_name)
        self.camera = open_camera(config, product_name)
        self._optics = None
        try:
            self._optics = open_optics(config, product_name, self.camera.shape)
            if manifest and self._optics.shape != manifest.shape:
                raise HardwareError(
                    f"The recipe was taught on captures of {describe_shape(manifest.shape)}, but this station takes "
                    f"{describe_shape(self._optics.shape)}. Teach it from this station's captures, or set the "
                    "product's crop, mm_per_px and lamps to match."
                )
        except HardwareError as error:
            if manifest:
                self.camera.close()
                raise Refusal(str(error)) from error

    def raw_captures(self, job: Job) -> list[Capture]:
        captures = []
        for windows in job.views:
            frames = [self.camera.frame_exposed_between(*window) for window in windows]
            bands = [frame.pixels for frame in frames if frame]
            if len(bands) < len(windows):
                raise Uninspectable("no_frame")
            captures.append(bands[0] if len(bands) == 1 else np.asarray(cv2.merge(bands)))
        return captures

    def corrected(self, raw: Capture) -> Capture:
        if self._optics is None:
            raise Uninspectable("uncalibrated")
        try:
            return self._optics.correct(raw)
        except HardwareError as error:
            raise Uninspectable("wrong_size") from error

    def moved(self, capture: Capture) -> bool:
        return moved_between_bands(capture, len(self.product.lamps))
