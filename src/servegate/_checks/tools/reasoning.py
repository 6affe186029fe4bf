"""Reasoning is told from text and from calls."""

from collections.abc import Iterator
from contextlib import suppress

from servegate._checks.tools._exact import SceneScenario, finish_differs, text_differs
from servegate._checks.tools._scenes import (
    Scene,
    earlier_round,
    marker_inside,
    note,
    tool_apis,
    unless_tools_only,
    words,
)
from servegate._checks.tools._sending import (
    Sent,
    apis_with_calls,
    no_parser,
    on_api,
    require_api,
    scene_names,
    send_scenes,
)
from servegate.extend import (
    Exchange,
    NotSupported,
    Outcome,
    Probe,
    Verdicts,
    Wrong,
    check,
    fixture,
    judge_scenarios,
    parrot_of,
)

_NO_TOOLS = {"tools": ()}


@check(group="tools", needs={"parrot"}, each=unless_tools_only, alone=False)
def reasoning_split(server: Probe) -> Verdicts:
    """Reasoning, text and calls each come back in their own field, whole and with no marker."""
    require_api(sent := on_api(reasoning_played(server), server.api))
    proved = f"reasoning was split off exactly, both ways: {scene_names(sent)}"
    return judge_scenarios(server, sent, proved=proved)


@fixture
def reasoning_played(server: Probe) -> Sent:
    if parrot_of(server).style.thinking is None:
        raise NotSupported("the chat template has no place for reasoning")
    if not server.subject.reads_reasoning:
        raise NotSupported("the server has no reasoning parser")
    apis = tool_apis(server.subject)
    sent = send_scenes(server, scenes_without_calls(server), apis, _ReasoningScenario)
    first = [(one, reply) for one, reply in on_api(sent, "chat") if one.name == "then_text"]
    # With no parser the reasoning is in the text. A parser that loses it is judged like any other.
    if all(one.scene.reasoning in reply.text and not reply.reasoning for one, reply in first):
        raise no_parser(server, *first[0], "reasoning")
    # The checks of calls say why there are none.
    with_calls = []
    with suppress(Outcome):
        with_calls = apis_with_calls(server)
    return sent + send_scenes(server, scenes_with_calls(server), with_calls, _ReasoningScenario)


def scenes_without_calls(server: Probe) -> Iterator[Scene]:
    style = parrot_of(server).style
    thought, text = f"Is it a {words(server)}?\n\nOr é 日本 🦜", f"It is a {words(server)}."
    yield Scene("then_text", text, reasoning=thought, every_api=True, fields=_NO_TOOLS)
    yield Scene("false_end", "so a < b </th c", reasoning="if a < b </th c <", fields=_NO_TOOLS)
    yield Scene(
        "no_answer", reasoning=f"A {words(server)}.", fields=_NO_TOOLS, may_be_forbidden=True
    )
    assert style.thinking
    # The budget ends inside the reasoning, just after these words.
    kept = f"Is it a {words(server)}"
    budget = {"max_tokens": parrot_of(server).count(style.thinking[0] + kept), **_NO_TOOLS}
    script = style.write(text, reasoning=f"{kept} or not?")
    yield Scene("cut", reasoning=kept, script=script, fields=budget)


def scenes_with_calls(server: Probe) -> Iterator[Scene]:
    style, thought = parrot_of(server).style, f"A {words(server)}."
    call = (note(words(server, 1)),)
    yield Scene("then_call", calls=call, reasoning=thought)
    yield Scene("then_text_and_call", "I will.", call, thought, every_api=True)
    yield Scene("with_tools", "No call.", reasoning=thought, before=earlier_round(note("old")))
    if closing := style.reasoning_markers[-1:]:
        yield from marker_inside(style, "end_inside_call", closing[0], thought)


class _ReasoningScenario(SceneScenario):
    def fault(self, server: Probe, reply: Exchange) -> Wrong | None:
        if self.name == "then_text" and server.api == "chat":
            trimmed = [part == part.strip() for part in (reply.reasoning, reply.text)]
            way = "trimmed" if all(trimmed) else "partly trimmed" if any(trimmed) else "kept"
            server.behaves(f"space_around_reasoning.{self.way}", way)
        if self.name != "cut":
            return super().fault(server, reply)
        return (
            text_differs(reply, self.style, "reasoning", reply.reasoning, self.scene.reasoning)
            or text_differs(reply, self.style, "text", reply.text, "")
            or finish_differs(reply, reply.finish_reason, "length")
        )
