"""Installing a release of an engine's program from conda-forge."""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from servegate._records.errors import RunnerError
from servegate._records.events import Emit, Note, Step
from servegate._records.finding import Scope
from servegate._system.cache import cached
from servegate._system.commands import CommandError, output
from servegate._system.files import cache_dir
from servegate._system.processes import faults
from servegate._system.processes.process import run_tool
from servegate._system.text import printable

NO_CONDA = "none of micromamba, mamba and conda is on PATH"
_CHANNEL = ("--override-channels", "--channel", "conda-forge")


def find_conda() -> str | None:
    return next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)


def folder_of(package: str, release: str) -> Path:
    return cache_dir() / "environments" / f"{package}-{release.removeprefix('b')}-conda"


def releases_of(package: str) -> list[str]:
    """Those with a CPU build for this machine, oldest first."""
    try:
        listing = output([_conda(), "search", "--json", *_CHANNEL, package], timeout=600)
    except CommandError as error:
        raise RunnerError(f"cannot look up {package} on conda-forge: {error}", error.log) from None
    # The programs lay their listings out in different ways, but all name each package's file.
    found = set(re.findall(rf'"{re.escape(package)}-(\d[\d.]*)-cpu', listing))
    if not found:
        raise RunnerError(f"conda-forge has no CPU build of {package} for this machine")
    return sorted(found, key=lambda release: [int(part) for part in release.split(".")])


def version_of(package: str, release: str | None, emit: Emit) -> str:
    """What conda-forge calls a release. None stands for the latest."""
    if release not in (None, "latest"):
        # llama.cpp's builds are written both as `b9222` and as `9222`.
        return str(release).removeprefix("b")
    version = releases_of(package)[-1]
    emit(Note(f"The latest release of {package} on conda-forge is {version}."))
    return version


@contextmanager
def installed_programs(
    scope: Scope, package: str, version: str, log: Path, emit: Emit
) -> Iterator[Path]:
    """Hold a version, installing it if need be. Gives the folder of its programs."""

    def install(folder: Path) -> None:
        emit(Step(scope, f"installing {package} {version} from conda-forge", "setup"))
        argv = [_conda(), "create", "--yes", "--prefix", str(folder / "env"), *_CHANNEL]
        ok, lines = run_tool([*argv, f"{package}={version}=cpu*"], os.environ, log, emit)
        if ok:
            return
        if version not in (known := releases_of(package)):
            message = (
                f"conda-forge has no CPU build of {package} {version}. {_near(version, known)}"
            )
            raise RunnerError(f"{message} A container or `source: {{binary: PATH}}` runs others.")
        root, _, advice = faults.summary(lines)
        message = f"cannot install {package} {version}: {root.rstrip('.')}. {advice or ''}"
        raise RunnerError(message.rstrip(), printable("\n".join(lines[-40:])))

    with cached(folder_of(package, version), install, emit) as folder:
        yield folder / "env" / "bin"


def _conda() -> str:
    if program := find_conda():
        return program
    raise RunnerError(f"{NO_CONDA}, and one is needed to install from conda-forge")


def _near(version: str, known: list[str]) -> str:
    earlier = sum((len(one), one) < (len(version), version) for one in known)
    return f"It has {' and '.join(known[max(earlier - 1, 0) : earlier + 1])}."
