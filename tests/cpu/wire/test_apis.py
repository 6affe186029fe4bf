"""Replies of every API become the same record."""

import base64
import json
import random
import struct

import pytest

from servegate._apis.asked import read_events
from servegate._records.exchange import ToolCall
from support.api_samples import (
    CALLS,
    EMBEDDINGS,
    MESSAGE,
    MESSAGE_EVENTS,
    RESPONSE,
    RESPONSE_EVENTS,
    STREAMS,
    UNARY,
    named,
)
from support.wire_properties import check_any_bytes, chunked, data, read, sized, until_close

each_api = pytest.mark.parametrize("api", UNARY)


@each_api
@pytest.mark.parametrize("stream", [True, False])
def test_one_answer_reads_the_same_on_every_api(api, stream):
    e = read(chunked(*STREAMS[api]) if stream else sized(UNARY[api]), api=api, stream=stream)
    assert (e.error, e.text, e.reasoning, e.tool_calls) == (None, "héllo you", "hm", CALLS)
    assert (e.finish_reason, e.choices) == ("tool_calls", [])
    assert (e.prompt_tokens, e.cached_tokens, e.output_tokens) == (10, 4, 5)
    status = "completed/response.completed" if stream else "completed"
    assert (
        e.native_finish == {"chat": "tool_calls", "responses": status, "messages": "tool_use"}[api]
    )


@pytest.mark.parametrize(("api", "first"), [("chat", 0), ("responses", 1), ("messages", 2)])
def test_the_first_token_is_the_first_output_and_not_the_first_event(api, first):
    timed = [(number + 1, event) for number, event in enumerate(STREAMS[api])]
    assert read(until_close(), *timed, api=api).ttft_ms == (first + 1) * 1000


@pytest.mark.parametrize(("api", "ending"), [("chat", 3), ("responses", 1), ("messages", 2)])
def test_a_stream_cut_anywhere_before_its_finish_is_truncated(api, ending):
    events = STREAMS[api]
    for count in range(1, len(events) - ending + 1):
        assert read(chunked(*events[:count]), api=api).error_kind == "truncated"
        assert read(chunked(*events[:count])[:-8], api=api).error_kind == "truncated"


@each_api
@pytest.mark.parametrize(
    "error",
    [
        *named([{"type": "error", "error": {"type": "api_error", "message": "out of memory"}}]),
        data({"type": "error", "code": None, "message": "out of memory"}),
        data({"error": {"message": "out of memory"}}),
    ],
)
def test_an_error_event_or_body_fails_on_every_api(api, error):
    streamed = read(chunked(*STREAMS[api][:3], error, *STREAMS[api][3:]), api=api)
    unary = read(sized(error.partition(b"data: ")[2]), api=api, stream=False)
    for exchange in (streamed, unary):
        assert exchange.error == "error under HTTP 200: out of memory"


@pytest.mark.parametrize("api", [*UNARY, "embedding"])
def test_an_empty_object_is_no_answer(api):
    assert read(sized({}), api=api, stream=False, allow_empty=True).error_kind == "empty"


def last(kind, **fields):
    event = {"type": f"response.{kind}", "response": RESPONSE | fields}
    return read(chunked(*named([*RESPONSE_EVENTS[:4], event])), api="responses")


@pytest.mark.parametrize("kind", ["incomplete", "completed"])
def test_a_cut_response_says_length_and_shows_which_event_ended_it(kind):
    cut = last(kind, status="incomplete", incomplete_details={"reason": "max_output_tokens"})
    assert (cut.ok, cut.finish_reason) == (True, "length")
    assert cut.native_finish == f"incomplete/response.{kind}"


def test_a_response_that_failed_or_is_unfinished_fails():
    assert "no KV" in last("failed", status="failed", error={"message": "no KV"}).error
    assert last("completed", status="cancelled").error_kind == "server"
    running = read(sized(RESPONSE | {"status": "in_progress"}), api="responses", stream=False)
    assert running.error_kind == "truncated"


@pytest.mark.parametrize("dropped", ["output_index", "item_id"])
def test_a_responses_call_is_followed_by_its_id_or_its_place(dropped):
    events = [{k: v for k, v in event.items() if k != dropped} for event in RESPONSE_EVENTS]
    assert read(chunked(*named(events)), api="responses").tool_calls == CALLS


