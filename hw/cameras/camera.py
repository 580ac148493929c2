"""A camera that finds frames by when they were exposed, and reopens itself."""

import logging
import math
import threading
import time
from collections import deque
from collections.abc import Callable

from hw.cameras.seam import Driver, Frame
from hw.errors import HardwareError
from hw.images import Pixels

BUFFER_BYTES = 256 * 2**20  # over a second of a 1.6-megapixel monochrome camera at 60 frames/s
POLL_S = 0.1
STALL_S = 2.0
SILENT_WINDOWS = 3  # fewer are lost frames, which cost only their own parts
REOPEN_PAUSE_S = 0.5
SAMPLED_PIXELS = 2000
NO_FRAMES = "It gives no whole frames. Check its cable and its trigger."

log = logging.getLogger(__name__)


class Camera:
    def __init__(self, open_driver: Callable[[], Driver], delivery_ms: float) -> None:
        self._open_driver = open_driver
        self._delivery_ns = round(delivery_ms * 1e6)
        self._stall_ns = round(STALL_S * 1e9) + self._delivery_ns
        driver = open_driver()
        self.shape = driver.shape
        self._frames: deque[Frame] = deque()
        self._arrival = threading.Condition()
        self._closing = threading.Event()
        self._reopening = False
        self._silent_windows = 0
        self._newest_ns = 0
        self._opened_ns = self._alive_ns = time.monotonic_ns()
        self._reader = threading.Thread(target=self._keep_reading, args=[driver], name="camera", daemon=True)
        self._reader.start()

    @property
    def away(self) -> bool:
        """Stalled, unplugged, or silent although triggered. It is being reopened."""
        stalled = time.monotonic_ns() - self._alive_ns > self._stall_ns  # even if the driver never returns
        return self._reopening or stalled or self._silent_windows >= SILENT_WINDOWS

    def frame_exposed_between(self, start_ns: int, end_ns: int) -> Frame | None:
        """Waits for the frame only while it could still come. Ask for windows in rising order."""
        with self._arrival:
            self._arrival.wait_for(
                lambda: self._newest_ns >= start_ns or self._reopening,
                (end_ns + self._delivery_ns - time.monotonic_ns()) / 1e9,
            )
            while self._frames and self._frames[0].start_ns < start_ns:
                self._frames.popleft()
            if self._frames and self._frames[0].end_ns <= end_ns:
                return self._frames.popleft()
            if self._newest_ns < start_ns and self._opened_ns < start_ns:
                self._silent_windows += 1
            return None

    def close(self) -> None:
        self._closing.set()
        self._reader.join(STALL_S)

    def _keep_reading(self, first: Driver) -> None:
        driver: Driver | None = first
        last_cause = ""
        while driver or not self._closing.wait(REOPEN_PAUSE_S):
            try:
                driver = driver or self._open_driver()
                self._read(driver)
            except Exception as error:  # whatever a camera's library raises, the remedy is to open it again
                with self._arrival:
                    self._reopening = True
                    self._arrival.notify_all()
                if str(error) != last_cause:
                    log.warning("Reopening the camera. %s", error)
                last_cause = str(error)
            if driver:
                _close(driver)
                driver = None

    def _read(self, driver: Driver) -> None:
        """Returns when the camera is closed."""
        if driver.shape != self.shape:
            raise HardwareError(f"Its frames are now {driver.shape}, not {self.shape}. Connect the same camera.")
        with self._arrival:
            self._opened_ns = self._alive_ns = time.monotonic_ns()
            self._silent_windows = 0
            self._reopening &= driver.free_running  # which proves itself with its next frame
        previous, trouble = b"", NO_FRAMES
        while not self._closing.is_set():
            frame = driver.next_frame(POLL_S)
            now_ns = time.monotonic_ns()
            if frame and not self._newest_ns < frame.start_ns < now_ns + self._delivery_ns:
                trouble = "Its frames come, but are not dated by this computer's clock. Run `pillsight-station doctor`."
            elif frame:
                sample = _sample(frame.pixels)
                if sample and sample == previous:
                    trouble = "It repeats one picture. Switch it off and on, and turn off any test pattern."
                else:
                    self._keep(frame, now_ns)
                    trouble = NO_FRAMES
                previous = sample
            if not driver.free_running:
                self._alive_ns = now_ns
            if now_ns - self._alive_ns > self._stall_ns or self._silent_windows >= SILENT_WINDOWS:
                raise HardwareError(trouble)

    def _keep(self, frame: Frame, now_ns: int) -> None:
        with self._arrival:
            self._frames.append(frame)
            if len(self._frames) * frame.pixels.nbytes > BUFFER_BYTES:
                self._frames.popleft()
            self._newest_ns, self._alive_ns = frame.start_ns, now_ns
            self._silent_windows, self._reopening = 0, False
            self._arrival.notify_all()


def _close(driver: Driver) -> None:
    try:
        driver.close()
    except Exception as error:
        log.warning("The camera did not close cleanly. %s", error)


def _sample(pixels: Pixels) -> bytes:
    """Noise makes this differ between any two exposures. Empty for a frame clipped to one level, as in the dark."""
    height, width, bands = pixels.shape
    stride = height * width // SAMPLED_PIXELS + 1
    while math.gcd(stride, width) > 1:  # so as to visit every column
        stride += 1
    sample = pixels.reshape(-1, bands)[::stride]
    return b"" if sample.min() == sample.max() else sample.tobytes()
