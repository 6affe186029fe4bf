"""Pointing a server at a copy of the repository, wherever a plan or variable names the checkout.

A path into the checkout becomes the copy's. What git ignores is not in the copy, so it stays the
checkout's unless `build` may make it, or it is code: code is never shared.
"""

import os
import re
import shlex
from collections.abc import Iterator, Mapping
from dataclasses import replace
from os.path import lexists
from pathlib import Path
from typing import Any, TypeVar

from msgspec import structs

from servegate._models.files import is_path
from servegate._plan.servers import Role, Server
from servegate._records.errors import UsageError
from servegate._run.resolve.checkout import KEEPS_THINGS, Checkout
from servegate._run.resolve.inputs import with_texts
from servegate._run.resolve.matrix import Slot
from servegate._run.resolve.sides import Side
from servegate._servers.install.local import local_path
from servegate._servers.workspace import Workspace
from servegate._system.trees import REPOSITORY_VARIABLES

Named = TypeVar("Named", str, Path)

_WORD = r"""[^\s'"=:;,&|<>()\0]"""
# A variable with a path after it, as in `$HOME/x`, `"${HOME}"/x` and `~/x`.
_AFTER_VARIABLE = re.compile(rf"""(\$\w+|\$\{{\w+\}}|(?<!{_WORD})~)("?)(/{_WORD}*)""")
# What a requirement has before its path, as in `name @ file://`.
_BEFORE_PATH = re.compile(r"^(.*@\s*(?=file:|[./]))?(file://)?")


