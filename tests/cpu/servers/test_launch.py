import os
import signal
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from servegate._plan.servers import Server, Source
from servegate._records.errors import RunnerError, ServerError
from servegate._records.finding import Scope
from servegate._servers.command import backends_of, command_words
from servegate._servers.containers import give_back
from servegate._servers.live import target_for
from servegate._servers.ready import Startup, ask_ready
from servegate._servers.serve import serve
from servegate._system.processes.process import supervise
from servegate._traffic.client.client import Client
from support.launching import (
    MOCK_COMMAND,
    container_engine,
    eventually,
    executable,
    is_gone,
    serving,
)
from support.mock_server import MockServer


def script(tmp_path, text):
    return str(executable(tmp_path / "server", f"#!/bin/sh\n{text}")) + " {port}"


def test_a_slow_command_is_waited_for_logged_and_stopped(tmp_path):
    with serving(tmp_path, command=f"{MOCK_COMMAND} --start-delay 0.2") as live:
        found = live.describe()
        assert live.death() is None
    assert (found.launcher, found.model, found.logs) == ("command", "mock", ["logs/s.log"])
    assert found.peak_memory_mib > 1
    assert "listening" in live.log_text()
    with pytest.raises(RunnerError, match="cannot connect"), serving(tmp_path, url=found.url):
        pass


def test_a_loading_server_is_waited_for(tmp_path):
    def loading(seen, wire):
        if seen.number < 2:
            wire.reply(503, {"error": "Loading model"})
        else:
            wire.delta(content="hi", finish_reason="stop")
            wire.end()

    with (
        MockServer(script=loading) as mock,
        supervise(["/bin/sleep", "60"], {}, tmp_path / "l") as p,
    ):
        client = Client(target_for(Server(), mock.url, 30))
        assert Startup(p, 30, lambda event: None, contained=False).first_reply(client, Server()).ok
    assert len(mock.requests) == 3


def test_a_crash_at_start_gives_the_status_and_the_root_error(tmp_path):
    code = "try: 1/0\nexcept Exception as e: raise RuntimeError('could not start') from e"
    with (
        pytest.raises(ServerError, match="status 1: ZeroDivisionError: division by zero") as caught,
        serving(tmp_path, command=f"{sys.executable} -S -c", args=[code, "{port}"]),
    ):
        pass
    assert "could not start" in caught.value.log


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("ulimit -c 0; kill -ILL $$", r"SIGILL.*without kernels"),
        ("echo 'RuntimeError: Failed to create oneDNN linear'; exec sleep 60", "without kernels"),
    ],
)
def test_a_runner_fault_does_not_wait_for_the_start_budget(tmp_path, monkeypatch, text, advice):
    monkeypatch.setattr("servegate._servers.ready.IDLE_SECONDS", 0.1)
    with (
        pytest.raises(RunnerError, match=advice),
        serving(tmp_path, command=script(tmp_path, text)),
    ):
        pass


def test_a_server_that_recovers_from_the_onednn_warning_is_ready(tmp_path):
    command = f"echo WARNING Failed to create oneDNN linear, fallback; exec {MOCK_COMMAND}"
    with serving(tmp_path, command=command) as live:
        assert (live.unready, live.death()) == (None, None)
        assert "without kernels" in str(live.stall())


def test_a_program_that_the_shell_cannot_find_is_not_the_servers_fault(tmp_path):
    with (
        pytest.raises(RunnerError, match="Check the command"),
        serving(tmp_path, command="cd . && no-such-program {port}"),
    ):
        pass


def test_the_start_budget_holds(tmp_path):
    command = script(tmp_path, "exec sleep 60")
    with (
        pytest.raises(ServerError, match=r"not ready within 0\.2 s"),
        serving(tmp_path, command=command, start_timeout=0.2),
    ):
        pass


def test_a_later_crash_is_seen(tmp_path):

    with serving(tmp_path, command=f"{MOCK_COMMAND} --fault crash --fault-after 1") as live:
        assert not ask_ready(Client(live.target), live.spec).ok
        death = live.death(wait=30)
    assert isinstance(death, ServerError)
    assert "status 1" in str(death)


def test_a_taken_port_is_not_mistaken_for_our_server(tmp_path):
    with MockServer() as other:
        port = int(other.url.rpartition(":")[2])
        held = serve(Scope("s"), Server(command=MOCK_COMMAND), logs=tmp_path, timeout=5, port=port)
        with pytest.raises(RunnerError, match="is taken"), held:
            pass


def test_secrets_reach_no_log_or_result(tmp_path):
    env = {"HF_TOKEN": "hf_0123456789", "LICENCE": "first-line-x\nsecond-line-y", "MODE": "plain"}
    command = f"env; echo flag-secret-1; exec {MOCK_COMMAND}"
    keys = {"env": env, "secrets": ["LICENCE"], "args": ["--hf-token=flag-secret-1"]}
    with serving(tmp_path, command=command, **keys) as live:
        saved = repr(live.describe())
    saved += live.log_text()
    assert "MODE=plain" in saved
    for secret in ("hf_0123456789", "first-line-x", "second-line-y", "flag-secret-1"):
        assert secret not in saved


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("s --port {port} --json '{\"a\": 1}'", ["s", "--port", "7", "--json", '{"a": 1}', "x y"]),
        ('s -c "f(); g({port})"', ["s", "-c", "f(); g(7)", "x y"]),
        ("A=1 s-{release} {port}", ["/bin/sh", "-c", "A=1 s-2.0 7 'x y'"]),
        ("cd d && s {port} ${model}", ["/bin/sh", "-c", "cd d && s 7 ${model} 'x y'"]),
    ],
)
def test_a_command_has_a_shell_only_if_it_needs_one(command, words):
    assert command_words(Server(command=command, args=["x y"]), 7, "2.0") == words


