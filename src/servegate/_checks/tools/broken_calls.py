"""Tool calls that are cut off by `max_tokens`, or malformed."""

from collections.abc import Iterator
from contextlib import suppress
from os.path import commonprefix

from servegate._checks.tools._exact import (
    SceneScenario,
    described,
    finish_differs,
    is_call,
    shown,
    text_differs,
)
from servegate._checks.tools._scenes import Scene, note, unless_tools_only
from servegate._checks.tools._sending import Sent, apis_with_calls, on_this_api, send_scenes
from servegate._checks.tools.arguments import spent
from servegate.extend import (
    Exchange,
    Probe,
    Unwritable,
    Verdicts,
    Wrong,
    check,
    fixture,
    judge_scenarios,
    misfit,
    parrot_of,
)

# The same for every seed, so that each cut falls in the same place.
_TEXT, _CALLS = "I will.", (note("a red boat"), note("the blue sky"))


@check(group="tools", needs={"parrot"}, each=unless_tools_only, alone=False)
def cut_calls(server: Probe) -> Verdicts:
    """A tool call cut off by `max_tokens` is no error, and is never passed off as complete."""
    sent = on_this_api(server, _cuts(server))
    proved = f"{len(sent)} cut replies said so, {described(parrot_of(server).style)}"
    return judge_scenarios(server, sent, proved=proved)


@fixture
def _cuts(server: Probe) -> Sent:
    return send_scenes(server, cut_scenes(server), apis_with_calls(server), _CutScenario)


def cut_scenes(server: Probe) -> Iterator[Scene]:
    style = parrot_of(server).style
    try:
        text, script = _TEXT, style.write(_TEXT, _CALLS[:1])
    except Unwritable:
        text, script = "", style.write("", _CALLS[:1])

    def through(piece: str, script: str = script) -> int:
        return parrot_of(server).count(script[: script.index(piece) + len(piece)])

    lead = commonprefix([style.around_text[0], script])  # noqa: RUF071
    opening = (through(text) if text else parrot_of(server).count(lead)) + 1
    name, value, whole = through("note"), through("a red"), through(script)
    # Where the budget ends. Each place has its own codes.
    cuts = {
        "in_opening": {opening, (opening + name) // 2},
        "in_name": {name},
        "before_value": {through("text"), value - 2},
        "in_value": {value},
        "in_closing": {through("boat") + 1, whole - 1},
    }
    for place, budgets in cuts.items():
        for budget in sorted(budgets & {*range(1, whole)}):
            fields = {"max_tokens": budget}
            yield Scene(place, text, _CALLS[:1], fields=fields, every_api=place == "in_value")
    with suppress(Unwritable):
        budget = through("the blue", style.write(text, _CALLS))
        yield Scene("in_second_call", text, _CALLS, fields={"max_tokens": budget})


class _CutScenario(SceneScenario):
    def fault(self, server: Probe, reply: Exchange) -> Wrong | None:
        scene = self.scene
        got = reply.tool_calls
        # With all its arguments and only a closing tag missing, a call may count as made.
        complete = len(got) == len(scene.calls) and all(map(is_call, got, scene.calls))
        if reply.finish_reason == "tool_calls" and not complete:
            return Wrong(
                "passed_off",
                f"a call cut after {reply.max_tokens} tokens has the finish reason tool_calls",
                reply,
                expected="the finish reason length",
                received=shown(got) or "no call",
                faulty={"finish_reason": "length"},
            )
        if reply.finish_reason not in ("length", "tool_calls"):
            return finish_differs(reply, reply.finish_reason, "length")
        # What was begun may be given as text, as part of a call, or not at all.
        first = scene.calls[0]
        kept = (got and is_call(got[0], first)) or first.arguments["text"] in reply.text
        if len(scene.calls) > 1 and not kept:
            return Wrong("call_lost", "the whole call before the cut one is lost", reply)
        if reply.text.lstrip().startswith(scene.text):
            return None
        return text_differs(reply, self.style, "text", reply.text, scene.text)


@check(group="tools", needs={"parrot"}, each=unless_tools_only, alone=False)
def malformed_calls(server: Probe) -> Verdicts:
    """A call that the model gets wrong is no error, and is never passed off as complete."""
    sent = on_this_api(server, _malformed(server))
    style = described(parrot_of(server).style)
    proved = f"none of {len(sent)} bad calls failed or was passed off, {style}"
    return judge_scenarios(server, sent, proved=proved)


@fixture
def _malformed(server: Probe) -> Sent:
    return send_scenes(
        server, malformed_scenes(server), apis_with_calls(server), _MalformedScenario
    )


def malformed_scenes(server: Probe) -> Iterator[Scene]:
    style = parrot_of(server).style
    good = style.write(calls=[note("a red boat")])
    yield Scene("unfinished", script=good[: good.index(" boat")], every_api=True)
    yield Scene("unknown_tool", script=good.replace("note", "gone"))
    if '"a red boat"' in good:
        yield Scene("bad_json", script=good.replace('"a red boat"', "a red boat"))
    markers = style.call_markers
    if markers[1:] and style.bare_call.startswith(markers[0]) and good.endswith(markers[-1]):
        opening = good[: good.index(markers[0])] + markers[0]
        yield Scene("empty", script=opening + markers[-1])
        yield Scene("prose_inside", script=f"{opening}\nI do not know.\n{markers[-1]}")


class _MalformedScenario(SceneScenario):
    def fault(self, server: Probe, reply: Exchange) -> Wrong | None:
        calls = reply.tool_calls
        # A grammar that forbids the mistake makes the parrot say something else.
        steered = (reply.output_tokens or 0) > parrot_of(server).count(self.script) + 1
        if server.api == "chat":
            given = "call" if calls else "text" if reply.text else "dropped"
            way = "prevented" if steered else given
            server.behaves(f"malformed_call.{self.name}.{self.way}", way)
        # An answer that was steered on until its budget ended is a matter for `cut_calls`.
        if reply.finish_reason != "tool_calls" or spent(reply):
            return None
        if not calls or not all(call.name for call in calls):
            code, message = "no_call", "there is no call with a name"
        elif any(misfit(call.arguments, None) for call in calls):
            code, message = "not_json", "the call's arguments are no JSON object"
        elif self.name == "unfinished" and not steered:
            code, message = "passed_off", "the model stopped in the middle of an argument"
        else:
            return None
        return Wrong(
            code,
            f"the finish reason is tool_calls, though {message}",
            reply,
            expected="no call, or another finish reason",
            received=shown(calls) or "no call",
            faulty={"finish_reason": None},
        )
