"""Compares a reply with the turn that the parrot said."""

import json
import re
from collections.abc import Sequence

from servegate._checks.outcomes import Wrong, failure_code, quote
from servegate._checks.schemas import misfit
from servegate._checks.tools._scenes import note
from servegate._checks.tools._stage import Played
from servegate._models.turns import Call
from servegate._records.exchange import Choice, ToolCall


def difference(played: Played) -> Wrong | None:
    """The first way in which the reply is not the scene. Outer white space is the engine's."""
    if not played.reply.ok:
        return failure(played)
    calls = in_place_of_marker(played) or played.scene.calls
    for choice in played.reply.all_choices:
        wrong = (
            calls_differ(played, choice.tool_calls, calls)
            or text_differs(played, "reasoning", choice.reasoning, played.scene.reasoning)
            or text_differs(played, "text", choice.text, played.scene.text)
            or _finish_differs(played, choice)
        )
        if wrong:
            return wrong
    return None


def in_place_of_marker(played: Played) -> tuple[Call, ...]:
    """The call that was really made, if a grammar had the parrot put another token for a marker."""
    marker, got = played.scene.marker, played.reply.tool_calls
    if marker and got and not misfit(got[0].arguments, None):
        text = str(json.loads(got[0].arguments).get("text"))
        # A marker that was removed, escaped or cut short is the parser's doing.
        if (found := re.fullmatch(r"a \s*(\S+)\s* b", text)) and not (
            marker.strip("<>[]/|") in found[1]
            or marker.startswith(found[1])
            or marker.endswith(found[1])
        ):
            return (note(text),)
    return ()


def failure(played: Played) -> Wrong:
    message = f"the request failed with {quote(played.reply)}"
    return played.wrong(failure_code(played.reply), message, expected="HTTP 200")


def calls_differ(played: Played, got: Sequence[ToolCall], said: Sequence[Call]) -> Wrong | None:
    ids = {call.id for call in got}
    if len(got) != len(said):
        code = "no_call" if not got else "call_lost" if len(got) < len(said) else "extra_call"
        message = f"the reply has {len(got)} calls, not {len(said)}"
    elif [call.name for call in got] != [call.name for call in said]:
        code, message = "name", "a call has the wrong name"
    elif why := next(filter(None, (misfit(call.arguments, None) for call in got)), None):
        code, message = "not_json", f"a call's arguments are no JSON object, since {why}"
    elif not all(map(is_call, got, said)):
        code, message = "arguments", "a call's arguments were changed"
    elif [call.index for call in got] != [*range(len(got))]:
        code, message = "indices", f"the calls have the indices {[call.index for call in got]}"
    elif "" in ids:
        code, message = "no_id", "a call has no id"
    elif len(ids) < len(got):
        code, message = "same_id", "two calls have one id"
    else:
        return None
    expected = " ".join(f"{c.name}({json.dumps(c.arguments, ensure_ascii=False)})" for c in said)
    return played.wrong(
        code,
        message,
        expected=expected or "no call",
        received=shown(got) or quote(played.reply),
        faulty={"tool_calls": None},
    )


def is_call(got: ToolCall, said: Call) -> bool:
    """Whether they have one name and the same arguments. 1, 1.0 and true are three values."""
    if got.name != said.name or misfit(got.arguments, None):
        return False
    values = json.loads(got.arguments), said.arguments
    return len({json.dumps(value, sort_keys=True) for value in values}) == 1


def text_differs(played: Played, field: str, got: str, said: str) -> Wrong | None:
    got, said = got.strip(), said.strip()
    if got == said:
        return None
    markers, lost = played.style.markers, said.removeprefix(got).strip()
    if any(got.count(marker) > said.count(marker) for marker in markers):
        code, message = "has_marker", "holds a marker"
    elif not got:
        code, message = "lost", "is lost"
    elif said.startswith(got) and any(marker.startswith(lost) for marker in markers):
        code, message = "end_lost", f"loses its end, {lost!r}, which only begins like a marker"
    else:
        code, message = "changed", "was changed"
    return played.wrong(
        f"{field}_{code}",
        f"the {field} {message}",
        expected=repr(said),
        received=repr(got),
        faulty={field: None},
    )


def shown(calls: Sequence[ToolCall]) -> str:
    return " ".join(f"{call.name}({call.arguments})" for call in calls)


def _finish_differs(played: Played, choice: Choice) -> Wrong | None:
    right = "tool_calls" if played.scene.calls else "stop"
    return None if choice.finish_reason == right else wrong_finish(played, right, choice)


def wrong_finish(played: Played, right: str, choice: Choice | None = None) -> Wrong:
    found = (choice or played.reply).finish_reason
    return played.wrong(
        f"finish_{found}",
        f"the finish reason is {found}",
        expected=right,
        received=found,
        faulty={"finish_reason": right},
    )
