"""The station's one configuration file."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, TypeAlias

import tomli
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, ValidationError, model_validator

from edge.config.console import ConsoleSettings
from edge.config.mqtt import MqttSettings
from edge.config.order_files import OrderLayout
from edge.config.records import RecordsSettings
from hw.cameras.settings import CameraSettings
from hw.pins.seam import Input, Output
from hw.settings import Location, Settings
from models.refusal import Refusal

MAX_BYTES = 2**20
NAME_PATTERN = r"^\w[\w .-]{0,63}$"

Name: TypeAlias = Annotated[str, Field(pattern=NAME_PATTERN)]
"""Safe as a level of an MQTT topic, and as a file name."""

Percent: TypeAlias = Annotated[float, Field(ge=0, le=100)]


class StationSettings(Settings):
    name: Name
    site: Name = "plant"
    data: Location = Path("data")
    recipe: Location | None = None
    orders: Location | None = None
    automatic_lot: Annotated[str, Field(min_length=1, max_length=64)] | None = None
    """Start batches unattended, with this lot number. `{date}` stands for the day, and a new day is a new batch."""


class BeltSettings(Settings):
    speed_mm_s: PositiveFloat
    """The exact speed when tracking by time, and the highest with an encoder."""

    encoder_mm: PositiveFloat | None = None
    relay_ms: Annotated[float, Field(ge=20, le=5000)]
    coast_mm: NonNegativeFloat

    @property
    def coast_s(self) -> float:
        """How long the belt takes to stop, slowing evenly."""
        return 2 * self.coast_mm / self.speed_mm_s


class GateSettings(Settings):
    """Distances run along the belt from the part sensor."""

    wiring: Literal["accept", "reject"]
    action: Literal["pulse", "stop"] = "pulse"
    camera_mm: NonNegativeFloat = 0
    distance_mm: PositiveFloat
    confirm_mm: PositiveFloat | None = None
    exit_mm: PositiveFloat | None = None
    good_bin_mm: PositiveFloat
    debounce_mm: PositiveFloat = 1
    consecutive_rejects: PositiveInt = 25


class PinSettings(Settings):
    driver: Literal["gpiozero", "gpiod", "simulated"]
    chip: str | None = None
    external_pulls: bool = False
    """Resistors on the wiring do what each input's `pull` says, as they must on a Jetson."""

    sensor: Input
    encoder: Input | None = None
    at_speed: Input | None = None
    reject_sensor: Input | None = None
    exit_sensor: Input | None = None
    cover_closed: Input | None = None
    reset: Input | None = None
    actuator: Output
    heartbeat: Output
    ready: Output | None = None
    fault: Output | None = None
    trigger: Output | None = None
    hold: Output | None = None


class Lamp(Output):
    uv: bool = True
    longest_on_ms: Annotated[float, Field(gt=0, le=10_000)] = 1000


class Product(Settings):
    """What differs between the products that a station runs."""

    part_mm: PositiveFloat
    pulse_mm: PositiveFloat
    exposure_us: PositiveInt = 1000
    window_ms: PositiveFloat = 10
    views: Annotated[int, Field(ge=1, le=12)] = 1
    view_gap_ms: NonNegativeFloat = 0
    lamps: Annotated[list[Name], Field(max_length=32)] = []
    lamp_settle_ms: PositiveFloat = 2
    hold_settle_ms: NonNegativeFloat = 100
    crop: Annotated[list[Annotated[int, Field(ge=0)]], Field(min_length=4, max_length=4)] | None = None
    """Left, top, width and height, in pixels after scaling."""

    mm_per_px: PositiveFloat | None = None
    waive_unseen_print: bool = False
    max_critical_percent: Percent | None = None
    max_major_percent: Percent | None = None
    max_minor_percent: Percent | None = None
    """A lot's limits for each class of defect, in percent of its parts."""


