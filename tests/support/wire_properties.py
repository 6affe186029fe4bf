"""What must hold for any bytes at all. The property tests and the fuzzer share these."""

import json
from itertools import pairwise

import msgspec
from msgspec.structs import replace

from servegate._apis.apis import media_in_body, prompt_in_body, reader_for
from servegate._apis.asked import Asked, read_events, read_request
from servegate._apis.payload import Payload
from servegate._apis.prometheus import MetricsError, parse_metrics
from servegate._apis.sse import EventParser
from servegate._apis.table import BUILT_IN
from servegate._records.exchange import Exchange

HEAD = b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n"


def data(document):
    return b"data: %b\n\n" % json.dumps(document, ensure_ascii=False).encode()


def delta(finish_reason=None, **fields):
    return data({"choices": [{"index": 0, "delta": fields, "finish_reason": finish_reason}]})


def usage(output):
    return data({"choices": [], "usage": {"prompt_tokens": 3, "completion_tokens": output}})


def chunked(*chunks):
    body = b"".join(b"%x\r\n%b\r\n" % (len(chunk), chunk) for chunk in chunks)
    return HEAD + b"Transfer-Encoding: chunked\r\n\r\n" + body + b"0\r\n\r\n"


def sized(body, status=200):
    body = body if isinstance(body, bytes) else json.dumps(body).encode()
    return b"HTTP/1.1 %d X\r\nContent-Length: %d\r\n\r\n%b" % (status, len(body), body)


def until_close(*chunks):
    return HEAD + b"\r\n" + b"".join(chunks)


TOKENS = (delta(role="assistant"), delta(content="héllo"), delta(content=" 世界🙂"))
STREAM = (*TOKENS, delta("stop"), usage(2), b"data: [DONE]\n\n")
MESSAGE = {"choices": [{"message": {"content": "héllo"}, "finish_reason": "stop"}]}
METRICS = (
    b'# HELP a_total x\n# TYPE a_total counter\na_total{m="x\\"y",le="+Inf"} 1.5e3 17\nb NaN\n'
)
READINGS = (
    *((api, stream) for api in ("chat", "responses", "messages") for stream in (True, False)),
    ("transcription", False),
    ("embedding", False),
)
SEEDS = (
    chunked(*STREAM),
    until_close(*STREAM),
    chunked(*(delta(content=letter) for letter in "abcd"), delta("length")),
    chunked(*TOKENS, data({"error": {"message": "no"}})),
    chunked(TOKENS[1], b"event: error\r\ndata: no\r\n\r\n"),
    sized(MESSAGE),
    sized({"text": "one"}),
    sized({"object": "error", "message": "no"}, 400),
    b"HTTP/1.1 100 Continue\r\n\r\n" + sized(MESSAGE),
    b"".join(STREAM),
    b"".join(delta(content=letter) for letter in "abcd") + delta("length"),
    METRICS,
    b'{"messages":[{"content":[{"type":"image_url","image_url":{"url":"data:a;base64,AA=="}}]}]}',
)


def read(*pieces, error=None, stream=True, api="chat", allow_empty=False, probe=False, **asked):
    """The exchange for a reply that comes in `pieces`, each bytes or (seconds, bytes)."""
    asked = Asked(api=api, stream=stream, **asked)
    payload = Payload(path="", body=b"", asked=asked, allow_empty=allow_empty)
    reply = reader_for(payload, probe=probe)
    for piece in pieces:
        now, piece = piece if isinstance(piece, tuple) else (0.0, piece)
        if not reply.over:
            reply.feed(piece, now)
    reply.closed(error)
    exchange = Exchange(phase="probe", ok=False)
    reply.conclude(exchange, 0.0)
    return exchange


def same(one, other):
    """Whether two readings agree. A failure ends the raw reply with the read that showed it."""
    shorter, longer = sorted((e.raw_reply or "" for e in (one, other)), key=len)
    if not longer.startswith(shorter.rstrip("\ufffd")) or (one.ok and shorter != longer):
        return False
    unraw = {"raw_reply": None, "raw_clipped": False}
    return replace(one, **unraw) == replace(other, **unraw)


def events(*pieces):
    parser = EventParser()
    return [event for piece in pieces for event in parser.feed(piece)]


def check_any_bytes(raw, cuts):
    """Nothing raises, the split makes no difference, and a success has what a success needs."""
    edges = [0, *sorted(cut % (len(raw) + 1) for cut in cuts), len(raw)]
    pieces = [raw[a:b] for a, b in pairwise(edges)]
    assert events(*pieces) == events(raw)
    # One event to a read takes the reader's short cuts; all in one read takes none.
    each = [event + b"\n\n" for event in raw.split(b"\n\n")]
    assert same(read(until_close(), *each, probe=True), read(until_close(*each), probe=True))
    for api, stream in READINGS:
        for head in (b"", until_close()):
            whole = read(head + raw, api=api, stream=stream, probe=True)
            assert same(read(head, *pieces, api=api, stream=stream, probe=True), whole)
            assert whole.ok == (whole.error is None)
            if whole.ok:
                assert whole.status == 200
                for choice in [] if whole.embeddings else whole.all_choices:
                    assert choice.finish_reason or api == "transcription"
                    assert choice.text or choice.reasoning or choice.tool_calls
            read_events(whole.raw_reply)
            assert msgspec.json.decode(msgspec.json.encode(whole), type=Exchange) == whole
    for content_type in ("application/json", "multipart/form-data; boundary=a"):
        media_in_body(content_type, raw)
        prompt_in_body(content_type, raw)
        for api, endpoint in BUILT_IN.items():
            assert read_request(endpoint.path, content_type, raw).api == api
    try:
        metrics = parse_metrics(raw)
    except MetricsError:
        return
    assert all(metrics.total(sample.name) is not None for sample in metrics.samples)
