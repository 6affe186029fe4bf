import pytest

from servegate._checks.rules import limits as rule
from servegate._compare.baseline import make_baseline
from servegate._compare.judge import compare_run
from servegate._plan.cases import Limits
from servegate._plan.plan import Margins
from servegate._records.finding import overall
from servegate._records.run import Machine, StageResult
from support.runs import case, finding, run, suite

SIXTY = set(range(60))


def judge(accepted, new, *, partial=False):
    runs = accepted if isinstance(accepted, list) else [accepted]
    baseline = make_baseline({str(number): one for number, one in enumerate(runs)})
    return compare_run(baseline, new, Margins(), partial=partial)[0]


def only(findings, check):
    (found,) = (one for one in findings if one.check == check)
    return found


def steady_runs(**fields):
    return [run(case(ms=ms, rate=1e5 / ms, **fields)) for ms in (990, 1000, 1010, 1005)]


def flipped(lost, gained):
    return (SIXTY - set(range(lost))) | set(range(60, 60 + gained))


def test_a_larger_token_budget_is_stale_however_slow_the_run():
    new = case(ms=30_000, output_tokens=90_000, workload={"max_tokens": 1024})
    found = judge(steady_runs(), run(new))
    assert overall(found) == "stale"
    assert "max_tokens: 30 -> 1024" in only(found, "baseline").message


def test_limits_set_for_the_old_budget_are_stale_too():
    limits = Limits(fingerprint=case().fingerprint.hash, e2e_ms=1500)
    assert overall(judge_limits(case(), limits)) == "pass"
    assert overall(judge_limits(case(ms=30_000, workload={"max_tokens": 1024}), limits)) == "stale"


@pytest.mark.parametrize(("lost", "gained"), [(4, 0), (6, 2), (3, 1), (0, 0)])
def test_a_score_that_wanders_from_37_to_33_does_not_fail(lost, gained):
    right = set(range(lost, 37 + gained))
    assert overall(judge(run(suite(set(range(37)))), run(suite(right)))) == "pass"


@pytest.mark.parametrize("stored", [1, 4])
def test_a_smaller_kv_cache_fails_and_is_named_as_the_cause_of_the_slowdown(stored):
    accepted = [
        run(
            case(ms=107_000 + 100 * n, rate=687, counters={"preemptions": 0}),
            server={"kv_cache_tokens": 25_998, "dependencies": {"torch": "2.9"}},
        )
        for n in range(stored)
    ]
    slower = case(ms=131_000, rate=549, counters={"preemptions": 41})
    setup = {"args": ["--pool", "1GiB"], "dependencies": {"torch": "2.10"}}
    found = judge(accepted, run(slower, server={"kv_cache_tokens": 14_088, **setup}))
    capacity, timing = only(found, "baseline_kv_capacity"), only(found, "baseline_timing")
    assert capacity.verdict == "fail"
    for words in ("25,998 -> 14,088", "likely cause", "687 -> 549"):
        assert words in capacity.message
    assert timing.verdict == ("fail" if stored > 1 else "n/a")
    for words in ("preemptions 0 -> 41", "--pool: unset -> 1GiB", "torch: 2.9 -> 2.10", "likely"):
        assert words in timing.message
    recalibrated = Limits(fingerprint=slower.fingerprint.hash, e2e_ms=140_000)
    assert overall(judge_limits(slower, recalibrated)) == "pass"


@pytest.mark.parametrize(
    ("lost", "gained", "verdict"),
    [
        (3, 1, "pass"),
        (12, 0, "fail"),
        (5, 0, "fail"),
        (7, 1, "fail"),
        (9, 2, "fail"),
        (4, 0, "pass"),
        (6, 1, "inconclusive"),
        (0, 20, "pass"),
    ],
)
def test_accuracy_is_judged_on_the_items_that_flipped(lost, gained, verdict):
    found = judge(run(suite(SIXTY)), run(suite(flipped(lost, gained))))
    assert overall(found) == verdict
    message = only(found, "baseline_accuracy").message
    assert f"{lost} lost and {gained} gained of 100" in message
    assert "smallest drop that this suite can detect" in message
    assert ("lost: q000" in message) == bool(lost)


@pytest.mark.parametrize(("lost", "verdict"), [(5, "inconclusive"), (12, "fail")])
def test_among_several_comparisons_a_failure_needs_more_evidence(lost, verdict):
    others = [suite(SIXTY, name=name) for name in "abc"]
    found = judge(run(suite(SIXTY), *others), run(suite(flipped(lost, 0)), *others))
    assert overall(found) == verdict


