"""Chooses what is kept of each part: a compact picture, its full captures, both or neither."""

import threading
from collections import OrderedDict, deque
from collections.abc import Callable, Sequence
from pathlib import Path

from edge.contracts.activity import Activity
from edge.contracts.outcome import CapturesSaved, PictureKind, picture_stem
from edge.inspection.capture_writer import CaptureWriter, WriteView
from edge.inspection.compact import write_pouch_picture, write_reject_picture
from hw.images import write_image
from models.verdict import Capture, Verdict

FULL_REST_RATIO = 3  # holds the writing of full captures to a quarter of a core
PASSES_HELD_BYTES = 64 * 2**20  # more than lie between the camera and the actuator
GATE_REJECTS_REMEMBERED = 1000


class Archive:
    """Any thread may call."""

    def __init__(self, folder: Path, keep_one_pass_in: int, report: Callable[[CapturesSaved], None]) -> None:
        self._folder, self._keep_one_pass_in, self._report = folder, keep_one_pass_in, report
        self._full, self._compact = CaptureWriter(FULL_REST_RATIO), CaptureWriter(rest_ratio=0)
        self._lock = threading.Lock()
        self._passes = 0
        self._held: OrderedDict[str, Sequence[Capture]] = OrderedDict()
        """Passes that the gate may yet reject."""

        self._gate_rejects: deque[str] = deque(maxlen=GATE_REJECTS_REMEMBERED)

    def keep(self, part: str, activity: Activity, captures: Sequence[Capture], verdict: Verdict, pouch: bool) -> None:
        if activity.collect and "moved" not in verdict.reasons:
            self._full.write(write_image, activity.collect / part, captures, lambda _: None, needed=False)
        if activity.mode not in ("batch", "challenge"):
            return
        wrong = not verdict.passed or activity.mode == "challenge"
        if pouch:
            self._write(self._compact, write_pouch_picture, part, "pouch", captures, pouch, needed=True)
        elif wrong or self._hold(part, captures):
            self._write(self._compact, write_reject_picture, part, "small", captures)
        if wrong or pouch or self._samples_this_pass():
            kind: PictureKind = "reject" if wrong else "pass"
            self._write(self._full, write_image, part, kind, captures, pouch, needed=pouch and wrong)

    def gate_rejected(self, part: str) -> None:
        with self._lock:
            self._gate_rejects.append(part)
            captures = self._held.pop(part, None)
        if captures:
            self._write(self._compact, write_reject_picture, part, "small", captures)

    def close(self) -> None:
        self._compact.close()
        self._full.close()

    def _hold(self, part: str, captures: Sequence[Capture]) -> bool:
        """Returns whether the gate has rejected it already."""
        with self._lock:
            if part in self._gate_rejects:
                return True
            self._held[part] = captures
            while len(self._held) > max(PASSES_HELD_BYTES // sum(capture.nbytes for capture in captures), 2):
                self._held.popitem(last=False)
        return False

    def _samples_this_pass(self) -> bool:
        with self._lock:
            self._passes += 1
            return (self._passes - 1) % self._keep_one_pass_in == 0

    def _write(
        self,
        writer: CaptureWriter,
        write_view: WriteView,
        part: str,
        kind: PictureKind,
        captures: Sequence[Capture],
        pouch: bool = False,
        needed: bool = False,
    ) -> None:
        stem = picture_stem(self._folder, part, kind)
        writer.write(
            write_view, stem, captures, lambda files: self._report(CapturesSaved(part, files, kind, pouch)), needed
        )
