"""Over random commands, options and faults: nothing that a plan owes is dropped, and a plan that
fails under `run` passes under no other command or option."""

import contextlib
import itertools
import random

import pytest
import yaml

from servegate._cli import console
from servegate._records.events import Step
from support.cli import findings, read_run, servegate
from support.mock_server import MockServer
from support.plans import mock_command, write_plan

OUT = "out"
COMMANDS = ("run", "url", "command", "shards", "compare", "resume", "ab", "bisect", "kube")
FAULTS = (None, "limit", "required", "parity", "log", "errors", "dead", "interrupt")
OPTIONS = (["--no-probes"], ["--case", "one"], ["--checks", "usage"], ["--strict"], [], [])


def combinations():
    """Every command with every fault, each with seeded options and further rules that hold."""
    source = random.Random(12)
    for command, fault in itertools.product(COMMANDS, FAULTS):
        holding = [rule for rule in ("limit", "required", "parity") if source.random() < 0.4]
        options = source.choice(OPTIONS)
        name = "-".join([command, str(fault), *holding, *options])
        yield pytest.param(command, fault, holding, options, source.randrange(1, 5), id=name)


def write(folder, stack, command, fault, rules):
    """The plan, and the option that would put its server elsewhere."""
    answer = "a b c d e f"
    broken = {"errors": "http_500", "dead": "reset"}.get(fault)
    mock = stack.enter_context(
        MockServer(answer=answer, fault=lambda seen: broken if seen.number else None)
    )
    started = mock_command(
        f"--answer '{answer}'" + f" --fault {broken} --fault-after 1" * bool(broken)
    )
    if command == "bisect":
        # Both releases have the fault, and the verdict of the one given as bad is looked at.
        server = {"command": f"echo {{release}}; exec {started}", "releases": ["1", "2"]}
    else:
        server = {"command": started} if fault == "log" else {"url": mock.url}
    servers, one = {"llm": server}, {"name": "one", "requests": 2}
    if "limit" in rules:
        one["limits"] = {"e2e_ms": 1e-6 if fault == "limit" else 1e6}
    if "required" in rules:
        server["require"] = ["metrics" if fault == "required" else "usage"]
    if "log" in rules:
        server["log"] = {"must": ["never logged"]}
    if "parity" in rules:
        old = stack.enter_context(MockServer(answer="u v w x y z" if fault == "parity" else answer))
        server["reference"], servers["old"] = "old", {"url": old.url}
    cases = [one | {"servers": ["llm"]}, {"name": "two", "requests": 1, "servers": ["llm"]}]
    write_plan(folder, servers, cases, probes=True)
    return {"url": ["--url", mock.url], "command": ["--command", started]}.get(command, [])


def perform(command, elsewhere, options, folder):
    """The exit status, and the folder that has the findings."""
    run = ["run", "--server", "llm", "--out", OUT, *elsewhere, *options]
    if command == "shards":
        status = servegate(*run, "--shard", "1/1").exit_code
        if status in (2, 130):
            return status, OUT
        return servegate("report", OUT, "--out", "merged").exit_code, "merged"
    if command == "compare":
        status = servegate(*run).exit_code
        if status in (2, 130):
            return status, OUT
        # A baseline of the same cases, from a healthy server and a plan with no rules.
        with MockServer(answer="a b c d e f") as healthy:
            (folder / "healthy").mkdir()
            cases = [{"name": "one", "requests": 2}, {"name": "two", "requests": 1}]
            plan = write_plan(folder / "healthy", {"llm": {"url": healthy.url}}, cases)
            assert servegate("run", plan, "--out", "base").exit_code == 0
        return servegate("compare", "base", OUT, "--out", "judged").exit_code, "judged"
    if command == "resume":
        return servegate(*run, "--resume").exit_code, OUT
    if command == "ab":
        sides = ["--server", "llm", "--server", "llm", "--pairs", 2]
        return servegate("ab", *sides, "--out", OUT, *options).exit_code, OUT
    if command == "bisect":
        ends = ["--server", "llm", "--good", "1", "--bad", "2", "--release", "2"]
        status = servegate("bisect", *ends, "--out", OUT, *options).exit_code
        if status in (2, 130):
            return status, OUT
        return {"fail": 1, "error": 3}.get(
            read_run(f"{OUT}/releases/2")["verdict"], 0
        ), f"{OUT}/releases/2"
    if command == "kube":
        given = [option for option in options if option != "--strict"]
        rendered = servegate("kube", "render", "--image", "gate:1", *given)
        if rendered.exit_code:
            return rendered.exit_code, OUT
        config = next(yaml.safe_load_all(rendered.stdout))
        (folder / "pod.yaml").write_text(config["data"]["servegate.yaml"])
        return servegate("run", "pod.yaml", "--out", OUT).exit_code, OUT
    return servegate(*run).exit_code, OUT


@pytest.mark.parametrize(("command", "fault", "holding", "options", "step"), list(combinations()))
def test_no_entry_is_dropped_and_no_failure_passes(
    workdir, monkeypatch, command, fault, holding, options, step
):
    monkeypatch.setattr("servegate._run.runner.ab.SETTLE_S", 0)
    monkeypatch.setattr("servegate._run.runner.watchdog._DYING_S", 0)
    if fault == "interrupt":
        steps = itertools.count(1)

        def interrupt(self, event):
            if isinstance(event, Step) and next(steps) == min(step, 2):
                raise KeyboardInterrupt

        monkeypatch.setattr(console._Plain, "__call__", interrupt)
    rules = {*holding, fault}
    with contextlib.ExitStack() as stack:
        elsewhere = write(workdir, stack, command, fault, rules)
        status, out = perform(command, elsewhere, options, workdir)

    if status == 2:
        # The one rule that cannot be applied is refused.
        assert (command, fault) == ("url", "log")
        return
    if (command, fault) == ("bisect", "interrupt"):
        assert (status, [f["verdict"] for f in findings(out, check="bisect")]) == (130, ["n/a"])
        return
    owed = {(None, "start"), (None, "alive"), ("one", "completion")}
    owed |= set() if "--case" in options else {("two", "completion")}
    declared = {
        "limit": ("one", "limits"),
        "required": (None, "metrics" if fault == "required" else "usage"),
        "parity": (None, "parity"),
        "log": (None, "log"),
    }
    owed |= {declared[rule] for rule in rules & declared.keys()}
    for server in "AB" if command == "ab" else ["llm"]:
        found = [f for f in findings(out) if f["server"] == server]
        judged = {(case, f["check"]) for f in found for case in (f["case"], None)}
        assert owed - judged == set()

    probes_off = "--no-probes" in options
    if fault == "parity" and probes_off:
        # The user turned it off, and is told so.
        assert all("the probes are off" in f["message"] for f in findings(out, check="parity"))
    elif fault or ("required" in rules and probes_off):
        assert status != 0
    else:
        # Limits with no fingerprint, and the timings of two pairs, may be inconclusive.
        assert read_run(out)["verdict"] in ("pass", "inconclusive") or command == "ab"
        assert {f["check"] for f in findings(out, "fail")} <= {"ab_timing"}
        assert not findings(out, "error")
