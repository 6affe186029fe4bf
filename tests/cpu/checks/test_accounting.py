import itertools
import json

import pytest

from servegate._apis.drift import metric_drift
from servegate._checks.basic.caches import judge_hits, prefix_cache
from servegate._checks.define import outcomes_of
from servegate._plan.cases import Case, Prefix
from servegate._records.exchange import Exchange
from support.fault_proxy import FaultProxy
from support.inspecting import CASES, SCOPE, inspect

TEXT = [Case(name="text", requests=2, warmup=1, input_tokens=8, output_tokens=4)]
SHARED = [Case(name="shared", prefix=Prefix(groups=1, tokens=64), requests=3, output_tokens=2)]
ACCOUNTS = ("usage", "counters", "metrics")


def serve_metrics(mock, change):
    mock.routes["/metrics"] = lambda seen: (200, change(mock._exposition()))


def test_honest_accounts_pass_with_the_warm_up_counted(mock):
    found = inspect(mock.url, send=TEXT, only=ACCOUNTS, ours=True)
    assert [found.verdict(check) for check in ACCOUNTS] == ["pass"] * 3
    assert found.metrics["vllm:prompt_tokens_total"] == "counter"


@pytest.mark.parametrize(
    ("fault", "check", "words"),
    [
        ("stream_usage", "usage", "7 prompt tokens streamed and 6 unary"),
        ("usage_total", "usage", "does not add up"),
        ("overrun_budget", "usage", "at most 4 output tokens, and usage says 8"),
        ("freeze_counters", "counters", "grew by 0, but the replies' usage adds up to"),
        ("rename_metric", "metrics", "likely successor is vllm:prompt_tokens"),
        ("retype_metric", "metrics", "from counter to gauge"),
        ("quote_metrics", "metrics", "cannot parse"),
    ],
)
def test_bent_accounts_fail(mock, impatient, fault, check, words):
    mock.answer = None
    with FaultProxy(mock.url, fault) as proxy:
        found = inspect(proxy.url, send=TEXT, only=[check])
    assert words in found.failed[check].message
    assert found.failed[check].expected != found.failed[check].received


def test_counters_may_lag(mock):
    scrapes, stale = itertools.count(), []

    def three_scrapes_late(text):
        stale.append(text)
        return stale[max(0, next(scrapes) - 3)]

    serve_metrics(mock, three_scrapes_late)
    found = inspect(mock.url, send=TEXT, only=["counters"], engine="vllm")
    assert found.verdict("counters") == "pass"


def test_more_growth_is_other_traffic_only_on_a_url(mock):
    def count_extra(seen, wire):
        mock.prompt_tokens += 5
        return False

    mock.script = count_extra
    (finding,) = inspect(mock.url, send=TEXT, only=["counters"]).of("counters")
    assert (finding.verdict, "other traffic" in finding.message) == ("pass", True)
    assert "counters" in inspect(mock.url, send=TEXT, only=["counters"], ours=True).failed


def test_less_growth_is_allowed_behind_declared_replicas(mock):
    with FaultProxy(mock.url, "freeze_counters") as proxy:
        found = inspect(proxy.url, send=TEXT, only=["counters"], replicas=2)
    assert found.verdict("counters") == "n/a"


def test_a_plain_server_gets_reasons_and_no_failure(mock):
    mock.metrics, mock.owned_by, mock.fault, mock.answer = False, "acme", "no_usage", "Hello."
    found = inspect(mock.url, send=[*TEXT, *SHARED])
    assert {f.check for f in found.findings if f.verdict != "n/a"} == {"legible"}
    assert not found.failed


def test_a_known_engine_must_send_usage(mock):
    mock.fault = "no_usage"
    assert "no usage" in inspect(mock.url, "text", only=["usage"]).failed["usage"].message


@pytest.mark.parametrize(
    ("owner", "route", "settings", "verdict"),
    [
        ("llamacpp", (501, "start with --metrics"), {}, "n/a"),
        ("llamacpp", (501, "start with --metrics"), {"ours": True}, "fail"),
        ("llamacpp", (200, "<html></html>"), {}, "fail"),
        ("vllm", (404, ""), {}, "n/a"),
        ("vllm", (404, ""), {"engine": "vllm"}, "fail"),
        ("vllm", (500, ""), {}, "fail"),
        ("vllm", (200, ""), {}, "fail"),
        ("acme", (200, {"status": "ok"}), {}, "n/a"),
        ("acme", (200, json.dumps("# TYPE up gauge\nup 1\n")), {}, "fail"),
        ("acme", (404, ""), {"metrics": ["up"]}, "fail"),
        ("acme", (200, "up 1\n"), {"metrics": ["down"]}, "fail"),
        ("acme", (200, "# TYPE t histogram\nt_sum 1\nup 1\n"), {"metrics": ["t_sum"]}, "pass"),
    ],
)
def test_what_a_metrics_page_means(mock, owner, route, settings, verdict):
    mock.owned_by, mock.routes["/metrics"] = owner, route
    assert inspect(mock.url, only=["metrics"], **settings).verdict("metrics") == verdict


