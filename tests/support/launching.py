"""Stand-ins for what the launchers run: a container engine, and a package index of tiny wheels."""

import json
import shlex
import sys
import time
import zipfile
from pathlib import Path

import psutil

from servegate._plan.servers import Server
from servegate._records.events import silent
from servegate._records.finding import Scope
from servegate._servers.configure import plan_config
from servegate._servers.launch.launcher import LaunchRequest
from servegate._servers.serve import serve
from servegate._servers.workspace import Workspace

MOCK = Path(__file__).with_name("mock_server.py")
MOCK_COMMAND = f"{shlex.join([sys.executable, '-S', str(MOCK)])} --port {{port}}"


_DOCKER = """#!/bin/sh
here=$(dirname "$0")
echo "$*" >>"$here/calls"
case "$1" in
info) ;;
ps) cat "$here/containers" 2>/dev/null || true ;;
pull) case "$2" in *missing*) echo "manifest unknown" >&2; exit 1 ;; esac; touch "$here/pulled" ;;
image) [ -e "$here/pulled" ] && echo "registry.example/engine@sha256:abc" ;;
rm) echo "$3" >"$here/removed" ;;
run)
    case "$*" in *"--entrypoint chown"*) exit ;; esac
    env >"$here/env"
    while [ "$1" != --port ]; do shift; done
    exec PYTHON -S MOCK --port "$2" ;;
esac
"""


def serving(tmp_path, release=None, timeout=30, **keys):
    return serve(Scope("s", release), Server(**keys), logs=tmp_path / "logs", timeout=timeout)


def launch_request(tmp_path, stack, **keys):
    spec = Server(**keys)
    return LaunchRequest(
        scope=Scope("s"),
        spec=spec,
        config=plan_config(spec),
        port=1,
        log=tmp_path / "s.log",
        stack=stack,
        emit=silent,
        workspace=Workspace(),
    )


def executable(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text.replace("PYTHON", sys.executable).replace("MOCK", str(MOCK)))
    path.chmod(0o755)
    return path


def container_engine(folder, name="docker"):
    """It runs the mock server, and keeps `calls`, `env` and `removed` beside itself."""
    return executable(folder / name, _DOCKER)


def publish(index, name, version, requires=(), files=None, tag="py3-none-any", day=None):
    """Add a wheel to a package index on disk. `day` is when it was uploaded."""
    stem = f"{name.replace('-', '_')}-{version}"
    wheel = index / name / f"{stem}-{tag}.whl"
    wheel.parent.mkdir(parents=True, exist_ok=True)
    needs = "".join(f"Requires-Dist: {requirement}\n" for requirement in requires)
    about = {
        "METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{needs}",
        "WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n",
        "RECORD": "",
    }
    with zipfile.ZipFile(wheel, "w") as archive:
        for path, text in (files or {}).items():
            archive.writestr(path, text)
        for path, text in about.items():
            archive.writestr(f"{stem}.dist-info/{path}", text)
    uploaded = f' data-upload-time="{day}T12:00:00Z"' if day else ""
    wheel.with_suffix(".link").write_text(f'<a href="{wheel.name}"{uploaded}>{wheel.name}</a>')
    links = [file.with_suffix(".link").read_text() for file in wheel.parent.glob("*.whl")]
    (wheel.parent / "index.html").write_text("\n".join(links))
    return wheel


def mock_module(*args):
    """Source that prints its arguments and then is the mock server."""
    return (
        f"import runpy, sys; print(sys.argv); sys.argv += {json.dumps(args)}\n"
        f"runpy.run_path({str(MOCK)!r}, run_name='__main__')\n"
    )


def eventually(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return condition()


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
