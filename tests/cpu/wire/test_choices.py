"""Several choices, tool calls, token ids, logprobs and the raw reply, on chat and completions."""

import json

import msgspec
import pytest

from servegate._apis.raw_reply import MARGIN, MAX_RAW_LOAD
from servegate._records.exchange import Choice, Exchange, TokenChoice, ToolCall
from servegate._system import secrets
from support.wire_properties import (
    STREAM,
    TOKENS,
    chunked,
    data,
    delta,
    read,
    sized,
    until_close,
    usage,
)


def piece(index, text, finish_reason=None, **more):
    choice = {"index": index, "delta": {"content": text}, "finish_reason": finish_reason}
    return data({"choices": [choice | more]})


def unary(*choices, **more):
    return sized({"choices": [{"finish_reason": "stop", **c} for c in choices], **more})


def stored(exchange):
    return msgspec.json.decode(msgspec.json.encode(exchange), type=Exchange)


def test_two_healthy_choices_pass_and_the_flat_fields_are_the_firsts():
    pieces = [piece(1, "x"), piece(0, "a"), piece(0, "b"), piece(1, "y", "length")]
    streamed = read(chunked(*pieces, piece(0, "", "stop")))
    second = {"index": 1, "text": "xy", "finish_reason": "length"}
    for e in (streamed, read(unary(second, {"index": 0, "text": "ab"}), stream=False)):
        assert (e.ok, e.text, e.finish_reason) == (True, "ab", "stop")
        choices = [(c.index, c.text, c.finish_reason) for c in stored(e).all_choices]
        assert choices == [(0, "ab", "stop"), (1, "xy", "length")]


def test_one_choice_is_stored_flat_and_still_listed():
    exchange = read(chunked(*STREAM))
    first = Choice(index=0, text="héllo 世界🙂", finish_reason="stop", native_finish="stop")
    assert (exchange.choices, exchange.all_choices) == ([], [first])
    assert Exchange(phase="probe", ok=False).all_choices == [Choice(index=0)]


@pytest.mark.parametrize(
    ("second", "kind", "words"),
    [
        (piece(1, "x", "error"), "server", "choice 1 ended with 'error'"),
        (piece(1, "x", "stop", error={"message": "no KV"}), "server", "no KV"),
        (piece(1, "x"), "truncated", "choice 1 ended with no finish reason"),
        (piece(1, "", "stop"), "empty", "in choice 1"),
        (piece(2, "x", "stop"), "truncated", "no choice 1"),
    ],
)
def test_a_fault_in_a_later_choice_fails(second, kind, words):
    choices = [{"text": "a"}, *json.loads(second[6:])["choices"]]
    for e in (read(chunked(piece(0, "a", "stop"), second)), read(unary(*choices), stream=False)):
        assert (e.ok, e.error_kind) == (False, kind)
        assert words in e.error


def test_two_choices_with_one_index_are_not_taken_for_one():
    twice = unary({"index": 0, "text": "a"}, {"index": 0, "text": "b"})
    assert "the same index" in read(twice, stream=False).error


@pytest.mark.parametrize("counted", [6, 3], ids=["of both choices", "of one"])
def test_a_second_choice_does_not_change_time_per_token(counted):
    steps = [(0.1 * n, piece(0, "a") + piece(1, "b")) for n in (1, 2, 3)]
    end = piece(0, "", "length") + piece(1, "", "length") + usage(counted)
    assert read(until_close(), *steps, (0.3, end)).tpot_ms == 100


def test_calls_with_no_index_or_with_an_object_for_arguments():
    calls = [
        {"id": "a", "function": {"name": "f", "arguments": "{"}},
        {"function": {"arguments": "}"}},
        {"id": "b", "function": {"name": "g", "arguments": {"x": 1}}},
    ]
    exchange = read(chunked(*(delta(tool_calls=[call]) for call in calls), delta("tool_calls")))
    assert exchange.ok
    assert exchange.tool_calls == [ToolCall("a", "f", "{}", 0), ToolCall("b", "g", '{"x":1}', 1)]


@pytest.mark.parametrize(
    ("said", "matched"),
    [({"stop_reason": "END"}, "END"), ({"matched_stop": "END"}, "END"), ({"stop_reason": 2}, None)],
)
def test_the_matched_stop_string_is_kept_and_a_token_id_is_not(said, matched):
    assert read(chunked(piece(0, "a", "stop", **said))).stop_sequence == matched


def test_tgis_finish_is_put_in_chats_words():
    exchange = read(chunked(piece(0, "a", "eos_token")))
    assert (exchange.finish_reason, exchange.native_finish) == ("stop", "eos_token")


