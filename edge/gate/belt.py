"""How far the belt has travelled."""

from edge.config.sections import BeltSettings


class Belt:
    """Counts encoder pulses if there is an encoder, and otherwise counts time."""

    def __init__(self, settings: BeltSettings, now_ns: int) -> None:
        self._encoder_mm = settings.encoder_mm
        self._mm_per_ns = settings.speed_mm_s / 1e9
        self._start_ns = now_ns
        self._pulses = 0
        self._pulse_ns = now_ns

    @property
    def resolution_mm(self) -> float:
        return self._encoder_mm or 0

    def count_pulse(self, time_ns: int) -> None:
        self._pulses += 1
        self._pulse_ns = time_ns

    def position_mm(self, time_ns: int) -> float:
        if self._encoder_mm:
            return self._pulses * self._encoder_mm
        return (time_ns - self._start_ns) * self._mm_per_ns

    def farthest_mm(self, duration_ns: int) -> float:
        return duration_ns * self._mm_per_ns

    def due_ns(self, position_mm: float) -> int | None:
        """When the belt will have got there. None with an encoder, since the belt may change speed."""
        return None if self._encoder_mm else self.reached_ns(position_mm)

    def reached_ns(self, position_mm: float) -> int:
        """When the belt got to a position that it has only just passed."""
        if self._encoder_mm:
            return self._pulse_ns
        return self._start_ns + int(position_mm / self._mm_per_ns) + 2  # past it, whatever the rounding
