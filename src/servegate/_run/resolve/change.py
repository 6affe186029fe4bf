"""What a change does to Python files: its statements, its functions, and the words in those."""

import ast
import difflib
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from servegate._servers.hooks.servegate_hooks.lines import statements_in

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_LONGEST_LITERAL = 40
# A longer function does too much to say what a line that calls it is about.
_LONGEST_HELPER = 60


@dataclass(frozen=True)
class ChangedFile:
    """`path` is from the root of the repository."""

    path: Path
    # The first line of each changed statement inside a function, in the head. Where lines were
    # only removed, it is the statement that follows.
    statements: list[int]
    # The classes, functions and constants at the top of the file that have a changed line.
    symbols: set[str]
    # The names and the short texts in the changed functions, and the literals in the changed lines.
    # Both have those of the file's helpers and constants that a changed line names.
    words: set[str]
    literals: list[str | float]
    # The changed lines of both sides, the conditions that lead to them, and the names of their
    # functions and classes.
    text: str
    # What the changed functions may look up in a mapping, or their classes are registered as.
    keys: list[str]
    # The statements of each changed function of the head.
    functions: list[list[int]]
    # Whether the change can act only where one of those functions runs.
    is_local: bool
    # The changed functions and methods that both sides have, as in `Parser.feed`.
    names: list[str]


def changed_code(base: Path, head: Path, paths: Iterable[Path]) -> list[ChangedFile]:
    """Of these files of two copies, those whose code differs. A broken one fails by itself."""
    found = []
    for path in (one for one in paths if one.suffix == ".py"):
        old, new = (_read(root / path) for root in (base, head))
        with suppress(SyntaxError, ValueError):
            trees = ast.parse(old), ast.parse(new)
            if ast.dump(trees[0]) != ast.dump(trees[1]):
                found.append(_changed(path, (old, new), trees))
    return found


def _read(file: Path) -> bytes:
    return file.read_bytes() if file.is_file() else b""


