import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest, mannwhitneyu, norm

from tools.evaluate.metrics import auroc, auroc_interval, rate_interval, separation, trade_off
from tools.reports.wording import percent

SCORES = st.lists(st.sampled_from([0, 0.5, 1, 2, 7, math.inf]), min_size=1, max_size=12)


@given(SCORES, SCORES)
def test_auroc_is_the_rank_statistic_and_the_area_under_the_trade_off(good, bad):
    rejected, caught = trade_off(good, bad)
    area = (np.diff(rejected) * (caught[1:] + caught[:-1]) / 2).sum()
    ranks = mannwhitneyu(np.minimum(bad, 9), np.minimum(good, 9)).statistic / len(good) / len(bad)
    assert auroc(good, bad) == pytest.approx(area) == ranks


@pytest.mark.parametrize(("hits", "total"), [(0, 1), (1, 1), (0, 300), (3, 40), (299, 300), (700, 20_000)])
def test_a_rate_has_the_exact_binomial_interval(hits, total):
    assert rate_interval(hits, total) == pytest.approx(tuple(binomtest(hits, total).proportion_ci()), abs=1e-7)


@pytest.mark.parametrize("shift", [0.5, 2, 3])
def test_the_auroc_interval_holds_the_true_value_about_as_often_as_it_claims(shift):
    rng, true = np.random.default_rng(0), norm.cdf(shift / math.sqrt(2))
    intervals = [auroc_interval(rng.normal(0, 1, 40), rng.normal(shift, 1, 30)) for _ in range(400)]
    assert 0.93 <= np.mean([low <= true <= high for low, high in intervals]) <= 0.995


def test_few_parts_that_separate_fully_prove_little():
    assert auroc_interval([0] * 3, [1] * 3)[0] < 0.6 < 0.98 < auroc_interval([0] * 300, [1] * 300)[0] < 1


def test_separation_is_the_distance_of_the_means_in_mean_standard_deviations():
    assert separation([0, 2], [6, 12]) == 8 / 2
    assert (separation([1], [1]), separation([1], [2])) == (0, math.inf)


def test_one_miss_never_reads_as_none():
    assert [percent(rate) for rate in (0, 0.0002, 0.125, 0.9998, 1)] == ["0.0%", "0.02%", "12.5%", "99.98%", "100.0%"]
