"""What a server is started with, and who chose each part of it.

A config begins with the user's `args` and `env`, which are parsed once. The model, the named
settings and the engine's profile then add defaults, for whatever is not set yet. A flag keeps the
words in which it was given, so the server sees the user's own spelling.
"""

import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Literal, Self

from msgspec import Struct
from msgspec.structs import replace

from servegate._engines.launch import Flags

# `user` is only what the plan has in `args` and `env`. What servegate makes of another key, such as
# `context_length`, is the engine's. What makes a server one half of a pair is a setting.
Origin = Literal["engine", "model", "setting", "user"]


class Flag(Struct, frozen=True):
    """A flag with its values. Words that come before any flag have the name ""."""

    # In the profile's spelling: `--ctx-size` for `-c`.
    name: str
    # The first, if it has several. None for a switch.
    value: str | None
    origin: Origin
    words: tuple[str, ...]


class Variable(Struct, frozen=True):
    value: str
    origin: Origin


class Defaults(Struct, frozen=True):
    """Flags and variables of one origin."""

    origin: Origin
    flags: Flags = {}
    env: Mapping[str, str] = {}


class ServerConfig(Struct, frozen=True, kw_only=True):
    """A server's flags, variables and files, each with its origin."""

    # What the engine loads: a path, or a name on the hub.
    model: str = ""
    flags: tuple[Flag, ...] = ()
    variables: Mapping[str, Variable] = {}
    # The paths on this machine that it names, which a container has to mount.
    files: Mapping[Path, Origin] = {}
    # The files that servegate has made for its settings, by their names.
    companions: Mapping[str, Path] = {}
    # Another spelling of a flag -> the profile's.
    aliases: Mapping[str, str] = {}

    @classmethod
    def parse(
        cls,
        args: Sequence[str],
        env: Mapping[str, str] | None = None,
        aliases: Mapping[str, str] | None = None,
    ) -> Self:
        """The config of these arguments and variables, as the user's."""
        groups: list[list[str]] = []
        for word in args:
            if _is_flag(word) or not groups:
                groups.append([])
            groups[-1].append(word)
        return cls(
            flags=tuple(_parsed(words, aliases or {}) for words in groups),
            variables={name: Variable(value, "user") for name, value in (env or {}).items()},
            aliases=aliases or {},
        )

    @property
    def args(self) -> list[str]:
        """The flags, as words of a command line."""
        return [word for flag in self.flags for word in flag.words]

    @property
    def env(self) -> dict[str, str]:
        return {name: variable.value for name, variable in self.variables.items()}

    @property
    def values(self) -> dict[str, str | None]:
        """Each flag's name -> its value. Of a flag that is given twice, the last counts."""
        return {flag.name: flag.value for flag in self.flags if flag.name}

    @property
    def names(self) -> Collection[str]:
        """The names of its flags."""
        return self.values.keys()

    def has(self, *names: str) -> bool:
        """Whether any of these flags is set, on or off: `--no-jinja` counts as `--jinja`."""
        return not set(map(_positive, self.names)).isdisjoint(map(_positive, names))

    def value(self, name: str | None) -> str | None:
        """The value of this flag or variable, if it has one."""
        variable = self.variables.get(name or "")
        return variable.value if variable else self.values.get(name or "")

    def of(self, *origins: Origin) -> Self:
        """Only what has one of these origins."""
        return replace(
            self,
            flags=tuple(flag for flag in self.flags if flag.origin in origins),
            variables={k: one for k, one in self.variables.items() if one.origin in origins},
            files={path: origin for path, origin in self.files.items() if origin in origins},
        )

    def without(self, *names: str) -> Self:
        """The config without these flags, on or off, and without these variables."""
        unwanted = set(map(_positive, names))
        return replace(
            self,
            flags=tuple(flag for flag in self.flags if _positive(flag.name) not in unwanted),
            variables={k: one for k, one in self.variables.items() if k not in unwanted},
        )

    def with_companions(self, companions: Mapping[str, Path]) -> Self:
        """The config with each of these paths in place of its `{name}`."""

        def filled(text: str) -> str:
            return re.sub(r"\{(\w+)\}", lambda name: str(companions.get(name[1], name[0])), text)

        flags = (
            replace(f, value=f.value and filled(f.value), words=tuple(map(filled, f.words)))
            for f in self.flags
        )
        return replace(self, flags=tuple(flags), companions=companions)

    def with_defaults(self, *layers: Defaults) -> Self:
        """Put what is not set yet in front of the rest. Of the layers, a later one wins.

        A default such as `--no-jinja` is always passed: an engine goes by the last that it reads.
        """
        flags: dict[str, Flag] = {}
        variables: dict[str, Variable] = {}
        for layer in layers:
            for name, value in layer.flags.items():
                words = (name,) if value is None else (name, value)
                flags[name] = Flag(_plain(name, self.aliases), value, layer.origin, words)
            variables |= {name: Variable(value, layer.origin) for name, value in layer.env.items()}
        taken = set(map(_positive, self.names))
        added = (flag for flag in flags.values() if flag.name not in taken)
        return replace(self, flags=(*added, *self.flags), variables={**variables, **self.variables})


def _is_flag(word: str) -> bool:
    """A negative number is a value."""
    return bool(re.match("--?[a-zA-Z]", word))


def _parsed(words: list[str], aliases: Mapping[str, str]) -> Flag:
    name, equals, value = words[0].partition("=")
    first = value if equals else next(iter(words[1:]), None)
    return Flag(_plain(name, aliases) if _is_flag(name) else "", first, "user", tuple(words))


def _plain(name: str, aliases: Mapping[str, str]) -> str:
    """vLLM also takes `--max_model_len`, and `--limit-mm-per-prompt.image 2`."""
    name = name.split(".")[0].replace("_", "-")
    return aliases.get(name, name)


def _positive(name: str) -> str:
    return name.replace("--no-", "--", 1)
