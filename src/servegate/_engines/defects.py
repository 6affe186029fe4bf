"""What releases of each engine are known to get wrong: `defects.yaml`, in its folder.

The tables have the form of a user's accepted failures, and `servegate accept --defects` writes
them. An entry holds from the first release on which it was seen, up to the one named in
`until`. What only `families` shows is in a second table, which is long, and which few runs need.
"""

import functools
import re
from collections.abc import Collection, Iterator
from pathlib import Path

import msgspec
import yaml
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from servegate._engines.profile import Defect, Engine
from servegate._records.accepted import Entry
from servegate._records.errors import UsageError
from servegate._records.finding import Finding
from servegate._records.symptoms import is_same

_OF_FAMILIES = "family_defects.yaml"


def defects_of(engine: Engine) -> list[Defect]:
    """The entries of the engine's table, one for each failure, and those in its profile."""
    return [*_listed(engine.defect_table), *engine.defects]


def defects_of_families(engine: Engine) -> tuple[Defect, ...]:
    table = engine.defect_table and engine.defect_table.with_name(_OF_FAMILIES)
    return _listed(table) if table and table.exists() else ()


def table_in(folder: Path, engine: str, *, of_families: bool = False) -> Path:
    """Where a folder of engines has this one's table. Its own folder is a Python package."""
    return folder / re.sub(r"\W", "_", engine) / (_OF_FAMILIES if of_families else "defects.yaml")


@functools.cache
def entries_of(table: Path | None) -> tuple[Entry, ...]:
    if table is None:
        return ()
    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    try:
        return msgspec.convert(yaml.load(table.read_bytes(), loader), tuple[Entry, ...])
    except (OSError, yaml.YAMLError, msgspec.ValidationError) as error:
        raise UsageError(f"cannot read the table of defects {table}: {error}") from None


@functools.cache
def _listed(table: Path | None) -> tuple[Defect, ...]:
    return tuple(defect for entry in entries_of(table) for defect in _defects_in(entry))


def _defects_in(entry: Entry) -> Iterator[Defect]:
    end = f",<{entry.until}" if entry.until else ""
    for failure in entry.failures:
        yield Defect(
            code=failure.code,
            received=failure.received,
            releases=f">={min(map(Version, entry.releases))}{end}",
            summary=entry.reason,
            thread=entry.thread,
            parrot=entry.parrot,
            setting=entry.setting,
        )


def defects_in_release(
    engine: Engine,
    version: str | None,
    *,
    parrot: bool,
    settings: Collection[str] = (),
    of_families: bool = False,
) -> list[Defect]:
    """Those of this release and kind of model. With no version, of the current release."""
    current = engine.launch.default_release if engine.launch else None
    release = release_of(version) or release_of(current)
    return [
        defect
        for defect in [*defects_of(engine), *(defects_of_families(engine) if of_families else ())]
        if (defect.parrot or not parrot) and _covers(defect.releases, release)
        if defect.setting is None or {*defect.setting.split("+")} <= {*settings}
    ]


@functools.cache
def _covers(releases: str, release: str | None) -> bool:
    return release is None or release in SpecifierSet(releases)


def shows(defect: Defect, finding: Finding) -> bool:
    """Whether a finding that has the defect's code also has its wrong value."""
    logged = defect.log in f"{finding.message} {finding.log}"
    return logged and is_same(defect.received, finding.symptom, finding.evidence)


def as_one_setting(settings: Collection[str]) -> str | None:
    """An entry's `setting`, for a defect that a server with these settings has shown."""
    return "+".join(sorted(settings)) or None


def newest_seen(engine: Engine) -> Version | None:
    """The last release that the engine's table was written from."""
    seen = (one for entry in entries_of(engine.defect_table) for one in entry.releases)
    return max(map(Version, seen), default=None)


def release_of(version: str | None) -> str | None:
    """The numbers in what a server calls its version: `0.32.0+cpu`, or `b9222-1a2b3c`."""
    # llama.cpp counts commits, so a packager's build, made with no history, says `b1` or the like.
    if re.match(r"b\d{1,3}-", version or ""):
        return None
    numbers = re.match(r"[vb]?(\d+(\.\d+)*)", version or "")
    return numbers[1] if numbers else None
