import socket
import ssl

import pytest
import trustme

from servegate._records.errors import RunnerError
from servegate._records.exchange import Exchange
from servegate._servers.ports import free_port
from servegate._servers.ready import refuse_misdirected
from servegate._traffic.client.pool import Pool
from support.launching import serving
from support.mock_server import MockServer


def models(*names, **fields):
    return 200, {"data": [{"id": name, **fields} for name in names]}


@pytest.mark.parametrize(
    ("routes", "engine", "version", "capacity"),
    [
        (
            {
                "/v1/models": models("m", owned_by="vllm"),
                "/version": (200, {"version": "0.32.0"}),
                "/metrics": (200, 'vllm:cache_config_info{kv_cache_size_tokens="2048"} 1\n'),
            },
            "vllm",
            "0.32.0",
            2048,
        ),
        (
            {
                "/v1/models": models("m", owned_by="sglang"),
                "/server_info": (200, {"version": "0.5", "max_total_num_tokens": 9, "key": "k"}),
            },
            "sglang",
            "0.5",
            9,
        ),
        (
            {
                "/info": (200, {"router": "text-generation-router", "version": "3.3.7"}),
            },
            "tgi",
            "3.3.7",
            None,
        ),
        ({"/openapi.json": (200, {"paths": {"/load_model": {}}})}, "transformers", None, None),
        (
            {
                "/metrics": (200, 'vllm:cache_config_info{kv_cache_size_tokens="None"} 1\n'),
                "/version": (200, ["odd"]),
            },
            "vllm",
            None,
            None,
        ),
        ({"/v1/models": (200, "<html>")}, "openai", None, None),
    ],
)
def test_the_engine_is_detected(tmp_path, routes, engine, version, capacity):
    routes = {"/v1/models": models("m"), "/metrics": (404, "")} | routes
    with MockServer(routes=routes) as mock, serving(tmp_path, url=mock.url) as live:
        found = live.describe()
    assert (found.engine, found.version, found.kv_cache_tokens) == (engine, version, capacity)
    assert not live.managed
    assert live.unready is None
    assert [seen.method for seen in mock.requests].count("POST") == 1


def test_the_first_listed_model_is_taken_with_a_note(tmp_path):
    routes = {"/v1/models": models("one", "two")}
    with MockServer(routes=routes) as mock, serving(tmp_path, url=f"{mock.url}/v1/") as live:
        assert live.target.model == "one"
        assert "lists 2 models" in live.notes[0]


def test_a_server_needs_no_list_of_models(tmp_path):
    routes = {"/v1/models": (404, "")}
    with MockServer(routes=routes) as mock, serving(tmp_path, url=mock.url) as live:
        assert live.unready is None


def test_a_closed_port_is_the_runners_fault(tmp_path):
    with (
        pytest.raises(RunnerError, match=r"cannot connect.*is running"),
        serving(tmp_path, url=f"127.0.0.1:{free_port()}"),
    ):
        pass


@pytest.mark.parametrize(
    ("routes", "status", "body", "advice"),
    [
        ({}, 401, "no", "api_key_env"),
        ({}, 403, "no", "api_key_env"),
        ({}, 308, "moved", "final URL"),
        ({}, 404, "The model `other` does not exist", "--model, of which it lists mock"),
        ({"/v1/models": (404, "")}, 404, "Not Found", "Check the URL"),
    ],
)
def test_a_misdirected_request_gets_advice(tmp_path, routes, status, body, advice):
    def refuse(seen, wire):
        wire.reply(status, {"error": {"message": body}})

    with (
        MockServer(script=refuse, routes=routes) as mock,
        pytest.raises(RunnerError, match=advice),
        serving(tmp_path, url=mock.url, model="other"),
    ):
        pass


@pytest.mark.parametrize("fault", ["http_500", "error_frame", "truncate", "hang"])
def test_a_server_that_fails_its_first_request_is_unready(tmp_path, fault):
    timeout = 0.2 if fault == "hang" else 30
    with (
        MockServer(fault=fault) as mock,
        serving(tmp_path, url=mock.url, timeout=timeout) as live,
    ):
        assert live.unready.error
        assert b"Say hello" in live.unready_body