def test_drift_ignores_additions_and_offers_no_far_fetched_successor():
    assert metric_drift({"e:a_total": "counter"}, {"e:a_total": "counter", "e:b": "gauge"}) == []
    (sentence,) = metric_drift({"e:prompt_tokens_total": None}, {"e:queue_size": "gauge"})
    assert "nothing like it" in sentence


def test_an_engine_that_we_start_must_report_its_capacity(mock):
    assert inspect(mock.url, only=["capacity"]).verdict("capacity") == "n/a"
    assert inspect(mock.url, only=["capacity"], ours=True).verdict("capacity") == "fail"
    serve_metrics(mock, lambda t: t + 'vllm:cache_config_info{kv_cache_size_tokens="4096"} 1\n')
    assert "4,096" in inspect(mock.url, only=["capacity"], ours=True).of("capacity")[0].message


def test_a_shared_prefix_must_move_the_hit_counter(mock):
    assert "prefix_cache" in inspect(mock.url, send=SHARED, only=["prefix_cache"]).failed
    hits = 'prefix_cache_hits_total{model_name="mock"} '
    serve_metrics(mock, lambda t: t.replace(f"{hits}0", f"{hits}{len(mock.requests) * 48}"))
    assert inspect(mock.url, send=SHARED, only=["prefix_cache"]).verdict("prefix_cache") == "pass"


def test_a_cache_that_misses_only_under_load_is_asked_again_alone(mock):
    hits = 'prefix_cache_hits_total{model_name="mock"} '
    # The ready request and the case's three find nothing cached; the second of the pair does.
    serve_metrics(mock, lambda t: t.replace(f"{hits}0", f"{hits}{48 * (len(mock.requests) > 5)}"))
    (found,) = inspect(mock.url, send=SHARED, only=["prefix_cache"]).of("prefix_cache")
    assert found.verdict == "pass"
    assert "sent alone after the case" in found.message
    first, second = (seen.text.split() for seen in mock.requests[4:6])
    assert first[:64] == second[:64] != mock.requests[1].text.split()[:64]


@pytest.mark.parametrize(
    ("cached", "spacing", "block", "verdict"),
    [
        (128, 2, 128, "pass"),
        (20, 2, 1, "fail"),  # the chat template alone
        (0, 0, 128, "n/a"),  # all in flight together
        (128, 0, 128, "pass"),
        (0, 2, 512, "n/a"),
        (None, 2, 1, "n/a"),
    ],
)
def test_when_a_prefix_hit_is_owed(cached, spacing, block, verdict):
    exchanges = [
        Exchange(
            phase="timed", ok=True, group=0, due_at=i * spacing, ttft_ms=1e3, cached_tokens=cached
        )
        for i in range(3)
    ]
    (said,) = outcomes_of(judge_hits, Prefix(tokens=250), exchanges, None, block)
    found = prefix_cache.finding(SCOPE, said)
    assert found.verdict == verdict


@pytest.mark.parametrize(
    ("caches", "reports", "verdict", "cause"),
    [(True, True, "pass", None), (False, True, "fail", None), (True, False, "n/a", "untestable")],
)
def test_one_of_several_replicas_must_hit_its_cache(mock, caches, reports, verdict, cause):
    def in_turn(seen, wire):
        prefix, cache = seen.text[:100], replicas[seen.number % 3]
        usage = {"prompt_tokens": 99, "completion_tokens": 1}
        if reports:
            usage["prompt_tokens_details"] = {"cached_tokens": 64 * (caches and prefix in cache)}
        cache.add(prefix)
        wire.delta("length", content="Yes")
        wire.event({"choices": [], "usage": usage})
        wire.end()

    replicas, mock.script = [set(), set(), set()], in_turn
    found = inspect(mock.url, send=SHARED, only=["prefix_cache"], replicas=3)
    assert [(one.verdict, one.cause) for one in found.findings] == [(verdict, cause)]


def test_the_checks_are_judged_though_every_request_of_the_cases_failed(mock):
    mock.fault = lambda seen: "http_500" if seen.number else None
    found = inspect(mock.url, "image", send=[CASES["text"]])
    assert found.failed["usage"].code == "usage.http_500"


@pytest.mark.parametrize(("version", "verdict"), [("0.23.0", "n/a"), ("0.24.0+cpu", "fail")])
def test_capacity_is_owed_from_the_release_that_brought_it(mock, version, verdict):
    mock.routes["/version"] = lambda seen: (200, {"version": version})
    assert inspect(mock.url, only=["capacity"], ours=True).verdict("capacity") == verdict