class Move(Checkout):
    """From the checkout to `tree`."""

    def side(self, side: Side) -> Side:
        """The side as it is started from the copy."""
        spec = side.slot.spec
        ignored = [
            f"git ignores {path}, so a clean copy lacks it: make it with `build` in the plan"
            + (
                ""
                if path.is_absolute()
                else ", or give an absolute path if both sides may share it"
            )
            for path in map(Path, words_of(spec))
            if self.is_ignored(path) and (spec.build or not path.is_absolute())
        ]
        moved = [replace(slot, spec=self._server(slot.spec)) for slot in side.slots]
        return replace(side, slots=moved, tree=self.tree, hints=side.hints + ignored)

    def warnings(self, head: Slot, base: Slot) -> Iterator[str]:
        """Why a pass may say less than it seems to."""
        spec = head.spec
        paths = [path for path in map(Path, words_of(spec)) if self.inside(path) and lexists(path)]
        for path in paths:
            if path.is_absolute() and self.is_ignored(path) and not spec.build:
                yield f"git ignores {path}, so both sides use the checkout's"
        same = (base.spec, base.scope.release) == (spec, head.scope.release)
        own = spec.command or spec.build or paths or (spec.source and spec.source.python)
        if same and not own and self._server(spec) == spec:
            yield f"nothing of {head.scope.label} comes from the repository, so its sides are alike"

    def workspace(self, spec: Server) -> Workspace:
        """The copy's folder, and the inherited variables with none that leads into the checkout."""

        def entries(name: str, value: str) -> Iterator[str]:
            for entry in value.split(os.pathsep):
                path = Path(self._plainly(entry))
                inside = self.inside(path) if path.is_absolute() else None
                if inside is None:
                    yield self._text(entry, built=bool(spec.build))
                elif self.is_of_others(path):
                    # The build may make an environment of its own.
                    yield from (
                        [str(self.tree.root / inside)] if name == "PATH" and spec.build else []
                    )
                    yield entry
                elif self.is_ignored(path) and not (spec.build or self.is_code(path)):
                    yield entry
                else:
                    yield str(self.tree.root / inside)

        environ = {
            name: value if KEEPS_THINGS.fullmatch(name) else os.pathsep.join(entries(name, value))
            for name, value in os.environ.items()
            if name not in REPOSITORY_VARIABLES
        }
        return Workspace(cwd=self.tree.cwd, environ=environ)

    def with_absolute_paths(self, spec: Server) -> Server:
        """What servegate itself opens is relative to the copy, where a build may have made it."""
        cwd = self.tree.cwd

        def requirement(text: str) -> str:
            path = local_path(text)
            if path is None or path.is_absolute():
                return text
            return _BEFORE_PATH.sub(lambda match: f"{match[0]}{cwd}/", text, count=1)

        changes: dict[str, Any] = {"chat_template": spec.chat_template and cwd / spec.chat_template}
        model = spec.model or ""
        if model and not (spec.command or model.startswith("~")):
            changes["model"] = str(cwd / model) if is_path(model) or lexists(cwd / model) else model
        if source := spec.source:
            wheel, packages = source.wheel and requirement(source.wheel), source.packages
            changes["source"] = structs.replace(
                source, wheel=wheel, packages=list(map(requirement, packages))
            )
        return structs.replace(spec, **changes)

    def _server(self, spec: Server) -> Server:
        def value(text: str) -> str:
            text = re.sub(r"(?<![^:=])/[^:=]*", lambda match: self._plainly(match[0]), text)
            return self._text(text, built=bool(spec.build))

        def line(text: str) -> str:
            return self._text(self._spelled_out(text, spec), built=bool(spec.build))

        changes: dict[str, Any] = {
            "model": spec.model and self._data(spec.model),
            "tokenizer": spec.tokenizer and self._data(spec.tokenizer),
            "chat_template": spec.chat_template and self._data(spec.chat_template),
            "command": spec.command and line(spec.command),
            "build": spec.build and line(spec.build),
            "args": with_texts(spec.args, value),
            "env": with_texts(spec.env, value),
            "pair": with_texts(spec.pair, value),
        }
        if source := spec.source:
            changes["source"] = structs.replace(
                source,
                python=source.python and self._code(source.python, spec),
                binary=source.binary and self._code(source.binary, spec),
                tree=source.tree and self._code(source.tree, spec),
                wheel=source.wheel and self._code(source.wheel, spec),
                packages=[self._code(one, spec) for one in source.packages],
                build_options=with_texts(source.build_options, value),
            )
        return structs.replace(spec, **changes)

    def _plainly(self, text: str) -> str:
        """An absolute path that reaches the checkout through a link, without that link."""
        name = self.inside(Path(text)) if text.startswith("/") else None
        direct = name is None or Path(text).is_relative_to(self.tree.checkout)
        return text if direct else str(self.tree.checkout / str(name))

    def _spelled_out(self, line: str, spec: Server) -> str:
        """A line of shell, with each path into the checkout written from its root."""
        root = str(self.tree.checkout)
        plain = shlex.quote(root) == root

        def filled(match: re.Match[str]) -> str:
            name = match[1].strip("${}").replace("~", "HOME")
            start = {**os.environ, **spec.env}.get(name, "")
            # The line may give the variable another value, as `cd` does for $PWD.
            changes = re.search(rf"\b{name}=" if name != "PWD" else r"\bcd\b", line)
            inside = self.inside(Path(start + match[3])) if start.startswith("/") else None
            if inside is None or changes or not (plain or line[: match.start()].count('"') % 2):
                return match[0]
            return f"{self.tree.checkout / inside}{'/' * match[3].endswith('/')}{match[2]}"

        line = _AFTER_VARIABLE.sub(filled, line)
        paths = rf"(?<!{_WORD})/{_WORD}*"
        return re.sub(paths, lambda match: self._plainly(match[0]), line) if plain else line

    def _text(self, text: str, *, built: bool) -> str:
        """A command or a flag, with the absolute paths in it moved."""

        def moved(match: re.Match[str]) -> str:
            shared = not built and self.is_ignored(Path(match[0]))
            return match[0] if shared else f"{self.tree.root}{match[1] or ''}"

        return self.mentions().sub(moved, text)

    def _data(self, value: Named) -> Named:
        """A model or a template. One that the tree lacks, as git ignores it, is the checkout's."""
        if name := self.inside(Path(value)):
            for root in (self.tree.root, self.tree.checkout):
                if lexists(root / name):
                    return type(value)(root / name)
        # From the copy, a relative path that leaves the repository would lead elsewhere.
        return type(value)(Path(value).absolute()) if lexists(value) else value

    def _code(self, value: Named, spec: Server) -> Named:
        """What is under test is never shared: that would compare the head with itself."""
        before, _, after = str(value).rpartition("file://")
        path = Path(after)
        if not spec.build and any(map(self.is_ignored, (path, path.parent))):
            raise UsageError(
                f"source: git ignores {value}, so no commit has it. "
                "Add `build: COMMAND` to the server, to make it in each side's copy"
            )
        if not path.is_absolute() or not (name := self.inside(path)):
            return value
        # Joined as text, since `ROOT/.[extra]` is no path.
        moved = f"{self.tree.root}/{name}".removesuffix("/.")
        return type(value)(moved if after == str(value) else f"{before}file://{moved}")


def words_of(spec: Server, environ: Mapping[str, str] = os.environ) -> list[str]:
    """The words of a server's command, flags and variables, any of which may be a path."""
    env = {**environ, **spec.env}

    def filled(text: str) -> str:
        return re.sub(r"\$\{?(\w+)\}?", lambda match: env.get(match[1], match[0]), text)

    command = spec.command or ""
    try:
        whole = shlex.split(command)
    except ValueError:
        whole = []
    roles = [spec.pair.prefill, spec.pair.decode] if spec.pair else []
    holders: list[Server | Role] = [spec, *roles]
    given = [word for one in holders for word in (*one.args, *one.env.values())]
    texts = [filled(text) for text in (*whole, *given)]
    # A path may hold spaces, and a word may hold several paths.
    parts = [part for text in texts for part in re.split("[:=\0]", text)]
    pieces = (re.findall(f"{_WORD}+", text) for text in (*whole, *given))
    words = [*(filled(piece) for found in pieces for piece in found), *parts]
    return [os.path.expanduser(word) for word in dict.fromkeys(words) if word]  # noqa: PTH111
