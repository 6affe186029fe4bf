"""A digest of the code that builds a cached model, so that any fix to it builds the model again."""

import ast
import hashlib
from collections.abc import Iterator
from functools import cache
from pathlib import Path

_PACKAGE = Path(__file__).parents[1]


@cache
def source_digest(builder: Path) -> bytes:
    """Of this file and all of servegate that it imports: directly or not, and inside functions."""
    sources, waiting = dict[Path, bytes](), [builder]
    while waiting:
        if (file := waiting.pop()) not in sources:
            sources[file] = file.read_bytes()
            waiting += _imported(sources[file])
    return hashlib.sha256(b"\0".join(sources[file] for file in sorted(sources))).digest()


def _imported(source: bytes) -> Iterator[Path]:
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.ImportFrom):
            names = [str(node.module), *(f"{node.module}.{one.name}" for one in node.names)]
        else:
            names = [one.name for one in node.names] if isinstance(node, ast.Import) else []
        for top, *parts in (name.split(".") for name in names):
            if top == _PACKAGE.name and parts:
                place = _PACKAGE.joinpath(*parts)
                yield from filter(Path.is_file, (place.with_suffix(".py"), place / "__init__.py"))
