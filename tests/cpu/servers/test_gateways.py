"""A gateway's `backends`, and an engine that sends itself a warm-up."""

import itertools
import json
import urllib.request

import pytest

from servegate._checks.define import check
from servegate._checks.driver import Driver
from servegate._plan.servers import Server
from servegate._run.resolve.matrix import Slot
from servegate._servers.serve import serve
from support.cli import findings, read_run, servegate
from support.inspecting import SCOPE
from support.mock_server import MockServer
from support.plans import mock_command, write_plan

CASE = {"name": "short", "requests": 4, "stream": False}


def gateway(*backends, repeats=1, **settings):
    turns = itertools.cycle(backends)

    def forward(seen, wire):
        url, kind = next(turns).url + seen.path, {"Content-Type": "application/json"}
        for _ in range(repeats):
            with urllib.request.urlopen(urllib.request.Request(url, seen.body, kind)) as reply:
                answer = reply.read(), reply.headers["Content-Type"]
        return wire.reply(200, *answer)

    return MockServer(script=forward, **settings)


def judge(workdir, front, *backends, **keys):
    server = {"url": front.url, "backends": list(backends), "require": ["counters"], **keys}
    write_plan(workdir, {"s": server}, [CASE], probes=True, checks=["counters", "metrics"])
    return servegate("run", "--out", "out")


def test_the_counters_of_all_backends_add_up_and_get_no_key(workdir, monkeypatch):
    monkeypatch.setenv("KEY", "the-gateways-key")
    with (
        MockServer(metrics=True) as one,
        MockServer(metrics=True) as other,
        gateway(one, other, api_key="the-gateways-key") as front,
    ):
        result = judge(workdir, front, one.url, f"{other.url}/metrics", api_key_env="KEY")
        assert result.exit_code == 0, result.output
        assert read_run("out")["servers"][0]["engine"] == "vllm"
        assert "the-gateways-key" not in json.dumps([s.headers for s in one.everything])

        monkeypatch.setattr("servegate._checks.scrape.LAG_S", 0.1)
        assert judge(workdir, front, one.url, api_key_env="KEY").exit_code == 1
        assert [found["code"] for found in findings("out", "fail")] == ["counters.too_few"]


@pytest.mark.parametrize(
    ("reads", "status"),
    [("$SERVEGATE_URL", 3), ("${SERVEGATE_URL}/v1", 3), ("${SERVEGATE_URL:-x}", 0)],
)
def test_a_gateway_with_no_engine_up_is_not_blamed(workdir, monkeypatch, reads, status):
    monkeypatch.delenv("SERVEGATE_URL", raising=False)
    run = ("run", "--command", mock_command(f"--upstream {reads}"), "--case", "text", "--no-probes")
    result = servegate(*run)
    assert (result.exit_code, "servegate up" in result.stdout) == (status, status == 3)
    monkeypatch.setenv("SERVEGATE_URL", "http://127.0.0.1:1")
    assert servegate(*run).exit_code == 0


def test_the_flag_names_a_backend(workdir):
    with MockServer(metrics=True) as one, gateway(one) as front:
        flags = ("--backend", one.url, "--case", "text", "--checks", "counters", "--out", "out")
        assert servegate("run", "--url", front.url, *flags).exit_code == 0
    assert findings("out", "pass", "counters")


def test_a_backend_that_is_down_is_no_verdict_on_the_gateway(workdir):
    with MockServer() as gone, MockServer() as front:
        gone.stop()
        assert judge(workdir, front, gone.url).exit_code == 3


@pytest.mark.parametrize(
    ("server", "words"),
    [
        ({"url": "localhost:1", "backends": ["ftp://x"]}, "backends: cannot use the URL"),
        ({"model": "a/b", "backends": ["localhost:1"]}, "backends would be ignored"),
        ({"url": "localhost:1", "backends": ["localhost:2"], "replicas": 2}, "replicas would be"),
    ],
)
def test_backends_that_cannot_be_used_are_refused(workdir, server, words):
    write_plan(workdir, {"s": server})
    result = servegate("run")
    assert (result.exit_code, words in result.output) == (2, True), result.output


def test_nothing_is_sent_until_sglang_has_warmed_itself_up(workdir):
    statuses = iter([503, 503, 200])
    with MockServer(owned_by="sglang", routes={"/health": lambda seen: (next(statuses), "")}) as s:
        write_plan(workdir, {"s": {"url": s.url}})
        assert servegate("run").exit_code == 0
    assert [seen.path for seen in s.everything[:4]] == ["/v1/models", *["/health"] * 3]


def behind_a_breaker(workdir, patience, status, shut_for):
    """The one request of a case fails, and so do the next `shut_for`. Another case follows."""

    def breaker(seen, wire):
        if "trip the breaker" in seen.text:
            tripped.append(seen.number)
            return wire.reply(500, "the engine failed")
        return any(seen.number <= at + shut_for for at in tripped) and wire.reply(status, "shut")

    patience(30 if shut_for < 10 else 0.2)
    tripped = []
    tripping = {"name": "tripping", "prompts": ["trip the breaker"], "requests": 1, "warmup": 0}
    with MockServer(script=breaker) as front:
        write_plan(workdir, {"s": {"url": front.url}}, [tripping, CASE])
        assert servegate("run", "--out", "out").exit_code == 1
    notes = [note for note in read_run("out")["notes"] if "waited out" in note]
    cases = [{found.get("case") for found in findings("out", one)} for one in ("fail", "error")]
    return *cases, notes


@pytest.mark.parametrize("status", [429, 503])
def test_a_gateway_that_shuts_for_a_while_fails_only_what_tripped_it(workdir, patience, status):
    assert behind_a_breaker(workdir, patience, status, shut_for=5) == (
        {"tripping"},
        set(),
        ["s answered HTTP 429 or 503 to 5 attempts, which were waited out"],
    )


def test_a_gateway_that_stays_shut_leaves_the_rest_unjudged(workdir, patience):
    failed, unjudged, (note,) = behind_a_breaker(workdir, patience, 503, shut_for=10**6)
    assert (failed, unjudged) == ({"tripping"}, {"short", None})
    assert "given up: 7 to the model" in note


@pytest.mark.parametrize(("status", "looked_at"), [(400, False), (500, True), (502, True)])
def test_an_error_that_a_check_excuses_may_still_have_shut_a_gateway(status, looked_at):
    @check(group="api")
    def lenient(server):
        """Takes any reply."""
        return f"it got HTTP {server.send(server.request('trip the breaker')).status}"

    def breaker(seen, wire):
        return "trip the breaker" in seen.text and wire.reply(status, "no")

    with (
        MockServer(script=breaker) as front,
        serve(SCOPE, Server(url=front.url), logs=None, timeout=30) as live,
    ):
        subject = Slot(SCOPE, live.spec, []).subject
        driver = Driver(SCOPE, live, subject, [lenient], lambda *sent: None, salt=1)
        suspects = driver.probe(driver.items, judged := {})
    ((found,),) = (suspects.found if suspects else judged).values()
    assert (found.verdict, bool(suspects)) == ("pass", looked_at)
