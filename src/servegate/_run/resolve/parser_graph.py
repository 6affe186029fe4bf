"""Which of an engine's parsers use a piece of its code, read from a checkout with nothing run.

The nodes are what files define at their top. An edge is a use of another's name. A parser is the
text under which a table or a decorator registers one of them.
"""

import ast
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from servegate._run.resolve.change import ChangedFile, names_of, words_in

Symbol = tuple[Path, str]


def parsers_using(
    root: Path, folders: Iterable[Path], changed: list[ChangedFile]
) -> dict[str, int]:
    """Each parser's name, with the fewest steps from it to a changed symbol."""
    modules = dict(_modules(root, folders))
    defined: dict[str, list[Symbol]] = {}
    for path, module in modules.items():
        for name in (name for statement in module.body for name in names_of(statement)):
            defined.setdefault(name, []).append((path, name))
    users: dict[Symbol, set[Symbol]] = {}
    registered: dict[Symbol, set[str]] = {}
    for path, module in modules.items():
        imports = _imports(module)

        def meant(node: ast.AST) -> Iterator[Symbol]:
            """Of several with one name: the file's own, else the one that it imports or names."""
            words = {*words_in(node)}
            for word in words:
                stem, name = imports.get(word, ("", word))  # noqa: B023
                every = defined.get(name, [])
                named = [one for one in every if one[0] == path or one[0].stem in {stem, *words}]  # noqa: B023
                yield from named or every[: len(every) == 1 and (bool(stem) or name[:1].isupper())]

        for statement in module.body:
            own = [(path, name) for name in names_of(statement)]
            entries = [*_entries(statement)]
            for key, value in entries:
                for symbol in own if value is statement else meant(value):
                    registered.setdefault(symbol, set()).add(key)
            # Whatever holds the table of all parsers is no user of each.
            is_table = sum(any(meant(value)) for _, value in entries) > 8
            for symbol in () if is_table else meant(statement):
                users.setdefault(symbol, set()).update(own)
    steps, found = 0, dict[str, int]()
    seen = reached = {(file.path, name) for file in changed for name in file.symbols}
    while reached:
        found = {name: steps for one in reached for name in registered.get(one, ())} | found
        reached = {user for one in reached for user in users.get(one, ())} - seen
        steps, seen = steps + 1, seen | reached
    return found


def _modules(root: Path, folders: Iterable[Path]) -> Iterator[tuple[Path, ast.Module]]:
    for file in (file for folder in folders for file in sorted((root / folder).rglob("*.py"))):
        with suppress(SyntaxError, ValueError):
            yield file.relative_to(root), ast.parse(file.read_bytes())


def _imports(module: ast.Module) -> dict[str, tuple[str, str]]:
    """A name in the file -> the last part of its module's name, and its name there."""
    return {
        alias.asname or alias.name: ((node.module or "").rpartition(".")[2], alias.name)
        for node in ast.walk(module)
        if isinstance(node, ast.ImportFrom)
        for alias in node.names
    }


def _entries(statement: ast.stmt) -> Iterator[tuple[str, ast.AST]]:
    for decorator in getattr(statement, "decorator_list", ()):
        yield from ((word, statement) for word in words_in(decorator))
    for node in ast.walk(statement):
        for key, value in (
            zip(node.keys, node.values, strict=True) if isinstance(node, ast.Dict) else ()
        ):
            if isinstance(key, ast.Constant) and isinstance(key.value, str):
                yield key.value, value
