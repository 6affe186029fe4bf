"""The blocking client, over real sockets on loopback."""

import asyncio
import gc
import json
import os
import pickle
import signal
import ssl

import pytest
import trustme

from servegate._apis.table import BUILT_IN
from servegate._records.errors import UsageError
from servegate._records.request import Media, RawRequest
from servegate._traffic.client.client import Client
from servegate._traffic.client.target import base_url
from servegate._traffic.client.tokenize import token_counter
from support.api_samples import MESSAGE
from support.loads import Load, Numbered, ask, send, target
from support.mock_server import MockServer


@pytest.mark.parametrize("prefix", ["", "/team/llm"])
def test_every_way_of_typing_a_url_works_without_health(prefix):
    with MockServer(prefix=prefix, routes={"/health": (404, "")}) as server:
        for ending in ("", "/", "/v1", "/v1/", "/v1/chat/completions"):
            for url in (server.url, server.url.removeprefix("http://")):
                assert Client(target(url + ending)).send(ask()).ok


@pytest.mark.parametrize(
    "url",
    ["", "ftp://a", "http://", "http://a:b", "http://a b", "http://[", "u:hunter2@a", "a?b=c"],
)
def test_a_bad_url_is_refused(url):
    with pytest.raises(UsageError, match="cannot use the URL") as refusal:
        base_url(url)
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize("api", ["chat", "completion"])
@pytest.mark.parametrize("stream", [True, False])
def test_a_server_that_stops_early_is_counted_as_it_says(api, stream):
    with MockServer(answer="1 2 3 4 5 6 7") as server:
        exchange = send(server, ask(api=api, stream=stream, max_tokens=128))
    assert (exchange.ok, exchange.text, exchange.output_tokens) == (True, "1 2 3 4 5 6 7", 7)
    assert (exchange.ttft_ms is not None) == stream


def test_a_transcription_uploads_its_file():
    sound = Media("audio", "audio/wav", bytes(range(256)))
    with MockServer(answer="four two") as server:
        assert send(server, ask(sound, api="transcription")).text == "four two"
    assert server.requests[0].media[0]["data"] == sound.data
    assert server.requests[0].json["model"] == "mock"


def test_a_reset_is_reported_and_not_retried():
    with MockServer(fault="reset") as server:
        assert send(server).error_kind == "truncated"
    assert len(server.requests) == 1
    assert send(server).error_kind == "connect"


def test_a_megabyte_event_is_parsed():
    with MockServer(answer="é" * (1 << 19)) as server:
        assert len(send(server).text) == 1 << 19


def test_a_stream_left_open_after_done_ends(monkeypatch):
    def script(seen, wire):
        wire.delta("stop", content="a")
        wire.event("[DONE]")
        wire.sleep(60)

    monkeypatch.setattr("servegate._traffic.client.pool._LINGER", 0.01)
    with MockServer(script=script) as server:
        assert send(server).ok


def test_the_key_and_headers_are_sent_and_cannot_split_a_request():
    with MockServer(api_key="sk-right-key") as server:
        assert send(server, api_key="sk-right-key\n", headers={"X-Team": "a"}).ok
        assert send(server, api_key="sk-wrong-key").error == "HTTP 401: Unauthorized"
        with pytest.raises(UsageError, match="X-Team"):
            send(server, headers={"X-Team": "a\r\nX-Other: b"})
    assert server.requests[0].headers["x-team"] == "a"
    assert "sk-right-key" not in repr(target(server.url, api_key="sk-right-key"))


def test_https_checks_the_certificate_and_can_show_its_own(tmp_path):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.configure_trust(context)
    authority.cert_pem.write_to_path(ca_file := tmp_path / "ca.pem")
    ours = authority.issue_cert("client.test").private_key_and_cert_chain_pem
    ours.write_to_path(cert := tmp_path / "client.pem")
    with MockServer(tls=context) as server:
        assert send(server, ca_file=ca_file).ok
        assert "TLS" in send(server).error
        context.verify_mode = ssl.CERT_REQUIRED
        assert not send(server, ca_file=ca_file).ok
        assert send(server, ca_file=ca_file, client_cert=cert).ok
        with pytest.raises(UsageError, match="cannot load the CA file"):
            send(server, ca_file=tmp_path / "missing.pem")


def test_the_watch_ends_requests_in_flight_with_its_reason():
    with MockServer(fault="hang") as server:
        client = Client(target(server.url), watch=lambda: "it died" if server.requests else None)
        exchanges = client.send_all([ask()] * 3, concurrency=2)
    assert [(e.error_kind, e.error) for e in exchanges] == [("cancelled", "it died")] * 3


def test_an_interrupted_batch_logs_no_traceback(caplog):
    def interrupt(seen):
        os.kill(os.getpid(), signal.SIGINT)
        return "hang"

    with MockServer(fault=interrupt) as server, pytest.raises(KeyboardInterrupt):
        Client(target(server.url)).send_at([(0, ask()), (60, ask())])
    gc.collect()
    assert not caplog.records


