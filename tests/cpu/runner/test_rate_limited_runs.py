"""Whole commands, behind limiters."""

import json
import sys

import pytest

from servegate._run.explore.features import FEATURES
from support.cli import findings, read_run, servegate
from support.limiting_proxy import LimitingProxy
from support.mixing_server import IGNORED, MixingServer
from support.mock_server import MockServer
from support.plans import write_plan

OUT = "servegate-results"
CROWD = {"name": "crowd", "requests": 12, "concurrency": 6}
CHECKS = ["counters", "usage", "metrics"]


@pytest.fixture
def mock(workdir):
    with MockServer(metrics=True, tokenize=True, ttft=0.02, owned_by="vllm") as server:
        yield server


def run(workdir, proxy, **rest):
    write_plan(workdir, {"s": {"url": proxy.url}}, [CROWD], probes=True, checks=CHECKS, **rest)
    return servegate("run")


def notes():
    return [note for note in read_run(OUT)["notes"] if "429" in note]


@pytest.mark.parametrize("limits", [{"in_flight": 2}, {"rate": 100, "burst": 1, "status": 503}])
def test_a_limit_on_everything_changes_no_verdict_and_is_said(workdir, mock, limits):
    with LimitingProxy(mock.url, pages=True, **limits) as proxy:
        result = run(workdir, proxy)
    assert result.exit_code == 0, result.output
    assert {found["check"] for found in findings(OUT, "pass")} >= {"completion", *CHECKS}
    assert not read_run(OUT)["cases"][0]["timing_trusted"]
    said = f"s answered HTTP 429 or 503 to {proxy.turned_away} attempts, which were waited out"
    assert notes() == [said]


@pytest.mark.parametrize("status", [429, 503])
@pytest.mark.parametrize(
    ("path", "check"),
    [("/", "start"), ("/v1/chat/completions", "start"), ("/metrics", "metrics")],
)
def test_what_stays_busy_is_no_verdict(workdir, mock, patience, status, path, check):
    patience(0.2)
    shut = {"shut_to": lambda asked, body: asked.startswith(path), "status": status}
    with LimitingProxy(mock.url, pages=True, **shut) as proxy:
        result = run(workdir, proxy)
    assert result.exit_code == 3, result.output
    assert "429" in (said := findings(OUT, "error", check)[0]["message"]) or "503" in said


def test_a_server_of_ours_may_load_for_longer_than_our_patience(workdir, patience):
    patience(0.01)
    script = workdir / "loading.py"
    script.write_text(
        "import sys, time\n"
        f"sys.path[:0] = {sys.path!r}\n"
        "from support.mock_server import MockServer\n"
        "loading = lambda seen, wire: seen.number < 3 and wire.reply(503, 'loading')\n"
        "with MockServer(port=int(sys.argv[1]), script=loading):\n"
        "    time.sleep(60)\n"
    )
    write_plan(workdir, {"s": {"command": f"{sys.executable} {script} {{port}}"}})
    assert servegate("run").exit_code == 0
    assert notes() == []


def test_recorded_traffic_is_waited_for_also_where_errors_are_allowed(workdir, mock, patience):
    turns = ([{"role": "user", "content": f"line {n}"}] for n in range(8))
    lines = (json.dumps({"model": "mock", "messages": messages}) for messages in turns)
    (workdir / "lines.jsonl").write_text("\n".join(lines))
    case = {"name": "r", "recorded": "lines.jsonl", "concurrency": 8, "allowed_error_rate": 0.01}
    with LimitingProxy(mock.url, in_flight=2) as proxy:
        write_plan(workdir, {"s": {"url": proxy.url}}, [case])
        assert servegate("run").exit_code == 0
        assert read_run(OUT)["cases"][0]["succeeded"] == 8
        patience(0.2)
        proxy.shut_to = lambda path, body: b"line 3" in body
        assert servegate("run").exit_code == 3
    assert [found["code"] for found in findings(OUT, "error")] == ["completion.busy"]


def test_bench_and_replay_wait_too(workdir, mock, patience):
    with LimitingProxy(mock.url, in_flight=2) as proxy:
        assert servegate("bench", "--url", proxy.url, "--concurrency", 4).exit_code == 0
        assert findings(OUT, "inconclusive", "client")
        first = json.loads((workdir / OUT / "requests.jsonl").read_text().splitlines()[0])["id"]
        shut = iter([True, True, False])
        proxy.shut_to = lambda *sent: next(shut, True)
        assert servegate("replay", OUT, first).exit_code == 0
        patience(0.1)
        assert servegate("replay", OUT, first).exit_code == 3


def explore(url, without=IGNORED, seconds=1):
    flags = ("--allow-harm", "--seconds", seconds, "--seed", 1, "--without", without)
    return servegate("explore", "--url", url, *flags)


def test_explore_waits_and_judges_every_request(workdir):
    with MixingServer() as mock, LimitingProxy(mock.url, in_flight=1) as proxy:
        result = explore(proxy.url, f"{IGNORED},responses,messages")
    assert result.exit_code == 0, result.output
    assert "no answer" not in findings(OUT, "pass", "explore")[0]["message"]
    assert f"to {proxy.turned_away} attempts, which were waited out" in notes()[0]


def test_explore_is_not_green_if_some_requests_stay_busy(workdir, patience):
    patience(0.2)
    shut = {"shut_to": lambda path, body: b'"seed"' in body}
    with MixingServer() as mock, LimitingProxy(mock.url, **shut) as proxy:
        result = explore(proxy.url, seconds=120)
    assert result.exit_code == 3, result.output
    assert [found["code"] for found in findings(OUT, "error")] == ["explore.busy"]


def test_explore_is_not_green_if_most_is_refused(workdir):
    without = ",".join(set(FEATURES) - {"responses", "messages"})
    with MixingServer(ttft=0) as mock:
        result = explore(mock.url, without)
    assert result.exit_code == 3, result.output
    assert "refuses 2 of 2 features" in findings(OUT, "error")[0]["message"]
