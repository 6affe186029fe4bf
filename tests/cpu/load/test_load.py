"""Load against the mock. Times are asserted only from below, as a busy machine adds to them."""

import os
import resource
import signal
import threading
import time

import pytest

from servegate._plan.cases import Case, Stage, Sweep, Targets
from servegate._records.errors import RunnerError, Terminated
from servegate._records.finding import Verdict
from servegate._traffic.load import supply
from servegate._traffic.load.send import run_load
from servegate._traffic.load.summary import summarise
from support.loads import Load, Numbered, target
from support.mock_server import MockServer


def prompts(server):
    return sorted(int(seen.text.split()[-1]) for seen in server.requests)


@pytest.mark.parametrize("fault", ["http_500", "error_frame"])
def test_ten_failures_in_a_hundred_fail_and_stay_out_of_the_figures(fault):
    with MockServer(fault=lambda seen: fault if 20 <= seen.number < 30 else None) as server:
        load = Load(server.url, requests=100, concurrency=4)
    assert (load.counts, load.measured.output_tokens) == ((90, 10, 0), 360)
    assert load.verdict() is Verdict.FAIL
    assert "10 of 100 requests failed" in load.message()
    assert "the mock engine failed" in load.message()
    good = [record.ttft_ms for record in load.records if record.ok]
    assert load.measured.ttft_ms.mean == pytest.approx(sum(good) / 90, abs=1e-3)
    assert summarise(load.records, 100) == load.measured


@pytest.mark.parametrize(("allowed", "verdict"), [(0.1, Verdict.PASS), (0.09, Verdict.FAIL)])
def test_an_allowed_error_rate_still_quotes_the_server(allowed, verdict):
    with MockServer(fault=lambda seen: "http_500" if seen.number < 2 else None) as server:
        load = Load(server.url, requests=20, allowed_error_rate=allowed)
    assert load.verdict() is verdict
    assert "the mock engine failed" in load.message()


def test_errors_that_differ_only_in_ids_are_one_finding():
    def script(seen, wire):
        wire.reply(500 + 2 * (seen.number % 2), {"error": f"request a{seen.number}f failed"})

    with MockServer(script=script) as server:
        load = Load(server.url, requests=30)
    assert [failure.count for failure in load.outcome.failures] == [15, 15]
    assert (load.measured.ttft_ms, load.measured.requests_per_s) == (None, None)


def test_a_run_in_which_nothing_ran_never_passes():
    with MockServer() as server:
        dead = Load(server.url, options={"watch": lambda: "it died"})
        idle = Load(server.url, requests=1, options={"part": (1, 2)})
    assert (dead.counts, dead.verdict(), server.requests) == ((0, 0, 4), Verdict.FAIL, [])
    assert idle.verdict() is Verdict.ERROR


def test_the_deadline_holds_against_silence_and_keep_alives():
    with MockServer(fault=lambda seen: {0: "hang", 1: "keepalive"}.get(seen.number)) as server:
        load = Load(server.url, requests=20, concurrency=4, timeout=1.5)
    assert load.counts == (18, 2, 0)
    assert "2 of 20 requests failed: timed out after 1.5 s" in load.message()


def test_a_dead_server_stops_the_run_early():
    with MockServer(fault="hang") as server:
        hung = Load(server.url, requests=1000, timeout=0.03)
    gone = Load(server.url, stages=[Stage(requests=500), Stage(requests=500, rate=1)])
    for load in (hung, gone):
        assert (load.counts, load.verdict()) == ((0, 3, 997), Verdict.FAIL)


def test_a_port_that_only_hangs_up_stops_the_run_early():
    with MockServer(script=lambda seen, wire: wire.close()) as server:
        assert Load(server.url, requests=1000).counts == (0, 20, 980)


def test_a_dying_servers_own_error_is_kept(monkeypatch):
    def watch():
        if server.requests:
            noticed.set()
        return "it exited" if noticed.is_set() else None

    noticed = threading.Event()
    monkeypatch.setattr("servegate._traffic.load.sender._GRACE", 30)
    with MockServer(fault=lambda seen: noticed.wait(30) and "http_500") as server:
        load = Load(server.url, options={"watch": watch})
    assert load.counts == (0, 1, 3)
    assert "the mock engine failed; 3 were not sent" in load.message()


