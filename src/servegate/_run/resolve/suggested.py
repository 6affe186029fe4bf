"""What a change depends on, each unlike its default: flags, variables, parsers and the tokenizer.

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
# A parrot has both parsers, and many deployments have one or none.
_ASKS_FOR_A_PARSER = re.compile(r"(tool|reasoning)?_?parser(?:_cls)? is (?:not )?None")
# A parrot's tokenizer adds nothing to a text, so there is nothing to add twice or to cut off.
_ASKS_FOR_A_BOS = re.compile(r"add_special_tokens|special_tokens_(to_add|mask)|truncat|\bbos_")


class Suggested(NamedTuple):
    args: list[str]
    env: dict[str, str]
    # `tool`, `reasoning`, or both.
    without_parsers: tuple[str, ...]
    adds_bos: bool

    def __str__(self) -> str:
        words = [*(f"{name}={value}" for name, value in self.env.items()), *self.args]
        parsers = f"no {' or '.join(self.without_parsers)} parser" * bool(self.without_parsers)
        parts = (" ".join(words), parsers, "a tokenizer that adds a BOS token" * self.adds_bos)
        return " and ".join(filter(None, parts))


def suggested(package: Path, sources: OptionSources, text: str) -> Suggested:
    """For the options that `text` reads as attributes, such as `config.max_logprobs`."""
    names = {*re.findall(r"\.(\w+)", text)}
    names = {one for one in names if not re.fullmatch(sources.never, one, re.IGNORECASE)}
    listed = "".join(file.read_text() for file in _files(package, sources.listed_in))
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
        _parsers_to_leave_out({*_ASKS_FOR_A_PARSER.findall(text)}),
        bool(_ASKS_FOR_A_BOS.search(text)),
    )


def _parsers_to_leave_out(asked_for: set[str]) -> tuple[str, ...]:
    """Code that asks for each of the two may never run with neither."""
    if "" in asked_for:
        return "tool", "reasoning"
    return (max(asked_for),) if asked_for else ()


def _files(package: Path, pattern: str | None) -> list[Path]:
    return sorted(package.glob(pattern)) if pattern else []


def _other_values(
    package: Path, pattern: str | None, names: Collection[str], text: str
) -> Iterator[tuple[str, bool | int | str]]:
    for file in _files(package, pattern):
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
    match kind:
        # SGLang says `A` for `Annotated`, and lists a text's choices beside its help.
        case ast.Subscript(ast.Name("A" | "Annotated"), ast.Tuple([inner, *notes])):
            keywords = (one for note in notes for one in getattr(note, "keywords", ()))
            if choices := next((one.value for one in keywords if one.arg == "choices"), None):
                return _other_choice(choices, default, text)
            return _other(inner, default, text)
        case ast.Subscript(ast.Name("Optional"), inner):
            return _other(inner, default, text)
    written = ast.unparse(kind).removesuffix(" | None")
    if written == "bool":
        return not default
    if written in ("int", "float"):
        # A limit then binds, and what was off is on.
        return 2 if default else 16
    return _other_choice(kind, default, text) if written.startswith("Literal[") else None


def _other_choice(listed: ast.expr, default: object, text: str) -> str | None:
    texts = (one.value for one in ast.walk(listed) if isinstance(one, ast.Constant))
    choices = [one for one in texts if isinstance(one, str) and one != default]
    return max(choices, key=lambda one: f'"{one}"' in text, default=None)
