"""The `[camera]` section."""

from typing import Annotated, Literal, TypeAlias

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, model_validator

from hw.settings import Settings

ONLY_FOR = {
    "gain": ("picamera2", "gstreamer", "genicam"),
    "white_balance": ("picamera2",),
    "triggered": ("picamera2", "v4l2", "genicam"),
    "controls": ("v4l2", "genicam"),
    "exposure_control": ("v4l2",),
    "pipeline": ("gstreamer",),
}
ARGUS_MOST_GAIN, ARGUS_EXPOSURES_US = 16, (34, 358_733)  # nvarguscamerasrc ignores any other, and stays automatic

ControlValue: TypeAlias = bool | int | float | str


class CameraSettings(Settings):
    driver: Literal["picamera2", "v4l2", "gstreamer", "genicam", "simulated"]
    device: NonNegativeInt | str = 0
    """The camera's number, or for V4L2 its path, or for GenICam its name or address."""

    size: Annotated[list[Annotated[int, Field(ge=16, le=16384)]], Field(min_length=2, max_length=2)] | None = None
    colour: bool = True
    frames_per_s: Annotated[float, Field(ge=1, le=1000)] = 30
    triggered: bool = False
    gain: Annotated[float, Field(ge=1)] = 1
    white_balance: Annotated[list[PositiveFloat], Field(min_length=2, max_length=2)] = Field([1.8, 1.8])
    """The gains of red and blue."""

    controls: dict[str, ControlValue] = Field({})
    """By the names that `v4l2-ctl --list-ctrls` or `arv-tool-0.8 features` shows."""

    exposure_control: str | None = None
    """A control in microseconds, for a camera without the standard one; "none" if the exposure is fixed elsewhere."""

    pipeline: str | None = None
    """A GStreamer source, in place of the Jetson's own. `{exposure_us}` and `{exposure_ns}` are filled in."""

    delivery_ms: PositiveFloat = 100
    """The longest time from the end of an exposure until its frame arrives."""

    readout_ms: NonNegativeFloat | None = None
    """How much later the last row is exposed than the first: 0 for a global shutter, and a frame if unknown."""

    stamp_lag_ms: NonNegativeFloat | None = None
    """The longest time from the end of the first row's exposure to the frame's timestamp."""

    @model_validator(mode="after")
    def _suits_the_driver(self) -> "CameraSettings":
        if self.driver == "simulated":  # so that one changed word tries a real configuration on the simulated line
            return self
        for key, drivers in ONLY_FOR.items():
            if self.driver not in drivers and getattr(self, key) != type(self).model_fields[key].default:
                raise ValueError(f"{key} has no effect with {self.driver}. Remove it")
        if isinstance(self.device, str) and self.driver not in ("v4l2", "genicam"):
            raise ValueError(f"device must be a number with {self.driver}")
        if self.driver == "v4l2" and any(type(value) is not int for value in self.controls.values()):
            raise ValueError("controls must be whole numbers with v4l2")
        if self._uses_argus and self.gain > ARGUS_MOST_GAIN:
            raise ValueError(f"A Jetson ignores a gain over {ARGUS_MOST_GAIN}. Lower it")
        return self

    @property
    def _uses_argus(self) -> bool:
        return self.driver == "gstreamer" and (self.pipeline is None or "nvarguscamerasrc" in self.pipeline)

    def exposure_problem(self, exposure_us: int) -> str | None:
        """What follows "exposure_us" in a message, if the camera cannot have it."""
        if self.driver != "simulated" and exposure_us > self.frame_ms * 1000:
            return "is longer than a frame. Shorten it, or lower camera.frames_per_s."
        least_us, most_us = ARGUS_EXPOSURES_US
        if self._uses_argus and not least_us <= exposure_us <= most_us:
            return f"would be ignored, and the exposure left automatic. A Jetson takes {least_us} to {most_us}."
        return None

    @property
    def frame_ms(self) -> float:
        return 1000 / self.frames_per_s

    @property
    def rows_ms(self) -> float:
        return self.frame_ms if self.readout_ms is None else self.readout_ms

    @property
    def lag_ms(self) -> float:
        """libcamera stamps the start of readout, V4L2 and Aravis as late as its end, and GStreamer the arrival."""
        worst = {"v4l2": self.frame_ms, "genicam": self.frame_ms, "gstreamer": self.delivery_ms}.get(self.driver, 0)
        return worst if self.stamp_lag_ms is None else self.stamp_lag_ms

    def least_window_ms(self, exposure_us: int) -> float:
        """The shortest window that is sure to hold a whole frame, however its timestamp errs."""
        exposure_ms = exposure_us / 1000
        if self.driver == "simulated":
            return exposure_ms
        stamp_may_mark_start = self.driver in ("v4l2", "genicam")
        doubt_ms = self.lag_ms + exposure_ms * (1 + stamp_may_mark_start) + self.rows_ms
        return doubt_ms if self.triggered else doubt_ms + self.frame_ms
