"""Loads Aravis, the system's library for USB3 Vision and GigE Vision cameras, and finds a camera with it."""

from typing import Any

import gi

from hw.errors import HardwareError

try:
    gi.require_version("Aravis", "0.8")
except ValueError as error:
    raise ImportError(name="Aravis") from error

from gi.repository import Aravis, GLib

__all__ = ["Aravis", "GLib", "list_genicam_cameras", "open_camera"]

FAKE = "Fake_1"


def list_genicam_cameras(wanted: int | str) -> list[str]:
    _choose_interfaces(wanted)
    Aravis.update_device_list()
    return sorted(Aravis.get_device_id(index) for index in range(Aravis.get_n_devices()))


def open_camera(device: int | str) -> Any:
    """By its place in the list, its name or its address."""
    _choose_interfaces(device)
    if isinstance(device, str):
        return Aravis.Camera.new(device)
    if device >= len(names := list_genicam_cameras(device)):
        raise HardwareError(
            f"Camera {device} cannot be opened. Found: {', '.join(names) or 'none'}. Check its cable and its power. "
            "A GigE camera needs an address in this computer's subnet, and a USB one a member of the group video."
        )
    return Aravis.Camera.new(names[device])


def _choose_interfaces(wanted: int | str) -> None:
    if wanted == FAKE:  # Aravis's own, inside this process, for which nothing need be searched
        Aravis.enable_interface("Fake")
        Aravis.disable_interface("USB3Vision")
        Aravis.disable_interface("GigEVision")
