"""Compares a reply with the turn that the parrot said."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass

from servegate._checks.tools._scenes import Scene, note
from servegate.extend import (
    Call,
    Exchange,
    Probe,
    Scenario,
    Style,
    ToolCall,
    Wrong,
    failure_code,
    misfit,
    parrot_of,
    quote,
    way,
)


@dataclass(frozen=True, kw_only=True)
class SceneScenario(Scenario):
    """A scene on one API, unary or streamed. Its reply must be the scene, exactly."""

    scene: Scene
    style: Style
    script: str

    def outcome(self, server: Probe, reply: Exchange) -> Wrong | None:
        if not reply.ok:
            message = f"the request failed with {quote(reply)}"
            return Wrong(failure_code(reply), message, reply, expected="HTTP 200")
        wrong = self.fault(server, reply)
        scene, is_cut = self.scene, "max_tokens" in self.scene.fields
        is_whole = (scene.calls or scene.text or scene.reasoning) and not is_cut
        if not (wrong and is_whole and server.subject.has_own_family):
            return wrong
        if not parrot_of(server).was_steered(self.script, reply):
            return wrong
        # What a parrot says off its script is noise, and no fault of the parser's.
        message = "a grammar forbids this turn, which the model's format allows"
        forbidden = Wrong("forbidden", message, reply, expected=wrong.expected)
        forbidden.symptom = "another turn"
        return None if scene.may_be_forbidden else forbidden

    def fault(self, server: Probe, reply: Exchange) -> Wrong | None:
        """What is wrong with a successful reply. A check with other rules overrides this."""
        return difference(reply, self.scene, self.style)

    def label(self, wrong: Wrong) -> None:
        """The code names the family, since each has a parser of its own."""
        wrong.code = f"{self.style.name}.{self.name}.{self.way}.{wrong.code}"
        wrote = f"The model wrote {self.script!r}, {described(self.style)}"
        wrong.message = f"{self.way}, {wrong.message}. {wrote}"

    @property
    def way(self) -> str:
        return way(self.request)


def described(style: Style) -> str:
    if style.borrowed:
        return f"in the format of the family {style.name}, which the plan names"
    return f"in the format of its chat template ({style.name})"


def difference(reply: Exchange, scene: Scene, style: Style) -> Wrong | None:
    """The first way in which the reply is not the scene. Outer white space is the engine's."""
    calls = in_place_of_marker(reply, scene) or scene.calls
    for choice in reply.all_choices:
        wrong = (
            calls_differ(reply, choice.tool_calls, calls)
            or text_differs(reply, style, "reasoning", choice.reasoning, scene.reasoning)
            or text_differs(reply, style, "text", choice.text, scene.text)
            or finish_differs(reply, choice.finish_reason, "tool_calls" if scene.calls else "stop")
        )
        if wrong:
            return wrong
    return None


def in_place_of_marker(reply: Exchange, scene: Scene) -> tuple[Call, ...]:
    """The call that was really made, if a grammar had the parrot put another token for a marker."""
    marker, got = scene.marker, reply.tool_calls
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


def calls_differ(reply: Exchange, got: Sequence[ToolCall], said: Sequence[Call]) -> Wrong | None:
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
    return Wrong(
        code,
        message,
        reply,
        expected=expected or "no call",
        received=shown(got) or quote(reply),
        faulty={"tool_calls": None},
    )


def is_call(got: ToolCall, said: Call) -> bool:
    """Whether they have one name and the same arguments. 1, 1.0 and true are three values."""
    if got.name != said.name or misfit(got.arguments, None):
        return False
    values = json.loads(got.arguments), said.arguments
    return len({json.dumps(value, sort_keys=True) for value in values}) == 1


def text_differs(reply: Exchange, style: Style, field: str, got: str, said: str) -> Wrong | None:
    got, said = got.strip(), said.strip()
    if got == said:
        return None
    markers, lost = style.markers, said.removeprefix(got).strip()
    if any(got.count(marker) > said.count(marker) for marker in markers):
        code, message = "has_marker", "holds a marker"
    elif not got:
        code, message = "lost", "is lost"
    elif said.startswith(got) and any(marker.startswith(lost) for marker in markers):
        code, message = "end_lost", f"loses its end, {lost!r}, which only begins like a marker"
    else:
        code, message = "changed", "was changed"
    return Wrong(
        f"{field}_{code}",
        f"the {field} {message}",
        reply,
        expected=repr(said),
        received=repr(got),
        faulty={field: None},
    )


def shown(calls: Sequence[ToolCall]) -> str:
    return " ".join(f"{call.name}({call.arguments})" for call in calls)


def finish_differs(reply: Exchange, found: str | None, right: str) -> Wrong | None:
    if found == right:
        return None
    return Wrong(
        f"finish_{found}",
        f"the finish reason is {found}",
        reply,
        expected=right,
        received=found,
        faulty={"finish_reason": right},
    )
