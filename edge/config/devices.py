"""Opens the devices that the configuration names. Drivers load only when asked for, which keeps the gate small."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from edge.config.sections import Config
from hw.errors import HardwareError
from hw.pins.seam import Pins

if TYPE_CHECKING:
    from hw.calibration import Optics
    from hw.cameras.camera import Camera


def open_pins(config: Config) -> Pins:
    if config.pins.driver == "simulated":
        from hw.sim.pins import SimulatedPins

        return SimulatedPins(config.inputs, config.outputs, line_port(config))
    if config.pins.driver == "gpiod":
        from hw.pins.gpiod import GpiodPins

        return GpiodPins(config.inputs, config.outputs, config.pins.chip or "", config.pins.external_pulls)
    from hw.pins.gpiozero import GpiozeroPins

    return GpiozeroPins(config.inputs, config.outputs)


def open_camera(config: Config, product_name: str | None) -> "Camera":
    from hw.cameras.camera import Camera
    from hw.cameras.drivers import open_driver
    from hw.sim.camera import SimulatedCamera

    exposure_us, delivery_ms = config.product_named(product_name).exposure_us, config.camera.delivery_ms
    if config.camera.driver == "simulated":
        return Camera(partial(SimulatedCamera, line_port(config), product_name, exposure_us), delivery_ms)
    return Camera(partial(open_driver, config.camera, exposure_us), delivery_ms)


def open_optics(config: Config, product_name: str | None, frame_shape: tuple[int, int, int]) -> "Optics":
    from hw.calibration import Optics, read_calibration

    product, path = config.product_named(product_name), calibration_path(config, product_name)
    height, width, bands = frame_shape
    raw_shape = (height, width, bands * max(len(product.lamps), 1))
    return Optics(read_calibration(path) if path.exists() else None, raw_shape, product.mm_per_px, product.crop)


def calibration_file(config: Config, product_name: str | None) -> Path:
    """Where a product's own calibration lies, or without a product, the shared one."""
    stem = f"products.{product_name}" if product_name else "product"
    return config.station.data / "calibration" / f"{stem}.npz"


def calibration_path(config: Config, product_name: str | None) -> Path:
    """A product with no calibration of its own takes the shared one, unless it has its own exposure and lamps."""
    own = calibration_file(config, product_name)
    return own if own.exists() or product_name in config.products else calibration_file(config, None)


def line_port(config: Config) -> int:
    if config.simulation is None or config.simulation.port is None:
        raise HardwareError('The "simulated" drivers need a line. Add a [simulation] section.')
    return config.simulation.port
