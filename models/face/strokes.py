"""Where one face has a stroke that the other lacks, as a 6 has beside a 5."""

import cv2
import numpy as np

from models.arrays import Floats, Mask
from models.face.registration import STEP_AROUND, Imprint

CHARACTER_STEPS, STROKE_STEPS = 15, 2.5  # the side of a character, and the standard deviation of a stroke's window
STIFFNESS = 0.1  # of the gradients' energy: keeps a straight stroke from sliding along itself
# The mean square of difference in the worst place. The limit was chosen on real faces, each set against another
# tablet of its product. It is lower where the other characters match closely, by the median of theirs.
STROKE_LIMIT, CLOSE_LIMIT, LIMIT_GROWTH = 0.42, 0.28, 2
MOST_FADING, FAINT_MARKS = 0.5, 0.03  # how much fainter or bolder a character may be, and a mean square that is none
USUAL_SHARE = 0.6  # of the limit: what wear and light leave


def eased(seen: Floats, taught: Floats, window: int) -> Floats:
    """Moved by up to a place towards the taught image, by one step of Lucas and Kanade's optical flow."""
    x, y = (cv2.Sobel(taught, -1, *order, ksize=1, scale=0.5) for order in ((1, 0), (0, 1)))
    errors = seen - taught
    xx, xy, yy, along, down = (
        cv2.blur(each, (window, window)) for each in (x * x, x * y, y * y, x * errors, y * errors)
    )
    ridge = STIFFNESS * (xx + yy) + np.float32(1e-4)
    xx, yy = xx + ridge, yy + ridge
    flow = np.array([xx * down - xy * along, yy * along - xy * down]) / (xx * yy - xy * xy)
    rows, columns = np.indices(seen.shape, np.float32) - flow.clip(-1, 1)
    return cv2.remap(seen, columns, rows, cv2.INTER_CUBIC)


def stroke_mismatch(seen: Imprint, taught: Imprint, characters: Mask, worth: Floats, scale: float) -> float:
    """1 at `scale` times the usual limit. Below 1, on coarse cells, a wrong character looks like a faded one."""
    shown = cv2.erode((seen.weights * taught.weights > 0.5).view(np.uint8), STEP_AROUND, iterations=2) > 0
    if not (judged := shown & (cv2.dilate(characters.view(np.uint8), STEP_AROUND, iterations=2) > 0)).any():
        return 0
    left, top, width, height = cv2.boundingRect(cv2.dilate(judged.view(np.uint8), STEP_AROUND, iterations=4))
    box = np.s_[top : top + height, left : left + width]
    errors = _errors(seen.mean[box], taught.mean[box], MOST_FADING * min(scale, 1) ** 4) * judged[box]
    squares = cv2.GaussianBlur(errors * errors, (0, 0), STROKE_STEPS)
    if (worst := float((squares * worth[box]).max()) / scale) < USUAL_SHARE * CLOSE_LIMIT:
        return 0
    limit = min(STROKE_LIMIT, CLOSE_LIMIT + LIMIT_GROWTH * np.median(squares[judged[box]]))
    return max(0, float(worst / limit) - USUAL_SHARE) / (1 - USUAL_SHARE)


def _errors(seen: Floats, taught: Floats, fading: float) -> Floats:
    """Once each character is in its place, and at its taught strength."""
    errors = eased(seen, taught, CHARACTER_STEPS) - taught
    excess, marks = (cv2.blur(each * taught, (CHARACTER_STEPS,) * 2) for each in (errors, taught))
    return np.asarray(errors - taught * (excess / (marks + FAINT_MARKS)).clip(-fading, fading))
