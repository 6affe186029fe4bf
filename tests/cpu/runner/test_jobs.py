"""`--jobs`: servers that are judged at once give the results of one job."""

import _thread
import json
import threading
from pathlib import Path

import pytest

from servegate._records.errors import Terminated
from servegate._records.events import Step
from servegate._records.finding import Scope
from servegate._run.resolve.diff_plan import diff_plan_of
from servegate._run.resolve.options import Options
from servegate._run.resolve.plans import resolve_plan
from servegate._run.results.folder import Results
from servegate._run.runner import head_start
from servegate._run.runner.diff import DiffOptions, run_diff
from servegate._run.runner.run import execute
from support.cli import findings, read_run, servegate
from support.launching import eventually, executable, is_gone
from support.plans import QUICK, write_plan

# It notes the servers that are alive at its start. It serves once `$AFTER` is true.
ENGINE = """#!/bin/sh
for file in *.pid; do kill -0 "$(cat "$file")" 2>/dev/null && echo "$file" >>"$NAME.beside"; done
echo $$ >"$NAME.tmp" && mv "$NAME.tmp" "$NAME.pid"
until eval "$AFTER"; do sleep 0.02; done
exec PYTHON -S MOCK "$@" $MORE
"""


@pytest.fixture
def plan(workdir, monkeypatch):
    """Writes a plan of mock engines. On one core, none start together but as jobs."""
    monkeypatch.setattr(head_start, "usable_cores", lambda: 1)
    monkeypatch.setattr(head_start, "available_gib", lambda: 64.0)
    (model := workdir / "model.gguf").write_bytes(b"GGUF")
    source = {"binary": str(executable(workdir / "engine", ENGINE))}

    def write(cases=(), **variables):
        what = {"model": str(model)} if cases else {"parrot": True}
        servers = {
            name: {"engine": "llama.cpp", "source": source, **what}
            | {"env": {"NAME": name, "AFTER": "true"} | env}
            for name, env in variables.items()
        }
        checks = {} if cases else {"probes": True, "checks": ["parrot"]}
        return write_plan(workdir, servers, cases, **checks)

    return write


def verdicts(out):
    keys = ("server", "case", "check", "verdict", "code")
    return [[found[key] for key in keys] for found in read_run(out)["findings"]]


def requests(out):
    return list(map(json.loads, Path(out, "requests.jsonl").read_text().splitlines()))


def meet_in_first_probes(monkeypatch):
    """Each of two servers gets past its first probe only once the other is in its own."""
    met, recorder = threading.Event(), Results.recorder
    both = threading.Barrier(2, met.set, timeout=60)

    def meeting(results, scope):
        record, first = recorder(results, scope), [scope]

        def after_the_other(exchange, body):
            if exchange.phase == "probe" and first and first.pop():
                both.wait()
            record(exchange, body)

        return after_the_other

    monkeypatch.setattr(Results, "recorder", meeting)
    return met


def test_the_checks_of_two_servers_overlap_and_find_what_one_job_finds(plan, monkeypatch):
    plan(a={}, b={}, c={"AFTER": "echo bad weights; exit 1"})
    servegate("run", "--out", "one")
    met = meet_in_first_probes(monkeypatch)
    servegate("run", "--jobs", 2, "--out", "two")
    assert met.is_set()
    assert verdicts("two") == verdicts("one")
    assert {found["server"] for found in findings("two", "pass", "start")} == {"a", "b"}
    assert [s["logs"] for s in read_run("two")["servers"]] == [[f"logs/{n}.log"] for n in "abc"]
    assert "bad weights" in Path("two/logs/c.log").read_text()
    assert len({row["id"] for row in requests("two")}) == len(requests("one")) > 0


@pytest.mark.parametrize(("cases", "gib"), [([QUICK], 64.0), ([], 0.1)])
def test_timed_work_and_a_lack_of_memory_keep_servers_apart(plan, monkeypatch, cases, gib):
    monkeypatch.setattr(head_start, "available_gib", lambda: gib)
    plan(cases, a={}, b={})
    servegate("run", "--jobs", 2, "--out", "out")
    assert len(findings("out", "pass", "start")) == 2
    assert not list(Path().glob("*.beside"))


def test_both_sides_start_at_once_and_send_their_cases_in_turn(plan):
    plan([QUICK], a={}, b={"MORE": "--fault no_usage"})
    assert servegate("diff", "--no-timing", "--salt", 1, "--out", "one").exit_code == 1
    for file in Path().glob("*.pid"):
        file.unlink()
    plan([QUICK], a={"AFTER": "[ -e b.pid ]"}, b={"MORE": "--fault no_usage"})
    servegate("diff", "--no-timing", "--salt", 1, "--jobs", 2, "--out", "two")
    assert verdicts("two") == verdicts("one")
    assert sorted(row["id"] for row in requests("two")) == sorted(r["id"] for r in requests("one"))
    timed = [row["server"] for row in requests("two") if row["phase"] == "timed"]
    assert timed == sorted(timed) != []


def test_the_checks_of_both_sides_overlap(plan, monkeypatch):
    plan(a={}, b={})
    met = meet_in_first_probes(monkeypatch)
    servegate("diff", "--jobs", 2, "--out", "out")
    assert met.is_set()
    assert findings("out", "pass", "start")


def test_an_interruption_of_both_sides_keeps_the_base_s_cases(plan):
    def emit(event):
        if isinstance(event, Step) and event.scope == Scope("head", None, "slow"):
            raise Terminated

    path = plan([{"name": "slow", "requests": 3}], a={}, b={"MORE": "--fault hang --fault-after 1"})
    both = diff_plan_of(path, [Options(out=Path("out"), jobs=2)], [])
    assert run_diff(both, DiffOptions(), emit).interrupted == "SIGTERM"
    assert [case["succeeded"] for case in read_run("out")["cases"]] == [3, 0]
    assert all(is_gone(int(Path(f"{name}.pid").read_text())) for name in "ab")


def test_a_head_that_lacks_memory_waits_for_the_base_to_end(plan, monkeypatch):
    monkeypatch.setattr(head_start, "available_gib", lambda: 0.1)
    plan([QUICK], a={}, b={})
    assert servegate("diff", "--no-timing", "--jobs", 2, "--out", "out").exit_code == 0
    assert not list(Path().glob("*.beside"))


def test_an_interruption_ends_every_job_and_keeps_what_they_found(plan):
    """One server never starts, and the other hangs in a probe."""
    path = plan(a={"AFTER": "false"}, b={"MORE": "--fault hang --fault-after 1"})
    probing = threading.Event()

    def emit(event):
        if isinstance(event, Step) and event.phase == "checks":
            probing.set()

    def interrupt():
        eventually(lambda: Path("a.pid").exists() and probing.is_set())
        _thread.interrupt_main()

    threading.Thread(target=interrupt, daemon=True).start()
    options = Options(out=Path("out"), jobs=2)
    run = execute(resolve_plan(path, options), options, emit)
    assert (run.interrupted, run.verdict) == ("SIGINT", "error")
    assert [found["server"] for found in findings("out", "pass", "start")] == ["b"]
    assert all(is_gone(int(Path(f"{name}.pid").read_text())) for name in "ab")
