from dataclasses import replace

import cv2
import numpy as np
import pytest

from models.pouch.backdrop import Backdrop
from models.pouch.creases import creases_among
from models.pouch.veils import like_the_print
from tools.teach.pouch.tracing import Traced, print_lies_over

SHAPE = (100, 120)
OUTLINE = cv2.ellipse2Poly((60, 50), (28, 28), 0, 0, 360, 5).astype(np.float32)
BODY = cv2.fillPoly(np.zeros(SHAPE, np.uint8), [OUTLINE.astype(np.int32)], 1)
FILM = np.full((*SHAPE, 3), 0.2, np.float32)
SCENE = np.where(BODY[..., None], np.float32([0.7, 0.4, 0.3]), FILM)
BACKDROP = Backdrop(np.ones(3), FILM, np.eye(3, dtype=np.float32), np.ones(SHAPE, np.float32), np.array([True]))


@pytest.mark.parametrize(
    ("left", "right", "brightness", "excused"),
    [
        pytest.param(33, 100, 0.1, True, id="runs on over the film"),
        pytest.param(62, 87, 0.1, True, id="ends halfway"),
        pytest.param(33, 87, 0.1, False, id="a break, from rim to rim"),
        pytest.param(62, 87, -0.1, False, id="a dark crack"),
        pytest.param(53, 67, 0.1, False, id="a character"),
    ],
)
def test_an_untaught_line_is_excused_only_as_a_crease(left, right, brightness, excused):
    line = cv2.line(np.zeros(SHAPE, np.float32), (left, 50), (right, 50), 1, 2)
    marks = (line > 0) & (cv2.erode(BODY, None, iterations=3) > 0)
    glare = creases_among(marks, SCENE + brightness * line[..., None], BACKDROP, BODY.astype(np.float32), OUTLINE)
    assert glare[marks].mean() == excused


def test_a_letter_that_the_network_missed_is_hidden_and_the_imprint_beside_it_is_not():
    scene, overlay = SCENE.copy(), np.zeros(SHAPE, np.float32)
    scene[35:45, 45:75:5] = scene[35:45, 46:75:5] = 0.75
    scene[47:55, 55:57] *= 0.7
    overlay[34:46, 43:68] = 1
    hidden = like_the_print(scene, overlay, BODY > 0)
    assert hidden[35:45, 70:72].all()
    assert not hidden[48:55, 55:57].any()


@pytest.mark.parametrize(
    ("film", "ink", "on_tablet", "over"),
    [(0.8, 0.1, 0, False), (0.8, 0.1, 0.15, False), (0.8, 0.1, 1, True), (0.1, 0.6, 0, True)],
)
def test_one_tablet_shows_that_dark_print_lies_behind_it_though_it_has_an_imprint(film, ink, on_tablet, over):
    """Pale print may be lost on a white tablet, so that takes more of them."""
    printed = np.zeros(SHAPE, np.float32)
    printed[20:50] = 1
    letters = printed * (np.arange(SHAPE[1]) % 6 < 2) * np.where(BODY, on_tablet, 1)
    scene = np.where(BODY, 0.9, film) * (1 - letters) + ink * letters
    backdrop = replace(BACKDROP, empty=np.full_like(FILM, film), variability=1 + 5 * printed)
    traced = Traced("7", np.dstack([scene] * 3), OUTLINE, np.zeros(2), 0)
    assert print_lies_over(backdrop, [traced]) == over
