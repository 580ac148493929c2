import numpy as np
import pytest

from hw.sim.capsules import DEFECTS, CapsuleProduct


def test_a_seed_gives_the_same_capsule_and_its_views_differ():
    first, second = (CapsuleProduct(3).specimen(np.random.default_rng(5), "crack", views=3) for _ in range(2))
    assert np.array_equal(first.captures, second.captures)
    assert first.defect == "crack"
    assert [(each.shape, each.dtype) for each in first.captures] == [((360, 480, 3), np.uint8)] * 3
    assert not np.array_equal(first.captures[0], first.captures[1])


def test_an_unknown_defect_is_an_error_and_not_a_good_capsule():
    assert "melted" not in DEFECTS
    with pytest.raises(ValueError, match="melted"):
        CapsuleProduct().specimen(np.random.default_rng(0), "melted")
