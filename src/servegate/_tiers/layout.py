"""Which test file is in which tier, and what is wrong with that."""

import os
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import Any

from servegate._records.errors import UsageError, suggest
from servegate._system.files import read_list
from servegate._system.text import for_terminal
from servegate._tiers.discovery import collected, expand, read_rules
from servegate._tiers.settings import Tier, find_root, read_tiers


@dataclass(frozen=True)
class Layout:
    """A project's test files by tier. `reached` is what a bare `pytest` would collect."""

    root: Path
    tiers: dict[str, Tier]
    files: dict[str, list[Path]]
    folders: dict[str, list[Path]]
    reached: set[Path]
    problems: list[str]

    def tier(self, name: str) -> Tier:
        if name not in self.tiers:
            raise UsageError(f"there is no tier '{name}': {suggest(name, self.tiers)}")
        return self.tiers[name]

    @property
    def complaint(self) -> str:
        """The problems as one message, or nothing."""
        lines = [f"the test tiers of {self.root} are not in order:", *self.problems]
        return for_terminal("\n  ".join(lines)) if self.problems else ""

    def selection(self, name: str) -> dict[str, Any]:
        """What the portable plugin needs to run one tier, as plain data."""
        return {
            "name": name,
            "forbidden": self.tier(name).forbid_imports,
            "allowed_skips": self.tier(name).allowed_skips,
            "tiers": list(self.tiers),
            "files": [str(file) for file in self.files[name]],
            "folders": [str(folder) for folder in self.folders[name]],
            "unreached": [str(file) for file in self.files[name] if file not in self.reached],
            "complaint": self.complaint,
        }


def read_layout(start: Path, pytest_settings: Mapping[str, Any] | None = None) -> Layout:
    """Classify the test files of the project around `start`. No test is imported."""
    root = find_root(start)
    tiers, rules = read_tiers(root), read_rules(root, pytest_settings)
    problems: list[str] = []
    # File -> tier -> the setting or the manifest's line that put it there.
    homes: dict[Path, dict[str, str]] = defaultdict(dict)
    folders: dict[str, list[Path]] = {name: [] for name in tiers}
    for tier in tiers.values():
        for where, entry in _entries(root, tier):
            # Either slash separates, a drive is absolute, and names are UTF-8 in any locale.
            written = PureWindowsPath(os.fsdecode(entry.encode()))
            if written.anchor or ".." in written.parts:
                problems.append(f"{entry}: must be a path from the root, without .. ({where})")
                continue
            paths = expand(root, written.as_posix())
            if not paths:
                problems.append(f"{written.as_posix()}: listed but missing ({where})")
            for path in paths:
                if path.is_dir():
                    folders[tier.name].append(path)
                for file in collected(path, rules) if path.is_dir() else [path]:
                    homes[file].setdefault(tier.name, where)

    reached = {file for path in rules.starts for file in collected(path, rules)}
    for file in sorted(reached | set(homes)):
        shown = file.relative_to(root) if file.is_relative_to(root) else file
        if file not in homes:
            problems.append(f"{shown}: in no tier")
        elif len(homes[file]) > 1:
            places = " and ".join(f"{name} ({where})" for name, where in homes[file].items())
            problems.append(f"{shown}: in more than one tier: {places}")
    if not (reached or homes or problems):
        problems.append("there are no test files")
    files = {name: sorted(file for file in homes if name in homes[file]) for name in tiers}
    return Layout(root, tiers, files, folders, reached, problems)


def _entries(root: Path, tier: Tier) -> Iterator[tuple[str, str]]:
    for path in tier.paths:
        yield f"path {path} of tier {tier.name}", path
    if tier.manifest:
        for number, entry in read_list(root / tier.manifest.replace("\\", "/"), "manifest"):
            yield f"{tier.manifest}:{number}", entry
