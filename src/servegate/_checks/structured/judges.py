"""Judging a reply by the output format that its request asked for."""

import json
import re
from collections.abc import Callable
from contextlib import suppress

from servegate.extend import (
    THINK,
    Asked,
    Choice,
    Exchange,
    Request,
    Wrong,
    could_become_json,
    is_json,
    is_valid,
    misfit,
    shorten,
    way,
)

_STRING = re.compile(r'"(?:[^"\\]|\\.)*+"?')
_CONTROL = re.compile(r"[\x00-\x1f]")


def hold_to_format(
    request: Request | Asked, reply: Exchange, prefix: str = "", *, scenario: str = ""
) -> bool:
    """Raise `Wrong` unless each choice fits, or was cut and could have. False if none has text.

    The code is `prefix`, `scenario`, `streamed` or `unary`, and the fault: `ignored`, `not_json`,
    `misfit` or `control_character`. The last has no scenario, since a model may write one in any.
    """
    judged = False
    for choice in reply.all_choices:
        cut = was_cut(request, reply, choice)
        ended = choice.finish_reason == "stop"
        if choice.tool_calls or not (begun(choice.text) if cut else ended):
            continue
        judged = True
        if fault := _fault(request, choice.text, cut):
            if not _fault(request, _with_clean_strings(choice.text), cut):
                shown = shorten(repr(choice.text), 120)
                scenario, fault = "", ("control_character", f"{shown} has a raw control character")
            wanted = "a JSON object" if request.schema is None else "JSON that fits the schema"
            message = f"the {way(request)} answer is not {wanted}: {fault[1]}"
            code = f"{prefix}{scenario}{way(request)}_{fault[0]}"
            wrong = Wrong(code, message, reply, expected=wanted)
            # A grammar leads the parrot off its script, and what it says then is chance.
            wrong.symptom = None if fault[0] == "ignored" else "JSON with that fault"
            raise wrong
    return judged


def _with_clean_strings(text: str) -> str:
    return _STRING.sub(lambda string: _CONTROL.sub(" ", string[0]), text)


def begun(text: str) -> bool:
    """Whether a cut answer has begun. A code fence or reasoning may come before the JSON.

    llama.cpp's grammar allows both, and its parser drops only a whole marker.
    """
    return not any(marker.startswith(text.strip()) for marker in ("```json", THINK[0]))


def was_cut(request: Request | Asked, reply: Exchange, choice: Choice) -> bool:
    # Whether a spent budget is reported as one is for the group `api` to judge.
    budget = request.max_tokens
    spent = budget is not None and not reply.choices and (reply.output_tokens or 0) >= budget
    return spent or choice.finish_reason == "length"


def _fault(request: Request | Asked, text: str, cut: bool) -> tuple[str, str] | None:
    text = text.lstrip()
    if request.ignore_eos:
        # What a model is made to write after its end is no part of the answer.
        with suppress(ValueError, RecursionError):
            end = json.JSONDecoder().raw_decode(text)[1]
            text, cut = text[:end], cut and end == len(text)
    wants_object = request.schema is None or request.schema.get("type") == "object"
    if text and not (text[0] == "{" if wants_object else could_become_json(text[0])):
        return "ignored", "it does not even begin as that"
    if cut or (request.stop and not is_json(text)):
        return None if could_become_json(text) else ("not_json", "no JSON begins as it does")
    why = misfit(text, request.schema)
    return ("misfit" if is_json(text) else "not_json", why) if why else None


def in_every_reply(asks: Callable[[Asked], bool]) -> Callable[[Asked, Exchange], bool]:
    """A judge of the replies of cases. Its codes are those of the check's own parts."""

    def judge(request: Asked, reply: Exchange) -> bool:
        # A probe's format is judged by the check that set it.
        if reply.phase == "probe" or request.echo or not asks(request):
            return False
        if request.best_effort or (request.schema is not None and not is_valid(request.schema)):
            return False
        return hold_to_format(request, reply, f"{request.api}.")

    return judge
