"""The files that pytest would collect, found without importing pytest or any test."""

import argparse
import ast
import configparser
import glob
import os
import shlex
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from servegate._records.errors import UsageError
from servegate._system.files import read_text
from servegate._tiers.settings import read_toml

DEFAULTS = {
    "python_files": "test_*.py *_test.py",
    "norecursedirs": "*.egg .* _darcs build CVS dist node_modules venv {arch}",
    "testpaths": "",
    "addopts": "",
}
# In pytest's order. Those named after pytest count even when they are empty.
_CONFIG_FILES = {
    "pytest.toml": "pytest",
    ".pytest.toml": "pytest",
    "pytest.ini": "pytest",
    ".pytest.ini": "pytest",
    "pyproject.toml": "pytest",
    "tox.ini": "pytest",
    "setup.cfg": "tool:pytest",
}


@dataclass(frozen=True)
class Rules:
    """What steers pytest's search. `ignored` holds globs of absolute paths."""

    starts: list[Path]
    python_files: list[str]
    norecursedirs: list[str]
    ignored: list[str]


def read_rules(root: Path, settings: Mapping[str, Any] | None = None) -> Rules:
    """The rules of `pytest` run in `root`: from `settings`, or else from its config file."""
    given = _find_settings(root) if settings is None else settings
    words = {key: _words(key, given.get(key, default)) for key, default in DEFAULTS.items()}
    starts = [path for pattern in words["testpaths"] for path in expand(root, pattern)]
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    for option in ("--ignore", "--ignore-glob"):
        parser.add_argument(option, action="append", nargs="?", const="", default=[])
    options, _ = parser.parse_known_args(words["addopts"])
    ignored = _globs(root, options.ignore, options.ignore_glob)
    return Rules(starts or [root], words["python_files"], words["norecursedirs"], ignored)


def expand(root: Path, pattern: str) -> list[Path]:
    """The paths that a path or a glob stands for."""
    found = glob.glob(pattern, root_dir=root, recursive=True)  # noqa: PTH207
    names = [pattern] if os.path.exists(root / pattern) else sorted(found)  # noqa: PTH110
    return [Path(os.path.normpath(root / name)) for name in names]


def collected(start: Path, rules: Rules) -> Iterator[Path]:
    """The test modules that `pytest START` would import."""
    if start.is_dir():
        above = [glob for folder in start.parents for glob in _ignored_by_conftest(folder)]
        yield from _walk(start, rules, rules.ignored + above, frozenset())
    elif start.suffix == ".py":
        yield start


def _walk(folder: Path, rules: Rules, ignored: list[str], seen: frozenset[Path]) -> Iterator[Path]:
    if (real := folder.resolve()) in seen:
        return
    ignored = ignored + _ignored_by_conftest(folder)
    try:
        for path in sorted(folder.iterdir()):
            if path.name == "__pycache__" or any(fnmatch(str(path), glob) for glob in ignored):
                continue
            if path.is_dir():
                if not (_matches(path, rules.norecursedirs) or _is_environment(path)):
                    yield from _walk(path, rules, ignored, seen | {real})
            elif path.suffix == ".py" and _matches(path, rules.python_files) and path.is_file():
                yield path
    except OSError as error:
        raise UsageError(f"cannot look for tests in {error.filename}: {error.strerror}") from None


def _is_environment(folder: Path) -> bool:
    return (folder / "pyvenv.cfg").is_file() or (folder / "conda-meta/history").is_file()


def _matches(path: Path, patterns: list[str]) -> bool:
    """As in pytest, a pattern with a slash is about the end of the path, not just the name."""
    return any(
        fnmatch(str(path), str(Path("*", p))) if "/" in p else fnmatch(path.name, p)
        for p in patterns
    )


def _globs(base: Path, paths: Iterable[str], patterns: Iterable[str]) -> list[str]:
    literal = Path(glob.escape(str(base)))
    return [os.path.normpath(literal / name) for name in (*map(glob.escape, paths), *patterns)]


def _ignored_by_conftest(folder: Path) -> list[str]:
    """What a conftest.py ignores on every machine: lists that are written out at its top level."""
    lists: dict[str, list[str]] = {"collect_ignore": [], "collect_ignore_glob": []}
    try:
        source = (folder / "conftest.py").read_bytes()
        statements = ast.parse(source).body if b"collect_ignore" in source else []
    except (OSError, SyntaxError, ValueError):
        return []
    for statement in statements:
        match statement:
            case (
                ast.Assign(targets=[ast.Name(id=name)], value=ast.List(elts=items))
                | ast.AnnAssign(target=ast.Name(id=name), value=ast.List(elts=items))
            ):
                lists[name] = [str(item.value) for item in items if isinstance(item, ast.Constant)]
    return _globs(folder, lists["collect_ignore"], lists["collect_ignore_glob"])


def _find_settings(root: Path) -> Mapping[str, Any]:
    for folder in (root, *root.parents):
        for name, section in _CONFIG_FILES.items():
            if (folder / name).is_file():
                settings = _read_section(folder / name, section)
                if settings is not None or "pytest" in name:
                    # pytest uses testpaths only when it is run beside its config file.
                    return {**(settings or {}), **({} if folder == root else {"testpaths": ""})}
    return {}


def _read_section(path: Path, section: str) -> Mapping[str, Any] | None:
    if path.suffix == ".toml":
        document = read_toml(path)
        try:
            table = (document.get("tool", {}) if path.stem == "pyproject" else document).get(
                section
            )
            return dict(table.get("ini_options", table)) if table else None
        except (AttributeError, TypeError, ValueError):
            raise UsageError(f"{path}: pytest's settings must be a table") from None
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    try:
        parser.read_string(read_text(path, "settings file"), source=str(path))
    except configparser.Error as error:
        raise UsageError(f"cannot read {path}: {error}") from None
    return dict(parser[section]) if parser.has_section(section) else None


def _words(key: str, value: object) -> list[str]:
    try:
        return [str(word) for word in value] if isinstance(value, list) else shlex.split(str(value))
    except ValueError as error:
        raise UsageError(f"cannot read pytest's setting {key}: {error}") from None
