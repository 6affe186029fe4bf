"""Records which statements run, in memory that the server's processes and servegate share.

Each statement inside a function gets `hits[LINE] = 1` before it. Nothing is ever flushed, so the
record survives SIGKILL, and can be read between two requests. `_servers/lines.py` is the other end.
"""

from __future__ import annotations

import ast
import contextlib
import hashlib
import json
import mmap
import os
import re
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

_HITS = "__servegate_hits__"
# Such a function goes through a compiler of its own, which knows no memory map.
_COMPILED = re.compile(r"jit|compile|script")
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
# The modules that a template has imported, each with its lines. They record for no server yet.
_unshared: list[tuple[dict[str, Any], list[int]]] = []


@cache
def _job() -> dict[str, Any]:
    return dict(json.loads(os.environ.get("SERVEGATE_HOOKS", "{}")).get("lines") or {})


def instrumented(source: bytes, path: str) -> ast.Module:
    module = ast.parse(source, path)
    lines: set[int] = set()
    for block in [*_blocks(module, inside=False)]:
        lines.update(one.lineno for one in block if _counts(one))
        block[:] = [new for one in block for new in ((_hit(one), one) if _counts(one) else (one,))]
    if lines:
        load = "__import__('servegate_hooks.lines').lines"
        setup = ast.parse(f"{_HITS} = {load}.hits_of(globals(), {sorted(lines)})").body
        futures = [one for one in module.body if getattr(one, "module", None) == "__future__"]
        start = len(futures) + (ast.get_docstring(module, clean=False) is not None)
        module.body[start:start] = setup
    return module


def statements_in(module: ast.Module) -> list[ast.stmt]:
    """Those that are recorded."""
    return [one for block in _blocks(module, inside=False) for one in block if _counts(one)]


def _blocks(node: ast.AST, *, inside: bool) -> Iterator[list[Any]]:
    """Each list of statements inside a function."""
    if isinstance(node, _FUNCTIONS):
        if any(_COMPILED.search(ast.unparse(one).partition("(")[0]) for one in node.decorator_list):
            return
        inside = True
    for name in ("body", "orelse", "finalbody", "handlers", "cases"):
        if isinstance(block := getattr(node, name, None), list):
            for child in block:
                yield from _blocks(child, inside=inside)
            if inside:
                yield block


def _counts(node: ast.AST) -> bool:
    is_text = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    return isinstance(node, ast.stmt) and not is_text


def _hit(statement: ast.stmt) -> ast.stmt:
    place = ast.Subscript(ast.Name(_HITS, ast.Load()), ast.Constant(statement.lineno), ast.Store())
    hit = ast.copy_location(ast.Assign([place], ast.Constant(1)), statement)
    return ast.fix_missing_locations(hit)


def hits_of(module: dict[str, Any], lines: list[int]) -> Any:
    """A byte for each line of the module. Every process that imports it gets the same bytes."""
    size, path = lines[-1] + 1, Path(module.get("__file__", ""))
    with contextlib.suppress(OSError, KeyError, ValueError):
        folder = Path(_job()["folder"])
        entry = folder / f"{hashlib.sha256(os.fsencode(path)).hexdigest()[:24]}.json"
        if not entry.exists():
            # Appending is atomic, so it hands out space with no lock.
            with (folder / "space").open("ab", buffering=0) as space:
                space.write(bytes(size))
                start = space.tell() - size
            package = module.get("__package__")
            depth = package.count(".") + 1 if package else 0
            name = "/".join(path.parts[-depth - 1 :])
            draft = entry.with_suffix(f".{start}")
            draft.write_text(json.dumps({"name": name, "start": start, "lines": lines}))
            with contextlib.suppress(FileExistsError):
                os.link(draft, entry)
        start = json.loads(entry.read_text())["start"]
        if len(hits := _shared()[start : start + size]) == size:
            return hits
    _unshared.append((module, lines))
    return bytearray(size)


def share_after_fork() -> None:
    """Record for the server that this copy of a template has become, with what its imports ran."""
    _job.cache_clear()
    modules, _unshared[:] = [*_unshared], []
    for module, lines in modules:
        ran, module[_HITS] = module[_HITS], hits_of(module, lines)
        for line in (line for line in lines if ran[line]):
            module[_HITS][line] = 1


@cache
def _shared() -> memoryview:
    with Path(_job()["folder"], "hits").open("r+b") as file:
        return memoryview(mmap.mmap(file.fileno(), 0))


def is_wanted(name: str) -> bool:
    """Whether the module is among the files of a change, where only those are recorded."""
    own = name.replace(".", "/")
    files = _job().get("only")
    return not files or any(
        f"/{one}".endswith((f"/{own}.py", f"/{own}/__init__.py")) for one in files
    )


def is_recorded(name: str, path: str) -> bool:
    """The engine, the program that was started, and all code that did not come from an index."""
    top = name.partition(".")[0]
    if top.startswith(("servegate", "sitecustomize")):
        return False
    is_installed = "-packages" in path or path.startswith(os.path.dirname(os.__file__))  # noqa: PTH120
    return top in _packages() or not is_installed


@cache
def _packages() -> set[str]:
    argv = getattr(sys, "orig_argv", [])
    program = argv[argv.index("-m") + 1] if "-m" in argv[:-1] else Path([*argv, "", ""][1]).name
    found = set(_job().get("packages") or [program.partition(".")[0].replace("-", "_")])
    for folder in sys.path:
        for origin in Path(folder).glob("*.dist-info/direct_url.json"):
            with contextlib.suppress(OSError):
                files = origin.with_name("RECORD").read_text().splitlines()
                found |= {re.split(r"[/.,]", line)[0] for line in files}
    return found


def take_over_script() -> None:
    """`python server.py` imports no module of that name, so start again as one that runs it."""
    argv = getattr(sys, "orig_argv", [])
    if argv and sys.argv[0].endswith(".py") and argv[-len(sys.argv) :] == sys.argv:
        flags = argv[1 : -len(sys.argv)]
        os.execv(
            sys.executable, [sys.executable, *flags, "-m", "servegate_hooks.script", *sys.argv]
        )