def test_send_all_keeps_order_and_records_each():
    bodies = []
    with MockServer(answer=lambda seen: seen.text) as server:
        client = Client(target(server.url), record=lambda exchange, body: bodies.append(body))
        exchanges = client.send_all([ask(str(n)) for n in range(9)], concurrency=4)
    assert [exchange.text for exchange in exchanges] == list("012345678")
    assert sorted(bodies) == sorted(seen.body for seen in server.requests)


def test_abandon_hangs_up_at_the_first_token():
    with MockServer(gap=60) as server:
        exchange = Client(target(server.url)).abandon(ask())
    assert (exchange.error_kind, exchange.text) == ("cancelled", "the")


def test_get_works_inside_a_running_loop_and_never_raises():
    async def fetch(path):
        return Client(target(server.url)).get(path)

    with MockServer() as server:
        assert asyncio.run(fetch("/v1/models")).json()["data"][0]["id"] == "mock"
        assert asyncio.run(fetch("/nothing")).status == 404
    assert "Connection refused" in asyncio.run(fetch("/")).error


def test_tokens_are_counted_by_the_server_if_it_can():
    with MockServer(tokenize=True) as server:
        client = Client(target(server.url))
        assert pickle.loads(pickle.dumps(token_counter(client, None)))("a b c d") == 4
        server.tokenize = False
        assert token_counter(client, None) is None


def test_tokens_are_counted_by_a_tokenizer_file(tmp_path):
    model = '{"type": "WordLevel", "vocab": {"a": 0}, "unk_token": "a"}'
    file = tmp_path / "tokenizer.json"
    file.write_text(
        f'{{"version": "1.0", "pre_tokenizer": {{"type": "Whitespace"}}, "model": {model}}}'
    )
    with MockServer() as server:
        assert token_counter(Client(target(server.url)), str(tmp_path))("a b c") == 3
        with pytest.raises(UsageError, match="cannot load the tokenizer"):
            token_counter(Client(target(server.url)), str(tmp_path / "missing"))


@pytest.mark.parametrize("path", [endpoint.path for endpoint in BUILT_IN.values()])
def test_a_url_may_end_in_any_apis_path(path):
    assert base_url(f"http://127.0.0.1:9/team{path}") == "http://127.0.0.1:9/team"


def test_only_messages_gets_its_version_and_key_headers_and_the_users_own_win():
    with MockServer(routes={"/v1/messages": (200, MESSAGE)}) as server:
        request = ask(api="messages", stream=False)
        exchange = send(server, request, api_key="sk-right-key")
        send(server, api_key="sk-right-key")
        send(server, request, headers={"Anthropic-Version": "2099-01-01"})
    assert (exchange.ok, exchange.api, exchange.text) == (True, "messages", "héllo you")
    sent = [
        (s.headers.get("anthropic-version"), s.headers.get("x-api-key")) for s in server.everything
    ]
    assert sent == [("2023-06-01", "sk-right-key"), (None, None), ("2099-01-01", None)]


RAW = RawRequest("/v1/completions", b'{ "prompt":"a",  "stream": true, "max_tokens": 2 }', item="q")


def test_a_raw_request_is_sent_byte_for_byte_beside_ordinary_ones():
    with MockServer() as server:
        raw, plain = Client(target(server.url)).send_all([RAW, ask()], concurrency=1)
    assert server.requests[0].body == RAW.body
    assert (raw.api, raw.text, raw.max_tokens, raw.item) == ("completion", "the quick", 2, "q")
    assert raw.raw_reply.endswith("data: [DONE]\n\n")
    assert plain.ok


def test_a_load_of_raw_requests_keeps_the_raw_reply_of_failures_alone():
    class Recorded(Numbered):
        def request(self, index):
            return RAW

    with MockServer(fault=lambda seen: "error_frame" if seen.number == 1 else None) as server:
        load = Load(server.url, Recorded(turns=3), warmup=0, requests=3, turns=3)
    assert [seen.body for seen in server.requests] == [RAW.body] * 3
    assert [e.raw_reply is None for e in load.records] == [True, False, True]
    assert "the mock engine failed" in load.records[1].raw_reply


def test_a_page_that_fails_says_in_what_way():
    with MockServer() as server:
        client = Client(target(server.url))
        missing = client.get("/missing")
    assert (missing.status, missing.error_kind) == (404, None)
    assert client.get("/missing").error_kind == "connect"


@pytest.mark.parametrize("reply", [{"tokens": [1, 2]}, {"message": "done"}, MESSAGE])
def test_an_unknown_path_is_raw_and_not_read_as_chat(reply):
    body = b'{"messages": [], "stream": true, "max_tokens": 2}'
    with MockServer(routes={"/other": (200, reply), "/broken": (500, {"error": "no"})}) as server:
        raw, broken = (send(server, RawRequest(path, body)) for path in ("/other", "/broken"))
    assert (raw.ok, raw.text, raw.max_tokens) == (True, "", None)
    assert json.loads(raw.raw_reply) == reply
    assert (broken.error_kind, broken.error) == ("http", "HTTP 500: no")
