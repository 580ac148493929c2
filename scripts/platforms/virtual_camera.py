"""Importing this lets real picamera2 drive libcamera's virtual pipeline. Running it describes that camera.

The pipeline has no raw stream, no exposure or colour controls, and no use for a Pi's memory heap or display.
"""

import json
import sys
from pathlib import Path
from types import ModuleType

WIDTH, HEIGHT = 320, 180
SIZES = [(WIDTH, HEIGHT), (480, 360)]  # for the contract suite, and for the capsule recipe
FRAMES = 7


def describe(folder: Path) -> str:
    """Red frames, each with its own noise, as a live camera's have."""
    import cv2
    import numpy as np

    rng = np.random.default_rng(0)
    for number in range(FRAMES):
        cv2.imwrite(str(folder / f"{number}.jpg"), rng.normal((30, 30, 220), 4, (HEIGHT, WIDTH, 3)).astype(np.uint8))
    formats = [{"width": width, "height": height, "frame_rates": [5, 30]} for width, height in SIZES]
    return json.dumps({"Virtual0": {"supported_formats": formats, "frames": {"path": str(folder)}}})


def supply_what_is_lacking() -> None:
    display = sys.modules["pykms"] = ModuleType("pykms")
    display.PixelFormat = type("Formats", (), {"__getattr__": lambda _, name: name})()

    import picamera2
    from picamera2.allocators import Allocator, LibcameraAllocator

    picamera2.picamera2.DmaAllocator = Allocator
    fixed = {}

    class VirtualPicamera2(picamera2.Picamera2):
        def __init__(self, number):
            super().__init__(number)
            self.allocator = LibcameraAllocator(self.camera)

        def _get_raw_modes(self):
            return [{"format": "NV12", "size": (WIDTH, HEIGHT)}]

        def configure(self, config):
            super().configure(config)
            names = ("AeEnable", "AwbEnable", "ColourGains", "ExposureTime", "AnalogueGain", "NoiseReductionMode")
            self._claimed = dict.fromkeys((*names, "Sharpness"), (0, 0, 0))

        @property
        def camera_controls(self):
            return super().camera_controls | vars(self).get("_claimed", {})

        def set_controls(self, controls):
            fixed.update(controls)

    metadata = picamera2.CompletedRequest.get_metadata
    picamera2.CompletedRequest.get_metadata = lambda request: fixed | metadata(request)
    picamera2.Picamera2 = VirtualPicamera2


if __name__ == "__main__":
    print(describe(Path(sys.argv[1])))
else:
    supply_what_is_lacking()
