"""The board's GPIO chips. Their numbers move from one boot or kernel to the next, and their labels do not."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import NamedTuple

from hw.errors import HardwareError
from hw.pins.seam import Input

DEVICES = Path("/dev")
PI_HEADERS = ("pinctrl-rp1", "pinctrl-bcm2711", "pinctrl-bcm2835")  # of a Pi 5, a Pi 4, and those before


class Chip(NamedTuple):
    path: Path
    label: str
    """Or why it cannot be opened, in brackets."""

    @property
    def number(self) -> int:
        return int(self.path.name.removeprefix("gpiochip"))


def list_chips() -> list[Chip]:
    paths = {path.resolve() for path in DEVICES.glob("gpiochip*")}  # Raspberry Pi OS links one name to another
    return sorted((Chip(path, _label(path)) for path in paths), key=lambda chip: chip.number)


def find_chip(labels: Collection[str]) -> Chip:
    chips = list_chips()
    if chip := next((chip for chip in chips if chip.label in labels), None):
        return chip
    raise HardwareError(
        f"No GPIO chip is labelled {' or '.join(labels)}. Found: {describe_chips(chips)}. Run as a member of the "
        'group gpio. On any board but a Pi, set pins.driver = "gpiod", and pins.chip to a label.'
    )


def describe_chips(chips: list[Chip]) -> str:
    return ", ".join(f"{chip.path.name} {chip.label}" for chip in chips) or "none"


def users_of(chip: Chip) -> list[str]:
    """Who holds each of its lines. Empty for a free one."""
    import gpiod

    with gpiod.Chip(str(chip.path)) as opened:
        lines = [opened.get_line_info(offset) for offset in range(opened.get_info().num_lines)]
    return [line.consumer or "the kernel" if line.used else "" for line in lines]


def is_tegra(label: str | None) -> bool:
    """A Jetson's driver takes a request for a resistor and ignores it, and reads an output from its own register."""
    return (label or "").startswith("tegra")


def pull_problem(label: str | None, inputs: Mapping[str, Input]) -> str | None:
    if is_tegra(label) and (pulled := [name for name, wire in inputs.items() if wire.pull != "none"]):
        return (
            f"A Jetson cannot pull its inputs, so a loose wire at {', '.join(pulled)} could read as anything. "
            'Fit the resistors in "On a Jetson" of docs/installing.md, and set pins.external_pulls = true.'
        )
    return None


def _label(path: Path) -> str:
    import gpiod  # which only Linux has

    try:
        with gpiod.Chip(str(path)) as chip:
            return chip.get_info().label
    except OSError as error:
        return f"({error.strerror})"
