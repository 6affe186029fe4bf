"""An engine is imported twice in a run, however many servers there are."""

import os
import signal
import subprocess
import sys

import psutil
import pytest

from servegate._servers.lines import lines_in
from support.cli import findings, read_run, servegate
from support.launching import eventually, is_gone
from support.plans import write_plan
from support.toy_vllm import FILES, notes, starts, toy_server

PLAIN, FORKED = "serves plainly, worker 7", "serves forked, worker 7"
CORE, ENTRY = FILES["vllm/core.py"], "vllm/entrypoints/cli/main.py"


def run(folder, *variants, more=None, options=(), **keys):
    named = {f"v{number}": variant for number, variant in enumerate([{}, *variants])}
    write_plan(folder, {"s": toy_server(folder, more, variants=named, **keys)}, [], probes=True)
    return servegate("run", "--out", "out", *options)


def test_each_server_but_the_first_is_a_fork_with_workers_of_its_own(workdir):
    result = run(workdir, {}, {"args": ["--other"]})
    assert result.exit_code == 0, result.output
    assert starts(workdir) == [PLAIN, FORKED, FORKED]
    # The plain start, its worker, and the template.
    assert notes(workdir).count("imported") == 3
    measured = [
        (s["forked"], bool(s["start_s"]), bool(s["peak_memory_mib"]))
        for s in read_run("out")["servers"]
    ]
    assert measured == [(False, True, True), (True, False, False), (True, False, False)]


def test_each_fork_records_its_own_lines(workdir):
    core = CORE + "def plain():\n    return 1\ndef other():\n    return 2\n"
    entry = """\
import sys
from vllm import core
if __name__ == "__main__":
    (core.other if "--other" in sys.argv else core.plain)()
"""
    more = {"vllm/core.py": core, ENTRY: entry + FILES[ENTRY]}
    result = run(workdir, {"args": ["--other"]}, {}, more=more, options=["--coverage"])
    assert (result.exit_code, starts(workdir)) == (0, [PLAIN, FORKED, FORKED]), result.output
    lines = [line.strip() for line in core.splitlines()]
    own = {lines.index(f"return {number}") + 1: number for number in (1, 2)}
    ran = (one["coverage"]["files"]["vllm/core.py"]["ran"] for one in read_run("out")["servers"])
    assert [[own[line] for line in lines_in(one) & own.keys()] for one in ran] == [[1], [2], [1]]


def test_other_variables_get_another_template(workdir):
    core = CORE + 'note("sees " + os.environ.get("READ_ON_IMPORT", "nothing"))'
    result = run(workdir, {}, {"env": {"READ_ON_IMPORT": "it"}}, more={"vllm/core.py": core})
    assert result.exit_code == 0, result.output
    assert (starts(workdir), notes(workdir).count("sees it")) == ([PLAIN, FORKED, FORKED], 1)


@pytest.mark.parametrize(
    ("more", "said"),
    [
        (
            {
                "vllm/core.py": CORE
                + "import threading as t; t.Thread(target=t.Event().wait, daemon=True).start()"
            },
            "importing it starts a thread",
        ),
        ({"vllm/core.py": CORE + "kept = open(__file__)"}, "importing it leaves a file open"),
        (
            {
                "extra-1.dist-info/METADATA": "Name: extra\nVersion: 1\n",
                "extra-1.dist-info/entry_points.txt": "[vllm.general_plugins]\na = b:c\n",
            },
            "it has the plugin extra",
        ),
    ],
)
def test_an_engine_that_is_not_safe_to_fork_is_started_plainly(workdir, more, said):
    result = run(workdir, {}, more=more)
    assert (result.exit_code, starts(workdir)) == (0, [PLAIN, PLAIN])
    assert f"s+v1 is started plainly, since {said}" in " ".join(read_run("out")["notes"])


@pytest.mark.parametrize(
    "how",
    [{"options": ["--no-fork"]}, {"thread_binding": "0"}, {"env": {"LD_PRELOAD": "libm.so.6"}}],
)
def test_some_servers_are_never_forked(workdir, how):
    assert (run(workdir, {}, **how).exit_code, starts(workdir)) == (0, [PLAIN, PLAIN])


def test_a_fork_that_does_not_start_is_no_verdict(workdir):
    result = run(workdir, {"args": ["--no-forks"]})
    assert (result.exit_code, starts(workdir)) == (0, [PLAIN, FORKED, PLAIN])
    assert [server["forked"] for server in read_run("out")["servers"]] == [False, False]


def test_a_new_failure_is_repeated_on_one_plain_start(workdir):
    result = run(workdir, {"args": ["--bad"]}, {"args": ["--bad"]})
    assert (result.exit_code, starts(workdir)) == (1, [PLAIN, FORKED, PLAIN, FORKED])
    assert {found["server"] for found in findings("out", "fail")} == {"s+v1", "s+v2"}

    assert servegate("accept", "out", "--reason", "it pads").exit_code == 0
    (workdir / "notes").unlink()
    assert servegate("run", "--out", "out").exit_code == 0
    assert starts(workdir) == [PLAIN, FORKED, FORKED]


def test_a_failure_that_only_a_fork_has_is_not_the_servers(workdir):
    assert run(workdir, {"args": ["--bad-fork"]}).exit_code == 3
    assert not findings("out", "fail")
    assert all("--no-fork" in found["message"] for found in findings("out", "error"))


def test_nothing_outlives_a_killed_run(workdir):
    main = FILES["vllm/entrypoints/cli/main.py"].replace(
        "    is_bad =", "    time.sleep(600 * forked)\n    is_bad ="
    )
    variants = {"a": {}, "b": {}}
    server = toy_server(workdir, {"vllm/entrypoints/cli/main.py": main}, variants=variants)
    write_plan(workdir, {"s": server}, [], probes=True)
    (workdir / "notes").touch()
    (workdir / "tmp").mkdir()
    env = os.environ | {"TMPDIR": str(workdir / "tmp")}
    with subprocess.Popen([sys.executable, "-m", "servegate", "run"], env=env) as gate:
        assert eventually(lambda: FORKED in starts(workdir), 60)
        family = [process.pid for process in psutil.Process(gate.pid).children(recursive=True)]
        gate.send_signal(signal.SIGKILL)
    assert int(notes(workdir)[-1].split()[-1]) in family
    assert eventually(lambda: all(map(is_gone, family)))
    assert not list((workdir / "tmp").iterdir())
