"""The client and the load, behind limiters."""

import contextlib
from email.utils import formatdate

import pytest
from msgspec.structs import replace

from servegate._checks.outcomes import Wrong, refused, unsupported
from servegate._plan.cases import Sweep, Targets
from servegate._traffic.client import throttle
from servegate._traffic.client.client import Client
from support.limiting_proxy import LimitingProxy
from support.loads import Load, Numbered, ask, target
from support.mock_server import MockServer

LIMITERS = {
    "four at once": {"in_flight": 4, "retry_after": "0.06"},
    "one at once, with 503": {"in_flight": 1, "status": 503},
    "a date": {"in_flight": 2, "retry_after": lambda: formatdate(usegmt=True)},
    "a huge wait": {"in_flight": 2, "retry_after": "86400"},
    "a token bucket": {"rate": 50, "burst": 4},
}


@pytest.fixture(autouse=True)
def _quick(monkeypatch):
    monkeypatch.setattr(throttle, "_LONGEST_PAUSE_S", 0.1)


@contextlib.contextmanager
def limited(ttft=0.02, **limits):
    with MockServer(ttft=ttft) as mock, LimitingProxy(mock.url, **limits) as proxy:
        yield mock, proxy


@pytest.mark.parametrize("limiter", LIMITERS)
def test_every_request_is_answered_and_recorded_once(limiter):
    recorded = []
    with limited(**LIMITERS[limiter]) as (mock, proxy):
        client = Client(target(proxy.url), record=lambda reply, body: recorded.append(reply))
        replies = client.send_all([ask(f"request {n}") for n in range(16)], concurrency=16)
    assert [reply.ok for reply in replies] == [True] * 16
    assert len(recorded) == len(mock.requests) == 16
    assert (
        sum(r.retries for r in replies) == client.target.throttle.retries == proxy.turned_away > 0
    )


@pytest.mark.parametrize("limiter", ["one at once, with 503", "a token bucket"])
@pytest.mark.parametrize(
    "shape", [{"concurrency": 8}, {"rate": 1000}, {"concurrency": 8, "workers": 2}], ids=str
)
def test_a_throttled_load_completes_and_its_timings_are_not_trusted(limiter, shape):
    with limited(**LIMITERS[limiter]) as (mock, proxy):
        load = Load(proxy.url, requests=16, warmup=2, **shape)
    assert load.counts == (16, 0, 0)
    assert len(load.records) == len(mock.requests) == 18
    assert load.outcome.spent_output == mock.output_tokens
    assert sum(record.retries for record in load.records) == proxy.turned_away
    assert (load.verdict(), load.verdict("client")) == ("pass", "inconclusive")
    assert "requests waited after HTTP 429 or 503" in load.message("client")
    assert not load.outcome.result(load.findings[0].scope).timing_trusted
    assert all(0 < one.queue_ms < one.e2e_ms for one in load.records if one.retries)


def test_the_turns_of_a_conversation_keep_their_order():
    with limited(in_flight=1) as (mock, proxy):
        assert Load(proxy.url, Numbered(turns=3), requests=9, concurrency=3).counts == (9, 0, 0)
    assert sorted(len(seen.json["messages"]) for seen in mock.requests) == [
        1,
        1,
        1,
        3,
        3,
        3,
        5,
        5,
        5,
    ]


def test_a_worker_does_not_give_up_while_another_is_answered(patience):
    def odd_ones_last(seen, wire):
        if int(seen.text.split()[-1]) % 2:
            return len(even) < 10 and wire.reply(429, "no")
        wire.sleep(0.3)
        even.append(seen)
        return False

    patience(2.5)
    even = []
    with MockServer(script=odd_ones_last) as mock:
        assert Load(mock.url, requests=20, concurrency=2, workers=2).counts == (20, 0, 0)