def test_150_are_really_in_flight():
    everyone = threading.Barrier(150, timeout=30)
    with MockServer(script=lambda seen, wire: everyone.wait() < 0) as server:
        load = Load(server.url, requests=150, concurrency=150)
    assert (load.counts, server.peak, load.measured.peak_concurrency) == ((150, 0, 0), 150, 150)


def test_the_limit_on_open_files_is_raised_for_the_load():
    before = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, before[1]))
    try:
        with MockServer() as server:
            Load(server.url, requests=1, concurrency=300)
        assert resource.getrlimit(resource.RLIMIT_NOFILE)[0] > 300
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, before)


def test_queueing_behind_the_cap_is_reported_beside_service_time():
    with MockServer(ttft=0.05) as server:
        load = Load(server.url, requests=8, rate=100, concurrency=1)
    last, first = load.records[-1], load.records[0]
    assert server.peak == 1
    assert last.due_at - first.due_at == pytest.approx(0.07, abs=0.002)
    assert last.queue_ms >= 7 * 50 - 72
    assert last.ttft_ms >= last.queue_ms + 50
    assert 50 <= load.measured.service_ms.p50 < load.measured.e2e_ms.p50


def test_open_loop_does_not_wait_for_a_slow_server():
    everyone = threading.Barrier(6, timeout=30)
    with MockServer(script=lambda seen, wire: everyone.wait() < 0) as server:
        load = Load(server.url, requests=6, rate=200, arrival="poisson")
    assert (load.counts, load.measured.queue_ms.p99) == ((6, 0, 0), 0)


def test_a_server_that_closes_idle_connections_causes_no_failure():
    with MockServer(idle_timeout=0.2) as server:
        assert Load(server.url, requests=4, rate=5).counts == (4, 0, 0)


def test_a_server_that_closes_after_each_reply_without_saying_so_causes_no_failure():
    def script(seen, wire):
        wire.close()
        return False

    with MockServer(script=script, ttft=0.003) as server:
        assert Load(server.url, requests=40).counts == (40, 0, 0)


def test_connections_are_reused_and_a_reset_on_one_is_not_retried():
    with MockServer(ttft=0.004) as server:
        server.script = lambda seen, wire: seen.number == 38 and wire.reset()
        load = Load(server.url, requests=40)
    assert (load.counts, len(server.requests)) == ((39, 1, 0), 40)
    assert server.connections < 40


def test_warm_up_is_untimed_but_its_errors_count():
    with MockServer(fault=lambda seen: "http_500" if seen.number == 0 else None) as server:
        load = Load(server.url, requests=3, warmup=2)
    assert prompts(server) == [-2, -1, 0, 1, 2]
    assert (load.counts, load.outcome.warmup, load.measured.output_tokens) == ((3, 0, 0), 2, 12)
    assert load.outcome.spent_output == 16
    assert load.verdict() is Verdict.FAIL
    assert "1 in warm-up" in load.message()


def test_stages_run_in_turn():
    stages = [Stage(requests=4, concurrency=2), Stage(requests=3, rate=500)]
    with MockServer() as server:
        load = Load(server.url, stages=stages, stage_pause=0.1)
    assert server.requests[4].at - server.requests[3].at >= 0.1
    assert [record.stage for record in load.records] == [0] * 4 + [1] * 3
    shapes = [(s.succeeded, s.concurrency, s.rate) for s in load.outcome.stages]
    assert shapes == [(4, 2, None), (3, None, 500)]
    assert [exchange.index for exchange in load.outcome.sample] == list(range(7))


@pytest.mark.parametrize("shape", [{"concurrency": 4}, {"rate": 1000}])
def test_each_turn_follows_the_last_and_carries_its_answer(shape):
    with MockServer(answer=lambda seen: f"re{seen.text.split()[-1]}") as server:
        assert Load(server.url, Numbered(turns=3), requests=6, **shape).counts == (6, 0, 0)
    texts = {seen.text for seen in server.requests}
    assert {"request 3", "request 3 re3 request 4 re4 request 5"} <= texts


def test_workers_send_and_count_what_one_process_does():
    stages = [Stage(requests=12, concurrency=3), Stage(requests=9, rate=500)]
    sent, counts = [], []
    for workers in (1, 2):
        with MockServer(fault=lambda seen: "http_500" * seen.text.endswith(" 7")) as server:
            load = Load(server.url, Numbered(turns=2), stages=stages, warmup=3, workers=workers)
        sent.append(sorted(seen.body for seen in server.requests))
        counts.append((load.counts, load.measured.output_tokens, load.message()))
        assert summarise(load.records, 21) == load.measured
    assert (sent[0], counts[0]) == (sent[1], counts[1])
    assert counts[0][0] == (20, 1, 0)