def test_a_model_with_no_chat_template_is_ready_by_a_completion(tmp_path):
    def only_completions(seen, wire):
        if "chat" in seen.path:
            wire.reply(400, {"error": {"message": "no chat template"}})
        else:
            wire.event({"choices": [{"text": "hi", "finish_reason": "stop"}]})
            wire.end()

    with MockServer(script=only_completions) as mock, serving(tmp_path, url=mock.url) as live:
        assert live.unready is None


@pytest.mark.parametrize("strict", [False, True])
def test_an_unknown_server_gets_ignore_eos_unless_it_refuses(tmp_path, strict):
    def answer(seen, wire):
        refused = strict and "ignore_eos" in seen.json
        return refused and wire.reply(422, {"detail": "Unexpected fields"})

    with MockServer(script=answer) as mock, serving(tmp_path, url=mock.url) as live:
        assert live.unready is None
        assert live.target.engine.dialect.ignore_eos is not strict


def test_a_speech_model_is_ready_by_a_transcription(tmp_path):
    with MockServer() as mock, serving(tmp_path, url=mock.url, modalities=["transcription"]):
        posts = [seen.path for seen in mock.requests if seen.method == "POST"]
    assert posts == ["/v1/audio/transcriptions"]


def test_the_key_comes_from_the_environment(tmp_path, monkeypatch):
    monkeypatch.setenv("MY_PASS", "sesame-7f3a")
    with (
        MockServer(api_key="sesame-7f3a") as mock,
        serving(tmp_path, url=mock.url, api_key_env="MY_PASS") as live,
    ):
        assert live.unready is None
        assert "sesame" not in repr(live)


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_a_refused_connection_is_named_whatever_the_host_is_called(tmp_path, monkeypatch, scheme):
    def on_loopback(pool, target, **options):
        start(pool, target, **options)
        pool.host = "127.0.0.1"

    # The name is never looked up.
    start, look_up = Pool.__init__, socket.getaddrinfo
    monkeypatch.setattr(Pool, "__init__", on_loopback)
    monkeypatch.setattr(socket, "getaddrinfo", lambda _, *a, **k: look_up("127.0.0.1", *a, **k))
    monkeypatch.setattr("servegate._servers.ready._PAUSE_SECONDS", 0)
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        url = f"{scheme}://ssl-tls-certificate.localhost:{unheard.getsockname()[1]}"
        advice = "refused. Check the URL, and that the server is running"
        with pytest.raises(RunnerError, match=advice), serving(tmp_path, url=url):
            pass


def test_a_models_name_does_not_make_a_refusal_one_of_the_model(tmp_path):
    refusal = (400, {"error": "the model unknown-7b has too short a context"})
    routes = dict.fromkeys(["/v1/chat/completions", "/v1/completions"], refusal)
    with (
        MockServer(routes=routes) as mock,
        serving(tmp_path, url=mock.url, model="unknown-7b") as live,
    ):
        assert live.unready.status == 400


def test_certificates_are_used_and_their_lack_is_named(tmp_path):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.configure_trust(context)
    context.verify_mode = ssl.CERT_REQUIRED
    ca, client = tmp_path / "ca.pem", tmp_path / "client.pem"
    authority.cert_pem.write_to_path(ca)
    authority.issue_cert("client").private_key_and_cert_chain_pem.write_to_path(client)
    with MockServer(tls=context) as mock:
        with serving(tmp_path, url=mock.url, ca_file=ca, client_cert=client) as live:
            assert live.unready is None
        with pytest.raises(RunnerError, match="ca_file"), serving(tmp_path, url=mock.url):
            pass
    # Over a socket, this alert can lose a race with the reset that follows it.
    alert = Exchange(phase="probe", ok=False, error="TLS: TLSV13_ALERT_CERTIFICATE_REQUIRED")
    with pytest.raises(RunnerError, match="client_cert"):
        refuse_misdirected(alert, live.target, live.spec, [])
