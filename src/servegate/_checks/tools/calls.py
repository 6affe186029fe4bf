"""Calls that are well written, and the text beside them, come back exactly."""

import dataclasses
from collections.abc import Iterator
from contextlib import suppress

from servegate._checks.tools._exact import (
    SceneScenario,
    calls_differ,
    described,
    difference,
    in_place_of_marker,
)
from servegate._checks.tools._scenes import (
    Scene,
    earlier_round,
    marker_inside,
    note,
    tool_apis,
    words,
)
from servegate._checks.tools._sending import (
    Sent,
    apis_with_calls,
    on_this_api,
    scene_names,
    send_scenes,
)
from servegate.extend import (
    Call,
    Exchange,
    Probe,
    Style,
    Unwritable,
    Verdicts,
    Wrong,
    check,
    fixture,
    judge_scenarios,
    parrot_of,
    unsupported,
)


@check(group="tools", needs={"parrot"}, each=tool_apis, alone=False)
def call_parsing(server: Probe) -> Verdicts:
    """The calls that a model writes come back exactly: names, ids, indices and arguments."""
    sent = on_this_api(server, calls_played(server))
    style = described(parrot_of(server).style)
    proved = f"calls came back exactly, both ways, {style}: {scene_names(sent)}"
    for one, reply in sent:
        if one.scene.marker:
            way = "forbidden" if in_place_of_marker(reply, one.scene) else "allowed"
            server.behaves(f"marker_in_argument.{one.name}.{one.way}", way)
        elif one.name == "non_ascii" and (calls := reply.tool_calls):
            way = "escaped" if calls[0].arguments.isascii() else "as written"
            server.behaves(f"non_ascii_in_argument.{one.way}", way)
    # A server may have no room for two choices, or not offer them.
    judged = [(one, reply) for one, reply in sent if not (one.request.n and unsupported(reply))]
    return judge_scenarios(server, judged, proved=proved)


@fixture
def calls_played(server: Probe) -> Sent:
    return send_scenes(server, call_scenes(server), apis_with_calls(server))


def call_scenes(server: Probe) -> Iterator[Scene]:
    style, number = parrot_of(server).style, server.random.randint(2, 9)
    typed = {"n": -number, "part": 0.25, "sure": False, "code": "42", "word": "true", "gap": None}
    # Keys of a call's own envelope, inside its arguments.
    nested = {"trip": {"name": "a", "arguments": {"b": {}}}, "days": [[], [number, True]]}
    several = (note(words(server, 1)), Call("note_time", {}), note('é "日"'))
    yield Scene("no_arguments", calls=(Call("note_time", {}),), every_api=True)
    yield Scene("several", calls=several, every_api=True)
    # Python's calls allow no such name.
    if not (is_python := "_tool(" in style.bare_call):
        calls = (Call("count-2", typed),)
        yield Scene("typed", calls=calls, may_be_forbidden=_prints_as_python(style))
    if _tells_types_apart(style):
        yield Scene("nested", calls=(Call("plan", nested),))
        yield Scene("object_last", calls=(Call("route", {"to": {"day": {"n": number}}}),))
    yield Scene("escaped", calls=(note('a "b" \\ \\n\n\tc} ], {d &amp; <e> \\'),))
    yield Scene("spaced", calls=(Call("swap", {"old": "  a  b ", "new": ""}),))
    yield Scene("non_ascii", calls=(note("Zoë 日本語 🦜"),))
    yield Scene("after_result", calls=(note(words(server)),), before=earlier_round(note("old")))
    yield Scene("two_choices", calls=(note(words(server)),), fields={"n": 2, "temperature": 0.01})
    if markers := style.call_markers:
        yield from marker_inside(style, "opening_inside", markers[0])
        yield from marker_inside(style, "closing_inside", markers[-1])
    if server.subject.is_of_families:
        backwards = {"gap": None, "code": "007", "sure": True, "n": -number}
        yield Scene("any_order", calls=(Call("count", backwards),), may_be_forbidden=True)
        yield Scene("like_json", calls=(Call("swap", {"old": '{"a": [1]}', "new": "null"}),))
        yield Scene("described", calls=(Call("pack", {"bag": {"size": 2, "items": ["a", "7"]}}),))
    with suppress(Unwritable):
        if '\\"' in style.write(calls=[note('"')]) and not is_python:
            # Strings are JSON here, so a model may also spell a character by its number.
            calls = (note("é🦜"),)
            script = style.write(calls=calls).replace("é🦜", "\\u00e9\\ud83e\\udd9c")
            yield Scene("numbered_characters", calls=calls, script=script, may_be_forbidden=True)


