"""The checks that only a parrot's `families` get, against a stand-in."""

from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from servegate._checks.tools._deltas import send_unmerged
from servegate._engines.vllm import VLLM
from servegate._plan.servers import Parrot
from servegate._records.exchange import Exchange
from servegate._records.request import Request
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


def judged_of(unary, streams):
    """The stream that counts, of a server that gives these in turn."""
    later = iter(streams)
    server = SimpleNamespace(
        engine=VLLM,
        send_together=lambda *_: [unary, next(later)],
        client=SimpleNamespace(
            send_all=lambda *_, **__: [next(later)], send_alone=lambda _: next(later)
        ),
    )
    request = Request(messages=(), max_tokens=1, stream=False)
    twin, stream = send_unmerged(server, [request, replace(request, stream=True)])
    assert twin == unary
    return stream


def test_a_stream_that_ends_in_an_error_is_sent_again_since_its_last_delta_may_have_merged():
    ids = 'data: {"choices": [{"index": 0, "token_ids": [7]}]}\n\n'
    fine = Exchange(phase="probe", ok=True, status=200, text="a", token_ids=[7], raw_reply=ids)
    broken = replace(fine, ok=False, error="it raised")
    assert judged_of(fine, [broken, broken, broken, fine]) == fine


@pytest.mark.parametrize(("merges", "text"), [(0, "I will."), (5, "I will."), (6, "I will")])
def test_a_stream_that_lists_no_tokens_is_wrong_only_if_it_is_on_every_try(merges, text):
    fine = Exchange(phase="probe", ok=True, status=200, text="I will.")
    assert judged_of(fine, [replace(fine, text="I will")] * merges + [fine]).text == text
