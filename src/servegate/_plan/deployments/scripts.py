"""Shell scripts, Dockerfiles and systemd units. Nothing in them is run."""

import json
import re
import shlex
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import pairwise, takewhile

from servegate._engines.profile import Engine
from servegate._plan.deployments.command import Command, filled, flags_after_command, is_image

_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=(.*)", re.DOTALL)
_ARRAY = re.compile(r"(?ms)^\s*(?:(?:local|declare)\s+(?:-a\s+)?)?(\w+)(\+?)=\((.*?)\)[ \t]*$")
_SETTERS = ("export", "env", "local", "readonly", "declare", "ENV", "ARG")
_SHELL = re.compile(r"(.*/)?(ba|da|z)?sh")
_NOT_RUN = ("echo", "printf", "pkill", "pgrep", "grep")


def commands_in_script(text: str, engine: Engine, env: Mapping[str, str]) -> Iterator[Command]:
    """Each time that the text starts the engine, with the variables that are set by then."""
    variables, image = dict(env), ""
    started: dict[str, list[str]] = {}
    for line in _lines(text):
        # A Dockerfile's command in the form of a list.
        if listed := re.match(r"\s*(ENTRYPOINT|CMD)\s+(\[.*\])\s*$", line):
            with suppress(ValueError):
                started[listed[1]] = list(map(str, json.loads(listed[2])))
            continue
        for words in _statements(filled(line, variables)):
            if words[0] == "FROM":
                image = next((word for word in words if is_image(word, engine)), "")
            elif words[0] == "ENV" and len(words) == 3 and "=" not in words[1]:
                variables[words[1]] = words[2]
            own = takewhile(_ASSIGNMENT.fullmatch, words[words[0] in _SETTERS :])
            variables |= dict(word.split("=", 1) for word in own)
            if words[0] not in _NOT_RUN:
                yield from commands_in_words(words, engine, variables)
    words = [*started.get("ENTRYPOINT", ()), *started.get("CMD", ())]
    yield from commands_in_words(words, engine, variables, image * ("ENTRYPOINT" not in started))


def commands_in_words(
    words: list[str], engine: Engine, env: Mapping[str, str], image: str = ""
) -> Iterator[Command]:
    """With the engine's own `image`, words that name no program are the engine's flags."""
    for program, flag, script in zip(words, words[1:], words[2:], strict=False):
        if _SHELL.fullmatch(program) and re.fullmatch(r"-\w*c", flag):
            for command in commands_in_script(script, engine, env):
                command.image = command.image or image
                yield command
            return
    command = Command([], dict(env), image=image)
    place = next((at for at, word in enumerate(words) if is_image(word, engine)), None)
    if place is not None and "run" in words[:place]:
        _add_docker_options(command, words[:place])
        command.image, words = words[place], words[place + 1 :]
    args = flags_after_command(words, engine)
    if args is None and command.image and any(word.startswith("-") for word in words[:2]):
        args = words
    if args is not None:
        command.args = args
        yield command


def _add_docker_options(command: Command, words: list[str]) -> None:
    for flag, following in pairwise([*words, ""]):
        name, equals, value = flag.partition("=")
        value = value if equals and name.startswith("--") else following
        if name in ("-e", "--env") and (assigned := _ASSIGNMENT.fullmatch(value)):
            command.env[assigned[1]] = assigned[2]
        elif name in ("-v", "--volume") and ":" in value:
            command.mounts[value.split(":")[1]] = value.split(":")[0]
        elif name == "--name":
            command.name = value


def _lines(text: str) -> list[str]:
    """Whole lines, with arrays spelt out where they are used, and systemd's keys taken away."""
    arrays: dict[str, str] = {}
    text = re.sub(r"\\[ \t]*\r?\n(?:\s*#.*\n)*", " ", text)
    for name, adds, items in _ARRAY.findall(text):
        words = re.sub(r"(?m)(^|\s)#.*", "", items).replace("\n", " ")
        arrays[name] = f"{arrays.get(name, '') * bool(adds)} {words}"
    text = re.sub(
        r'"?\$\{(\w+)\[[@*]\]\}"?|"?\$[@*]"?',
        lambda used: arrays.get(used[1], ""),
        _ARRAY.sub("", text),
    )
    text = re.sub(r"(?m)^ExecStart=", "", re.sub(r"(?m)^Environment=", "export ", text))
    lines: list[str] = []
    for line in text.splitlines():
        # A JSON value may run over several lines, inside its quotes.
        if lines and re.search(r"'\{[^']*$", lines[-1]):
            lines[-1] += line
        else:
            lines.append(line)
    return lines


def _statements(line: str) -> Iterator[list[str]]:
    """The words of each command in a line, less its redirections. A broken line has none."""
    lexer = shlex.shlex(re.sub(r"\s\d>", " >", line), posix=True, punctuation_chars=";&|<>")
    lexer.whitespace_split = True
    words: list[str] = []
    with suppress(ValueError):
        for word in [*lexer, ";"]:
            if not re.fullmatch(r"[;&|<>]+", word):
                words.append(word)
            elif words:
                yield words
                words = []