def _prints_as_python(style: Style) -> bool:
    """A template may write `None` or `False`, where a grammar has the model write JSON."""
    with suppress(Unwritable):
        script = style.write(calls=[Call("plan", {"a": None, "b": False})])
        return "None" in script or "False" in script
    return False


def _tells_types_apart(style: Style) -> bool:
    """Whether a number and a string inside an object are written differently."""
    with suppress(Unwritable):
        return len({style.write(calls=[Call("plan", {"a": {"b": one}})]) for one in (1, "1")}) == 2
    return False


@check(group="tools", needs={"parrot"}, each=tool_apis, alone=False)
def text_beside_calls(server: Probe) -> Verdicts:
    """Where tools are offered, no text is lost or taken for a call, and no marker leaks into it."""
    sent = on_this_api(server, text_played(server))
    proved = f"text was kept whole in {len(sent)} replies, {described(parrot_of(server).style)}"
    return judge_scenarios(server, sent, proved=proved)


@fixture
def text_played(server: Probe) -> Sent:
    return send_scenes(server, text_scenes(server), apis_with_calls(server), _TextScenario)


def text_scenes(server: Probe) -> Iterator[Scene]:
    style, call = parrot_of(server).style, (note(words(server, 1)),)
    opening = next(iter(style.call_markers), "<tool_call>")
    start, half = opening[0], opening[: len(opening) // 2]
    yield Scene("only_text", f'A {words(server)},\n\n  é 🦜 {{"name": "x"}}.')
    yield Scene("text_first", f"I see a {words(server)}.", call, every_api=True)
    yield Scene("false_start", f"{half} a {start} b {opening[:-1]}s c")
    yield Scene("false_start_last", f"so a {start}")
    yield Scene("false_start_then_call", f"so a {start} b", call)
    if server.subject.is_of_families:
        yield Scene("bracket_first", "[1] is the first note.")
        yield Scene("brace_first", '{"city": "Paris"} is an object.')
    with suppress(Unwritable):
        if _may_precede_text(style):
            script = style.write(calls=call) + "\nAll done."
            yield Scene("text_last", "All done.", call, script=script, may_be_forbidden=True)


def _may_precede_text(style: Style) -> bool:
    if family := style.family:
        return not (family.calls_alone or family.one_call or any(family.text))
    return not style.wraps_text and bool(style.write("Text", [note("a")]))


class _TextScenario(SceneScenario):
    def fault(self, server: Probe, reply: Exchange) -> Wrong | None:
        if self.name == "text_first" and server.api == "chat":
            trimmed = reply.text == reply.text.rstrip()
            server.behaves(f"space_before_call.{self.way}", "trimmed" if trimmed else "kept")
        if self.name != "text_last":
            return super().fault(server, reply)
        # A grammar may forbid text after a call. The parrot then ends, or says something else.
        kept = bool(reply.text.strip())
        as_written = (reply.output_tokens or 0) - parrot_of(server).count(self.script) in (0, 1)
        way = "kept" if kept else "dropped" if as_written else "forbidden"
        server.behaves(f"text_after_call.{self.way}", way)
        if way == "forbidden":
            return calls_differ(reply, reply.tool_calls[:1], self.scene.calls)
        scene = self.scene if kept else dataclasses.replace(self.scene, text="")
        return difference(reply, scene, self.style)
