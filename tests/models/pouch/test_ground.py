"""Marks between the pieces, painted on the simulated pouch's white label."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from models.face.outline import ANGLES
from tests.models.pouch.pharmacy import inspector, pouch

X, Y, RADIUS = 52, 170, 12
PIECE = (np.column_stack([np.cos(ANGLES), np.sin(ANGLES)]) * RADIUS + (X, Y)).astype(np.float32)


@pytest.fixture
def scene():
    return inspector().model.frame(pouch()).scene


def foreign(scene, pieces=(), cover=0.0, ground=None):
    model = inspector().model
    cover = np.full(scene.shape[:2], cover, np.float32)
    return list((ground or model.ground).foreign(scene, cover, model.backdrop, model.svms, pieces))


def test_a_hair_that_lies_in_a_tablets_shadow_is_foreign_and_a_deep_shadow_is_not(scene):
    rows, columns = np.ogrid[: scene.shape[0], : scene.shape[1]]
    outside = np.hypot(rows - Y, columns - X) - RADIUS
    scene *= 1 - (0.6 * np.exp(-outside.clip(0) / 1.5) * (outside > 0))[..., None].astype(np.float32)
    assert not foreign(scene, [PIECE])
    hair = cv2.ellipse(np.zeros(scene.shape[:2], np.float32), (X, Y), (RADIUS + 5,) * 2, 0, 20, 160, 0.6)
    assert foreign(scene * (1 - hair[..., None]), [PIECE])


def test_a_mark_among_print_is_foreign_if_it_seems_solid_though_too_little_to_be_traced(scene):
    ground = inspector().model.ground
    printed = replace(ground, depths=ground.depths + np.inf, extents=ground.extents.clip(20))
    scene[Y - 5 : Y + 6 : 3, X - 5 : X + 6] *= 0.3
    assert not foreign(scene, ground=printed)
    ((_, outline),) = foreign(scene, cover=0.3, ground=printed)
    assert cv2.pointPolygonTest(outline, (X, Y), False) > 0
