"""Chooses the driver for a real camera."""

from collections.abc import Iterator
from contextlib import contextmanager

from hw.cameras.seam import Driver
from hw.cameras.settings import CameraSettings
from hw.errors import HardwareError


def open_driver(settings: CameraSettings, exposure_us: int) -> Driver:
    if problem := settings.exposure_problem(exposure_us):
        raise HardwareError(f"exposure_us = {exposure_us} {problem}")
    with _library_of(settings):
        match settings.driver:
            case "picamera2":
                from hw.cameras.picamera2 import PiCamera

                return PiCamera(settings, exposure_us)
            case "v4l2":
                from hw.cameras.v4l2 import V4l2Camera

                return V4l2Camera(settings, exposure_us)
            case "gstreamer":
                from hw.cameras.gstreamer import GstreamerCamera

                return GstreamerCamera(settings, exposure_us)
            case "genicam":
                from hw.cameras.genicam import GenicamCamera

                return GenicamCamera(settings, exposure_us)
    raise HardwareError("A simulated camera needs a simulated line. Add a [simulation] section.")


def list_cameras(settings: CameraSettings) -> list[str] | None:
    """Those that the driver's library finds, in the order of their numbers. None if it keeps no list."""
    with _library_of(settings):
        match settings.driver:
            case "picamera2":
                from hw.cameras.picamera2 import list_pi_cameras

                return list_pi_cameras(settings)
            case "genicam":
                from hw.cameras.aravis import list_genicam_cameras

                return list_genicam_cameras(settings.device)
    return None


@contextmanager
def _library_of(settings: CameraSettings) -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        raise HardwareError(
            f'camera.driver = "{settings.driver}" needs {error.name}, which is missing. Run the installer.'
        ) from error
