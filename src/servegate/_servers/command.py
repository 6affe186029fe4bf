"""A plan's `command`: any server, with `{port}` where its port goes."""

import re
import shlex
from collections.abc import Mapping

from servegate._plan.servers import Server
from servegate._records.errors import RunnerError, UsageError

_QUOTED = re.compile(r"""'[^']*'|\\.""", re.DOTALL)
_HANDED_DOWN = re.compile(r"\$(SERVEGATE_URL\b|\{SERVEGATE_URL\})")
_SHELL = re.compile(r"[|&;<>()\n*~]|^\s*(\w+=|(exec|cd|exit|source|\.) )")


def fill(text: str, spec: Server, port: int, release: str | None) -> str:
    """Fill the placeholders. Other braces, as in JSON, stay."""
    values = {"port": str(port), "release": release or "", "model": spec.model or ""}
    return re.sub(r"(?<!\$)\{(port|release|model)\}", lambda match: values[match[1]], text)


def backends_of(spec: Server, inherited: Mapping[str, str]) -> tuple[str, ...]:
    """With the address that has been handed down, where the plan names that."""
    handed, named = inherited.get("SERVEGATE_URL"), spec.engines_behind
    if not handed and any(map(is_handed_down, named)):
        raise _not_up("backends has")
    return tuple(str(handed) if is_handed_down(one) else one for one in named)


def is_handed_down(backend: str) -> bool:
    return bool(_HANDED_DOWN.fullmatch(backend.strip()))


def _not_up(subject: str) -> RunnerError:
    return RunnerError(
        f"{subject} $SERVEGATE_URL, which is not set. Give the server a `backend`, such as "
        "`backend: vllm`, or start its engine first, with `servegate up ... -- servegate run`"
    )


def refuse_missing_backend(spec: Server, inherited: Mapping[str, str]) -> None:
    """A gateway that gets no address dies, and that would look like its own fault."""
    command = spec.command or ""
    given = {*inherited, *spec.env, *re.findall(r"(\w+)=", command)}
    if _HANDED_DOWN.search(command) and "SERVEGATE_URL" not in given:
        raise _not_up("the command reads")


def command_words(spec: Server, port: int, release: str | None) -> list[str]:
    """The command and its `args`. It goes through `sh` only if it uses the shell's syntax."""
    command = fill(spec.command or "", spec, port, release).strip()
    args = [fill(argument, spec, port, release) for argument in spec.args]
    try:
        words = shlex.split(command)
    except ValueError as error:
        raise UsageError(f"cannot read the command: {str(error).lower()}") from None
    if not words:
        raise UsageError("the command is empty")
    bare = re.sub(r'"(?:\\.|[^"\\])*"|' + _QUOTED.pattern, "", command)
    if _SHELL.search(bare) or re.search(r"[$`]", _QUOTED.sub("", command)):
        return ["/bin/sh", "-c", f"{command} {shlex.join(args)}".strip()]
    return words + args
