"""Makes a Pi's image processor treat every frame alike, whatever it shows."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

INSTALLED = (Path("/usr/share/libcamera/ipa"), Path("/usr/local/share/libcamera/ipa"))  # the later one wins
GAMMA = 2.2
FULL_SCALE = 65535
CURVE_STEP = 512  # the finest that either Pi's processor resolves


def write_fixed_tunings(processor: str, folder: Path) -> None:
    """A copy of each sensor's tuning, laid out for LIBCAMERA_IPA_CONFIG_PATH.

    libcamera reads a tuning once, as it starts, and says which sensors there are only afterwards.
    """
    (copies := folder / "rpi" / processor).mkdir(parents=True)
    for root in INSTALLED:
        for path in (root / "rpi" / processor).glob("*.json"):
            with suppress(ValueError):  # another sensor's broken file must not stop this one
                tuning = json.loads(path.read_bytes())
                for algorithm in tuning.get("algorithms", [tuning]):
                    _fix(algorithm)
                (copies / path.name).write_text(json.dumps(tuning))


def _fix(algorithm: dict[str, Any]) -> None:
    if "rpi.contrast" in algorithm:
        # Under a power law, and no other curve, a ratio to the white reference is the same in any light.
        levels = (*range(0, FULL_SCALE, CURVE_STEP), FULL_SCALE)
        points = [(level, round(FULL_SCALE * (level / FULL_SCALE) ** (1 / GAMMA))) for level in levels]
        algorithm["rpi.contrast"] = {"ce_enable": 0, "gamma_curve": [number for point in points for number in point]}
    if "rpi.alsc" in algorithm:
        algorithm["rpi.alsc"]["n_iter"] = 0  # or lens shading would be fitted to the parts' own colours
