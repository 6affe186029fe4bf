"""The arithmetic of summaries, schedules and the client's check of itself."""

import random
from itertools import pairwise

import numpy as np
import pytest

from servegate._checks.load import judge_load
from servegate._plan.cases import Case, Stage, Targets
from servegate._records.exchange import Exchange
from servegate._records.finding import Scope, Verdict
from servegate._records.run import Measured, Percentiles
from servegate._traffic.load.outcome import MOST_ERRORS, SAMPLE, LoadOutcome
from servegate._traffic.load.schedule import Batch, Share
from servegate._traffic.load.strain import Delay, Strain
from servegate._traffic.load.summary import percentiles, summarise
from support.loads import Numbered


def done(due_at=0.0, e2e_ms=1000.0, **fields):
    return Exchange(**{"phase": "timed", "ok": True} | fields, due_at=due_at, e2e_ms=e2e_ms)


@pytest.mark.parametrize("size", [1, 2, 7, 1000])
def test_percentiles_equal_numpys(size):
    rng = random.Random(size)
    values = [round(rng.expovariate(0.1), 1) for _ in range(size)]
    ours = percentiles(values)
    expected = [np.mean(values), *np.percentile(values, [50, 90, 99])]
    assert [ours.mean, ours.p50, ours.p90, ours.p99] == pytest.approx(expected, abs=1e-4)


def test_rates_count_successes_over_the_whole_time():
    exchanges = [
        done(0, ttft_ms=100, output_tokens=10),
        done(0.5, ttft_ms=900, output_tokens=30),
        done(1, ok=False, ttft_ms=1, output_tokens=99),
        done(-9, phase="warmup", ttft_ms=3000, output_tokens=99),
    ]
    measured = summarise(exchanges, 5, Targets(ttft_ms=500))
    assert (measured.succeeded, measured.failed, measured.unsent) == (2, 1, 2)
    assert (measured.duration_s, measured.requests_per_s, measured.goodput_per_s) == (2, 1, 0.5)
    assert (measured.output_tokens_per_s, measured.ttft_ms.p50) == (20, 500)
    assert (measured.mean_concurrency, measured.peak_concurrency) == (1.5, 2)
    assert measured.output_tokens_sd == pytest.approx(np.std([10, 30], ddof=1), abs=1e-4)


def test_what_was_not_measured_is_not_zero():
    measured = summarise([done(output_tokens=5), done()], 2)
    assert measured.output_tokens is measured.output_tokens_per_s is measured.tpot_ms is None
    assert summarise([], 4) == Measured(planned=4, unsent=4)


def test_poisson_arrivals_are_exponential_and_parts_share_one_schedule():
    case = Case(name="a", requests=4000, rate=50, arrival="poisson")
    batch = Batch("timed", 0, 0, case.load[0])
    whole = list(Share(case, Numbered(), (0, 1)).requests(batch))
    gaps = [b - a for (_, a), (_, b) in pairwise(whole)]
    assert [np.mean(gaps), np.std(gaps)] == pytest.approx([0.02, 0.02], rel=0.08)
    parts = (Share(case, Numbered(), (i, 3)).requests(batch) for i in range(3))
    assert sorted(due for part in parts for due in part) == whole


@pytest.mark.parametrize("turns", [1, 3])
@pytest.mark.parametrize("cap", [1, 3, 7])
def test_parts_divide_the_cap_and_keep_conversations_whole(cap, turns):
    case, workload = Case(name="a", requests=42, concurrency=cap), Numbered(turns)
    batch = Batch("timed", 0, 0, Stage(requests=42, concurrency=cap))
    shares = [Share(case, workload, (i, 4)) for i in range(4)]
    sent = [[index for index, _ in share.requests(batch)] for share in shares]
    assert sorted(index for part in sent for index in part) == list(range(42))
    assert sum(share.places(batch) for share, part in zip(shares, sent, strict=True) if part) == cap
    assert sum(len({index // turns for index in part}) for part in sent) == 42 // turns


@pytest.mark.parametrize(
    ("late", "latency", "cpu", "doubted"),
    [(5, 6, 0.1, False), (150, 3000, 0.1, False), (150, 400, 0.1, True), (0, 400, 0.99, True)],
)
def test_delays_matter_only_beside_the_latency(late, latency, cpu, doubted):
    strain = Strain()
    strain.add(Delay(late, 0))
    strain.cpu = cpu
    measured = Measured(planned=1, ttft_ms=Percentiles(*[latency] * 4), duration_s=5)
    assert bool(strain.doubt(measured)) == doubted


def test_an_outcome_stays_small():
    outcome, rng = LoadOutcome(), random.Random(0)
    for index in rng.sample(range(2000), 2000):
        outcome.add(done(ok=False, index=index, error="".join(rng.choices("abcdef", k=9))))
    assert [exchange.index for exchange in outcome.sample] == list(range(SAMPLE))
    assert len(outcome.failures) == MOST_ERRORS + 1
    assert sum(failure.count for failure in outcome.failures) == 2000


def test_running_out_of_descriptors_is_the_runners_fault():
    outcome = LoadOutcome(Measured(planned=1, failed=1))
    outcome.add(done(ok=False, error_kind="client", error="Too many open files"))
    assert [f.verdict for f in judge_load(Scope(), Case(name="a"), outcome)] == [Verdict.ERROR]
