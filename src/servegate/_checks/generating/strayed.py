"""Turns that stray from a family's format, made from its own good ones.

No format says what a parser must make of them, so only a base can judge them. A good turn is cut
into its markers and the texts between those. Each piece is then dropped, doubled, moved or cut off.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from servegate._checks.parrot_driver import ParrotDriver
from servegate._models.turns import Call, Style, Unwritable
from servegate._records.exchange import ToolCall
from servegate._records.request import Message, Named, Tool
from servegate._traffic.generated.data import data_file
from servegate._traffic.generated.variation import as_json

# A scene's name, which begins with its kind, its script, and the fields of its request.
Strayed = Iterator[tuple[str, str, dict[str, Any]]]
_TEXT, _THOUGHT = "One fox.", "A dog?"
_CALL = Call("note", {"text": "a fox", "n": 7})
_SCHEMA = {"type": "object", "properties": {"text": {"type": "string"}, "n": {"type": "integer"}}}
_NOTE = Tool("note", "Keeps a text.", _SCHEMA)
# A marker of some families is three tokens.
_LONGEST_RUN, _TYPES_IN_A_CALL, _MOST_LITERALS, _MOST_MARKERS = 3, 4, 6, 6


def strayed(parrot: ParrotDriver, literals: Sequence[str]) -> Strayed:
    """`literals` are further texts that the model may write anywhere."""
    style, seen = parrot.style, set()
    plans: list[Callable[[], Strayed]] = [
        lambda: _mangled(parrot),
        lambda: _lagging(parrot),
        lambda: _after_markers(parrot),
        lambda: _after_odd_calls(style),
        lambda: _not_json(parrot),
        lambda: _calls(style, literals[:_MOST_LITERALS]),
        lambda: _typed(style),
        lambda: _forced(style),
    ]
    for plan in plans:
        with suppress(Unwritable):
            for name, script, fields in plan():
                if script and (key := (script, repr(fields))) not in seen:
                    seen.add(key)
                    yield name, script, {"tools": (_NOTE,), **fields}


def _markers(style: Style) -> list[str]:
    named = style.family.markers if style.family else ()
    return sorted({*style.markers, *named}, key=lambda one: (-len(one), one))


def _good_turns(parrot: ParrotDriver) -> Strayed:
    style = parrot.style
    if style.thinking:
        on = dict(parrot.thinking(on=True))
        yield "thought", style.write(_TEXT, reasoning=_THOUGHT), on
        with suppress(Unwritable):
            yield "thought_call", style.write("", [_CALL], _THOUGHT), on
    yield "call", style.write("", [_CALL]), {}


def _mangled(parrot: ParrotDriver) -> Strayed:
    cuts = re.compile(f"({'|'.join(map(re.escape, [*_markers(parrot.style), *'(){}[]']))})")
    for turn, script, fields in _good_turns(parrot):
        pieces = [*filter(None, cuts.split(script))]
        # The rest of a call after reasoning is like that of any call.
        is_start = turn == "thought_call"
        end = next((n for n, one in enumerate(pieces) if is_start and "note" in one), len(pieces))
        for at, piece in enumerate(pieces[:end]):
            before, after = "".join(pieces[:at]), "".join(pieces[at + 1 :])
            ways = {
                "cut_after": before + piece,
                "cut_inside": before + piece[: len(piece) // 2],
                "doubled": before + piece * 2 + after,
                "spaced": f"{before}{piece} \n{after}",
                "word_after": f"{before}{piece}fox{after}",
                **{
                    f"dropped_{count}": before + "".join(pieces[at + count :])
                    for count in range(1, _LONGEST_RUN + 1)
                },
            }
            yield from ((f"{turn}_{way}_{at}", one, fields) for way, one in ways.items())
    call = parrot.style.write("", [_CALL])
    for way, one in {"twice": call * 2, "then_text": call + _TEXT, "quoted": f"`{call}`"}.items():
        yield f"call_{way}", one, {}


def _lagging(parrot: ParrotDriver) -> Strayed:
    """An engine holds back as much text as a stop string may need, while the tokens go ahead."""
    for turn, script, fields in _good_turns(parrot):
        for length in data_file("strayed.yaml")["held_back"]:
            yield f"lag_{length}_{turn}", script, fields | {"stop": ("#" * (length + 1),)}


def _after_markers(parrot: ParrotDriver) -> Strayed:
    """A parser may look for markers in the prompt, too."""
    style = parrot.style
    texts = [*(style.thinking or ()), "".join(style.thinking or ()), *style.call_markers[:1]]
    for turn, script, fields in _good_turns(parrot):
        for number, text in enumerate(filter(None, texts)):
            earlier = {
                "system": (Message("system", (f"Use {text} so.",)),),
                "answer": (Message("user", ("Go.",)), Message("assistant", (f"a{text}b",))),
            }
            for place, before in earlier.items():
                name, own = f"marker_{number}_in_{place}_{turn}", fields | {"before": before}
                yield name, script, own
                if turn == "thought":
                    yield f"{name}_json", script, own | {"json_mode": True, "tools": ()}


def _after_odd_calls(style: Style) -> Strayed:
    """A template may write a past call with code of its own."""
    table, script = data_file("strayed.yaml"), style.write(_TEXT)
    texts = [*_markers(style)[:_MOST_MARKERS], "", "a b", "é 🦜"]
    calls = [
        *((name, "{}", "done") for name in (*(f"note{one}" for one in texts), *table["names"])),
        *(("note", as_json({"text": one}), one) for one in texts),
        *(("note", arguments, "done") for arguments in table["past_arguments"]),
    ]
    for number, (name, arguments, result) in enumerate(calls):
        before = (
            Message("user", ("Go.",)),
            Message("assistant", (), (ToolCall("call00001", name, arguments),)),
            Message("tool", (result,), tool_call_id="call00001"),
        )
        yield f"past_{number}", script, {"before": before}


def _not_json(parrot: ParrotDriver) -> Strayed:
    """A parser says when a grammar begins to hold. That shows only if the model would break it."""
    style = parrot.style
    for on in (False, True) if style.thinking else (False,):
        fields = {"json_mode": True, "tools": (), **parrot.thinking(on=on)}
        for number, script in enumerate([_TEXT, style.write(_TEXT, reasoning=_THOUGHT * on)]):
            yield f"json_{number}_thinking_{'on' if on else 'off'}", script, fields


def _calls(style: Style, literals: Sequence[str]) -> Strayed:
    table = data_file("strayed.yaml")
    for number, one in enumerate(literals):
        yield f"literal_{number}_in_text", style.write(f"One{one}fox{one}"), {}
    names = [*table["names"], *(f"note{one}a" for one in literals)]
    for number, name in enumerate(names):
        yield f"name_{number}", style.write("", [Call(name, _CALL.arguments)]), {}
    for number, key in enumerate(table["keys"]):
        yield f"key_{number}", style.write("", [Call("note", {key: "a", "n": 7})]), {}
    for number, text in enumerate([*table["texts"], *literals, *_markers(style)[:4]]):
        yield f"text_{number}", style.write("", [Call("note", {"text": text, "n": 7})]), {}


def _typed(style: Style) -> Strayed:
    """Each value under each type, since a parser or a grammar may go by the tool's schema."""
    table = data_file("strayed.yaml")
    for start in range(0, len(types := table["types"]), _TYPES_IN_A_CALL):
        typed = dict(zip("abcd", types[start : start + _TYPES_IN_A_CALL], strict=False))
        schema = {"type": "object", "properties": typed, "$defs": table["defined"]}
        for number, value in enumerate(table["values"]):
            script = style.write("", [Call("note", dict.fromkeys(typed, value))])
            yield f"value_{number}_as_{start}", script, {"tools": (Tool("note", "a", schema),)}
            forced = {"tools": (Tool("note", "a", schema, strict=True),), "tool_choice": "required"}
            yield f"forced_{number}_as_{start}", script, forced


def _forced(style: Style) -> Strayed:
    """Each schema, where a grammar is made of it."""
    script = style.write("", [_CALL])
    for number, schema in enumerate([_SCHEMA, *data_file("strayed.yaml")["schemas"]]):
        for way, choice in {
            "strict": "auto",
            "required": "required",
            "named": Named("note"),
        }.items():
            tool = Tool("note", "a", schema, strict=way == "strict")
            yield f"schema_{number}_{way}", script, {"tools": (tool,), "tool_choice": choice}
