"""How often the dice blame a fair sampler, and how large a fault they see."""

import numpy as np
import pytest
from scipy.stats import binom

from servegate._checks.sampling._dice import DICE, LEVEL, allowed, chances, could_be, rounds
from servegate._compare.stats.binomial import at_most

APIS = ("chat", "completion", "responses", "messages")
CHAT = {one.name: one for one in rounds("chat")}


def alarms(one, true, runs):
    """The share of seeded runs in which throws from `true` are blamed."""
    throws = np.random.default_rng(1).multinomial(one.requests * one.throws, [*true.values()], runs)
    ways = [expected for _, expected in allowed(one.settings)]
    counts = (dict(zip(true, map(int, row), strict=True)) for row in throws)
    return sum(not any(could_be(c, expected) for expected in ways) for c in counts) / runs


@pytest.mark.parametrize(
    ("count", "trials", "chance"), [(0, 64, 0.375), (230, 768, 0.38), (5, 5, 0.1)]
)
def test_the_tail_is_exact(count, trials, chance):
    assert at_most(count, trials, chance) == pytest.approx(binom.cdf(count, trials, chance))


def test_the_false_alarm_rate_of_a_run_is_bounded():
    most = [max(len(c) for _, c in allowed(one.settings)) for api in APIS for one in rounds(api)]
    assert sum(2 * faces * LEVEL for faces in most if faces > 1) <= 1e-5


def test_fair_dice_are_never_blamed_in_simulation():
    for one in (*rounds("chat"), *rounds("completion")):
        for _, true in allowed(one.settings):
            assert alarms(one, true, 200) == 0, one.name


@pytest.mark.parametrize(
    ("name", "really", "least"),
    [
        ("cold", {}, 0.99),
        ("hot", {}, 0.85),
        ("cold", {"temperature": 0.25}, 0.99),
        ("hot", {"temperature": 0.5}, 0.99),
        ("top_k", {"top_k": 1}, 1),
        ("top_k", {"top_k": 3}, 1),
        ("top_p", {"top_p": 0.5}, 1),
        ("top_p", {}, 1),
        ("min_p", {}, 1),
    ],
)
def test_a_wrong_setting_is_seen(name, really, least):
    assert alarms(CHAT[name], chances(really, [*really]), 200) >= least


def test_the_distributions_are_those_worked_out_by_hand():
    red, green, *_ = DICE
    assert chances({"top_p": 0.7}, ["top_p"]) == pytest.approx({red: 5 / 8, green: 3 / 8})
    both = {"temperature": 0.5, "top_p": 0.6}
    assert [c for _, c in allowed(both, ["temperature", "min_p", "top_p"])] == [{red: 1}]
    assert chances(both, ["top_p", "temperature"])[green] == pytest.approx(9 / 34)
