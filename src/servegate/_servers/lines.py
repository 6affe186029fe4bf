"""Reads which lines of a Python server have run. `hooks/servegate_hooks/lines.py` writes that."""

import contextlib
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

import msgspec
import numpy as np
from msgspec import Struct

from servegate._records.generated import Coverage, FileLines, Share

# A byte for each line. The file is sparse.
_SIZE = 32 << 20


class _Module(Struct, frozen=True):
    name: str
    start: int
    lines: list[int]


class Lines:
    """A line is known by its place in the shared memory. With `only`, no other file is recorded."""

    def __init__(self, folder: Path, only: Sequence[str] = ()) -> None:
        self.folder, self.only = folder, only
        (folder / "space").touch()
        self._hits = np.memmap(folder / "hits", np.uint8, "w+", shape=_SIZE)
        self._modules: dict[Path, _Module] = {}

    def ran(self, beyond: Iterable[int] = ()) -> list[int]:
        used = self._hits[: (self.folder / "space").stat().st_size].copy()
        used[list(beyond)] = 0
        return [int(place) for place in np.flatnonzero(used)]

    def during(self, lines: list[int], work: Callable[[], object]) -> set[int]:
        """Those of these lines that `work` runs, whether or not they had run before."""
        before = self._hits[lines].copy()
        self._hits[lines] = 0
        try:
            work()
            return {line for line in lines if self._hits[line]}
        finally:
            self._hits[[line for line, hit in zip(lines, before, strict=True) if hit]] = 1

    def places(self, path: str, lines: Iterable[int] | None = None) -> list[int]:
        """Of these lines of a file, or of all. There are none until the server has imported it."""
        own = [one for one in self._read_modules() if is_named(path, one.name)]
        return [one.start + line for one in own for line in lines or one.lines]

    def named(self, lines: Iterable[int]) -> dict[str, str]:
        wanted = set(lines)
        by_file = {
            module.name: [line for line in module.lines if module.start + line in wanted]
            for module in self._read_modules()
        }
        return {name: ",".join(map(str, own)) for name, own in by_file.items() if own}

    def coverage(self) -> Coverage | None:
        """None if no module was recorded."""
        ran, files, reached, total = set(self.ran()), {}, 0, 0
        for module in self._read_modules():
            hit = [module.start + line in ran for line in module.lines]
            files[module.name] = FileLines(
                *(ranges_of(module.lines, hit, w) for w in (True, False))
            )
            reached, total = reached + sum(hit), total + len(hit)
        share = Share(reached, total)
        return Coverage(statements=share, files=files, partial=bool(self.only)) if files else None

    def _read_modules(self) -> list[_Module]:
        for path in set(self.folder.glob("*.json")) - self._modules.keys():
            self._modules[path] = msgspec.json.decode(path.read_bytes(), type=_Module)
        return sorted(self._modules.values(), key=lambda module: module.name)


@contextlib.contextmanager
def recording_lines(only: Sequence[str] = ()) -> Iterator[Lines]:
    with tempfile.TemporaryDirectory(prefix="servegate-") as folder:
        yield Lines(Path(folder), only)


def is_named(path: str, name: str) -> bool:
    """Whether a repository's file is the one with this path from the top of its package."""
    return f"/{path}".endswith(f"/{name}")


def lines_in(ranges: str) -> set[int]:
    """Every line that a text such as `3,7-12` spans."""
    ends = ([*map(int, part.split("-"))] for part in filter(None, ranges.split(",")))
    return {line for one in ends for line in range(one[0], one[-1] + 1)}


def ranges_of(lines: list[int], hit: list[bool], wanted: bool) -> str:
    """As in `3,7-12`. A range spans the lines between statements."""
    runs: list[list[int]] = []
    for place, line in enumerate(lines):
        if hit[place] == wanted and place and hit[place - 1] == wanted:
            runs[-1][1:] = [line]
        elif hit[place] == wanted:
            runs.append([line])
    return ",".join("-".join(map(str, run)) for run in runs)
