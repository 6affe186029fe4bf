"""The project as a server's Python has it installed, and the folders of a copy that replace it."""

import json
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from importlib.metadata import Distribution, distributions
from pathlib import Path
from urllib.parse import unquote

from packaging.utils import canonicalize_name

from servegate._plan.servers import Server
from servegate._run.resolve.checkout import Checkout, SharedCodeError, opening
from servegate._run.resolve.moves import words_of
from servegate._servers.workspace import Workspace
from servegate._system.commands import ask

_PYTHON = re.compile(r"python[\d.]*")
_IGNORES_PYTHONPATH = re.compile(r"\bpython[\d.]*['\"]?(\s+-\w+)*?\s+-[BOPSbdqsu]*[EI]")
_PROJECT_NAME = re.compile(r"""(?m)(?:^\s*|\()name\s*=\s*["']?([\w.-]+)""")
_PRINT_PATH = "import sys; print(*sys.path, sep='\\n')"


@dataclass
class Installs:
    """`folders` go first on PYTHONPATH. The console scripts in `scripts` then run the copy."""

    folders: list[Path] = field(default_factory=list)
    scripts: set[str] = field(default_factory=set)


def installs(spec: Server, checkout: Checkout, workspace: Workspace) -> Installs:
    """Raises SharedCodeError where the server's own Python cannot be led to the copy."""
    found = Installs()
    projects = dict(_projects(checkout))
    for python, line in pythons_of(spec, workspace).items():
        folders = []
        search = search_path(python, workspace.cwd)
        for folder in search:
            if (name := checkout.inside(folder)) is not None and checkout.is_code(folder):
                folders.append(checkout.tree.root / name)
        for package in distributions(path=list(map(str, search))):
            origin = json.loads(package.read_text("direct_url.json") or "{}")
            if (project := _project_of(package, origin, projects, checkout)) is None:
                continue
            editable = origin.get("dir_info", {}).get("editable")
            own = _folders(package, checkout.tree.root / project, editable=bool(editable))
            if line and not own:
                raise _refusal(python, f"has {package.name} installed from the checkout")
            folders += own
            found.scripts |= {entry.name for entry in package.entry_points if own}
        if folders and _IGNORES_PYTHONPATH.search(line):
            raise _refusal(python, "imports the checkout, and its -E or -I ignores PYTHONPATH")
        found.folders += [
            folder for folder in dict.fromkeys(folders) if folder not in found.folders
        ]
    return found


def pythons_of(spec: Server, workspace: Workspace) -> dict[Path, str]:
    """The Pythons that the server may run, each with the line that names it, if one does."""
    if spec.source and spec.source.python:
        return {workspace.cwd / spec.source.python: str(spec.source.python)}
    if not spec.command:
        return {}
    search = spec.env.get("PATH")
    # A script of the repository may start either.
    lines = {"python3": "", "python": ""}
    for word in words_of(spec, workspace.environ):
        if _PYTHON.fullmatch(Path(word).name):
            lines[word] = spec.command
        elif (program := workspace.which(word, search)) and opening(Path(program), 2) == b"#!":
            # Where the path has a space, installers write it on the second line.
            top = os.fsdecode(b"\n".join(opening(Path(program), 1024).split(b"\n")[:2]))
            if named := re.search(
                r"""(?:#!\s*|['"])(/[^\n'"]*/python[\d.]*)|env .*?(python\S*)""", top
            ):
                lines[named[1] or named[2]] = top
    pythons: dict[Path, str] = {}
    for word, line in lines.items():
        if program := workspace.which(word, search):
            python = Path(program)
            pythons[python] = line or pythons.get(python, "")
    return pythons


def search_path(python: Path, cwd: Path | None = None) -> list[Path]:
    """Where it imports from: its environment, the user's own packages, and what .pth files add."""
    said = (ask(str(python), "-E", "-c", _PRINT_PATH, cwd=cwd) or "").splitlines()
    own = python.parent.parent.glob("lib/*/site-packages")
    return list(dict.fromkeys([*own, *(Path(line) for line in said if line.startswith("/"))]))


def _projects(checkout: Checkout) -> Iterator[tuple[str, Path]]:
    """The names of the repository's Python projects, with their folders."""
    for name in sorted(checkout.tree.sources):
        if name.name in ("pyproject.toml", "setup.cfg", "setup.py"):
            text = os.fsdecode(opening(checkout.tree.checkout / name, 1 << 20))
            if named := _PROJECT_NAME.search(text):
                yield canonicalize_name(named[1]), name.parent


def _project_of(
    package: Distribution, origin: dict[str, str], projects: dict[str, Path], checkout: Checkout
) -> Path | None:
    """The folder of the repository that an installed package was made from."""
    url = origin.get("url", "")
    source = Path(unquote(url.removeprefix("file://"))) if url.startswith("file://") else None
    tree = checkout.tree
    site = Path(str(package.locate_file("")))
    if any(path and path.is_relative_to(tree.root) for path in (source, site)):
        # This side's build has installed it.
        return None
    if source and (name := checkout.inside(source)) in tree.sources and source.is_dir():
        return name
    return projects.get(canonicalize_name(package.metadata["Name"] or ""))


def _folders(package: Distribution, project: Path, *, editable: bool) -> list[Path]:
    """Where the copy has the package's modules. Nowhere, if they must be compiled first."""
    files = [file for file in package.files or [] if not file.name.startswith("__editable__")]
    if not editable and any(file.suffix == ".so" for file in files):
        return []
    modules = {file.parts[0].removesuffix(".py") for file in files if file.suffix == ".py"}
    modules |= {*(package.read_text("top_level.txt") or "").split()}
    modules |= {entry.module.partition(".")[0] for entry in package.entry_points}
    folders = [project / "src", project] if editable else []
    for module in sorted(filter(str.isidentifier, modules)):
        places = (
            file.parents[pattern.count("/")]
            for above in ("", "src/", "*/", "*/*/")
            for pattern in (f"{module}/*.py", f"{module}.py", f"{module}/*/*.py")
            for file in sorted(project.glob(above + pattern))
        )
        folders += [place for place in [next(places, None)] if place]
    return [folder for folder in folders if folder.is_dir()]


def _refusal(python: Path, what: str) -> SharedCodeError:
    return SharedCodeError(
        f"{python} {what}, so both sides would run the same code. Let each side install its own "
        "copy, as with `build: uv venv && uv pip install .` and a command in .venv/bin"
    )
