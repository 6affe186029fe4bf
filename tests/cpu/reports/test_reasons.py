"""One cause is one reason, the most basic comes first, and each shows its request."""

import pytest
from msgspec.structs import replace

from servegate._records.finding import Scope, Verdict
from servegate._reports.reasons import reasons
from servegate._reports.summary import render_summary
from servegate._reports.terminal import render_terminal
from servegate._run.runner.countdown import Countdown
from support import runs
from support.cli import findings, servegate
from support.plans import write_plan
from support.schema_server import SchemaServer

ERROR = "error: the parser has no such state"


def failed(check, server="a", part="chat", **fields):
    found = Scope(server, "1").finding(check, Verdict.FAIL, f"{check} is wrong", part=part)
    return replace(found, **fields)


@pytest.mark.parametrize(
    ("one", "other", "count"),
    [
        (failed("stops", request_id="r1"), failed("usage", request_id="r1"), 1),
        (failed("stops", symptom=ERROR), failed("usage", "b", symptom=ERROR), 1),
        (failed("stops"), failed("stops", "a+lora"), 1),
        (failed("stops", request_id="r1"), failed("usage", request_id="r2"), 2),
        (failed("stops", symptom="too few"), failed("usage", symptom="too few"), 2),
        (failed("stops", symptom="too few"), failed("stops", "b", symptom="zero"), 2),
    ],
)
def test_what_has_one_cause(one, other, count):
    found = reasons(runs.run(findings=[one, other]))
    assert (len(found), len(found[0].also_in)) == (count, 2 - count)


def test_the_request_that_asks_for_least_comes_first_and_before_all_else():
    cut = failed("cut_offs", parameters={"temperature": "0", "top_k": "1"})
    plain = failed("stream_text", parameters={"temperature": "0"}, script="One fox.")
    lacking = Scope("a", "1").finding("metrics", Verdict.NOT_APPLICABLE, "it has none")
    run = runs.run(findings=[lacking, cut, plain])
    text = render_terminal(run, lambda word, verdict: word)
    assert text.splitlines()[:4] == [
        "fail  a 1: stream_text",
        "  stream_text is wrong",
        '  script: "One fox."',
        "  parameters: temperature=0",
    ]
    for report in (text, render_summary(run).decode()):
        assert report.index("stream_text") < report.index("cut_offs") < report.index("Not proved")
        assert "Proved" not in report


def test_a_parrots_request_is_shown_as_its_script_and_its_parameters(workdir):
    with SchemaServer("crash") as server:
        spec = {"url": server.url, "engine": "openai", "parrot": True, "allow_harm": True}
        write_plan(workdir, {"p": spec}, [], probes=True)
        result = servegate("run", "--checks", "generated_errors", "--out", "out")
    (found,) = findings("out", "fail")
    assert (found["script"], found["parameters"]["options"]) == ("One fox and a café.", '"x"')
    assert 'options="x"' in result.stdout.partition("parameters:")[2]
    assert "~end~" not in result.stdout + (workdir / "out/report.html").read_text()
    assert result.stdout.count("is at fault: p.") == 1


def test_a_long_sweep_tells_the_time_left(monkeypatch):
    ends, told = iter([100, 110, 120, 130]), []
    monkeypatch.setattr("servegate._run.runner.countdown.monotonic", lambda: next(ends))
    countdown = Countdown(33)
    for _ in range(4):
        countdown.one_done(told.append)
    assert [(one.done, one.detail) for one in told] == [
        (3, "servers, about 5 min left"),
        (4, "servers, about 5 min left"),
    ]