def _changed(
    path: Path, sources: tuple[bytes, bytes], trees: tuple[ast.Module, ast.Module]
) -> ChangedFile:
    sides = [[line.strip() for line in source.splitlines()] for source in sources]
    # A comment is no change. A line that has only moved into another block is one.
    codes = [
        [line if line.strip()[:1] not in b"#" else b"" for line in s.splitlines()] for s in sources
    ]
    lines: tuple[set[int], set[int]] = set(), set()
    after_removals = []
    for kind, *ends in difflib.SequenceMatcher(
        None, codes[0], codes[1], autojunk=False
    ).get_opcodes():
        spans = [[n + 1 for n in range(*ends[at : at + 2]) if codes[at // 2][n]] for at in (0, 2)]
        if kind != "equal":
            lines[0].update(spans[0])
            lines[1].update(spans[1])
            after_removals += [ends[2]] * bool(spans[0] and not spans[1])
    touched = [
        node
        for tree, own in zip(trees, (lines[0], {*lines[1], *after_removals}), strict=True)
        for node in ast.walk(tree)
        if isinstance(node, ast.stmt | ast.Constant) and _has_any(node, own)
    ]
    functions = [node for node in touched if isinstance(node, _FUNCTIONS)]
    tops = [node for node in touched if any(node in tree.body for tree in trees)]
    changed = [
        side[n - 1].decode(errors="replace")
        for side, own in zip(sides, lines, strict=True)
        for n in sorted(own)
    ]
    classes = [node for node in touched if isinstance(node, ast.ClassDef)]
    guards = [
        ast.unparse(node.test)
        for function in functions
        for node in ast.walk(function)
        if isinstance(node, ast.If) and (node in touched or isinstance(node.body[-1], ast.Return))
    ]
    text = "\n".join([*(node.name for node in (*classes, *functions)), *changed, *guards])
    inside = {node for node in ast.walk(trees[1]) if node in functions}
    recorded = {node.lineno for node in statements_in(trees[1])}
    own = [sorted(recorded & {*range(f.lineno, (f.end_lineno or 0) + 1)}) for f in inside]
    helpers = [*_helpers(trees, {*re.findall(r"\w+", " ".join(changed))})]
    read = (*touched, *(inner for node in helpers for inner in ast.walk(node)))
    literals = (node.value for node in read if isinstance(node, ast.Constant))
    old, new = (dict(functions_of(tree)) for tree in trees)
    return ChangedFile(
        path=path,
        statements=_statements(trees[1], lines[1], after_removals),
        symbols={name for node in tops for name in names_of(node)},
        words={
            *re.findall(r"[A-Za-z]\w+", text),
            *(w for node in (*functions, *helpers) for w in words_in(node)),
        },
        literals=[*dict.fromkeys(one for one in literals if _is_value(one))],  # type: ignore[list-item]
        text=text,
        keys=[*dict.fromkeys(_keys(classes, functions, text))],
        functions=sorted(own),
        is_local=all(own) and _outline(sources[0]) == _outline(sources[1]),
        names=[name for name in new if name in old and {old[name], new[name]} & {*functions}],
    )


def _helpers(trees: Iterable[ast.Module], named: set[str]) -> Iterator[ast.stmt]:
    for tree in trees:
        constants = (node for node in tree.body if isinstance(node, ast.Assign | ast.AnnAssign))
        for node in (*constants, *(function for _, function in functions_of(tree))):
            is_short = (node.end_lineno or 0) - node.lineno < _LONGEST_HELPER
            if is_short and not named.isdisjoint(names_of(node)):
                yield node


def functions_of(node: ast.AST, prefix: str = "") -> Iterator[tuple[str, ast.stmt]]:
    """Each function that no other one holds, by a name such as `Parser.feed`."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, _FUNCTIONS):
            yield prefix + child.name, child
        elif isinstance(child, ast.stmt):
            own = f"{child.name}." if isinstance(child, ast.ClassDef) else ""
            yield from functions_of(child, prefix + own)


def _keys(
    classes: Iterable[ast.ClassDef], functions: Iterable[ast.AST], text: str
) -> Iterator[str]:
    for node in (*(one for own in classes for one in own.decorator_list), *functions):
        texts = (one.value for one in ast.walk(node) if isinstance(one, ast.Constant))
        yield from (one for one in texts if isinstance(one, str) and one.isidentifier())
    yield from re.findall(r"(?<=\w\.)[a-z]\w+\b(?![.(])", text)


def _outline(source: bytes) -> str:
    """A module, less the bodies of its functions. Those that only calls can reach go whole."""
    tree = ast.parse(source)
    tree.body = [n for n in tree.body if not isinstance(n, _FUNCTIONS) or n.decorator_list]
    for node in ast.walk(tree):
        if isinstance(node, _FUNCTIONS):
            node.body, node.returns = [], None
    return ast.dump(tree)


def _statements(tree: ast.Module, lines: set[int], after_removals: list[int]) -> list[int]:
    recorded = statements_in(tree)

    def innermost(line: int) -> ast.stmt | None:
        return max((n for n in recorded if _has_any(n, {line})), key=_start, default=None)

    found = {node.lineno for node in map(innermost, lines) if node}
    for line in after_removals:
        around = [n for n in ast.walk(tree) if isinstance(n, _FUNCTIONS) and _has_any(n, {line})]
        own = [n.lineno for n in recorded if any(_has_any(f, {n.lineno}) for f in around)]
        found.update([min((n for n in own if n > line), default=max(own))] if own else [])
    return sorted(found)


def _start(node: ast.stmt) -> int:
    return node.lineno


def _has_any(node: ast.stmt | ast.expr, lines: set[int]) -> bool:
    first = min(one.lineno for one in (node, *getattr(node, "decorator_list", ())))
    return any(first <= line <= (node.end_lineno or first) for line in lines)


def _is_value(value: object) -> bool:
    if isinstance(value, str):
        # None may make a server open a path or an address.
        return 0 < len(value) <= _LONGEST_LITERAL and not re.search(r"[/\\:$]|\s\w+\s", value)
    return type(value) in (int, float) and abs(value) < 1e300  # type: ignore[arg-type]


def names_of(statement: ast.AST) -> list[str]:
    """What a statement at the top of a file defines."""
    if isinstance(statement, (*_FUNCTIONS, ast.ClassDef)):
        return [statement.name]
    names = (node for node in ast.walk(statement) if isinstance(node, ast.Name))
    return [node.id for node in names if isinstance(node.ctx, ast.Store)]


def words_in(node: ast.AST) -> Iterator[str]:
    """The names that it uses, and its texts of one word."""
    for one in ast.walk(node):
        match one:
            case ast.Name(id=word) | ast.Attribute(attr=word) | ast.arg(arg=word):
                yield word
            case ast.Constant(value=str(word)) if re.fullmatch(r"[\w.-]+", word):
                yield word
