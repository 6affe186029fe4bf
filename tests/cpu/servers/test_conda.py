"""llama.cpp from conda-forge, with a stand-in for micromamba that installs the mock server."""

import os

import pytest

from servegate._plan.servers import Server, Source
from servegate._records.errors import RunnerError, UsageError
from servegate._servers.releases import available_releases, choose_launcher
from servegate._servers.validate import validate_server
from support.launching import container_engine, executable, serving

LLAMA = {"engine": "llama.cpp", "model": "org/m-GGUF"}
MICROMAMBA = """#!/bin/sh
echo "$*" >>"$(dirname "$0")/calls"
if [ "$1" = search ]; then
    for file in 10001-cpu_mkl 900-cpu_mkl 9000-cpu_mkl 10002-cuda129; do
        echo '"fn": "llama.cpp-'$file'_0.conda"'
    done
    exit
fi
case "$*" in
*=900=*) echo "error: No space left on device"; exit 1 ;;
*=9000=* | *=10001=*) mkdir -p "$4/bin"; cp "$(dirname "$0")/server" "$4/bin/llama-server" ;;
*) exit 1 ;;
esac
"""


@pytest.fixture(autouse=True)
def calls(tmp_path, monkeypatch):
    executable(tmp_path / "bin/micromamba", MICROMAMBA)
    executable(tmp_path / "bin/server", '#!/bin/sh\nexec PYTHON -S MOCK "$@"')
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}:{os.defpath}")
    return tmp_path / "bin/calls"


def test_a_release_is_installed_once_however_it_is_written(tmp_path, calls):
    for release in ("b9000", "9000"):
        with serving(tmp_path, release, **LLAMA) as live:
            assert (live.result.launcher, live.result.version) == ("conda", "9000")
    (call,) = calls.read_text().splitlines()
    assert call.endswith("--override-channels --channel conda-forge llama.cpp=9000=cpu*")


def test_releases_are_those_with_a_cpu_build_and_the_latest_is_the_default(tmp_path):
    assert available_releases(Server(**LLAMA)) == ["900", "9000", "10001"]
    with serving(tmp_path, **LLAMA) as live:
        assert live.result.version == "10001"


@pytest.mark.parametrize(
    ("release", "words"),
    [("9500", "no CPU build of llama.cpp 9500. It has 9000 and 10001"), ("900", "disk is full")],
)
def test_a_failed_install_says_why(tmp_path, release, words):
    with pytest.raises(RunnerError, match=words), serving(tmp_path, release, **LLAMA):
        pass


def test_a_container_engine_comes_first_unless_the_plan_names_the_package(tmp_path, monkeypatch):
    assert choose_launcher(Server(**LLAMA, gpus=["0"]), "9000") == "container"
    monkeypatch.setenv("SERVEGATE_CONTAINER", str(container_engine(tmp_path)))
    assert choose_launcher(Server(**LLAMA), "9000") == "container"
    named = LLAMA | {"source": Source(package="llama.cpp")}
    assert choose_launcher(Server(**named), "9000") == "conda"
    with pytest.raises(UsageError, match="only CPU builds"):
        validate_server(Server(**named, gpus=["0"]))
