"""Generated requests on a server that servegate starts: its deaths, and its lines."""

import shlex
import sys
from pathlib import Path

import pytest

from support import schema_server
from support.cli import findings, read_run, servegate

SCRIPT = Path(schema_server.__file__)
GENERATED = ("--parrot", "--checks", "generated", "--out", "out")


@pytest.fixture(autouse=True)
def own_cache(workdir, monkeypatch):
    monkeypatch.setenv("SERVEGATE_CACHE", str(workdir / "cache"))
    monkeypatch.setenv("PYTHONPATH", str(SCRIPT.parents[1]))


def command(*bugs, program=(str(SCRIPT),)):
    return "--command", f"{shlex.join([sys.executable, *program])} {{port}} {' '.join(bugs)}"


def test_the_request_that_kills_is_named_and_all_else_is_judged():
    assert servegate("run", *command("dies", "total"), *GENERATED).exit_code == 1
    assert {found["code"]: found["symptom"] for found in findings("out", "fail")} == {
        "generated_errors.chat.options": "the server died: RuntimeError: the engine is dead",
        "generated_counts.chat.max_tokens": "total_tokens is too high",
    }
    assert not findings("out", "error")


def test_a_difference_is_confirmed_on_a_base_that_is_started_again():
    result = servegate("diff", *command(), *command("deep"), "--no-timing", *GENERATED)
    assert result.exit_code == 1, result.output
    base = next(one for one in read_run("out")["servers"] if one["name"] == "base")
    assert any("wild" in request for request in base["generated"]["confirmed"])


def spans(text):
    ends = ([*map(int, span.split("-"))] for span in text.split(",") if span)
    return {line for span in ends for line in range(span[0], span[-1] + 1)}


@pytest.mark.parametrize("program", [(str(SCRIPT),), ("-m", "support.schema_server")])
def test_coverage_tells_which_lines_ran_and_which_request_ran_them(program):
    flags = ["--coverage", "--seconds", "6", *GENERATED]
    result = servegate("run", *command("deep", program=program), *flags)
    assert result.exit_code == 0, result.output
    assert "imported statements" in result.output
    coverage = read_run("out")["servers"][0]["coverage"]
    (name,) = [name for name in coverage["files"] if name.endswith(SCRIPT.name)]
    source = [line.strip() for line in SCRIPT.read_text().splitlines()]
    wild, dying = (source.index(line) + 1 for line in ('text += "!"', "os._exit(1)"))
    assert wild in spans(coverage["files"][name]["ran"])
    assert dying in spans(coverage["files"][name]["missed"])
    (first,) = [
        k for k, lines in coverage["requests"].items() if wild in spans(lines.get(name, ""))
    ]
    assert '"mood":"wild"' in first
