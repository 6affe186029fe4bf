"""What reaches the disk and the terminal, whatever happens to the run."""

import errno
import os
import signal
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

import psutil
import pytest

from servegate._run.results import folder as results
from support.cli import findings, read_run, servegate
from support.mock_server import MockServer
from support.plans import QUICK, mock_command, write_plan

OUT = "servegate-results"


def saved(folder):
    return {path: path.read_bytes() for path in (folder / OUT).rglob("*") if path.is_file()}


def start(*words):
    argv = [sys.executable, "-m", "servegate", *words]
    return subprocess.Popen(argv, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_an_interruption_keeps_partial_results(workdir, number, status):
    with MockServer(fault=lambda seen: "hang" if seen.number > 1 else None) as server:
        write_plan(workdir, {"llm": {"url": server.url}}, [QUICK, {"name": "later"}])
        with start("run") as process:
            wait_until(lambda: len(server.requests) == 3)
            process.send_signal(number)
            assert "Traceback" not in process.communicate(timeout=60)[1]
    assert process.returncode == status
    run = read_run(OUT)
    assert (run["verdict"], run["interrupted"]) == ("error", number.name)
    quick, later = run["cases"]
    assert (quick["succeeded"], quick["failed"] + quick["unsent"], later["unsent"]) == (1, 2, 4)


def test_up_prints_the_url_and_stops_its_server(workdir):
    with start("up", "--command", mock_command()) as process:
        try:
            url = process.stdout.readline().strip()
            with urllib.request.urlopen(f"{url}/v1/models") as reply:
                assert reply.status == 200
            children = psutil.Process(process.pid).children(recursive=True)
        finally:
            process.terminate()
        assert process.communicate(timeout=60)[0] == ""
    assert process.returncode == 143
    assert children
    wait_until(lambda: not any(c.is_running() and c.status() != "zombie" for c in children))


INTERRUPTED_WRITE = """
from servegate._cli import streams

def write(self, data, whole=streams._Unread.write):
    streams._Unread.write = whole
    whole(self, data)
    raise KeyboardInterrupt

streams._Unread.write = write
streams.outlive_readers()
try:
    print("once")
except KeyboardInterrupt:
    print("interrupted")
"""


def test_a_line_is_not_written_again_after_an_interruption():
    said = subprocess.check_output([sys.executable, "-c", INTERRUPTED_WRITE], text=True)
    assert said == "once\ninterrupted\n"


def test_a_full_disk_leaves_the_earlier_results_whole(workdir, monkeypatch):
    write_bytes = Path.write_bytes

    def full(path, data):
        if path.name == "report.html":
            raise OSError(errno.ENOSPC, "No space left on device")
        return write_bytes(path, data)

    with MockServer() as server:
        write_plan(workdir, {"llm": {"url": server.url}})
        assert servegate("run").exit_code == 0
        before = saved(workdir)
        monkeypatch.setattr(Path, "write_bytes", full)
        result = servegate("run")
    assert result.exit_code == 3
    assert "No space left on device" in result.stderr
    assert saved(workdir) == before


@pytest.mark.parametrize("flags", [[], ["--check-only"]])
def test_an_unwritable_out_is_refused_before_anything_is_sent(workdir, flags):
    (workdir / "file").write_text("mine")
    with MockServer() as server:
        result = servegate("run", "--url", server.url, "--out", "file/results", *flags)
    assert result.exit_code == 2
    assert "cannot write results" in result.stderr
    assert server.everything == []


def test_the_users_own_files_in_out_stay(workdir):
    (workdir / OUT / "logs").mkdir(parents=True)
    (workdir / OUT / "logs/mine.log").write_text("mine")
    with MockServer() as server:
        write_plan(workdir, {"llm": {"url": server.url}})
        assert servegate("run").exit_code == 0
    assert (workdir / OUT / "logs/mine.log").read_text() == "mine"


def test_what_a_killed_run_left_is_removed_once_it_is_old(workdir):
    old, recent = (workdir / OUT / f".servegate-partial-{name}" for name in ("old", "recent"))
    for folder in (old, recent):
        folder.mkdir(parents=True)
    os.utime(old, (0, 0))
    with results.Results(workdir / OUT):
        assert (old.exists(), recent.exists()) == (False, True)


def test_failures_keep_their_bodies_after_the_successes_have_spent_theirs(workdir, monkeypatch):
    monkeypatch.setitem(results.BODY_BUDGET, True, 0)
    with MockServer(fault=lambda seen: "http_500" if seen.number == 3 else None) as server:
        write_plan(workdir, {"llm": {"url": server.url}})
        assert servegate("run").exit_code == 1
    assert (workdir / OUT / "bodies.bin").read_bytes() == server.requests[3].body


def test_secrets_reach_no_file_and_no_output(workdir, monkeypatch):
    key, token, header = "sk-abcdef123456", "hf_plan_secret_1", "Bearer gateway-pass-9"
    monkeypatch.setenv("MY_KEY", key)

    def echo(seen, wire):
        return seen.number > 0 and wire.reply(500, {"error": f"bad headers {seen.headers}"})

    with MockServer(script=echo) as server:
        servers = {
            "url": {"url": server.url, "api_key_env": "MY_KEY", "headers": {"X-Auth": header}},
            "ours": {"command": f"env; exec {mock_command()}", "env": {"HF_TOKEN": token}},
        }
        write_plan(workdir, servers)
        result = servegate("run")
    assert result.exit_code == 1
    everything = result.output.encode() + b"".join(saved(workdir).values())
    assert b"bad headers" in everything
    assert b"HF_TOKEN=[hidden]" in everything
    assert not any(secret.encode() in everything for secret in (key, token, "gateway-pass-9"))


def test_a_servers_words_cannot_steer_the_terminal_or_the_ci_runner(workdir):
    words = "\x1b]0;title\x07\x1b[2J\n::error::forged\n ::add-mask::x ##[group]y [red]z[/]"

    def hostile(seen, wire):
        return seen.number > 0 and wire.reply(500, {"error": {"message": words}})

    with MockServer(script=hostile) as server:
        write_plan(workdir, {"llm": {"url": server.url}})
        result = servegate("run")
    assert "forged" in findings(OUT, "fail", "completion")[0]["message"]
    assert "[red]z[/]" in result.output
    assert not any(mark in result.output for mark in ("\x1b", "\x07", "##["))
    assert not any(line.lstrip().startswith("::") for line in result.output.splitlines())


def test_the_summary_is_appended_to_githubs(workdir, monkeypatch):
    (workdir / "step.md").write_text("earlier\n")
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(workdir / "step.md"))
    with MockServer() as server, start("run", "--url", server.url, "--case", "text") as process:
        process.communicate(timeout=60)
    summary = (workdir / OUT / "summary.md").read_text()
    assert (workdir / "step.md").read_text() == f"earlier\n{summary}\n"
