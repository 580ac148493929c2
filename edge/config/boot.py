"""What a Raspberry Pi must do at boot for a station. The installer runs this module, and saves what it prints."""

import sys
from pathlib import Path

from edge.config.sections import Config, read_config

HEADING = "# Written by Pillsight's installer from the station's configuration. Edits here are lost."


def firmware_settings(config: Config | None) -> list[str]:
    """A killed process lets go of its outputs, and from power-on each is pulled to its inactive level."""
    outputs = config.outputs.values() if config and config.pins.driver != "simulated" else []
    pulls = [f"gpio={output.pin}=ip,{'pd' if output.active == 'high' else 'pu'}" for output in outputs]
    return [HEADING, "dtparam=strict_gpiod", *pulls]


def module_settings(config: Config | None) -> list[str]:
    """Only root can make the Global Shutter Camera wait for a trigger."""
    triggered = bool(config and config.camera.driver == "picamera2" and config.camera.triggered)
    return [HEADING, f"options imx296 trigger_mode={triggered:d}"]


if __name__ == "__main__":
    settings, path = {"firmware": firmware_settings, "modules": module_settings}[sys.argv[1]], Path(sys.argv[2])
    print(*settings(read_config(path) if path.exists() else None), sep="\n")
