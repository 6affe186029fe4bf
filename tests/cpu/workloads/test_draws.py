import numpy as np
import pytest
from scipy import stats

from servegate._plan.cases import Distribution
from servegate._traffic.workloads.draws import draw

SIGMA = np.sqrt(np.log(1 + 0.5**2))
WIDE = {"min": 0, "max": 100_000}


@pytest.mark.parametrize(
    ("spec", "reference"),
    [
        (Distribution(min=2, max=4), stats.randint(2, 5)),
        (Distribution(type="normal", min=0, max=600), stats.norm(300, 100)),
        (
            Distribution(type="skew_normal", mean=500, std_dev=100, skew=-4, **WIDE),
            stats.skewnorm(-4, 500, 100),
        ),
        (
            Distribution(type="lognormal", mean=400, std_dev=200, **WIDE),
            stats.lognorm(SIGMA, scale=400 * np.exp(-(SIGMA**2) / 2)),
        ),
        (Distribution(type="poisson", mean=3, **WIDE), stats.poisson(3)),
        (Distribution(type="poisson", mean=900, **WIDE), stats.poisson(900)),
    ],
)
def test_draws_follow_scipy(spec, reference):
    sample = np.sort([draw(spec, str(key)) for key in range(3000)])
    seen = np.searchsorted(sample, sample, side="right") / len(sample)
    assert abs(seen - reference.cdf(sample)).max() < 0.035


@pytest.mark.parametrize("kind", ["normal", "lognormal"])
@pytest.mark.parametrize("spread", [50, 1e300])
def test_draws_are_clipped(kind, spread):
    spec = Distribution(type=kind, min=10, max=12, std_dev=spread)
    assert {draw(spec, str(key)) for key in range(200)} <= {10, 11, 12}