def test_a_worker_that_dies_is_the_runners_fault(monkeypatch):
    monkeypatch.setattr("servegate._traffic.load.workers._MAIN", "raise SystemExit(7)")
    with MockServer() as server, pytest.raises(RunnerError, match="worker died: exit status 7"):
        Load(server.url, workers=2)


def test_parts_add_up_and_wait_for_their_start():
    start = time.time() + 0.1
    with MockServer() as server:
        options = [{"part": (i, 3), "start_at": start} for i in range(3)]
        loads = [Load(server.url, requests=11, concurrency=2, options=each) for each in options]
    assert prompts(server) == list(range(11))
    assert [load.measured.planned for load in loads] == [6, 5, 0]
    assert loads[0].records[0].due_at > start - 0.005


def test_a_sweep_narrows_in_on_the_last_rate_that_holds():
    def script(seen, wire):
        # The third step misses its target.
        return seen.number // 2 == 2 and wire.reply(503, "busy")

    sweep = {"sweep": Sweep(min_rate=100, max_rate=1600, steps=4), "requests": 2}
    with MockServer(script=script) as server:
        load = Load(server.url, **sweep, targets=Targets(e2e_ms=20_000), allowed_error_rate=0.5)
        server.ttft = 0.01
        never = Load(server.url, **sweep, targets=Targets(ttft_ms=5))
    assert [stage.rate for stage in load.outcome.stages] == [100, 400, 1600, 800]
    assert (load.outcome.highest_rate, load.verdict("sweep")) == (800, Verdict.PASS)
    assert (never.outcome.highest_rate, never.verdict("sweep")) == (None, Verdict.FAIL)
    assert never.measured.goodput_per_s == 0


@pytest.mark.parametrize(("kind", "workers"), [(KeyboardInterrupt, 1), (Terminated, 2)])
def test_a_signal_returns_what_there_is_and_blames_no_server(kind, workers):
    def interrupt(*_):
        raise kind

    def fault(seen):
        if seen.number == 2:
            os.kill(os.getpid(), signal.SIGTERM)
            return "hang"
        return None

    previous = signal.signal(signal.SIGTERM, interrupt)
    try:
        with MockServer(fault=fault) as server:
            load = Load(server.url, requests=50, workers=workers)
        assert signal.getsignal(signal.SIGTERM) is interrupt
    finally:
        signal.signal(signal.SIGTERM, previous)
    assert type(load.outcome.interrupt) is kind
    assert (load.counts, load.verdict()) == ((2, 1, 47), Verdict.ERROR)


def test_an_error_of_ours_is_raised_and_not_blamed_on_the_server():
    def record(exchange, body):
        raise RunnerError("disk full")

    with MockServer() as server, pytest.raises(RunnerError, match="disk full"):
        run_load(target(server.url), Numbered(), Case(name="a", requests=99), record)
    assert len(server.requests) == 1


def test_requests_are_built_just_ahead_of_need(monkeypatch):
    class Watched(Numbered):
        def request(self, index):
            ahead.append(index - len(server.requests))
            return super().request(index)

    ahead = []
    monkeypatch.setattr(supply, "BUDGET", 5000)
    with MockServer() as server:
        assert Load(server.url, Watched(), requests=100).counts == (100, 0, 0)
    assert max(ahead) < 8


@pytest.mark.parametrize("shape", [{"rate": 500}, {"concurrency": 4}])
def test_timing_is_inconclusive_when_requests_cannot_be_built_in_time(shape, monkeypatch):
    class Slow(Numbered):
        def request(self, index):
            time.sleep(0.06)
            return super().request(index)

    monkeypatch.setattr(supply, "BUDGET", 0)
    with MockServer() as server:
        load = Load(server.url, Slow(), requests=6, **shape)
    assert (load.verdict(), load.verdict("client")) == (Verdict.PASS, Verdict.INCONCLUSIVE)
    assert "the client was the bottleneck" in load.message("client")


def test_a_stall_while_tokens_wait_to_be_read_is_noticed():
    def stall():
        if server.running and not stalled:
            stalled.append(time.sleep(0.5))

    stalled = []
    with MockServer(ttft=0.25) as server:
        load = Load(server.url, requests=2, concurrency=2, options={"watch": stall})
    assert load.verdict("client") is Verdict.INCONCLUSIVE
