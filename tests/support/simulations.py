"""Seeded simulations of the verdicts on assumed noise. Each gives the share of each outcome."""

import functools
from collections import Counter

import numpy as np

from servegate._compare.baseline import accepted_case
from servegate._compare.noisy import accuracy_comparison, gather, timing_comparison
from servegate._compare.second_sample import is_narrow
from servegate._compare.stats.flips import mcnemar_p
from servegate._compare.stats.ratios import paired_ratio, predicted_ratio
from servegate._compare.stats.shifts import find_shifts
from servegate._records.finding import Scope, overall
from support.runs import suite

MARGIN = 0.10
NOISE = 0.047


def accuracy_fails(flips, drop, comparisons, items=100):
    """`flips` of the answers change by chance, half each way; `drop` more of them are lost."""
    shares = [flips / 2 + drop, flips / 2, 1 - flips - drop]
    counts = np.random.default_rng(0).multinomial(items, shares, size=comparisons).tolist()
    p = functools.cache(mcnemar_p)
    return np.mean([p(lost, gained) <= 0.05 for lost, gained, _ in counts])


@functools.cache
def _suite_fails(lost, gained, again):
    """The product's own verdict on these flips. `again` are those of a second sample, or None."""

    def right(lost, gained):
        return set(range(lost, 50 + gained))

    ids = again and [f"q{number:03}" for number in right(*again)]
    old, new = (
        accepted_case([(suite(right(0, 0)), None)]),
        suite(right(lost, gained), right_again=ids),
    )
    return overall(gather([accuracy_comparison(old, new, MARGIN, "")])[0]) == "fail"


def fleet_fails(flips, drop, nights, *, models=18, confirm=True, items=100):
    """Whether each model fails on each night, as an array of that shape.

    An unsteady item is right in half of all runs, so twice `flips` of the items are unsteady. Both
    samples of a night meet the same baseline, and share its luck. `drop` of the items are lost.
    """
    random, shape = np.random.default_rng(0), (nights, models)
    lucky, unlucky, broken, _ = np.moveaxis(
        random.multinomial(items, [flips, flips, drop, 1 - 2 * flips - drop], size=shape), -1, 0
    )
    samples = [
        counts
        for _ in range(2)
        for counts in (broken + random.binomial(lucky, 0.5), random.binomial(unlucky, 0.5))
    ]
    kinds, index = np.unique(np.stack(samples, -1).reshape(-1, 4), axis=0, return_inverse=True)
    fails = [
        _suite_fails(lost, gained, tuple(again) if confirm and is_narrow(lost, gained) else None)
        for lost, gained, *again in kinds.tolist()
    ]
    return np.array(fails)[index].reshape(shape)


def timing_verdicts(slowdown, comparisons, *, stored=None, metrics=1, noise=NOISE):
    """Six pairs of rounds, or one run against `stored` runs. Only the first metric slows down."""
    random, verdicts = np.random.default_rng(0), Counter()
    for _ in range(comparisons):
        found = []
        for metric in range(metrics):
            before, after = (1000 * random.lognormal(0, noise, (2, stored or 6))).tolist()
            after = [value * (1 + slowdown * (metric == 0)) for value in after]
            ratio = predicted_ratio(before, after[0]) if stored else paired_ratio(before, after)
            found.append(timing_comparison("timing", Scope(), "e2e_ms", before, ratio, MARGIN))
        verdicts[overall(gather(found)[0])] += 1
    return Counter({str(verdict): count / comparisons for verdict, count in verdicts.items()})


def history_alarms(comparisons, *, shift=0.0, after=3, spike=0.0, correlation=0.0, nights=30):
    """Shift and spike are in standard deviations of 5%. The shift covers the last nights."""
    random, alarms = np.random.default_rng(0), 0
    for _ in range(comparisons):
        series = random.normal(size=nights)
        for night in range(1, nights):
            series[night] *= np.sqrt(1 - correlation**2)
            series[night] += correlation * series[night - 1]
        series[-after:] += shift
        series[random.integers(nights)] += spike
        alarms += bool(find_shifts(list(0.05 * series), np.log1p(MARGIN)))
    return alarms / comparisons
