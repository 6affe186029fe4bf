"""Turns that models really write, and for which no format says what is right."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress

from servegate._checks.tools._deltas import first_difference
from servegate._checks.tools._exact import described
from servegate._checks.tools._scenes import Scene
from servegate._checks.tools._sending import Sent, apis_with_calls, send_scenes
from servegate.extend import (
    Call,
    Probe,
    Style,
    Subject,
    Unwritable,
    Verdicts,
    Wrong,
    as_read,
    check,
    failure_code,
    fixture,
    parrot_of,
    quote,
)

# No seed changes these, so that a baseline can hold what became of them.
_CALL = Call("note", {"text": "a fox"})
_TEXT, _THOUGHT = "One fox.", "Is it a fox?"
_ENVELOPE = re.compile(r'("name": ?"note"), ?("\w+": ?\{"text": "a fox"\})')


def _once(subject: Subject) -> list[None]:
    return [] if subject.is_tools_only else [None]


@check(group="tools", needs={"parrot", "families"}, each=_once, alone=False)
def odd_turns(server: Probe) -> Verdicts:
    """A turn that strays from its format is no error, and reads the same streamed and unary."""
    sent, style, faults = _odd_played(server), parrot_of(server).style, []
    for (one, unary), (_, streamed) in zip(sent[::2], sent[1::2], strict=True):
        for way, reply in (("unary", unary), ("streamed", streamed)):
            server.behaves(
                f"odd_turn.{one.name}.{way}", json.dumps(as_read(reply), ensure_ascii=False)
            )
        code, wrote = f"{style.name}.{one.name}", f"The model wrote {one.script!r}"
        if failed := next((reply for reply in (unary, streamed) if not reply.ok), None):
            message = f"the request failed with {quote(failed)}. {wrote}"
            faults.append(Wrong(f"{code}.{failure_code(failed)}", message, failed))
        elif field := first_difference(as_read(unary), as_read(streamed)):
            faults.append(
                Wrong(
                    f"{code}.{field}",
                    f"the stream differs from the unary reply in its {field}. {wrote}",
                    streamed,
                    expected=repr(as_read(unary)[field]),
                    received=repr(as_read(streamed)[field]),
                )
            )
    return faults or f"{len(sent) // 2} odd turns read the same both ways, {described(style)}"


@fixture
def _odd_played(server: Probe) -> Sent:
    apis_with_calls(server)
    scenes = [*_odd_calls(parrot_of(server).style), *_odd_reasoning(server)]
    return send_scenes(server, scenes, ["chat"])


def _bare_call(style: Style) -> str:
    names = {"sample_tool": "note", "sample_key": "text", "sample_value": "a fox"}
    return re.sub("|".join(names), lambda found: names[found[0]], style.bare_call)


def _odd_calls(style: Style) -> Iterator[Scene]:
    good = style.write(calls=[_CALL])
    lead = good.removesuffix(call := _bare_call(style))
    scripts = {
        "space_around": f"{lead}\n\n{call}\n",
        "no_line_breaks": lead + call.replace("\n", ""),
        "more_line_breaks": lead + call.replace("\n", "\n\n"),
        "tight_json": lead + call.replace('": ', '":').replace('", ', '",'),
        "name_last": lead + _ENVELOPE.sub(r"\2, \1", call),
        "never_closed": lead + call.removesuffix("".join(style.call_markers[-1:])),
        "unknown_argument": style.write(calls=[Call("note", {"text": "a", "more": 1})]),
    }
    yield from (Scene(name, script=script) for name, script in scripts.items() if script != good)
    wrong_types = Call("count", {"n": "3", "sure": "True", "code": 7, "gap": "none"})
    yield Scene("wrong_types", calls=(wrong_types,))
    with suppress(Unwritable):
        if style.write(_TEXT, [_CALL, _CALL]) and not (style.family and any(style.family.text)):
            yield Scene("text_between", script=f"{good}\n{_TEXT}\n{call}")


def _odd_reasoning(server: Probe) -> Iterator[Scene]:
    parrot = parrot_of(server)
    if (style := parrot.style).thinking is None or not server.subject.reads_reasoning:
        return
    call, begun = _bare_call(style), style.thinking[0] + _THOUGHT
    whole = style.write(_TEXT, reasoning=_THOUGHT)
    scripts = {
        "endless_reasoning": begun,
        "reasoning_ends_in_call": f"{begun}\n{call}",
        "call_in_reasoning": whole.replace(_THOUGHT, f"{_THOUGHT} {call}"),
        "empty_reasoning": whole.replace(_THOUGHT, ""),
        "reasoning_closed_twice": whole + style.closing + _TEXT,
        "answer_without_reasoning": style.write(_TEXT),
    }
    for name, script in scripts.items():
        yield Scene(name, script=script, fields=parrot.thinking(on=True))