def test_token_ids_are_kept_even_when_events_repeat():
    opening = data({"choices": [], "prompt_token_ids": [1, 2]})
    exchange = read(chunked(opening, *[piece(0, "a", token_ids=[7])] * 3, delta("stop")))
    assert (exchange.prompt_token_ids, exchange.token_ids) == ([1, 2], [7, 7, 7])


@pytest.mark.parametrize("in_choice", [True, False], ids=["completions", "chat"])
def test_prompt_logprobs_name_the_prompts_own_token(in_choice):
    rival, own = {"logprob": -1, "decoded_token": "x"}, {"logprob": -3, "decoded_token": "b"}
    for prompt in (
        {"prompt_logprobs": [None, {"9": own, "5": rival}]},
        {"prompt_logprobs": [None, {"5": rival, "9": own}], "prompt_token_ids": [1, 9]},
    ):
        reply = unary({"text": "c"} | prompt) if in_choice else unary({"text": "c"}, **prompt)
        rows = stored(read(reply, stream=False)).prompt_logprobs
        assert rows == [None, TokenChoice("b", -3, {"b": -3, "x": -1}, id=9)]


@pytest.mark.parametrize(
    ("first", "prompt", "own"), [(None, [None, TokenChoice("b", -1)], "c"), (-4, None, "abc")]
)
def test_an_echoed_prompts_logprobs_are_set_apart_unless_echo_was_ignored(first, prompt, own):
    logprobs = {"tokens": ["a", "b", "c"], "token_logprobs": [first, -1, -2]}
    reply = unary({"text": "abc", "logprobs": logprobs}, usage={"prompt_tokens": 2})
    exchange = read(reply, stream=False, api="completion", echo=True)
    assert exchange.prompt_logprobs == prompt
    assert "".join(row.token for row in exchange.logprobs) == own


def test_a_tokens_bytes_survive_storing_and_are_left_out_if_not_given():
    rows = [{"token": "\ufffd", "logprob": -1, "bytes": [228, 184]}, {"token": "a", "logprob": -2}]
    half, plain = stored(read(chunked(piece(0, "a", "stop", logprobs={"content": rows})))).logprobs
    assert half.bytes == b"\xe4\xb8"
    assert msgspec.json.encode(plain) == b'{"token":"a","logprob":-2.0,"top":{}}'


@pytest.mark.parametrize(
    ("value", "flagged"), [("NaN", True), ("Infinity", True), ("-Infinity", False), ("null", False)]
)
@pytest.mark.parametrize(
    "place",
    [
        {"logprobs": {"content": [{"token": "a", "logprob": "@"}]}},
        {"logprobs": {"content": [{"token": "a", "top_logprobs": [{"logprob": "@"}]}]}},
        {"logprobs": {"tokens": ["a"], "token_logprobs": ["@"]}},
        {"prompt_logprobs": [None, {"1": {"logprob": "@"}}]},
    ],
)
def test_a_nan_logprob_is_told_from_an_impossible_one_after_storing(place, value, flagged):
    event = piece(0, "a", "stop", **place).replace(b'"@"', value.encode())
    exchange = stored(read(chunked(event)))
    assert (exchange.ok, exchange.nan_logprobs) == (True, flagged)


def test_the_raw_reply_is_exact_and_kept_only_for_probes_and_failures():
    texts = [b"a", b"b", b"\\u00e9", b"\\n", b"c"]
    events = [delta(content="@").replace(b"@", text) for text in texts] * 2
    whole = [*events, delta("stop")]
    assert read(chunked(*whole)).raw_reply is None
    assert read(chunked(*whole), probe=True).raw_reply.encode() == b"".join(whole)
    assert read(chunked(*events)).raw_reply.encode() == b"".join(events)
    assert read(sized(b"<html>", 502)).raw_reply == "<html>"
    assert read(error="refused").raw_reply is None


@pytest.mark.parametrize("event", [TOKENS[1], delta(reasoning="hm")], ids=["short cut", "in full"])
def test_a_long_raw_reply_is_clipped_and_says_so(event):
    exchange = read(chunked(*[event] * 2000))
    assert exchange.raw_clipped
    assert exchange.raw_reply == (event * 2000)[:MAX_RAW_LOAD].decode(errors="ignore")
    assert not read(chunked(*[event] * 2000), probe=True).raw_clipped


@pytest.mark.parametrize("more", [1, 2 * MARGIN])
def test_clipping_a_raw_reply_leaves_no_part_of_a_secret(more):
    secrets.remember("sk-echoed-0123456789")
    body = b"x" * (MAX_RAW_LOAD - 10) + b"sk-echoed-0123456789" + b"y" * more
    assert "sk-echo" not in read(sized(body, 401)).raw_reply
