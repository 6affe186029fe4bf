"""Refusing a side that would run the checkout's code, which would compare the head with itself.

What can be pointed at the copy has been. This looks at what is left: before the start, at what the
command names, and after it, at what its processes run.
"""

import filecmp
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from os.path import realpath
from pathlib import Path

from servegate._plan.servers import Server, Source
from servegate._run.resolve.checkout import (
    KEEPS_THINGS,
    Checkout,
    SharedCodeError,
    is_program,
    opening,
)
from servegate._run.resolve.moves import words_of
from servegate._servers.releases import choose_launcher, launch_of
from servegate._servers.workspace import Workspace

# How the file of a build names a program that it makes.
_DECLARES = {
    "Cargo.toml": r"""(?m)^name\s*=\s*["']NAME["']""",
    "CMakeLists.txt": r"(add_executable\(|set\(TARGET)\s*NAME[\s)]",
    "Makefile": r"-o +(\S*/)?NAME\s",
    "go.mod": r"(?m)^module\s+(\S*/)?NAME(/v\d+)?\s",
    "package.json": r'"bin"\s*:\s*\{[^}]*"NAME"\s*:',
    **dict.fromkeys(
        ("pyproject.toml", "setup.cfg", "setup.py"),
        r"""(?m)(^\s*|["'])NAME["']?\s*=\s*["']?[\w.]+:\w""",
    ),
}
_BEFORE_PROGRAM = re.compile(r"""\s*((\w+=\S*|exec|env)\s+)*["']?(?P<program>[^\s"']*)""")
_OURS = Path(__file__).parents[2]


@dataclass(frozen=True)
class SharedCode:
    """For use once the server is built, in the `workspace` of its copy."""

    checkout: Checkout
    spec: Server
    workspace: Workspace
    # Console scripts that import the copy.
    scripts: set[str]
    # When the build began, in seconds since the epoch. It may have installed the program.
    built_at: float | None

    def refuse_named(self) -> None:
        spec, program = self.spec, program_of(self.spec, self.workspace)
        kept = [value for name, value in spec.env.items() if KEEPS_THINGS.fullmatch(name)]
        words = words_of(spec, self.workspace.environ)
        paths = [self.workspace.cwd / word for word in words if word not in kept]
        self.refuse([*paths, *([program] if program else [])])
        if program and self._is_installed(program):
            for name in self.checkout.tree.sources:
                if name.name == program.name and is_program(self.checkout.tree.checkout / name):
                    raise _refusal(f"{program} stands for the repository's {name}")

    def refuse(self, paths: Iterable[Path]) -> None:
        spec, checkout = self.spec, self.checkout
        data = [Path(one) for one in (spec.model, spec.tokenizer, spec.chat_template) if one]
        for path in dict.fromkeys(paths):
            if any(path.is_relative_to(one) for one in (*data, _OURS)):
                continue
            if checkout.is_code(path):
                ignored = ", where git ignores it" * checkout.is_ignored(path)
                raise _refusal(f"{path} leads into the checkout{ignored}")
            if not is_program(path):
                continue
            text = opening(path, 1 << 16)
            for named in checkout.mentions().finditer("" if b"\0" in text else os.fsdecode(text)):
                if checkout.is_code(Path(named[0])):
                    raise _refusal(f"{path} names {named[0]}, in the checkout")
            if self._is_installed(path) and (source := self._made_from(path)):
                raise _refusal(f"{path} was installed from the repository's {source}")

    def _is_installed(self, program: Path) -> bool:
        """Whether it lies outside the copy, and is the same for both sides."""
        root = self.checkout.tree.root
        own = any(Path(one).is_relative_to(root) for one in (program, realpath(program)))
        fresh = self.built_at is not None and program.stat().st_ctime >= self.built_at
        return os.access(program, os.X_OK) and not (own or fresh or program.name in self.scripts)

    def _made_from(self, program: Path) -> Path | None:
        """The file of the repository that it is a copy of, or that says how to build it."""
        for name in sorted(self.checkout.tree.sources):
            file = self.checkout.tree.checkout / name
            if pattern := _DECLARES.get(name.name):
                pattern = pattern.replace("NAME", re.escape(program.name))
                if re.search(pattern, os.fsdecode(opening(file, 1 << 20))):
                    return name
            elif name.suffix == ".go" and name.parent.parts[-2:] == ("cmd", program.name):
                return name.parent
            elif file.is_file() and filecmp.cmp(file, program, shallow=False):
                return name
        return None


def program_of(spec: Server, workspace: Workspace) -> Path | None:
    """What the server's command starts, or its engine's program."""
    release = spec.releases[0].release if spec.releases else None
    if spec.command:
        found = _BEFORE_PROGRAM.match(spec.command)
        name = found["program"] if found else ""
    elif choose_launcher(spec, release, workspace) != "binary":
        return None
    else:
        name = str((spec.source or Source()).binary or launch_of(spec).program or "")
    path = workspace.which(name, spec.env.get("PATH"))
    return Path(path) if path else None


def refuse_ignored_program(spec: Server, checkout: Checkout) -> None:
    """Before PATH is moved: a program that was built in the checkout is on no copy's PATH."""
    program = program_of(spec, Workspace())
    if spec.build or not (program and program.parent in map(Path, os.get_exec_path())):
        return
    if checkout.is_ignored(program) and checkout.is_code(program):
        raise _refusal(f"{program} leads into the checkout, where git ignores it")


def _refusal(what: str) -> SharedCodeError:
    return SharedCodeError(
        f"{what}, so the base would run the head's code. Name the program by its path from the "
        "current folder, and if it must be built, add `build: COMMAND` to the server: each side "
        "then makes its own"
    )