def test_a_blind_gate_says_so_on_every_run():
    found = judge(run(suite(set(range(20)))), run(suite(set(range(20)))))
    assert any(one.verdict == "n/a" and "blind" in one.message for one in found)


def test_a_tiny_suite_cannot_earn_a_pass():
    found = only(
        judge(run(suite({0, 1, 2}, size=4)), run(suite({0, 1, 2}, size=4))), "baseline_accuracy"
    )
    assert found.verdict == "inconclusive"
    assert "too small" in found.message


def test_failed_requests_are_not_scored_as_wrong_answers():
    broken = suite(set(range(40)), succeeded=80, failed=20)
    found = judge(run(suite(SIXTY)), run(broken, findings=[finding("completion", "fail", "quiz")]))
    assert [(one.check, one.verdict) for one in found] == [("baseline", "n/a")]
    assert overall(judge(run(suite(SIXTY)), run(broken))) == "error"


@pytest.mark.parametrize(
    ("ms", "rate", "verdict"),
    [
        (1000, 100, "pass"),
        (500, 200, "pass"),
        (1090, 100, "inconclusive"),
        (1250, 100, "fail"),
        (1000, 80, "fail"),
    ],
)
def test_timing_against_several_stored_runs(ms, rate, verdict):
    assert overall(judge(steady_runs(), run(case(ms=ms, rate=rate)))) == verdict


def test_a_change_under_a_millisecond_is_below_the_clients_resolution():
    accepted = [run(case(ms=ms)) for ms in (0.5, 0.501, 0.502)]
    assert overall(judge(accepted, run(case(ms=0.9)))) == "pass"


@pytest.mark.parametrize(("ms", "verdict"), [(1000, "n/a"), (1300, "n/a"), (3000, "inconclusive")])
def test_timing_against_one_stored_run_is_advisory(ms, verdict):
    found = only(judge(run(), run(case(ms=ms))), "baseline_timing")
    assert found.verdict == verdict
    assert "advisory, since one stored run" in found.message


def test_another_machine_class_limits_timing_alone():
    accepted = [run(suite(SIXTY, ms=ms)) for ms in (990, 1000, 1010)]
    found = judge(accepted, run(suite(flipped(12, 0), ms=9000), machine=Machine("Other CPU", 4)))
    assert only(found, "baseline_timing").verdict == "n/a"
    assert "4 cores of Other CPU" in only(found, "baseline_timing").message
    assert only(found, "baseline_accuracy").verdict == "fail"


def test_timings_that_the_client_spoiled_are_not_judged_on_either_side():
    assert overall(judge(steady_runs(), run(case(ms=2000, timing_trusted=False)))) == "inconclusive"
    found = judge(steady_runs(timing_trusted=False), run(case(ms=2000)))
    assert "no trusted timings" in only(found, "baseline_timing").message


def test_a_timing_that_is_no_longer_measured_is_no_pass():
    assert overall(judge(steady_runs(), run(case(e2e_ms=None)))) == "inconclusive"


def test_throughput_at_an_offered_rate_is_not_capacity():
    paced = {"stages": [StageResult(planned=100, rate=5)]}
    assert overall(judge(steady_runs(**paced), run(case(rate=50, **paced)))) == "pass"
    assert overall(judge(steady_runs(**paced), run(case(ms=1500, **paced)))) == "fail"


def test_each_stage_is_judged_apart():
    def staged(top):
        rates = ((1, 50), (8, top))
        stages = [StageResult(planned=50, concurrency=n, output_tokens_per_s=r) for n, r in rates]
        return run(case(stages=stages))

    found = only(judge([staged(r) for r in (300, 303, 297)], staged(200)), "baseline_timing")
    assert found.verdict == "fail"
    assert found.message.startswith("stage 2 throughput 300 -> 200")


@pytest.mark.parametrize(
    ("fields", "verdict"),
    [
        ({"output_tokens": 3300}, "pass"),
        ({"output_tokens": 1000}, "fail"),
        ({"output_tokens": 6000}, "fail"),
        (
            {"planned": 4, "succeeded": 4, "output_tokens": 80, "output_tokens_sd": 12},
            "inconclusive",
        ),
        ({"output_tokens": None}, "error"),
    ],
)
def test_output_length(fields, verdict):
    assert only(judge(run(), run(case(**fields))), "baseline_length").verdict == verdict


