"""Which versions an engine's dependencies get: those of a date, or those of an earlier run."""

import tomllib
from collections.abc import Sequence
from datetime import date, timedelta
from pathlib import Path

from packaging.utils import canonicalize_name

from servegate._records.errors import RunnerError, UsageError
from servegate._servers.install.index import resolve
from servegate._system.store import load_run

# A release's companion packages may be uploaded some hours after it.
_GRACE = timedelta(days=1)
_WITH_DATES = ("--no-deps", "--format", "pylock.toml")


def release_day(requirements: Sequence[str]) -> date | None:
    """The day after the first of these that the index has a date for."""
    for requirement in requirements:
        try:
            lock = tomllib.loads("\n".join(resolve([requirement], *_WITH_DATES)))
        except RunnerError:
            continue
        files = [file for one in lock["packages"] for file in one.get("wheels", [])]
        if times := [file["upload-time"] for file in files if "upload-time" in file]:
            day: date = max(times).date()
            return day + _GRACE
    return None


def date_options(day: date | None, exempt: Sequence[str]) -> list[str]:
    """uv's options that hide every file which is younger, except those of the `exempt` projects."""
    if day is None:
        return []
    others = (f"--exclude-newer-package={name}=false" for name in sorted(set(exempt)))
    return [f"--exclude-newer={day}T23:59:59Z", *others]


def recorded_versions(results: Path, package: str, release: str | None) -> dict[str, str]:
    """The packages that an earlier run had beside this release of this package."""
    name = canonicalize_name(package)
    for server in load_run(results).servers:
        if name in server.dependencies and release in (server.release, server.dependencies[name]):
            return server.dependencies
    raise UsageError(
        f"source: same_as: no server in {results} had {package} {release} installed", key="source"
    )
