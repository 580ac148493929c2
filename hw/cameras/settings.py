"""The `[camera]` section."""

from typing import Literal

from pydantic import PositiveFloat

from hw.settings import Settings


class CameraSettings(Settings):
    driver: Literal["picamera2", "v4l2", "gstreamer", "simulated"]
    delivery_ms: PositiveFloat = 100
    """The longest time from the end of an exposure until its frame arrives."""
