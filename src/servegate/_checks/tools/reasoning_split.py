from collections.abc import Iterator
from contextlib import suppress

from servegate._checks.define import Verdicts, check
from servegate._checks.outcomes import NotSupported, Outcome, Wrong, quote, unsupported
from servegate._checks.parrot import script_tokens
from servegate._checks.probe import Probe
from servegate._checks.tools._exact import difference, failure, text_differs, wrong_finish
from servegate._checks.tools._scenes import APIS, Scene, earlier_round, marker_inside, note, words
from servegate._checks.tools._stage import (
    Played,
    apis_with_calls,
    no_parser,
    play,
    style_of,
    verdicts,
)

_NO_TOOLS = {"tools": ()}


@check(group="tools", needs={"parrot"}, each=APIS)
def reasoning_split(server: Probe) -> Verdicts:
    """Reasoning, text and calls each come back in their own field, whole and with no marker."""
    played = [one for one in server.gathered(_reasoning_played) if one.request.api == server.part]
    if all(unsupported(one.reply) for one in played):
        raise NotSupported(f"not supported: {quote(played[0].reply)}", played[0].reply)
    faults = [_judge(server, one) for one in played]
    scenes = ", ".join(dict.fromkeys(one.scene.name for one in played))
    return verdicts(faults, f"reasoning was split off exactly, both ways: {scenes}")


def _reasoning_played(server: Probe) -> list[Played]:
    if style_of(server).thinking is None:
        raise NotSupported("the chat template has no place for reasoning")
    played = play(server, _without_calls(server))
    first = [one for one in played if one.scene.name == "then_text" and one.request.api == "chat"]
    # With no parser the reasoning is in the text. A parser that loses it is judged like any other.
    if all(one.scene.reasoning in one.reply.text and not one.reply.reasoning for one in first):
        raise no_parser(server, first[0], "reasoning")
    # The checks of calls say why there are none.
    apis = []
    with suppress(Outcome):
        apis = apis_with_calls(server)
    return played + play(server, _with_calls(server), apis)


def _without_calls(server: Probe) -> Iterator[Scene]:
    style = style_of(server)
    thought, text = f"Is it a {words(server)}?\n\nOr é 日本 🦜", f"It is a {words(server)}."
    yield Scene("then_text", text, reasoning=thought, every_api=True, fields=_NO_TOOLS)
    yield Scene("false_end", "so a < b </th c", reasoning="if a < b </th c <", fields=_NO_TOOLS)
    yield Scene("no_answer", reasoning=f"A {words(server)}.", fields=_NO_TOOLS)
    assert style.thinking
    # The budget ends inside the reasoning, just after these words.
    kept = f"Is it a {words(server)}"
    budget = {"max_tokens": script_tokens(server, style.thinking[0] + kept), **_NO_TOOLS}
    script = style.write(text, reasoning=f"{kept} or not?")
    yield Scene("cut", reasoning=kept, script=script, fields=budget)


def _with_calls(server: Probe) -> Iterator[Scene]:
    style, thought = style_of(server), f"A {words(server)}."
    call = (note(words(server, 1)),)
    yield Scene("then_call", calls=call, reasoning=thought)
    yield Scene("then_text_and_call", "I will.", call, thought, every_api=True)
    yield Scene("with_tools", "No call.", reasoning=thought, before=earlier_round(note("old")))
    if closing := style.reasoning_markers[-1:]:
        yield marker_inside("end_inside_call", closing[0], thought)


def _judge(server: Probe, played: Played) -> Wrong | None:
    scene, reply = played.scene, played.reply
    if not reply.ok:
        return failure(played)
    if scene.name == "then_text" and server.part == "chat":
        trimmed = [part == part.strip() for part in (reply.reasoning, reply.text)]
        way = "trimmed" if all(trimmed) else "partly trimmed" if any(trimmed) else "kept"
        server.behaves(f"space_around_reasoning.{played.way}", way)
    if scene.name != "cut":
        return difference(played)
    return (
        text_differs(played, "reasoning", reply.reasoning, scene.reasoning)
        or text_differs(played, "text", reply.text, "")
        or (None if reply.finish_reason == "length" else wrong_finish(played, "length"))
    )