def test_what_one_client_learns_spares_the_next(patience):
    patience(0.3)
    with limited(shut_to=lambda *sent: True) as (_, proxy):
        shared = target(proxy.url)
        assert Client(shared).send(ask()).retries > 0
        later = Client(replace(shared, timeout=5)).send_all([ask()] * 20, concurrency=20)
    assert {(reply.error_kind, reply.status, reply.retries) for reply in later} == {
        ("busy", 429, 0)
    }


def test_a_limit_that_one_client_met_holds_for_the_next():
    with limited(ttft=0.2, in_flight=2) as (_, proxy):
        shared = target(proxy.url)
        Client(shared).send_all([ask()] * 3, concurrency=3)
        proxy.in_flight = 100
        replies = Client(shared).send_all([ask()] * 3, concurrency=3)
    assert (replies[2].throttled, replies[2].retries) == (True, 0)


@pytest.mark.parametrize("status", [429, 503])
def test_busy_is_neither_a_refusal_nor_a_failure(patience, status):
    patience(0.1)
    with limited(shut_to=lambda *sent: True, status=status, pages=True) as (_, proxy):
        client = Client(target(proxy.url))
        reply, page = client.send(ask()), client.get("/metrics")
    assert (reply.error_kind, reply.status, page.busy, page.status) == (
        "busy",
        status,
        True,
        status,
    )
    assert (refused(reply), unsupported(reply)) == (False, False)
    wrong = Wrong("any", "it is wrong", reply)
    assert (wrong.verdict, f"kept answering HTTP {status}" in wrong.message) == ("error", True)
    assert client.target.given_up() == {throttle.MODEL: 1, "/metrics": 1}


def test_the_death_of_the_server_ends_the_wait():
    with limited(shut_to=lambda *sent: True, status=503, retry_after="80") as (_, proxy):

        def watch():
            return "the server died" if proxy.turned_away else None

        shared = target(proxy.url)
        replies = Client(shared, watch=watch).send_all([ask()] * 3, concurrency=1)
        proxy.turned_away = 0
        load = Load(proxy.url, requests=5, options={"watch": watch})
    assert [reply.error_kind for reply in replies] == ["cancelled"] * 3
    assert not shared.given_up()
    assert (load.counts, load.verdict()) == ((0, 1, 4), "fail")
    assert "the server died" in load.message()


@pytest.mark.parametrize("workers", [1, 2])
def test_one_class_that_stays_busy_is_unjudged_and_the_rest_is_answered(patience, workers):
    patience(0.3)
    with limited(0, shut_to=lambda path, body: b'3"' in body) as (_, proxy):
        load = Load(proxy.url, requests=100, concurrency=4, workers=workers)
    assert (load.counts, load.verdict()) == ((90, 10, 0), "error")
    assert [found.code for found in load.findings if found.verdict == "error"] == [
        "completion.busy"
    ]


@pytest.mark.parametrize(("allowed", "verdict"), [(0.3, "pass"), (0.1, "fail")])
def test_where_errors_are_allowed_shed_load_is_measured(allowed, verdict):
    with limited(0, shut_to=lambda path, body: b'3"' in body or b'4"' in body) as (_, proxy):
        load = Load(proxy.url, requests=10, concurrency=2, allowed_error_rate=allowed)
    assert (load.counts, load.verdict(), proxy.turned_away) == ((8, 2, 0), verdict, 2)
    assert not load.outcome.throttled


def test_in_a_sweep_shed_load_is_a_miss_and_no_failure():
    sweep = {"sweep": Sweep(min_rate=100, max_rate=1600, steps=4), "requests": 2}
    with MockServer(
        script=lambda seen, wire: seen.number // 2 == 2 and wire.reply(429, "")
    ) as mock:
        load = Load(mock.url, **sweep, targets=Targets(e2e_ms=20_000))
        mock.script = lambda seen, wire: wire.reply(429, "")
        shut = Load(mock.url, **sweep, targets=Targets(e2e_ms=20_000))
    assert (load.outcome.highest_rate, load.counts) == (800, (6, 2, 0))
    assert (load.verdict(), load.verdict("sweep")) == ("pass", "pass")
    assert (shut.verdict(), shut.verdict("sweep")) == ("error", "error")