def test_two_responses_calls_in_one_place_stay_two():
    events = [event | {"output_index": 0} for event in RESPONSE_EVENTS]
    assert read(chunked(*named(events)), api="responses").tool_calls == CALLS


@pytest.mark.parametrize(
    ("native", "finish"),
    [("end_turn", "stop"), ("stop_sequence", "stop"), ("max_tokens", "length"), ("refusal",) * 2],
)
def test_a_messages_stop_reason_is_put_in_chats_words(native, finish):
    end = {"stop_reason": native, "stop_sequence": "END"}
    events = [*MESSAGE_EVENTS[:8], {"type": "ping"}, {"type": "message_delta", "delta": end}]
    unary = read(sized(MESSAGE | end), api="messages", stream=False)
    for e in (unary, read(chunked(*named(events)), api="messages")):
        assert e.ok
        assert (e.finish_reason, e.native_finish, e.stop_sequence) == (finish, native, "END")


def test_a_cut_call_keeps_its_broken_arguments():
    end = {"type": "message_delta", "delta": {"stop_reason": "max_tokens"}}
    cut = read(chunked(*named([*MESSAGE_EVENTS[:10], end])), api="messages")
    assert (cut.finish_reason, cut.tool_calls) == ("length", [ToolCall("c1", "add", '{"a":', 0)])


def embedded(*rows, inputs=2):
    rows = [{"index": index, "embedding": vector} for index, vector in rows]
    return read(sized(EMBEDDINGS | {"data": rows}), api="embedding", stream=False, inputs=inputs)


def packed(*numbers):
    return base64.b64encode(struct.pack(f"<{len(numbers)}f", *numbers)).decode()


def test_embeddings_are_ordered_by_index_as_numbers_or_base64():
    plain = read(sized(EMBEDDINGS), api="embedding", stream=False, inputs=2)
    for e in (plain, embedded((1, packed(0.25, 2)), (0, packed(0.5, -1)))):
        assert (e.ok, e.embeddings, e.prompt_tokens) == (True, [[0.5, -1], [0.25, 2]], 3)


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        ([(0, [1])], "1 embeddings came for 2 inputs"),
        ([(0, [1]), (0, [2])], "not numbered from 0"),
        ([(0, [1]), (1, [])], "empty"),
        ([(0, [1]), (1, "AAA=")], "2 bytes"),
        ([(0, [1]), (1, "not base64")], "not the API's JSON"),
        *(
            ([(0, [1]), (1, bad)], "embedding 1 has values that are NaN")
            for bad in ([float("nan")], [float("-inf")], [None], packed(float("nan")))
        ),
    ],
)
def test_embeddings_that_cannot_be_used_fail(rows, words):
    assert words in embedded(*rows).error


@each_api
def test_the_events_of_a_raw_reply_are_read_back(api):
    raw = read(chunked(*STREAMS[api]), api=api, probe=True).raw_reply
    assert raw.encode() == b"".join(STREAMS[api])
    events = read_events(raw)
    sent = {"responses": RESPONSE_EVENTS, "messages": MESSAGE_EVENTS}.get(api)
    assert events == [(e["type"], e) for e in sent] if sent else events[-1] == ("", "[DONE]")
    assert read_events(json.dumps(UNARY[api])) == read_events(None) == []


@pytest.mark.parametrize(
    "documents", [RESPONSE_EVENTS, MESSAGE_EVENTS, *([d] for d in (*UNARY.values(), EMBEDDINGS))]
)
def test_no_value_of_the_wrong_kind_raises(documents):
    rng = random.Random(0)

    def spoil(value):
        if rng.random() < 0.03:
            return rng.choice([None, 1, -1, "x", [], {}, [{}], float("nan"), True])
        if isinstance(value, dict):
            return {key: spoil(item) for key, item in value.items()}
        return [spoil(item) for item in value] if isinstance(value, list) else value

    for _ in range(40):
        events = [data(spoil(document)) for document in documents]
        check_any_bytes(b"".join(events) if events[1:] else events[0][6:], [rng.randrange(999)])
