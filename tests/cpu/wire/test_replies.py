"""Replies as bytes with made-up arrival times: no socket and no clock."""

import pytest

from servegate._apis import http
from servegate._apis.sse import MAX_EVENT
from servegate._system import secrets
from support.wire_properties import (
    HEAD,
    MESSAGE,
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

DONE = STREAM[-1]
ERRORS = {
    "vllm": data({"error": {"message": "out of memory", "type": "Internal", "code": 500}}),
    "transformers": data({"error": "out of memory"}),
    "tgi": data({"error": "out of memory", "error_type": "generation"}),
    "sglang": data({"object": "error", "message": "out of memory", "code": 500}),
    "older llama.cpp": b'error: {"code":500,"message":"out of memory"}\n\n',
    "named event": b"event: error\ndata: out of memory\n\n",
    "bare JSON": b'{"error": {"message": "out of memory"}}\n',
    "beside choices": data({"choices": [], "error": {"message": "out of memory"}}),
    "unknown shape": data({"error": {"reason": "out of memory"}}),
    "finish reason": data({"choices": [{"finish_reason": "abort", "why": "out of memory"}]}),
}


def timed(*pieces):
    return read(until_close(), *pieces)


@pytest.mark.parametrize("error", ERRORS.values(), ids=ERRORS)
@pytest.mark.parametrize("before", [(), TOKENS, STREAM[:-1], STREAM], ids=len)
def test_an_error_under_200_fails_wherever_it_comes(error, before):
    exchange = read(chunked(*before, error, delta("stop"), DONE))
    assert (exchange.ok, exchange.error_kind) == (False, "server")
    assert "out of memory" in exchange.error
    assert exchange.text == ("héllo 世界🙂" if before else "")


def test_an_error_cut_off_by_a_reset_is_still_quoted():
    exchange = read(until_close(*TOKENS, b'data: {"error": "out of memory"}'), error="reset")
    assert "out of memory" in exchange.error


@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize("status", [200, 400, 503])
@pytest.mark.parametrize(
    "body",
    [
        {"error": {"message": "no such model"}},
        {"error": "no such model"},
        {"object": "error", "message": "no such model"},
        {"detail": [{"msg": "no such model"}]},
        b"<html>no such model</html>",
    ],
)
def test_an_error_body_fails_in_the_servers_words(body, status, stream):
    exchange = read(sized(body, status), stream=stream)
    assert (exchange.ok, exchange.status) == (False, status)
    assert "no such model" in exchange.error


def test_a_secret_echoed_at_the_cut_leaves_no_part():
    secrets.remember("sk-echoed-0123456789")
    error = read(sized(b"x" * 7990 + b"sk-echoed-0123456789" + b"y" * 99, 401)).error
    assert "sk-echo" not in error
    assert len(error) < 8100


def answer(content, finish_reason="stop", **more):
    return sized({"choices": [{"message": {"content": content}, "finish_reason": finish_reason}]})


@pytest.mark.parametrize(
    "reply",
    [sized({"choices": []}), sized({}), sized(b""), answer(""), answer(None), answer(" \n")],
)
def test_an_empty_unary_reply_fails(reply):
    assert read(reply, stream=False).error_kind == "empty"


def test_counted_tokens_without_text_fail_and_say_what_to_try():
    reply = chunked(delta(content=""), delta("length"), usage(8), DONE)
    assert read(reply).error_kind == "empty"
    assert "skip_special_tokens" in read(reply).error
    assert read(reply, allow_empty=True).ok


def test_allowing_an_empty_answer_does_not_allow_no_answer():
    assert not read(sized({"choices": []}), stream=False, allow_empty=True).ok
    assert not read(chunked(DONE), allow_empty=True).ok


def test_white_space_cut_off_by_the_limit_is_output():
    assert read(answer(" ", "length"), stream=False).ok


@pytest.mark.parametrize(
    ("reply", "error"),
    [
        (chunked(*TOKENS), None),
        (chunked(*TOKENS, DONE), None),
        (chunked(*TOKENS, delta("")), None),
        (until_close(*TOKENS), None),
        (until_close(*TOKENS), "Connection reset by peer"),
        (until_close(*TOKENS, delta("stop")[:-1]), None),
        (chunked(*TOKENS, delta("stop"))[:-5], None),
    ],
)
def test_a_stream_that_stops_short_is_truncated_and_keeps_its_text(reply, error):
    exchange = read(reply, error=error)
    assert (exchange.error_kind, exchange.text) == ("truncated", "héllo 世界🙂")


def test_a_sized_body_that_stops_short_is_truncated():
    assert read(sized(MESSAGE)[:-1], stream=False).error_kind == "truncated"


def test_done_is_optional_and_nothing_after_it_is_needed():
    assert read(chunked(*STREAM[:-1])).ok
    assert read(chunked(*STREAM)[:-5], error="reset").ok


def test_a_role_chunk_is_not_the_first_token():
    exchange = timed(
        (0.005, delta(role="assistant", content="")), (0.3, delta("stop", content="a"))
    )
    assert exchange.ttft_ms == 300


@pytest.mark.parametrize("field", ["reasoning", "reasoning_content"])
@pytest.mark.parametrize("content", ["B", ""])
def test_reasoning_is_timed_and_completes_but_is_not_the_answer(field, content):
    exchange = timed((0.1, delta(**{field: "hm"})), (0.4, delta("length", content=content)))
    assert (exchange.ok, exchange.ttft_ms) == (True, 100)
    assert (exchange.reasoning, exchange.text) == ("hm", content)


def test_tokens_are_counted_by_usage_and_not_by_chunks():
    chunks = [(0.1 + 0.095 * i, delta(content="a b c d ")) for i in range(5)]
    exchange = timed(*chunks, (0.48, delta("length") + usage(20)))
    assert (exchange.output_tokens, exchange.chunks) == (20, 5)
    assert (exchange.tpot_ms, exchange.gaps_ms) == (20, [95] * 4)


def test_one_chunk_has_no_time_per_token():
    exchange = timed((0.1, delta(content="a b c")), (0.2, delta("stop") + usage(20)))
    assert (exchange.output_tokens, exchange.tpot_ms, exchange.gaps_ms) == (20, None, None)
    assert timed((0.1, b"".join(STREAM))).tpot_ms is None


def test_hidden_tokens_at_the_end_do_not_flatter_time_per_token():
    pieces = (0.1, delta(content="a")), (0.2, delta(content="b")), (0.5, delta("length") + usage(5))
    assert timed(*pieces).tpot_ms == 100


def test_no_usage_is_unknown():
    exchange = read(chunked(*TOKENS, delta("stop")))
    assert (exchange.ok, exchange.output_tokens, exchange.tpot_ms) == (True, None, None)


@pytest.mark.parametrize(
    "rewrite",
    [
        lambda s: s.replace(b"\n", b"\r\n"),
        lambda s: s.replace(b"\n", b"\r"),
        lambda s: s.replace(b"data: ", b"data:"),
        lambda s: b"\xef\xbb\xbf" + s[len(TOKENS[0]) :],
        lambda s: s.replace(b"data: ", b": ping\nid: 7\nretry: 5\nevent: message\nx\ndata: "),
        lambda s: s.replace(b'"choices": ', b'"choices":\ndata: '),
        lambda s: s.replace(b"\n\n", b"\n\n\n:\n\ndata:\n\nevent: ping\ndata: 1\n\n"),
    ],
)
def test_whatever_sse_allows_reads_the_same_split_anywhere(rewrite):
    plain, reply = read(chunked(*STREAM)), until_close(rewrite(b"".join(STREAM)))
    assert (plain.ok, plain.text) == (True, "héllo 世界🙂")
    for cut in range(len(reply)):
        assert read(reply[:cut], reply[cut:]) == plain


def test_every_framing_reads_the_same_byte_by_byte():
    early = b"HTTP/1.1 103 Early Hints\r\nContent-Length: 0\r\n\r\n" + chunked(*STREAM)
    for reply in (chunked(*STREAM), sized(b"".join(STREAM)), until_close(*STREAM), early):
        assert read(*(bytes([byte]) for byte in reply)) == read(chunked(*STREAM))


def test_half_a_character_and_an_infinite_logprob_are_no_failure():
    odd = b'data: {"choices":[{"delta":{"content":"a\\ud83d\xff"},"logprobs":{"content":'
    odd += (
        b'[{"token":"a","logprob":-Infinity,"top_logprobs":[{"token":"b","logprob":-1}]}]}}]}\n\n'
    )
    exchange = read(chunked(odd, delta("stop")))
    assert (exchange.ok, exchange.text) == (True, "a?\ufffd")
    assert (exchange.logprobs[0].logprob, exchange.logprobs[0].top) == (-9999, {"b": -1})


def test_completions_and_transcriptions():
    logprobs = {"tokens": ["a"], "token_logprobs": [-0.5], "top_logprobs": [{"a": -0.5}]}
    reply = sized({"choices": [{"text": "a", "finish_reason": "length", "logprobs": logprobs}]})
    assert read(reply, stream=False, api="completion").logprobs[0].top == {"a": -0.5}
    heard = sized({"text": " 42", "usage": {"type": "duration", "seconds": 1}})
    exchange = read(heard, stream=False, api="transcription")
    assert (exchange.ok, exchange.text, exchange.output_tokens) == (True, " 42", None)
    assert read(sized({"text": ""}), stream=False, api="transcription").error_kind == "empty"


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        (b"SSH-2.0-OpenSSH\r\n", "not valid HTTP"),
        (chunked(TOKENS[1], b"data: {oops\n\n", *STREAM), "{oops"),
        (chunked(*TOKENS, delta("stop"), usage(-1)), "completion_tokens"),
        (chunked(b"data: " + b"[" * 100_000 + b"\n\n"), "not the API's JSON"),
        (sized(MESSAGE), "asked for a stream"),
        (HEAD + b"Content-Encoding: gzip\r\n\r\n", "compressed"),
        (HEAD + b"X: " + b"a" * http.MAX_HEAD, "limit of 64 KiB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_not_the_api_is_refused_clearly(reply, words):
    exchange = read(reply)
    assert exchange.error_kind == "protocol"
    assert words in exchange.error


def test_events_and_replies_have_size_limits(monkeypatch):
    endless = [b"a" * (1 << 20)] * (MAX_EVENT >> 20)
    assert "limit of 16 MiB" in read(until_close(b"data: "), *endless).error
    monkeypatch.setattr(http, "MAX_REPLY", 2 << 20)
    assert "limit of 2 MiB" in read(until_close(), *endless, stream=False).error


def test_a_redirect_is_named_and_not_followed():
    reply = b"HTTP/1.1 307 X\r\nLocation: /elsewhere\r\nContent-Length: 0\r\n\r\n"
    assert "redirect to /elsewhere" in read(reply).error
