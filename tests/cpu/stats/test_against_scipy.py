import math

import numpy as np
import pytest
from scipy import optimize, stats

from servegate._compare.stats.flips import drop_bound, fewest_losses, mcnemar_p
from servegate._compare.stats.holm import holm_level
from servegate._compare.stats.ratios import paired_ratio, predicted_ratio, welch_p
from servegate._compare.stats.student import t_critical, t_tail


@pytest.mark.parametrize("df", [1, 1.7, 2, 5, 29, 400, 20_000])
def test_student_t(df):
    for t in (-40, -2, -1e-6, 0, 0.3, 1.7, 1.8, 6, 300):
        assert t_tail(t, df) == pytest.approx(stats.t.sf(t, df), rel=1e-8, abs=1e-300)
    assert t_critical(df) == pytest.approx(stats.t.isf(0.05, df))


@pytest.mark.parametrize(
    ("lost", "gained"), [(1, 0), (0, 4), (3, 1), (12, 0), (40, 25), (990, 900)]
)
def test_mcnemar(lost, gained):
    exact = stats.binomtest(lost, lost + gained, alternative="greater").pvalue
    assert mcnemar_p(lost, gained) == pytest.approx(exact)


def test_the_fewest_losses_that_fail():
    assert [fewest_losses(gained) for gained in (0, 1, 2)] == [5, 7, 9]
    assert mcnemar_p(0, 0) == 1


@pytest.mark.parametrize(
    ("lost", "gained", "items"), [(0, 0, 100), (3, 1, 100), (12, 0, 100), (2, 9, 40), (0, 6, 30)]
)
def test_tango_against_a_numerical_likelihood(lost, gained, items):
    """scipy has no Tango interval, so its optimiser stands in for the closed form."""

    def score(drop):
        def misfit(gain):
            shares = np.clip([gain + drop, gain, 1 - 2 * gain - drop], 1e-300, 1)
            return -np.dot([lost, gained, items - lost - gained], np.log(shares))

        bounds = (max(0, -drop), (1 - drop) / 2)
        gain = optimize.minimize_scalar(misfit, bounds=bounds, options={"xatol": 1e-12}).x
        return (lost - gained - items * drop) / math.sqrt(items * (2 * gain + drop - drop**2))

    start = (lost - gained) / items + 1e-6
    expected = optimize.brentq(lambda drop: score(drop) + stats.norm.isf(0.05), start, 0.99)
    assert drop_bound(lost, gained, items) == pytest.approx(expected, abs=1e-6)


def test_tango_at_the_ends():
    assert drop_bound(10, 0, 10) == 1
    assert -1 < drop_bound(0, 10, 10) < 0


def test_paired_ratio():
    before, after = [10, 11, 9.5, 10.4, 12, 9], [11, 13, 10, 12.5, 12.2, 10.8]
    test = stats.ttest_rel(np.log(after), np.log(before), alternative="greater")
    ratio = paired_ratio(before, after)
    assert ratio.p == pytest.approx(test.pvalue)
    assert ratio.low == pytest.approx(math.exp(test.confidence_interval().low))
    assert ratio.inverse().high == pytest.approx(paired_ratio(after, before).high)


def test_a_prediction_is_a_pooled_test_with_one_new_sample():
    stored = [100, 104, 97, 101]
    test = stats.ttest_ind([math.log(112)], np.log(stored), alternative="less")
    ratio = predicted_ratio(stored, 112)
    assert 1 - ratio.p == pytest.approx(test.pvalue)
    assert ratio.high == pytest.approx(math.exp(test.confidence_interval().high))


def test_rounds_with_no_scatter():
    assert paired_ratio([1, 1], [2, 2]).p == 0
    assert paired_ratio([1, 1], [1, 1]).p == 1
    assert predicted_ratio([5, 5], 5.05, least_noise=0.01).p > 0.05


def test_welch():
    test = stats.ttest_ind_from_stats(30, 4, 12, 25, 9, 40, equal_var=False)
    assert welch_p((30, 4, 12), (25, 9, 40)) == pytest.approx(test.pvalue)
    assert (welch_p((8, 0, 4), (8, 0, 4)), welch_p((8, 0, 4), (4, 0, 4))) == (1, 0)


def test_holm_rejects_what_its_adjusted_p_values_reject():
    random = np.random.default_rng(1)
    for _ in range(300):
        p = np.sort(random.uniform(0, 0.08, size=random.integers(1, 7)))
        adjusted = np.maximum.accumulate(p * np.arange(len(p), 0, -1))
        assert list(p <= holm_level(list(p))) == list(adjusted <= 0.05)
