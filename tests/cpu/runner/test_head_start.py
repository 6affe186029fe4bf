"""Servers that start together: which do, and that no case shares the machine with a start."""

import _thread
import json
import threading
from pathlib import Path

import pytest

from servegate._run.resolve.matrix import matrix
from servegate._run.resolve.options import Options
from servegate._run.resolve.plans import resolve_plan
from servegate._run.runner import head_start
from servegate._run.runner.run import execute
from support.cli import findings, read_run, servegate
from support.launching import eventually, executable, is_gone
from support.plans import write_plan

VLLM = {"engine": "vllm", "model": "org/model"}
SMALL = {"engine": "transformers", "model": "org/model"}
PARROT = {"engine": "vllm", "parrot": True}
# It notes its start, and the servers that are alive by then. It serves once `$AFTER` is true.
ENGINE = """#!/bin/sh
for file in *.pid; do kill -0 "$(cat "$file")" 2>/dev/null && echo "$file" >>"$NAME.beside"; done
echo $$ >"$NAME.tmp" && mv "$NAME.tmp" "$NAME.pid"
until eval "$AFTER"; do sleep 0.02; done
date +%s.%N >"$NAME.up"
exec PYTHON -S MOCK "$@"
"""


@pytest.fixture(autouse=True)
def _roomy_machine(monkeypatch):
    monkeypatch.setattr(head_start, "usable_cores", lambda: 2)
    monkeypatch.setattr(head_start, "available_gib", lambda: 64.0)


def waves(folder, **servers):
    path = write_plan(folder, servers, cases=[], probes=True, checks="all")
    plan = resolve_plan(path, Options()).plan
    found = head_start.waves(matrix(plan, Options()))
    return " | ".join(" ".join(str(slot.scope.server) for slot in wave) for wave in found)


def test_a_parrot_goes_first_and_only_an_engine_that_sleeps_waits(workdir):
    assert waves(workdir, a=VLLM, b=VLLM, p=PARROT) == "p a | b"
    assert waves(workdir, a=VLLM, b=SMALL, c=SMALL, p=PARROT) == "p a b | c"
    assert waves(workdir, a=SMALL, b=SMALL | {"source": {"packages": ["plugin"]}}) == "a | b"
    assert waves(workdir, a=SMALL, b=SMALL | {"miniature": True}) == "a | b"
    two = {"releases": ["0.31.0", "0.32.0"]}
    assert waves(workdir, a=VLLM | two, p=PARROT | two) == "p a | p a"
    assert waves(workdir, p=PARROT, q=PARROT, r=PARROT) == "p q | r"


@pytest.mark.parametrize(
    "keys",
    [
        {"gpus": ["0"]},
        {"start_timeout": 60},
        {"context_length": 9000},
        {"container_name": "mine"},
        {"args": ["--port", "8123"]},
        {"args": ["--max_model_len=32000"]},
        {"args": ["-tp", "2"]},
        {"env": {"VLLM_CPU_KVCACHE_SPACE": "10"}},
    ],
)
def test_a_server_with_demands_of_its_own_starts_alone(workdir, keys):
    assert waves(workdir, a=VLLM | keys, p=PARROT) == "a | p"


def test_on_one_core_each_server_starts_alone(workdir, monkeypatch):
    monkeypatch.setattr(head_start, "usable_cores", lambda: 1)
    assert waves(workdir, a=SMALL, b=SMALL, p=PARROT) == "a | b | p"


@pytest.fixture
def plan(workdir, monkeypatch):
    """Writes a plan of mock engines from each server's `$AFTER`."""
    monkeypatch.setattr(head_start, "sleeps", lambda spec: True)
    (model := workdir / "model.gguf").write_bytes(b"GGUF")
    source = {"binary": str(executable(workdir / "engine", ENGINE))}

    with_parrot = {"probes": True, "checks": ["parrot"]}

    def write(**after):
        servers = {
            name: {"engine": "llama.cpp", "source": source, "env": {"NAME": name, "AFTER": until}}
            | ({"parrot": True} if name == "parrot" else {"model": str(model)})
            for name, until in after.items()
        }
        return write_plan(workdir, servers, **with_parrot if "parrot" in after else {})

    return write


def first_request(out):
    rows = map(json.loads, (Path(out) / "requests.jsonl").read_text().splitlines())
    return min(row["due_at"] for row in rows if row["phase"] == "timed")


def test_starts_overlap_and_all_end_before_the_first_case(plan):
    plan(a="[ -e b.pid ]", b="[ -e a.up ] && sleep 0.5")
    result = servegate("run", "--out", "out")
    assert result.exit_code == 0, result.output
    assert float(Path("b.up").read_text()) < first_request("out")
    assert [server["logs"] for server in read_run("out")["servers"]] == [
        ["logs/a.log"],
        ["logs/b.log"],
    ]


def test_the_parrot_is_checked_during_a_start_and_is_gone_before_a_case(plan):
    gone = '[ -e parrot.up ] && ! kill -0 "$(cat parrot.pid)"'
    plan(a=gone, parrot="[ -e a.pid ]")
    servegate("run", "--out", "out")
    assert {found["server"] for found in findings("out", "pass", "start")} == {"a", "parrot"}
    assert findings("out", "pass", "completion")


def test_the_third_starts_once_the_second_is_up(plan):
    plan(a="[ -e c.pid ]", b="sleep 0.3", c="[ -e b.up ] || exit 1")
    assert servegate("run", "--out", "out").exit_code == 0


def test_without_memory_for_both_the_second_waits_for_its_turn(plan, monkeypatch):
    monkeypatch.setattr(head_start, "available_gib", lambda: 1.0)
    plan(a="sleep 0.3", b="true")
    assert servegate("run", "--out", "out").exit_code == 0
    assert Path("b.up").exists()
    assert not list(Path().glob("*.beside"))


@pytest.mark.parametrize("broken", ["a", "b"])
def test_a_start_that_fails_is_that_servers_alone(plan, broken):
    plan(**{"a": "true", "b": "true", broken: "echo bad weights; exit 1"})
    assert servegate("run", "--out", "out").exit_code == 1
    (failed,) = findings("out", "fail", "start")
    assert (failed["server"], "bad weights" in failed["log"]) == (broken, True)
    assert [f["server"] for f in findings("out", "pass", "completion")] == [*{"a", "b"} - {broken}]


def test_an_interruption_ends_the_starts_and_the_servers_that_wait(plan):
    path = plan(a="false", b="true")

    def interrupt():
        eventually(lambda: Path("a.pid").exists() and Path("b.up").exists())
        _thread.interrupt_main()

    threading.Thread(target=interrupt, daemon=True).start()
    options = Options(out=Path("out"))
    assert execute(resolve_plan(path, options), options).interrupted == "SIGINT"
    assert all(is_gone(int(Path(f"{name}.pid").read_text())) for name in "ab")