def test_a_binary_gets_the_profiles_flags(tmp_path):
    binary = executable(tmp_path / "llama-server", '#!/bin/sh\necho "$@"; exec PYTHON MOCK "$@"')
    model = tmp_path / "m.gguf"
    model.touch()
    keys = {"model": str(model), "source": Source(binary=binary), "args": ["-c", "512"]}
    with serving(tmp_path, engine="llama.cpp", **keys) as live:
        assert live.describe().launcher == "binary"
    said = live.log_text()
    assert f"--model {model} --host 127.0.0.1" in said
    assert "--metrics" in said
    assert "--ctx-size" not in said


@pytest.mark.parametrize("name", ["docker", "podman"])
def test_a_container_is_the_default_for_vllm(tmp_path, monkeypatch, name):
    monkeypatch.setenv("SERVEGATE_CONTAINER", str(container_engine(tmp_path, name)))
    monkeypatch.setenv("HF_TOKEN", "hf_not_in_ps")
    keys = {"engine": "vllm", "model": "org/m", "container_name": "gate", "env": {"A": "b"}}
    with serving(tmp_path, "0.27.1", **keys) as live:
        found = live.describe()
    calls = (tmp_path / "calls").read_text()
    port = found.url.rpartition(":")[2]
    assert found.image_digest.endswith("@sha256:abc")
    assert found.peak_memory_mib is None
    assert "pull docker.io/vllm/vllm-openai-cpu:v0.27.1\n" in calls
    assert f"-p 127.0.0.1:{port}:{port}" in calls
    assert "-e A " in calls
    assert "-e HF_TOKEN " in calls
    assert "hf_not_in_ps" not in calls
    assert "A=b" in (tmp_path / "env").read_text()
    assert ("label=disable" in calls) == (name == "podman")
    assert (tmp_path / "removed").read_text() == "gate\n"


def test_files_that_a_container_left_as_another_user_are_given_back(tmp_path, monkeypatch):
    docker, cache = str(container_engine(tmp_path)), tmp_path / "hub"
    (cache / "model").mkdir(parents=True)
    give_back(docker, "engine:1", cache)
    assert not (tmp_path / "calls").exists()

    monkeypatch.setattr(Path, "lstat", lambda path: SimpleNamespace(st_uid=os.getuid() + 1))
    give_back(docker, "engine:1", cache)
    assert f"--entrypoint chown -v {cache}:/shared engine:1 -R" in (tmp_path / "calls").read_text()


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"container_name": "theirs"}, "exists already"),
        ({"source": Source(image="missing:1")}, "cannot pull missing:1: manifest unknown"),
    ],
)
def test_a_container_that_cannot_run_removes_nothing(tmp_path, monkeypatch, keys, message):
    monkeypatch.setenv("SERVEGATE_CONTAINER", str(container_engine(tmp_path)))
    (tmp_path / "containers").write_text("theirs\n")
    with (
        pytest.raises(RunnerError, match=message),
        serving(tmp_path, engine="vllm", model="org/m", **keys),
    ):
        pass
    assert not (tmp_path / "removed").exists()


OWNER = """
import os, sys, time
from pathlib import Path
from servegate._system.processes.process import supervise
with supervise([sys.argv[1]], os.environ, Path("log"), cleanup=["touch", "cleaned"]):
    time.sleep(60)
"""
# A worker that leaves the session and loses its parent, and one that ignores SIGTERM.
TREE = """#!PYTHON -S
import os, signal, sys, time
def stay(name):
    open(name + ".tmp", "w").write(str(os.getpid())); os.rename(name + ".tmp", name + ".pid")
    time.sleep(60); os._exit(0)
if not os.fork():
    if sys.platform == "linux":
        os.setsid()
    os.fork() and os._exit(0)
    stay("detached")
if not os.fork():
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    stay("stubborn")
stay("server")
"""


def test_nothing_outlives_a_killed_owner(tmp_path):
    tree = executable(tmp_path / "tree", TREE)
    with subprocess.Popen([sys.executable, "-c", OWNER, tree], cwd=tmp_path) as owner:
        started = eventually(lambda: len(list(tmp_path.glob("*.pid"))) == 3)
        owner.send_signal(signal.SIGKILL)
    assert started
    assert eventually((tmp_path / "cleaned").exists)
    assert all(is_gone(int(file.read_text())) for file in tmp_path.glob("*.pid"))


def test_a_backend_may_be_the_address_that_up_hands_down():
    spec = Server(backends=["${SERVEGATE_URL}", "http://127.0.0.1:2"])
    handed = {"SERVEGATE_URL": "http://127.0.0.1:1"}
    assert backends_of(spec, handed) == ("http://127.0.0.1:1", "http://127.0.0.1:2")
    with pytest.raises(RunnerError, match=r"backends has \$SERVEGATE_URL, which is not set"):
        backends_of(spec, {})
