"""The camera above the simulated line. What it sees is replayed or rendered, as the line's feed has it."""

import select
from collections import deque

import numpy as np

from hw.cameras.seam import Frame
from hw.errors import HardwareError
from hw.sim.wire import Wire


class SimulatedCamera:
    free_running = False

    def __init__(self, port: int, product: str | None, exposure_us: int) -> None:
        self._exposure_ns = exposure_us * 1000
        self._wire = Wire.to_line(port, "camera", product)
        self._exposed = deque(self._wire.wait())
        self._frames = 0
        answer, detail = self._exposed.popleft()
        if answer != "shape":
            self.close()
            raise HardwareError(detail)
        self.shape: tuple[int, int, int] = tuple(detail)

    def next_frame(self, timeout_s: float) -> Frame | None:
        if not self._exposed and select.select([self._wire], [], [], timeout_s)[0]:
            self._exposed += self._wire.receive()
        if not self._exposed:
            return None
        time_ns, file, band, lit = self._exposed.popleft()
        try:
            pixels = np.load(file)
        except FileNotFoundError:  # so old that the line has let it go
            return None
        if band is not None:
            pixels = pixels[..., band : band + 1].copy()
        if not lit:
            pixels[:] = 0
        self._frames += 1
        pixels[0, 0, 0] ^= self._frames % 8  # a trace of noise: two equal frames would mean a frozen camera
        return Frame(pixels, time_ns, time_ns + self._exposure_ns)

    def close(self) -> None:
        self._wire.close()
