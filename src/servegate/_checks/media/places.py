"""Each medium stays in its own place: in a turn, a conversation, a batch and the caches."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any

from msgspec.structs import replace

from servegate._checks.media._first import is_read, kinds, require_first
from servegate.extend import (
    PADDING,
    Media,
    Message,
    NotSupported,
    Probe,
    Said,
    Shown,
    Specimen,
    Subject,
    Tool,
    ToolCall,
    apis_taking,
    check,
    judge_scenarios,
    send_scenarios,
    show,
    specimens,
)

_CALL = ToolCall("call00001", "look", "{}")
_TOOL = Tool("look", "Takes a picture.", {"type": "object", "properties": {}})


def _apis(subject: Subject) -> list[str]:
    return [*dict.fromkeys(api for kind in kinds(subject) for api in apis_taking(kind)(subject))]


def _fresh(server: Probe, kind: str, count: int) -> list[Media]:
    return [specimens.medium(kind, server.random.random()) for _ in range(count)]


def _showing(server: Probe, scenes: dict[str, tuple[Any, ...]], **fields: Any) -> Iterator[Shown]:
    """Less those that are beyond the parrot's reach on this engine."""
    for name, parts in scenes.items():
        with suppress(NotSupported):
            yield show(server, name, *parts, **fields)


@check(group="media", needs={"media_parrot"}, each=_apis)
def media_order(server: Probe) -> Iterator[Said]:
    """Media keep their place: among text, when repeated, in earlier turns and in tool results."""
    taken = [kind for kind in server.model.media if server.endpoint.accepts(kind)]
    if not (read := [kind for kind in taken if is_read(server, kind)]):
        require_first(server, taken[0])
    scenarios = [one for kind in read or taken for one in _placed(server, kind)]
    if read[1:]:
        (a, c), (b,) = _fresh(server, read[0], 2), _fresh(server, read[1], 1)
        scenarios += _showing(server, {"mixed": (a, b, " and", c), "clip_first": (b, a)})
    yield from judge_scenarios(server, send_scenarios(server, scenarios))


def _placed(server: Probe, kind: str) -> Iterator[Shown]:
    a, b, c, *more = _fresh(server, kind, 8 if kind == "image" else 3)
    # Only chat must take media. A server may limit how many come in one request.
    showing = partial(_showing, server, api=server.api, optional=True)
    yield show(server, f"one_{kind}", a, api=server.api, optional=server.api != "chat")
    yield from showing(
        {
            f"{kind}_among_text": ("one", a, " two", b, " three"),
            f"{kind}s_in_a_row": (c, b, a, *more),
            f"{kind}_repeated": (a, b, a, a),
        }
    )
    earlier = (Message("user", (b, "What is it?")), Message("assistant", ("A fox.",)))
    yield from showing({f"{kind}_in_a_later_turn": (c,)}, before=earlier)
    later = (earlier[1], Message("user", ("Go on.",)))
    yield from showing({f"{kind}_in_an_earlier_turn": (c,)}, after=later)
    if kind == "image":
        # Engines lay a tool's image out in several ways, so the reply begins inside a long one.
        strip = specimens.image(server.random.random(), (1024, 64))
        end = Specimen(replace(strip, content=str(strip.content)[-33:]), end_only=True)
        yield from showing(
            {"image_in_a_tool_result": (end,)},
            before=(Message("user", ("Look.",)), Message("assistant", (), (_CALL,))),
            role=Message("tool", (), tool_call_id=_CALL.id),
            after=later[1:],
            tools=(_TOOL,),
        )


@check(group="media", needs={"media_parrot"}, each=kinds)
def media_batches(server: Probe) -> Iterator[Said]:
    """Requests that run together each get their own media, also where some share one."""
    require_first(server, kind := server.part)
    media = _fresh(server, kind, 6)
    scenarios = [
        show(server, "together", one, **_lengthened(kind, number))
        for number, one in enumerate([*media, *media[:2]])
    ]
    if kind != "transcription":
        scenarios.insert(3, show(server, "text_beside_media", "One fox and a dog."))
    proved = f"each of {len(scenarios)} requests at once got its own"
    yield from judge_scenarios(server, send_scenarios(server, scenarios), proved=proved)


def _lengthened(kind: str, times: int) -> dict[str, Any]:
    """Fields that put the medium so much later in its prompt."""
    is_text = times and kind != "transcription"
    return {"before": (Message("system", (PADDING * times,)),)} if is_text else {}


@check(group="media", needs={"media_parrot"}, each=kinds)
def media_reuse(server: Probe) -> Iterator[Said]:
    """A cached medium is still right, and a new one is never taken for one that is cached."""
    require_first(server, kind := server.part)
    a, b, c, d = _fresh(server, kind, 4)
    steps: list[dict[str, tuple[Any, ...]]] = [
        {"first": (a,)},
        {"again": (a,), "new_under_the_same_text": (b,)},
    ]
    if kind != "transcription":
        steps.append({"new_after_cached": (a, c), "new_before_cached": (d, b)})
    if kind == "image":
        first, twins = specimens.near_twins(server.random.random())
        for name, twin in twins.items():
            # Each comes alone, since an engine may keep only the last prompt of each slot.
            steps += [{"first_twin": (first,)}, {f"twin_with_another_{name}": (twin,)}]
    sent = []
    for number, step in enumerate(steps):
        scenarios = _showing(server, step, optional=number == 2, **_lengthened(kind, 8))
        sent += send_scenarios(server, scenarios)
    yield from judge_scenarios(server, sent)
