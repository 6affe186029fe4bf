"""What the parrot is to say to a request, and so what the right reply is.

Dice stand among the words wherever the request's sampling leaves them one outcome. A neighbour's
temperature, bias or grammar that reaches this request then changes its text.
"""

import re
from dataclasses import dataclass, field, replace
from typing import Any

from msgspec import structs

from servegate._checks.parrot_driver import SPARE_BUDGET, ParrotDriver, right_reply
from servegate._models.parrot.script import DIE
from servegate._models.turns import Call, Turn
from servegate._records.request import Named, Tool
from servegate._run.explore.features import Ask
from servegate._traffic.workloads.recorded_lines import Expected

_WORDS = """
air animal arm art bag ball bank bed bird boat book box bread bridge car cat city cloud cup day dog
door earth eye farm field fire fish flower food forest fox game garden gold grass hill home horse
house ice key king lake land milk moon music paper park rain river road rock salt sand sea ship sky
snow song star stone sun table town train tree wall water wind winter wood
""".split()  # noqa: SIM905
_ACCENTS = ("Señor", "Müller", "你好", "日本橋", "🙂", "café")
# The stop string begins inside one of these words and ends inside the other.
_MARK, _BEFORE_STOP, _STOP, _NEAR_STOP = " quick night", " qui", "ck ni", "ck nights"
BIASED = " black"
# Among an ask's features, it says that the request names the LoRA adapter of this name.
ADAPTER = "green"
# How the answer to a request with a schema begins if no grammar holds it.
UNMASKED = re.compile(r'\s*\{"name": "a (red|green|black)')
_COLOR = {"type": "string", "enum": ["red", "blue"]}


def closed_object(**properties: Any) -> dict[str, Any]:
    closed = {"required": [*properties], "additionalProperties": False}
    return {"type": "object", "properties": properties, **closed}


NOTE = Tool("note", "Keep a note.", closed_object(text={"type": "string"}))
# Few values fit, so a model that a grammar holds to them soon reaches the end of its call.
_PAINT = Tool("paint", "Paint the door.", closed_object(color=_COLOR), strict=True)


@dataclass(frozen=True)
class Script:
    """`fields` are those of a `Request`. Without `right`, only the checks of any reply judge."""

    turn: Turn | str
    right: Expected | None = None
    fields: dict[str, Any] = field(default_factory=dict)


def forced_call(ask: Ask) -> dict[str, Any]:
    """The fields of a request that demands a call."""
    choice = ask.random("tool_choice").choice(["required", Named(_PAINT.name)])
    return {"tools": (_PAINT,), "tool_choice": choice}


def script_for(ask: Ask, parrot: ParrotDriver) -> Script:
    has, words = ask.features, _words(ask)
    place = ask.random("end").randrange(1, len(words))
    if has & {"stop", "near_stop"}:
        words.insert(place, _MARK)
    script = _answer(ask, words)
    right, tokens = script.right, parrot.count(script.turn)
    fields: dict[str, Any] = {"max_tokens": tokens + SPARE_BUDGET}
    start = "".join(words[:place]).replace(DIE, _face(ask))
    if "cut" in has and script.turn == "".join(words):
        fields["max_tokens"] = budget = parrot.count("".join(words[:place]))
        right = Expected(text=start, tool_calls=[], finish_reason="length", output_tokens=budget)
    elif "cut" in has:
        # Engines differ in what they make of half a call.
        fields["max_tokens"], right = max(1, tokens * place // len(words)), None
    elif "ignore_eos" in has:
        fields["ignore_eos"] = True
        right = Expected(finish_reason="length", output_tokens=fields["max_tokens"])
    elif "stop" in has:
        fields["stop"] = ("never said", _STOP)
        right = Expected(text=start + _BEFORE_STOP, tool_calls=[], finish_reason="stop")
    elif right:
        right = structs.replace(right, output_tokens=tokens + 1)
    if "near_stop" in has:
        fields["stop"] = (_NEAR_STOP,)
    if "no_budget" in has and right:
        fields["max_tokens"] = None
    return replace(script, right=right, fields=script.fields | fields)


def _words(ask: Ask) -> list[str]:
    """A shorter answer on the same topic is the start of a longer one."""
    has, sizes, source = ask.features, ask.random("length"), ask.random("words")
    short, long = sizes.randint(2, 12), sizes.randint(100, 150)
    length = short if "short_answer" in has else long if "long_answer" in has else 48
    words = ["The", *(f" {source.choice(_WORDS)}" for _ in range(length - 1))]
    if not has & {"temperature", "penalties"}:
        words[4::5] = [DIE] * len(words[4::5])
    if "accents" in has:
        for place in range(1, length, 10):
            words[place] = f" {source.choice(_ACCENTS)}"
    return words


def _face(ask: Ask) -> str:
    """What each die shows."""
    if "logit_bias" in ask.features:
        return BIASED
    return f" {ADAPTER}" if ADAPTER in ask.features else " red"


def _answer(ask: Ask, words: list[str]) -> Script:
    has, whole = ask.features, "".join(words)
    first, second = "".join(words[: len(words) // 2]), "".join(words[len(words) // 2 :]).strip()
    second = f"So {second}".replace(f" {DIE}", DIE)

    def said(turn: Turn | str, **fields: Any) -> Script:
        whole_turn = Turn(turn) if isinstance(turn, str) else turn
        return Script(turn, right_reply(whole_turn, _face(ask)), fields)

    if "schema" in has:
        # Left alone, this die would show another face. Each key makes another grammar.
        key = ask.random("schema").choice(["text", "answer", "content"])
        only_blue = {"type": "string", "enum": ["a blue"]}
        schema = closed_object(name=only_blue, **{key: {"type": "string"}})
        text = f'{{"name": "a{DIE}", "{key}": "{whole}"}}'
        right = right_reply(Turn(text.replace(DIE, " blue", 1)), _face(ask))
        return Script(text, right, {"schema": schema})
    if "json_mode" in has:
        return said(f'{{"text": "{whole}"}}', json_mode=True)
    if "forced_call" in has:
        return Script(Turn(calls=[Call(_PAINT.name, {"color": "blue"})]), None, forced_call(ask))
    if "call" in has:
        notes = ask.random("calls").choice([[whole], [first, second]])
        calls = [Call(NOTE.name, {"text": note}) for note in notes]
        # llama.cpp allows one call unless it is asked for more.
        several = {} if "messages" in has else {"parallel_tool_calls": True}
        return said(Turn(calls=calls), tools=(NOTE,), **several)
    return said(Turn(second, reasoning=first) if "reasoning" in has else whole)
