"""An engine's command line, among other words."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from servegate._engines.profile import Engine

# `${NAME:-DEFAULT}`, `${NAME[@]}`, `$NAME`, and Kubernetes' `$(NAME)`.
_VARIABLE = re.compile(
    r"\$(?:\{(\w+)(?:\[[@*]\])?(?::?([-=?])([^}]*))?\}|\((\w+)\)|([A-Za-z_]\w*))"
)


@dataclass
class Command:
    """`args` are the words after the engine's own name. A variable with no value stays as it is."""

    args: list[str]
    env: dict[str, str] = field(default_factory=dict)
    # Of its service or container.
    name: str = ""
    # Text that may pin its release.
    image: str = ""
    # A path in its container -> the one beside the file.
    mounts: dict[str, str] = field(default_factory=dict)


def filled(text: str, variables: Mapping[str, str]) -> str:
    def value(found: re.Match[str]) -> str:
        name = found[1] or found[4] or found[5]
        default = found[3] if found[2] in ("-", "=") else variables.get(name, found[0])
        return variables.get(name) or default

    return _VARIABLE.sub(value, text)


def is_image(word: str, engine: Engine) -> bool:
    pattern = rf"[\w.:/-]+/(?:{engine.pins.image})(?:[:@]\S*)?"
    return bool(engine.pins.image and re.fullmatch(pattern, word))


def flags_after_command(words: Sequence[str], engine: Engine) -> list[str] | None:
    """None if the words do not start the engine."""
    assert engine.deploying
    for end in range(1, len(words) + 1):
        if re.search(rf"(?:{engine.deploying.command})$", " ".join(words[max(end - 2, 0) : end])):
            return list(words[end:])
    return None
