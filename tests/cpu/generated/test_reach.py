"""Which requests run a change, and which are therefore not worth sending."""

import json

import pytest

from servegate._checks.generating.reach import Reach
from servegate._records.generated import Focus
from servegate._servers.lines import recording_lines
from servegate._traffic.generated.variation import STREAM, Variation

RARE = Variation("chat.text", {"/n": 77})
CHATS = [Variation("chat.text", {"/n": n}) for n in range(300)]
OTHERS = [Variation("messages.text", {"/n": n}) for n in range(40)]
STREAMS = [one.plus(STREAM) for one in CHATS[:40]]


class Server:
    """Line 2 of its file is in another function, 5 opens the changed one, and 6 is rare."""

    def __init__(self, lines):
        self.lines, self.replies = lines, {}
        module = {"name": "engine/a.py", "start": 0, "lines": [2, 5, 6]}
        (lines.folder / "a.json").write_text(json.dumps(module))
        (lines.folder / "space").write_bytes(bytes(7))

    def is_rare(self, variation):
        return variation == RARE

    def fetch(self, variations):
        for one in (one for one in variations if one.route == "chat"):
            self.lines._hits[[2, *[5] * (not one.streams), *[6] * self.is_rare(one)]] = 1

    def send(self, variations):
        self.fetch(variations)
        self.replies |= {one: {} for one in variations}
        return variations


@pytest.fixture
def server():
    with recording_lines() as lines:
        yield Server(lines)


def reach_of(server, is_local=True):
    functions = (("src/engine/a.py", [5, 6]),)
    return Reach(server, server.lines, Focus(frozenset(), (), (), functions, is_local))


def test_the_first_request_to_run_each_line_is_found_and_no_hit_is_lost(server):
    reach = reach_of(server)
    reach.send([*CHATS, *OTHERS, *STREAMS])
    assert reach.firsts == [CHATS[0], RARE]
    assert server.lines.ran() == [2, 5, 6]
    assert {*reach.unrelated()} == {*OTHERS, *STREAMS}
    kinds = [CHATS[0], STREAMS[0], OTHERS[0]]
    assert [*map(reach.may_differ(by_function=False), kinds)] == [True, True, False]
    assert [*map(reach.may_differ(by_function=True), kinds)] == [True, False, False]


def test_a_kind_whose_sample_runs_none_of_it_is_not_sent(server):
    reach_of(server).send_if_related([*CHATS, *OTHERS], lambda one: one.route, 1000)
    assert server.replies.keys() >= {*CHATS}
    assert 0 < len(server.replies.keys() & OTHERS) < len(OTHERS)


def test_where_not_all_may_be_sent_the_kind_that_runs_most_of_it_goes_first(server):
    rare = [Variation("chat.rare", {"/n": n}) for n in range(99)]
    server.is_rare = lambda one: one.scene == "chat.rare"
    reach_of(server).send_if_related([*CHATS, *rare], lambda one: one.scene, 120)
    assert len(server.replies) == 120
    assert server.replies.keys() >= {*rare}


@pytest.mark.parametrize("doubt", ["beyond functions", "ran at the start", "never ran"])
def test_in_doubt_everything_is_sent(server, doubt):
    reach = reach_of(server, doubt != "beyond functions")
    if doubt == "ran at the start":
        server.fetch(CHATS[:1])
    reach.send([*OTHERS, *CHATS] if doubt == "beyond functions" else OTHERS)
    assert reach.may_differ(by_function=True)(OTHERS[0])
    assert bool(reach.unrelated()) == (doubt == "never ran")
