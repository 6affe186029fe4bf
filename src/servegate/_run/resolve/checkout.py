"""What a path means to one side of a diff: is it in the user's checkout, and is it code?"""

import os
import re
from dataclasses import dataclass
from os.path import isfile, lexists, realpath
from pathlib import Path

from servegate._records.errors import UsageError
from servegate._run.resolve.sides import Tree

# Variables that say where tools keep things. CI may put those in the checkout.
KEEPS_THINGS = re.compile(r"HOME|TMPDIR|\w*CACHE\w*|(HF|XDG)_\w+|(CARGO|RUSTUP)_HOME|GOPATH")
_CODE = re.compile(r".*\.(pyc?|pyz|[cm]?js|ts|rb|lua|sh|jar|class|wasm|whl|dll|dylib|so(\.\d+)*)")
_MARKS_OF_OTHERS = ("pyvenv.cfg", "conda-meta")


class SharedCodeError(UsageError):
    """Both sides would run the same code."""


@dataclass(frozen=True)
class Checkout:
    """The user's repository, as seen from the copy `tree`."""

    tree: Tree

    def inside(self, path: Path) -> Path | None:
        """The path from the repository's root, if it lies there or a link leads there."""
        # A link in the repository stays one.
        for whole in map(Path, (os.path.abspath(path), realpath(path))):  # noqa: PTH100
            if whole.is_relative_to(self.tree.checkout) and not whole.is_relative_to(
                self.tree.root
            ):
                return whole.relative_to(self.tree.checkout)
        return None

    def is_ignored(self, path: Path) -> bool:
        name = self.inside(path)
        return bool(name and name not in self.tree.sources and lexists(self.tree.checkout / name))

    def is_of_others(self, path: Path) -> bool:
        """Whether git ignores it, and it belongs to an environment or a cache."""
        name = self.inside(path)
        if name is None or name in self.tree.sources:
            return False
        kept = {self.inside(Path(v)) for k, v in os.environ.items() if KEEPS_THINGS.fullmatch(k)}
        return any(
            folder in kept
            or folder.name == "node_modules"
            or any(lexists(self.tree.checkout / folder / mark) for mark in _MARKS_OF_OTHERS)
            for folder in (name, *name.parents)
            if folder not in self.tree.sources
        )

    def is_code(self, path: Path) -> bool:
        """Whether it leads to a source of the checkout, or to a program that was built there."""
        path = Path(realpath(path))
        name = self.inside(path)
        if name is None or name in self.tree.sources:
            return name is not None
        if self.is_of_others(path) or isfile(path / "config.json"):  # noqa: PTH113 (never raises)
            return False
        below = (Path(parent, file) for parent, _, files in os.walk(path) for file in files)
        return is_program(path) or any(map(is_program, below))

    def mentions(self) -> re.Pattern[str]:
        """An absolute path into the checkout. The group is what follows the root."""
        root = re.escape(str(self.tree.checkout))
        return re.compile(rf"""(?:(?<![\w.}}])|(?<=-[IL])){root}(/[^\s'":;,)]*)?(?![\w.-])""")


def is_program(path: Path) -> bool:
    """By its name or its first bytes: on some mounts, every file is executable."""
    return isfile(path) and (  # noqa: PTH113 (never raises)
        bool(_CODE.fullmatch(path.name))
        or opening(path, 4).startswith((b"#!", b"\x7fELF", b"\xcf\xfa\xed\xfe", b"\xca\xfe"))
    )


def opening(path: Path, size: int) -> bytes:
    """The first bytes of a file, or none if it cannot be read."""
    try:
        with path.open("rb") as file:
            return file.read(size)
    except OSError:
        return b""
