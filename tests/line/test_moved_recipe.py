"""A recipe that was taught on one calibrated station works on another, with other lamps and another lens."""

import numpy as np

from hw.calibration import Optics
from hw.sim.pouches import WIDTH_MM, Pharmacy
from models.inspector import Inspector
from tests.hw.rigs import Rig
from tools.teach.pouch import teach_tablets

MM_PER_PX, CROP = 0.25, [0, 0, 320, 240]


def station(seed, zoom):
    rig = Rig(seed, (240, 320, 6), zoom=zoom)
    optics = Optics(rig.calibrate(WIDTH_MM), rig.shape, MM_PER_PX, CROP)
    return lambda scene: optics.correct(rig.photograph(scene / 65535))


def test_a_pouch_recipe_moves_between_calibrated_stations_and_not_to_an_uncalibrated_one():
    pharmacy, rng = Pharmacy(types=5), np.random.default_rng(0)
    first, second, uncalibrated = station(1, zoom=1.1), station(2, zoom=1.3), Rig(2, (240, 320, 6))
    library = {item: list(map(first, pharmacy.library(rng, drug, 4))) for item, drug in pharmacy.drugs.items()}
    inspector = Inspector(teach_tablets(library, [first(pharmacy.empty(rng)) for _ in range(8)], {}, quick=True))

    def scores(camera, pouches):
        verdicts = (inspector.inspect([camera(pouch.captures[0])], pouch.order) for pouch in pouches)
        return np.array([np.inf if verdict.score is None else verdict.score for verdict in verdicts])

    right = [pharmacy.specimen(rng, "12345678") for _ in range(40)]
    wrong = [pharmacy.specimen(rng, "12345678", error) for error in ("missing", "extra", "swapped", "lookalike")]
    at_home, moved = scores(first, right), scores(second, right)
    # The cameras' noise alone changes a few verdicts, so the scores show more finely whether the two agree.
    assert np.sum((at_home < 1) & (moved < 1) & (np.abs(at_home - moved) < 0.1)) >= 30
    assert all(scores(second, wrong) >= 1)
    assert np.sum(scores(lambda scene: uncalibrated.photograph(scene / 65535), right) < 1) <= 10
