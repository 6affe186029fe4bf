"""Has the parrot say scenes, on each API that the server has, streamed and unary.

A check's fixture sends all its scenes at once, and each part of the check then judges the replies
of one API. Whether the server has its parsers switched on is found once, before that. A fixture's
name seeds the words of its scenes, so it must not change.
"""

from collections.abc import Iterable
from contextlib import suppress
from typing import Literal

from servegate._checks.tools._deltas import send_scenarios_unmerged, send_unmerged
from servegate._checks.tools._exact import SceneScenario
from servegate._checks.tools._scenes import Scene, note, offered, tool_apis, words
from servegate.extend import (
    Exchange,
    NotSupported,
    Outcome,
    Probe,
    Style,
    Unwritable,
    Wrong,
    families,
    fixture,
    parrot_of,
    quote,
    refused,
    unsupported,
)

Sent = list[tuple[SceneScenario, Exchange]]
_Kind = Literal["tool", "reasoning"]
# On these, llama.cpp allows one call unless it is asked for more.
_ASK_FOR_SEVERAL = ("chat", "responses")


def send_scenes(
    server: Probe,
    scenes: Iterable[Scene],
    apis: Iterable[str],
    scenario: type[SceneScenario] = SceneScenario,
) -> Sent:
    """Send every scene both ways, all at once. One that the template cannot write is left out."""
    parrot, apis, planned = parrot_of(server), list(apis), []
    for scene in scenes:
        with suppress(Unwritable):
            chosen = [api for api in apis if scene.every_api or api == "chat"]
            shared = {"tools": offered(scene), **scene.fields}
            several = {"parallel_tool_calls": True} if len(scene.calls) > 1 else {}
            parrot.prepare(scene.turn, chosen, **shared)
            for api in chosen:
                fields = several | shared if api in _ASK_FOR_SEVERAL else shared
                said = parrot.say(scene.turn, api, before=scene.before, **fields)
                planned += scenario(
                    scene.name, said.request, scene=scene, style=parrot.style, script=said.script
                ).both_ways()
    if planned and server.subject.has_own_family:
        return send_scenarios_unmerged(server, planned)
    # In our own family, merging shows as a stream that is unlike its twin. With a marker inside
    # reasoning's call it is the other way round.
    delicate = [one for one in planned if one.scene.marker and one.scene.reasoning]
    plain = [one for one in planned if one not in delicate]
    replies = send_unmerged(server, [one.request for one in plain])
    return [*zip(plain, replies, strict=True), *send_scenarios_unmerged(server, delicate)]


def on_api(sent: Sent, api: str) -> Sent:
    return [(one, reply) for one, reply in sent if one.request.api == api]


def on_this_api(server: Probe, sent: Sent) -> Sent:
    """The replies that this part of a check judges. `n/a` if there are none."""
    if mine := on_api(sent, server.api):
        return mine
    require_api(on_api(_first_call(server), server.api))
    raise NotSupported("the chat template can write none of this check's turns")


def require_api(sent: Sent) -> None:
    """`n/a` if the server lacks the API of these requests."""
    if _absent(sent):
        raise NotSupported(f"not supported: {quote(sent[0][1])}", sent[0][1])


def scene_names(sent: Sent) -> str:
    return ", ".join(dict.fromkeys(one.name for one, _ in sent))


def apis_with_calls(server: Probe) -> list[str]:
    """The APIs that take tools. Raises the verdict if no call can be written, or none is parsed."""
    style = parrot_of(server).style
    if not style.writes_calls:
        names = ", ".join(families())
        raise NotSupported(f"{style.no_calls}: set `parrot: {{calls: NAME}}`, to one of {names}")
    trial = _first_call(server)
    chat = on_api(trial, "chat")
    if all(refused(reply) or (reply.ok and not reply.tool_calls) for _, reply in chat):
        raise no_parser(server, *chat[0], "tool")
    return [api for api in tool_apis(server.subject) if not _absent(on_api(trial, api))]


def no_parser(server: Probe, scenario: SceneScenario, reply: Exchange, kind: _Kind) -> Outcome:
    """The verdict where markers come back as text: a failure only if we switched the parser on."""
    parsers, style = server.engine.parsers, scenario.style
    built = server.model.built_as == "parrot"
    what = f"the server has no {kind} parser at work, and gave {quote(reply)}"
    native = _finds_its_parser(server, style, kind)
    if built and parsers.must_parse(kind, server.live.config.names, native=native):
        scenario.label(wrong := Wrong(f"no_{kind}_parser", what, reply))
        return wrong
    hint = parsers.advice(kind, getattr(style.parsers(server.engine.name), kind))
    if kind == "tool" and not built:
        hint += f". For another format than {style.name}, set `calls` or `chat_template`"
    return NotSupported(f"{what}: {hint}", reply)


def _finds_its_parser(server: Probe, style: Style, kind: _Kind) -> bool:
    if server.engine.parsers.from_template:
        # It learns from the template as we do, so only from what the template renders.
        return style.renders_reasoning if kind == "reasoning" else not style.borrowed
    # Our own parrot is a Qwen2, for which transformers reads Hermes calls and reasoning.
    own_model = server.spec.model is None and server.spec.chat_template is None
    # It reads none on a Qwen2-Audio.
    own_model &= server.model.sense != "audio"
    return own_model and (kind == "reasoning" or style.name == "hermes")


@fixture
def _first_call(server: Probe) -> Sent:
    scene = Scene("plain", calls=(note(words(server, 1)),), every_api=True)
    return send_scenes(server, [scene], tool_apis(server.subject))


def _absent(sent: Sent) -> bool:
    return bool(sent) and all(unsupported(reply) for _, reply in sent)
