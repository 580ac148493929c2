"""gpiozero's lgpio factory, mended so that outputs neither glitch when claimed nor float when closed."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from hw.errors import HardwareError


def open_factory() -> Any:
    """Never falls back on another factory, as gpiozero would: the others poll, or have no edge times."""
    try:
        lgpio, backend = _import_in_writable_folder()
    except (ImportError, AttributeError) as error:  # pip's lgpio can be an empty stub
        raise HardwareError(
            f"lgpio is missing or incomplete ({error}). Install apt's python3-lgpio, not pip's, as the installer does."
        ) from error

    class SteadyPin(backend.LGPIOPin):  # type: ignore[name-defined, misc]
        def output_with_state(self, state: bool) -> None:
            """The resistor keeps that state if the process is killed."""
            pull = lgpio.SET_PULL_UP if state else lgpio.SET_PULL_DOWN
            lgpio.gpio_free(self.factory._handle, self._number)
            lgpio.gpio_claim_output(self.factory._handle, self._number, int(state), pull)

        def close(self) -> None:
            """The level stays until the chip is closed."""

    try:
        factory = backend.LGPIOFactory()
    except Exception as error:
        raise HardwareError(
            f"The Pi's pins cannot be opened: {error}. Run as a member of the group gpio. "
            'On any other board, set pins.driver = "gpiod".'
        ) from error
    factory.pin_class = SteadyPin
    return factory


def _import_in_writable_folder() -> tuple[Any, Any]:
    """lgpio makes a pipe in the working directory as it is imported, and opens it at once."""
    before = Path.cwd()
    with TemporaryDirectory() as folder:
        os.chdir(folder)
        try:
            import lgpio
            from gpiozero.pins import lgpio as backend
        finally:
            os.chdir(before)
    return lgpio, backend
