import numpy as np
import pytest

from edge.services.drift import Drift
from models.recipe import Manifest
from models.verdict import Verdict

MANIFEST = Manifest(kind="dots", shape=(1, 1, 1), depth="uint8", good_score=0.5)


def warnings_along(scores, lights):
    drift = Drift(MANIFEST)
    for score, light in zip(scores, lights, strict=True):
        if score < 1:
            drift.observe(Verdict(score, light=light))
        yield {code for code, active in drift.warnings().items() if active}


def test_a_steady_line_never_warns():
    rng = np.random.default_rng(1)
    assert not any(warnings_along(rng.normal(0.5, 0.15, 3000), rng.normal(1, 0.05, 3000)))


def test_rising_scores_warn_before_the_first_reject():
    scores = np.random.default_rng(2).normal(np.linspace(0.5, 1, 3000), 0.08)
    warned = [bool(codes) for codes in warnings_along(scores, [None] * 3000)]
    assert warned.index(True) < np.argmax(scores >= 1)
    assert all(warned[warned.index(True) :])


@pytest.mark.parametrize("light", [0.85, 1.15])
def test_a_changed_lamp_warns_until_it_is_put_right(light):
    warnings = list(warnings_along([0.5] * 600, [light] * 300 + [1] * 300))
    assert (warnings[0], warnings[299], warnings[-1]) == (set(), {"light_drift"}, set())


def test_the_worst_of_several_views_is_no_drift():
    rng = np.random.default_rng(0)
    drift = Drift(MANIFEST.model_copy(update={"good_score": 0.6}), views=3)
    for _ in range(400):
        drift.observe(Verdict(rng.uniform(0.3, 0.9, 3).max()))
    assert abs(drift.score_drift) < 0.1
