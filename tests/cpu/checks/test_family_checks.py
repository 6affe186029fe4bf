"""The checks that only a parrot's `families` get, against a stand-in."""

import pytest

from servegate._plan.servers import Parrot
from support.calling_server import CallingServer
from support.inspecting import inspect


def judged(check, bend=None):
    keys = {"engine": "vllm", "parrot": Parrot(calls="hermes"), "is_of_families": True}
    with CallingServer(bend) as server:
        return inspect(server.url, "text", only=[check], **keys)


def codes(result):
    return {found.code for found in result.findings if found.verdict in ("fail", "error")}


@pytest.mark.parametrize("check", ["delta_sizes", "odd_turns"])
def test_a_flawless_parser_passes(check):
    assert judged(check).verdict(check) == "pass"


def test_text_that_a_large_delta_loses():
    def lose(turn, script, body):
        if body.get("stream_interval") == 8 and turn.calls and not turn.reasoning:
            turn.text = ""

    assert codes(judged("delta_sizes", lose)) == {"delta_sizes.hermes.text_first.several"}


def test_an_odd_turn_that_streams_otherwise_fails_and_each_is_kept_for_a_baseline():
    def leak(turn, script, body):
        if body.get("stream") and "</think>" not in script and not turn.calls:
            turn.text, turn.reasoning = turn.reasoning or turn.text, ""

    result = judged("odd_turns", leak)
    assert "odd_turns.hermes.endless_reasoning.reasoning" in codes(result)
    kept = result.driver.state.behaviours
    assert '"reasoning": "Is it a fox?"' in kept["odd_turn.endless_reasoning.unary"]


def test_a_stream_that_went_wrong_only_by_chance_is_sent_again():
    seen = set()

    def once(turn, script, body):
        if body.get("stream") and turn.calls and script not in seen:
            seen.add(script)
            turn.calls.pop()

    assert judged("odd_turns", once).verdict("odd_turns") == "pass"
    assert seen