@pytest.mark.parametrize(
    ("field", "before", "after", "verdict", "words"),
    [
        ("kv_cache_tokens", 1000, 960, "pass", "1,000 -> 960"),
        ("kv_cache_tokens", 1000, 940, "fail", "1,000 -> 940"),
        ("kv_cache_tokens", 1000, None, "error", "could not read"),
        ("peak_memory_mib", 1000, 1150, "pass", "1,150 MiB"),
        ("peak_memory_mib", 1000, 1250, "fail", "1,250 MiB"),
        ("peak_memory_mib", 1000, None, "n/a", "could not see"),
        ("metrics", {"a": "gauge"}, {"a": "gauge", "b": "gauge"}, "pass", "are there"),
        ("metrics", {"a": "gauge"}, {"a": "counter"}, "fail", "changed type"),
        ("metrics", {"v:hits": "counter"}, {"v:hits_total": "counter"}, "fail", "v:hits_total"),
        ("metrics", {"a": "gauge"}, None, "error", "no metrics"),
        ("twins", {"exif": True, "alpha": False}, {"exif": True, "alpha": False}, "pass", "1 odd"),
        ("twins", {"exif": True}, {"exif": False}, "fail", "exif"),
        ("twins", {"exif": True}, {}, "error", "exif"),
    ],
)
def test_gates_on_the_whole_server(field, before, after, verdict, words):
    found = judge(run(server={field: before}), run(server={field: after}))
    (about,) = (one for one in found if one.case is None)
    assert about.verdict == verdict
    assert words in about.message


@pytest.mark.parametrize(("engine", "verdict"), [("sglang", "pass"), ("vllm", "fail")])
def test_a_metric_that_a_timer_adds_may_be_absent_just_after_the_start(engine, verdict):
    late = {"a": "gauge", "sglang:process_cpu_seconds_total": "counter"}
    sides = [run(server={"engine": engine, "metrics": one}) for one in (late, {"a": "gauge"})]
    assert [one.verdict for one in judge(*sides) if one.case is None] == [verdict]


def test_another_model_is_stale_and_its_capacity_is_not_a_failure():
    old = run(server={"kv_cache_tokens": 9000, "peak_memory_mib": 100})
    setup = {"model": "big", "kv_cache_tokens": 10, "peak_memory_mib": 900}
    assert overall(judge(old, run(case(workload={"model": "big"}), server=setup))) == "stale"


@pytest.mark.parametrize(
    ("release", "against"), [("0.9", "0.9"), ("0.11", "0.10"), ("latest", "0.10")]
)
def test_a_release_meets_itself_or_else_the_newest_accepted(release, against):
    found = judge(run(case(release="0.9"), case(release="0.10")), run(case(release=release)))
    assert overall(found) == "pass"
    assert f"the same workload as release {against}" in [one.message for one in found]


@pytest.mark.parametrize("extra", [case("images"), case(server="speech")])
def test_a_case_or_server_on_one_side_only_is_stale(extra):
    assert overall(judge(run(), run(case(), extra))) == "stale"
    assert overall(judge(run(), run(case(), extra), partial=True)) == "stale"
    assert overall(judge(run(case(), extra), run())) == "stale"
    narrowed = judge(run(case(), extra), run(), partial=True)
    assert overall(narrowed) == "pass"
    assert "in the baseline, and not in this run" in [one.message for one in narrowed]


@pytest.mark.parametrize(
    ("limit", "fields", "verdict"),
    [
        ({"e2e_ms": 900}, {}, "fail"),
        ({"e2e_ms": 900}, {"timing_trusted": False}, "inconclusive"),
        ({"output_tokens_per_s": 101}, {}, "fail"),
        ({"output_tokens_per_s": 100, "accuracy": 0.6}, {}, "pass"),
        ({"accuracy": 0.61}, {}, "fail"),
        ({"ttft_ms": 900}, {}, "error"),
        ({"e2e_ms": 2000, "fingerprint": None}, {}, "pass"),
        ({"e2e_ms": 900, "fingerprint": None}, {}, "fail"),
    ],
)
def test_limits(limit, fields, verdict):
    result = suite(SIXTY, **fields)
    limits = Limits(**{"fingerprint": result.fingerprint.hash} | limit)
    assert overall(judge_limits(result, limits)) == verdict


def judge_limits(result, limits):
    return rule.limits.findings(result.scope, result, limits)