class FeedSettings(Settings):
    """What the simulated line carries."""

    parts: Literal["capsules", "tablets", "pouches"] | None = None
    photographs: Location | None = None
    parts_per_s: Annotated[float, Field(gt=0, le=500)] = 5
    defect_rate: Annotated[float, Field(ge=0, le=1)] = 0.1
    new_shade_rate: Annotated[float, Field(ge=0, le=1)] = 0
    seed: Annotated[int, Field(ge=0)] = 0

    @model_validator(mode="after")
    def _has_one_source(self) -> "FeedSettings":
        if (self.parts is None) == (self.photographs is None):
            raise ValueError("Give either parts or photographs")
        return self


class Simulation(Settings):
    port: Annotated[int, Field(ge=1, le=65535)] | None = None
    """Where a line that outlives the station listens. Without it, the station starts a line of its own."""

    feed: FeedSettings
    feeds: dict[Name, FeedSettings] = {}
    """Other feeds, by recipe name."""


class Config(Settings):
    station: StationSettings
    belt: BeltSettings
    gate: GateSettings
    pins: PinSettings
    lamps: dict[Name, Lamp] = {}
    camera: CameraSettings
    product: Product
    products: dict[Name, Product] = {}
    order_files: list[OrderLayout] = []
    records: RecordsSettings = Field(default_factory=RecordsSettings)
    mqtt: MqttSettings | None = None
    console: ConsoleSettings | None = None
    simulation: Simulation | None = None

    @model_validator(mode="before")
    @classmethod
    def _products_start_from_the_default(cls, raw: dict[str, Any]) -> dict[str, Any]:
        default, products = raw.get("product"), raw.get("products")
        if isinstance(default, dict) and isinstance(products, dict):
            merged = {name: default | own if isinstance(own, dict) else own for name, own in products.items()}
            return raw | {"products": merged}
        return raw

    def product_named(self, name: str | None) -> Product:
        return self.products.get(name or "", self.product)

    @property
    def only_parts_trigger(self) -> bool:
        """The camera waits for a trigger, and the station has no pin to give it one."""
        return self.pins.trigger is None and (self.camera.triggered or self.simulation is not None)

    @property
    def inputs(self) -> dict[str, Input]:
        return {name: pin for name, pin in self.pins if isinstance(pin, Input)}

    @property
    def outputs(self) -> dict[str, Output]:
        lamps = {lamp_pin(name): lamp for name, lamp in self.lamps.items()}
        return {name: pin for name, pin in self.pins if type(pin) is Output} | lamps


def require_name(name: str) -> None:
    if not re.fullmatch(NAME_PATTERN, name):
        raise Refusal(f"{name[:80]!r} is not a usable name. Use up to 64 letters, digits, spaces, dots and hyphens.")


def lamp_pin(lamp: str) -> str:
    return f"lamps.{lamp}"


def read_config(path: Path) -> Config:
    """The file's form is checked here, and whether it describes a safe line in `edge.commissioning.check`."""
    if path.stat().st_size > MAX_BYTES:
        raise Refusal(f"{path} is over {MAX_BYTES // 2**20} MiB, so it is not a station's configuration.")
    try:
        raw = tomli.loads(path.read_text(encoding="utf-8-sig"))
        return Config.model_validate(raw, context={"folder": path.absolute().parent})
    except UnicodeDecodeError as error:
        raise Refusal(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except (tomli.TOMLDecodeError, RecursionError) as error:
        raise Refusal(f"{path} is not valid TOML: {error}. Correct it there.") from error
    except ValidationError as error:
        raise Refusal("\n".join(f"{path}: {_explain(problem)}" for problem in error.errors())) from error


def _explain(problem: Any) -> str:
    """Never repeats the value, which could be a password."""
    key = ".".join(map(str, problem["loc"]))
    match problem["type"]:
        case "missing":
            return f"{key} is missing, and has no default. Add it."
        case "extra_forbidden":
            return f"{key} is not a setting. Check its spelling, letter case and section."
        case "string_pattern_mismatch" if problem["ctx"]["pattern"] == NAME_PATTERN:
            return f"{key} is not a usable name. Use up to 64 letters, digits, spaces, dots and hyphens."
        case _:
            return f"{key}: {problem['msg'].removeprefix('Value error, ').rstrip('.')}."
