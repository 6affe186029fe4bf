"""The default environment: the real uv, against indexes on disk with a tiny "transformers"."""

import dataclasses
import hashlib
import re
import subprocess
import sys
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.tags import platform_tags

from servegate._engines.table import ENGINES
from servegate._plan.servers import Server, Source
from servegate._records.errors import RunnerError
from servegate._records.events import Note
from servegate._records.finding import Scope
from servegate._servers.install.environments import environment, recipe_for
from servegate._system.processes.packages import installed
from support.launching import publish

REAL = ENGINES["transformers"].launch
RELEASE = REAL.default_release
NATIVE = f"py3-none-{next(iter(platform_tags()))}"


class Machine:
    """An index that has moved on since the lock was written, and one with a wheel of soundfile."""

    def __init__(self, folder):
        self.folder, self.index, self.extra = folder, folder / "index", folder / "extra"
        self.events = []
        wheels = {
            f"transformers=={RELEASE}": [
                publish(self.index, "transformers", RELEASE, ["helper", "soundfile", "torch"])
            ],
            "helper==1": [publish(self.index, "helper", "1")],
            "torch==1": [publish(self.index, "torch", "1", ["cuda"])],
            "cuda==1": [publish(self.index, "cuda", "1")],
            "soundfile==1": [
                publish(self.index, "soundfile", "1", files={"libsndfile.so": ""}, tag=NATIVE),
                publish(self.extra, "soundfile", "1"),
            ],
        }
        publish(self.index, "helper", "2")
        lines = [
            pin + "".join(f" \\\n    --hash=sha256:{digest(file)}" for file in files)
            for pin, files in wheels.items()
        ]
        (folder / "lock.txt").write_text("# A lock\n" + "\n".join(lines) + "\n")
        lock = dataclasses.replace(REAL.package.lock, path=folder / "lock.txt")
        package = dataclasses.replace(
            REAL.package, lock=lock, requirements=(), with_default_release=()
        )
        self.launch = dataclasses.replace(REAL, package=package)

    def install(self, **source):
        recipe = recipe_for(Server(source=Source(**source)), self.launch, RELEASE)
        with environment(Scope("s"), recipe, self.folder / "log", self.events.append) as python:
            self.bundled = any(python.parents[1].rglob("libsndfile.so"))
            return installed(python)


def digest(file):
    return hashlib.sha256(file.read_bytes()).hexdigest()


@pytest.fixture
def machine(workdir):
    return Machine(workdir)


def test_a_new_release_of_a_dependency_is_taken_only_without_the_lock(machine):
    assert machine.install()["helper"] == "1"
    assert machine.install(package="transformers")["helper"] == "2"


def test_a_file_that_is_not_the_locked_one_is_refused_with_a_way_out(machine):
    publish(machine.index, "helper", "1", files={"other.py": ""})
    with pytest.raises(RunnerError, match=r"Hash mismatch for `helper.*as_of: today"):
        machine.install()


@pytest.mark.parametrize(
    "settings",
    [
        {"PIP_EXTRA_INDEX_URL": "EXTRA"},
        {"PIP_INDEX_URL": "EXTRA", "PIP_EXTRA_INDEX_URL": "MAIN"},
        {"UV_INDEX": "first=EXTRA", "UV_DEFAULT_INDEX": "MAIN"},
        {"UV_EXTRA_INDEX_URL": "EXTRA", "UV_INDEX_URL": "MAIN"},
        {"uv.toml": '[[index]]\nurl = "EXTRA"\n[[index]]\nurl = "MAIN"\ndefault = true'},
        {"uv.toml": 'index-url = "MAIN"\nextra-index-url = ["EXTRA"]'},
    ],
    ids=str,
)
def test_the_wheel_with_its_library_is_found_on_any_index(machine, monkeypatch, settings):
    # The first index also has a package at another version than the locked one.
    publish(machine.extra, "helper", "3")
    for name, value in settings.items():
        text = value.replace("EXTRA", machine.extra.as_uri())
        text = text.replace("MAIN", machine.index.as_uri())
        if name == "uv.toml":
            Path(name).write_text(text)
        else:
            monkeypatch.setenv(name, text)
    assert machine.install()["helper"] == "1"
    assert machine.bundled


def test_a_failed_download_of_the_better_wheel_is_not_cached(machine, monkeypatch):
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", machine.extra.as_uri())
    (wheel,) = (machine.index / "soundfile").glob("*.whl")
    content = wheel.read_bytes()
    wheel.write_bytes(b"cut short")
    with pytest.raises(RunnerError, match="soundfile"):
        machine.install()
    wheel.write_bytes(content)
    machine.install()
    assert machine.bundled


def test_pytorchs_cpu_build_fits_the_lock_and_needs_no_cuda(machine, monkeypatch):
    publish(machine.extra, "torch", "1+cpu")
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", machine.extra.as_uri())
    found = machine.install()
    assert (found["torch"], found["helper"], "cuda" in found) == ("1+cpu", "1", False)
    recipe = recipe_for(Server(source=Source(torch="cpu")), machine.launch, RELEASE)
    assert recipe.cpu_torch
    assert "helper==1" in recipe.lock


@pytest.mark.parametrize(
    ("package", "helper", "noted"),
    [("plugin==1", "1", False), ("helper==2", "2", False), ("plugin==2", "2", True)],
)
def test_packages_keep_the_lock_as_far_as_they_can(machine, package, helper, noted):
    publish(machine.index, "plugin", "1", ["helper"])
    publish(machine.index, "plugin", "2", ["helper>=2"])
    assert machine.install(packages=[package])["helper"] == helper
    assert any(isinstance(event, Note) for event in machine.events) == noted


@pytest.mark.parametrize("engine", ["transformers", "vllm"])
def test_the_shipped_lock_is_current_hashed_and_names_no_place(engine):
    package = ENGINES[engine].launch.package
    text = (package.without_kernels or package).lock.path.read_text()
    entries = re.split(r"(?m)^(?=\w)", text)[1:]
    assert all("--hash=sha256:" in entry for entry in entries)
    assert not re.search(r"://|^-|\s/", text, re.MULTILINE)
    pins = dict(re.findall(r"(?m)^([\w-]+)==(\S+)", text))
    script = Path(__file__).parents[3] / "requirements/engine.py"
    wanted = subprocess.run(
        [sys.executable, script, engine], capture_output=True, text=True, check=True
    )
    needs = [Requirement(line) for line in wanted.stdout.splitlines()]
    assert [need.name for need in needs if pins[need.name] not in need.specifier] == []
    assert engine in {need.name for need in needs}
    assert "torch" in pins
    assert recipe_for(Server(), REAL, "5.20.0").lock == ""
