"""`servegate up --breakable` breaks a real engine's replies behind a gateway."""

import http.client
import json

import pytest

from servegate._servers.breaker import relay_to
from support.bent_proxy import Handler, proxy
from support.cli import findings, servegate


class Honest(Handler):
    """Its replies are in chunks, so one that it does not finish is seen to be broken."""

    protocol_version = "HTTP/1.1"

    def begin_or_bend(self, plain, body):
        self.close_connection = True
        self.send_response(plain.status)
        self.send_header("Content-Type", plain.getheader("Content-Type"))
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        try:
            while piece := plain.read1():
                self.write_chunk(piece)
        except http.client.IncompleteRead:
            self.engine_died()
        else:
            self.write_chunk(b"")

    def write_chunk(self, piece):
        self.wfile.write(b"%x\r\n%b\r\n" % (len(piece), piece))

    def engine_died(self):
        pass


class Silent(Honest):
    def engine_died(self):
        self.write_chunk(b"")


class TellsAndBreaks(Honest):
    """It reports every error as on chat."""

    def engine_died(self):
        self.write_chunk(b'data: {"error": {"message": "the engine died"}}\n\n')


class TellsAndEnds(TellsAndBreaks):
    def engine_died(self):
        super().engine_died()
        self.write_chunk(b"")


@pytest.fixture
def judged(llama_parrot, workdir, monkeypatch):
    def run(handler, backend):
        monkeypatch.setenv("SERVEGATE_URL", backend)
        with proxy(backend, handler) as url:
            server = {"url": url, "parrot": True, "backends": ["$SERVEGATE_URL"]}
            plan = {"servers": {"s": server | {"allow_harm": True}}, "checks": ["broken_backend"]}
            (workdir / "plan.yaml").write_text(json.dumps(plan))
            return servegate("run", "plan.yaml", "--out", "out")

    return run


@pytest.mark.parametrize("gateway", [Honest, TellsAndBreaks])
def test_a_gateway_that_passes_each_break_on_passes(llama_parrot, judged, gateway):
    with relay_to(llama_parrot.url) as backend:
        result = judged(gateway, backend)
    assert (result.exit_code, len(findings("out", "pass", "broken_backend"))) == (0, 3), (
        result.output
    )


def test_a_gateway_that_ends_a_broken_stream_cleanly_fails(llama_parrot, judged):
    with relay_to(llama_parrot.url) as backend:
        assert judged(Silent, backend).exit_code == 1
    assert {found["code"] for found in findings("out", "fail")} == {
        f"broken_backend.{api}.{how}.streamed.clean_end"
        for api in ("chat", "responses", "messages")
        for how in ("dies", "stalls")
    }


def test_an_error_that_the_official_client_skips_fails(llama_parrot, judged):
    with relay_to(llama_parrot.url) as backend:
        assert judged(TellsAndEnds, backend).exit_code == 1
    assert {found["code"] for found in findings("out", "fail")} == {
        f"broken_backend.messages.{how}.streamed.unnoticed" for how in ("dies", "stalls")
    }


def test_a_backend_that_cannot_be_broken_is_not_judged(llama_parrot, judged):
    judged(Honest, llama_parrot.url)
    assert ["--breakable" in one["message"] for one in findings("out", "n/a")] == [True] * 3


def test_the_relay_passes_a_hang_up_on(llama_parrot, workdir):
    with relay_to(llama_parrot.url) as url:
        server = {"url": url, "parrot": True, "allow_harm": True, "checks": ["unary_cancellation"]}
        (workdir / "plan.yaml").write_text(json.dumps({"servers": {"relay": server}}))
        result = servegate("run", "plan.yaml", "--out", "out")
    assert not findings("out", "fail"), result.output
    assert findings("out", "pass", "unary_cancellation"), result.output
