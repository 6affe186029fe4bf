"""Has the parrot say scenes, on each API that the server has, streamed and unary.

A check sends all its scenes at once through `Probe.gathered`, and each of its parts then judges
the replies of one API. What they all need first, the template's style and whether the server has
its parsers switched on, is found once.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace

from servegate._checks.outcomes import (
    NotSupported,
    Outcome,
    Wrong,
    quote,
    refused,
    unsupported,
    way,
)
from servegate._checks.parrot import aim_ahead, parrot_of, say
from servegate._checks.probe import Probe
from servegate._checks.tools._scenes import APIS, Scene, note, offered, words
from servegate._engines.parsers import Kind, advice, must_parse
from servegate._models.family import families
from servegate._models.turns import Style, Unwritable
from servegate._records.api import Api
from servegate._records.exchange import Exchange
from servegate._records.request import Request
from servegate._servers.launch.parrot import parrot_flags


@dataclass(frozen=True)
class Played:
    """A scene, and one reply to it."""

    scene: Scene
    style: Style
    script: str
    request: Request
    reply: Exchange

    @property
    def way(self) -> str:
        return way(self.request)

    def wrong(self, code: str, message: str, **evidence: Any) -> Wrong:
        """The failure, whose code names the format: each format has a parser of its own."""
        return Wrong(
            f"{self.style.name}.{self.scene.name}.{self.way}.{code}",
            f"{self.way}, {message}. The model wrote {self.script!r}, {described(self.style)}",
            self.reply,
            **evidence,
        )


def described(style: Style) -> str:
    if style.borrowed:
        return f"in the built-in format {style.name}, which the plan names"
    return f"in the format of its chat template ({style.name})"


def style_of(server: Probe) -> Style:
    return parrot_of(server).style


def play(server: Probe, scenes: Iterable[Scene], apis: Sequence[Api] = APIS) -> list[Played]:
    """Send every scene both ways, all at once. One that the template cannot write is left out."""
    style, rows = style_of(server), []
    for scene in scenes:
        with suppress(Unwritable):
            script = scene.script or style.write(scene.text, scene.calls, scene.reasoning)
            chosen = [api for api in apis if scene.every_api or api == "chat"]
            shared = {"tools": offered(scene), **scene.fields}
            # llama.cpp allows one call unless it is asked for more.
            several = {"parallel_tool_calls": True} if len(scene.calls) > 1 else {}
            aim_ahead(server, script, chosen, **shared)
            for api in chosen:
                fields = shared if api == "messages" else several | shared
                request = say(server, script, before=scene.before, api=api, **fields)
                rows += [(scene, script, replace(request, stream=way)) for way in (False, True)]
    replies = server.send_together([request for *_, request in rows], "a script")
    return [
        Played(scene, style, script, request, reply)
        for (scene, script, request), reply in zip(rows, replies, strict=True)
    ]


def on_this_api(server: Probe, played: Iterable[Played]) -> list[Played]:
    """The replies that this part of a check judges."""
    if mine := [one for one in played if one.request.api == server.part]:
        return mine
    trial = [one for one in server.gathered(_first_call) if one.request.api == server.part]
    if _absent(trial):
        raise NotSupported(f"not supported: {quote(trial[0].reply)}", trial[0].reply)
    raise NotSupported("the chat template can write none of this check's turns")


def apis_with_calls(server: Probe) -> list[Api]:
    """The APIs that take tools. Raises the verdict if no call can be written, or none is parsed."""
    style = style_of(server)
    if style.template is None:
        names = ", ".join(families())
        raise NotSupported(f"{style.no_calls}: set `parrot: {{calls: NAME}}`, to one of {names}")
    trial = server.gathered(_first_call)
    chat = [one for one in trial if one.request.api == "chat"]
    if all(refused(one.reply) or (one.reply.ok and not one.reply.tool_calls) for one in chat):
        raise no_parser(server, chat[0], "tool")
    return [api for api in APIS if not _absent([one for one in trial if one.request.api == api])]


def no_parser(server: Probe, shown: Played, kind: Kind) -> Outcome:
    """The verdict where markers come back as text: a failure only if we switched the parser on."""
    spec, engine = server.spec, server.engine.name
    what = f"the server has no {kind} parser at work, and gave {quote(shown.reply)}"
    if spec.builds_parrot:
        native = _finds_its_parser(server, shown.style, kind)
        if must_parse(engine, kind, [*parrot_flags(spec), *spec.args], native=native):
            return shown.wrong(f"no_{kind}_parser", what)
    hint = advice(engine, shown.style.name, kind)
    if kind == "tool" and not spec.builds_parrot:
        hint += f". For another format than {shown.style.name}, set `calls` or `chat_template`"
    return NotSupported(f"{what}: {hint}", shown.reply)


def _finds_its_parser(server: Probe, style: Style, kind: Kind) -> bool:
    if server.engine.name == "llama.cpp":
        # It learns from the template as we do, so only from what the template renders.
        return style.renders_reasoning if kind == "reasoning" else not style.borrowed
    # Our own parrot is a Qwen2, for which transformers reads Hermes calls and reasoning.
    own_model = server.spec.model is None and server.spec.chat_template is None
    return own_model and (kind == "reasoning" or style.name == "hermes")


def verdicts(faults: Iterable[Outcome | None], proved: str) -> Iterator[Outcome | str]:
    """Each different fault once, or else the sentence."""
    found: dict[str | None, Outcome] = {}
    for fault in filter(None, faults):
        found.setdefault(fault.code, fault)
    yield from found.values() or [proved]


def _first_call(server: Probe) -> list[Played]:
    return play(server, [Scene("plain", calls=(note(words(server, 1)),), every_api=True)])


def _absent(trial: Sequence[Played]) -> bool:
    return bool(trial) and all(unsupported(one.reply) for one in trial)
