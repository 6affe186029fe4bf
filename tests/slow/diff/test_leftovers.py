"""However a command ends, no process and no temporary folder of it stays."""

import os
import pty
import signal
import subprocess
import sys
import time

import psutil
import pytest

from support.mock_repository import plan

SERVEGATE = [sys.executable, "-m", "servegate"]


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def gone(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize(
    ("number", "send"),
    [(signal.SIGHUP, os.kill), (signal.SIGKILL, os.kill), (signal.SIGKILL, os.killpg)],
)
@pytest.mark.parametrize("command", ["diff", "up"])
def test_nothing_stays(repo, tmp_path, command, number, send):
    waits = f"mkdir -p ro/in; chmod 500 ro; setsid sleep 100 & touch {tmp_path}/ready; sleep 100"
    words = ["up", "--", "sh", "-c", waits]
    if command == "diff":
        repo.commit("Slow", {"servegate.yaml": plan(build=waits)})
        words = ["diff", "--base-ref", "HEAD"]
    (temporary := tmp_path / "tmp").mkdir()
    env = os.environ | {"TMPDIR": str(temporary)}
    with subprocess.Popen([*SERVEGATE, *words], env=env, start_new_session=True) as process:
        eventually((tmp_path / "ready").exists)
        children = psutil.Process(process.pid).children(recursive=True)
        assert list(temporary.iterdir())
        send(process.pid, number)
    assert process.returncode == (143 if number == signal.SIGHUP else -number)
    eventually(lambda: all(map(gone, children)) and not list(temporary.iterdir()))


def test_the_command_of_up_can_read_the_terminal(repo, tmp_path):
    ours, theirs = pty.openpty()
    words = ["up", "--", "sh", "-c", "read -r said </dev/tty; test -t 0 -a -t 1 -a $said = yes"]
    with subprocess.Popen([*SERVEGATE, *words], preexec_fn=lambda: os.login_tty(theirs)) as process:
        os.write(ours, b"yes\n")
    os.close(ours)
    os.close(theirs)
    assert process.returncode == 0


def test_nohup_is_heeded(repo):
    script = "kill -HUP 0; sleep 0.3"
    argv = ["nohup", *SERVEGATE, "up", "--", "sh", "-c", script]
    assert subprocess.run(argv, start_new_session=True, capture_output=True).returncode == 0
