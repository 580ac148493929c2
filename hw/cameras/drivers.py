"""Chooses the driver for a real camera."""

from hw.cameras.seam import Driver
from hw.cameras.settings import CameraSettings
from hw.errors import HardwareError


def open_driver(settings: CameraSettings, exposure_us: int) -> Driver:
    if problem := settings.exposure_problem(exposure_us):
        raise HardwareError(f"exposure_us = {exposure_us} {problem}")
    try:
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
    except ImportError as error:
        raise HardwareError(
            f'camera.driver = "{settings.driver}" needs {error.name}, which is missing. Run the installer.'
        ) from error
    raise HardwareError("A simulated camera needs a simulated line. Add a [simulation] section.")
