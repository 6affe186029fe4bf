"""`source: {tree: PATH}`: an engine's Python code from a checkout, over a release's environment."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from servegate._engines.launch import Checkout
from servegate._plan.servers import Server
from servegate._records.errors import UsageError
from servegate._servers.release_launch import package_folder
from servegate._servers.releases import engine_of, launch_of

# The endings of files that are compiled, and the folders and files of a build.
_COMPILED = {".c", ".cc", ".cmake", ".cpp", ".cu", ".cuh", ".go", ".h", ".hip", ".hpp", ".rs"}
_OF_A_BUILD = {
    "CMakeLists.txt",
    "Cargo.lock",
    "Cargo.toml",
    "pyproject.toml",
    "requirements",
    "setup.py",
}


def checkout_of(spec: Server) -> Checkout:
    package = launch_of(spec).package
    if not (package and package.checkout):
        message = f"source: tree needs an engine in Python, and {engine_of(spec).name} is none"
        raise UsageError(message, key="source")
    return package.checkout


def validate_tree(spec: Server, tree: Path) -> None:
    landmark = checkout_of(spec).landmark
    if not (tree / landmark).is_file():
        raise UsageError(
            f"source: tree must be the root of a checkout of {engine_of(spec).name}, and "
            f"{tree} has no {landmark}",
            key="source",
        )


def tree_hook(spec: Server, tree: Path) -> dict[str, Any]:
    """What the server's Python must know, to import the checkout."""
    checkout = checkout_of(spec)
    return {"folder": str(tree / checkout.folder), "built": checkout.built}


def built_programs(spec: Server, env: Mapping[str, str], python: Path) -> dict[str, str]:
    """The variables that lead to the release's programs, which a checkout has only as source."""
    checkout = checkout_of(spec)
    return {
        variable: f"{package_folder(python, Path(checkout.folder).name)}/{name}"
        for switch, (variable, name) in checkout.programs.items()
        if switch in env and variable not in env
    }


def what_cannot_run(spec: Server, changed: Sequence[Path]) -> tuple[list[str], bool]:
    """Those of a checkout's changed files that only a build uses, and whether any other runs."""
    folder = checkout_of(spec).folder
    built = [f for f in changed if f.suffix in _COMPILED or not _OF_A_BUILD.isdisjoint(f.parts)]
    runs = any(file.is_relative_to(folder) and file not in built for file in changed)
    return list(map(str, built)), runs
