from collections.abc import Iterator
from contextlib import suppress

from servegate._checks.define import Verdicts, check
from servegate._checks.outcomes import unsupported
from servegate._checks.probe import Probe
from servegate._checks.tools._exact import difference, in_place_of_marker
from servegate._checks.tools._scenes import APIS, Scene, earlier_round, marker_inside, note, words
from servegate._checks.tools._stage import (
    Played,
    apis_with_calls,
    described,
    on_this_api,
    play,
    style_of,
    verdicts,
)
from servegate._models.turns import Call, Unwritable


@check(group="tools", needs={"parrot"}, each=APIS)
def call_parsing(server: Probe) -> Verdicts:
    """The calls that a model writes come back exactly: names, ids, indices and arguments."""
    played = on_this_api(server, server.gathered(calls_played))
    scenes = ", ".join(dict.fromkeys(one.scene.name for one in played))
    proved = f"calls came back exactly, both ways, {described(played[0].style)}: {scenes}"
    for one in played:
        if one.scene.marker:
            way = "forbidden" if in_place_of_marker(one) else "allowed"
            server.behaves(f"marker_in_argument.{one.scene.name}.{one.way}", way)
        elif one.scene.name == "non_ascii" and (calls := one.reply.tool_calls):
            way = "escaped" if calls[0].arguments.isascii() else "as written"
            server.behaves(f"non_ascii_in_argument.{one.way}", way)
    # A server may have no room for two choices, or not offer them.
    judged = [one for one in played if one.request.n == 1 or not unsupported(one.reply)]
    return verdicts(map(difference, judged), proved)


def calls_played(server: Probe) -> list[Played]:
    apis = apis_with_calls(server)
    return play(server, _scenes(server), apis)


def _scenes(server: Probe) -> Iterator[Scene]:
    style, number = style_of(server), server.random.randint(2, 9)
    typed = {"n": -number, "part": 0.25, "sure": False, "code": "42", "word": "true", "gap": None}
    # Keys of a call's own envelope, inside its arguments.
    nested = {"trip": {"name": "a", "arguments": {"b": {}}}, "days": [[], [number, True]]}
    several = (note(words(server, 1)), Call("note_time", {}), note('é "日"'))
    yield Scene("no_arguments", calls=(Call("note_time", {}),), every_api=True)
    yield Scene("several", calls=several, every_api=True)
    yield Scene("typed", calls=(Call("count-2", typed),))
    yield Scene("nested", calls=(Call("plan", nested),))
    yield Scene("object_last", calls=(Call("route", {"to": {"day": {"n": number}}}),))
    yield Scene("escaped", calls=(note('a "b" \\ \\n\n\tc} ], {d &amp; <e> \\'),))
    yield Scene("spaced", calls=(Call("swap", {"old": "  a  b ", "new": ""}),))
    yield Scene("non_ascii", calls=(note("Zoë 日本語 🦜"),))
    yield Scene("after_result", calls=(note(words(server)),), before=earlier_round(note("old")))
    yield Scene("two_choices", calls=(note(words(server)),), fields={"n": 2, "temperature": 0.01})
    if markers := style.call_markers:
        yield marker_inside("opening_inside", markers[0])
        yield marker_inside("closing_inside", markers[-1])
    with suppress(Unwritable):
        if '\\"' in style.write(calls=[note('"')]):
            # Strings are JSON here, so a model may also spell a character by its number.
            calls = (note("é🦜"),)
            script = style.write(calls=calls).replace("é🦜", "\\u00e9\\ud83e\\udd9c")
            yield Scene("numbered_characters", calls=calls, script=script)
