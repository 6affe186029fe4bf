"""The relay before a gateway's engine."""

import http.client
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from servegate._servers.breaker import relay_to


class HangsUpAfterEach(BaseHTTPRequestHandler):
    """As uvicorn does after an error, with no header to say so."""

    protocol_version = "HTTP/1.1"

    def do_POST(self):
        body, self.close_connection = self.rfile.read(int(self.headers["Content-Length"])), True
        self.send_response(500)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


def test_a_gateway_keeps_its_connection_though_the_engine_closes_its_own():
    with ThreadingHTTPServer(("127.0.0.1", 0), HangsUpAfterEach) as engine:
        threading.Thread(target=engine.serve_forever, args=(0.01,), daemon=True).start()
        with relay_to(f"http://127.0.0.1:{engine.server_port}") as url:
            connection = http.client.HTTPConnection(urlsplit(url).netloc)
            for body in (b"a", b"b" * 300_000, b"c"):
                connection.request("POST", "/", body)
                assert connection.getresponse().read() == body
            connection.close()
        engine.shutdown()
