"""The flags and variables that a change names, each with another value than its default.

They are read from the base's checkout, with nothing run. Only switches, choices and numbers are
tried, so no value can name a file or a host.
"""

import ast
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from servegate._engines.launch import OptionSources

_MOST = 4
# A parrot has parsers, and many deployments have none.
_ASKS_FOR_A_PARSER = re.compile(r"parser(_cls)? is (not )?None")


class Suggested(NamedTuple):
    args: list[str]
    env: dict[str, str]
    no_parsers: bool

    def __str__(self) -> str:
        words = [*(f"{name}={value}" for name, value in self.env.items()), *self.args]
        return " and ".join(filter(None, (" ".join(words), "no parsers" * self.no_parsers)))


def suggested(package: Path, sources: OptionSources, text: str) -> Suggested:
    """For the options that `text` reads as attributes, such as `config.max_logprobs`."""
    names = {*re.findall(r"\.(\w+)", text)}
    names = {one for one in names if not re.fullmatch(sources.never, one, re.IGNORECASE)}
    listed = "".join(file.read_text() for file in package.glob(sources.listed_in))
    flags: dict[str, list[str]] = {}
    for pattern, form in sources.flags.items():
        for name, value in _other_values(package, pattern, names, text):
            flag = form.format(name=name, flag=name.replace("_", "-"))
            if "." in flag:
                flags[flag] = [flag, str(value).lower()]
            elif pattern in sources.whole or f'"{flag}"' in listed:
                switched = flag if value else flag.replace("--", "--no-")
                flags[flag] = [switched] if isinstance(value, bool) else [flag, str(value)]
    variables = [*_other_values(package, sources.variables, names, text)][:_MOST]
    return Suggested(
        [word for words in [*flags.values()][:_MOST] for word in words],
        {name: str(int(one) if isinstance(one, bool) else one) for name, one in variables},
        bool(_ASKS_FOR_A_PARSER.search(text)),
    )


def _other_values(
    package: Path, pattern: str, names: Collection[str], text: str
) -> Iterator[tuple[str, bool | int | str]]:
    for file in sorted(package.glob(pattern)):
        with suppress(SyntaxError, ValueError):
            tree = ast.parse(file.read_bytes())
            aliases = {
                ast.unparse(one.targets[0]): one.value
                for one in tree.body
                if isinstance(one, ast.Assign)
            }
            holders = (one for one in tree.body if isinstance(one, ast.ClassDef | ast.If))
            for node in (inner for one in holders for inner in one.body):
                if isinstance(node, ast.AnnAssign) and (name := ast.unparse(node.target)) in names:
                    kind = aliases.get(ast.unparse(node.annotation), node.annotation)
                    if (value := _other(kind, _default(node.value), text)) is not None:
                        yield name, value


def _default(value: ast.expr | None) -> object:
    if isinstance(value, ast.Call):
        given = [*value.args, *(one.value for one in value.keywords if one.arg == "default")]
        value = next(iter(given), None)
    return value.value if isinstance(value, ast.Constant) else None


def _other(kind: ast.expr, default: object, text: str) -> bool | int | str | None:
    written = ast.unparse(kind).removesuffix(" | None")
    if written == "bool":
        return not default
    if written in ("int", "float"):
        # A limit then binds, and what was off is on.
        return 2 if default else 16
    texts = (one.value for one in ast.walk(kind) if isinstance(one, ast.Constant))
    choices = [one for one in texts if isinstance(one, str) and one != default]
    if written.startswith("Literal[") and choices:
        return max(choices, key=lambda one: f'"{one}"' in text)
    return None
