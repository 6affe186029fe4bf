"""Media that a request gives by a link, which servegate serves on loopback."""

import gzip
import re
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote, urlsplit

from msgspec.structs import replace

from servegate._checks.media._first import require_first
from servegate.extend import (
    BROKEN_WAY,
    REFUSED,
    Exchange,
    Media,
    NotSupported,
    Probe,
    Said,
    Subject,
    Wrong,
    apis_taking,
    check,
    show,
    specimens,
)

# By name: the link's path. The first of its steps says how it is served.
_GOOD = {
    "plain": "plain/a",
    "query": "plain/a.txt?b=c%2Fd&e=f#g",
    "escaped": "plain/a%20b%C3%A9",
    "unescaped": "plain/a bé",
    "redirected": "moved/a",
    "compressed": "gzip/a",
    "no_length": "unsized/a",
    "no_type": "untyped/a",
}
_BAD = {"missing": "404/a", "forbidden": "403/a", "empty": "empty/a", "web_page": "page/a"}
_DATA_URL = re.compile(rb'"data:(image|video)/[^"]*"')


def _kinds(subject: Subject) -> list[str]:
    """A sound is given as bytes in OpenAI's API."""
    has_chat = "chat" in apis_taking()(subject)
    return [kind for kind in subject.model.media if has_chat and kind in ("image", "video")]


@check(group="media", needs={"media_parrot", "managed"}, each=_kinds)
def media_links(server: Probe) -> Iterator[Said]:
    """A medium behind a link is read rightly or refused, and a dead link gets no answer."""
    require_first(server, server.part)
    if urlsplit(server.client.target.url).hostname not in ("127.0.0.1", "localhost"):
        raise NotSupported("a server on another machine cannot reach the links")
    media = {name: specimens.medium(server.part, server.random.random()) for name in _GOOD}
    shown = {name: show(server, name, one) for name, one in media.items()}

    def send(name: str, link: str) -> Exchange:
        raw = server.raw(shown.get(name, shown["plain"]).request)
        body = _DATA_URL.sub(f'"{link}"'.encode(), raw.body)
        reply = server.send(replace(raw, body=body))
        broke = (reply.status or 500) >= 500
        way = "read" if reply.ok else BROKEN_WAY if broke else REFUSED
        server.behaves(f"{server.part}.link.{name}", way)
        return reply

    with _serving(media) as url, tempfile.TemporaryDirectory(prefix="servegate-") as folder:
        if not send("plain", f"{url}/plain/{_GOOD['plain']}").ok:
            raise NotSupported("it does not fetch a link to this machine")
        read = {name: send(name, f"{url}/{name}/{path}") for name, path in _GOOD.items()}
        dead = {name: send(name, f"{url}/plain/{path}") for name, path in _BAD.items()}
        # Whether a server may read its own files is for its flags to say.
        (file := Path(folder, "a")).write_bytes(media["plain"].data)
        send("file", file.as_uri())
    for name, reply in read.items():
        if reply.ok and not shown[name].is_right(reply):
            text = f"the model did not get the {server.part} behind a link ({name})"
            yield Wrong(f"{name}.misread", text, reply, expected=shown[name].said)
    for name, reply in dead.items():
        if reply.ok:
            text = f"a link that leads to no {server.part} is answered ({name})"
            yield Wrong(f"{name}.answered", text, reply, expected="an error")
    yield f"{sum(one.ok for one in read.values())} of {len(read)} kinds of link are read"


@contextmanager
def _serving(media: dict[str, Media]) -> Iterator[str]:
    """Gives the URL under which `NAME/HOW/...` is that medium, served in that way."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            name, how = [*unquote(self.path).split("/"), "", ""][1:3]
            medium = media.get(name, media["plain"])
            bodies = {"gzip": gzip.compress(medium.data), "empty": b"", "page": b"<p>Sign in"}
            body = bodies.get(how, medium.data)
            headers = {
                "Location": how == "moved" and f"/{name}/plain/b",
                "Content-Type": how != "untyped" and medium.mime,
                "Content-Encoding": how == "gzip" and "gzip",
                "Content-Length": how != "unsized" and str(len(body)),
            }
            self.send_response_only({"moved": 302, "404": 404, "403": 403}.get(how, 200))
            for header, value in headers.items():
                if value:
                    self.send_header(header, str(value))
            with suppress(OSError):
                self.end_headers()
                self.wfile.write(body)

        def log_message(self, *words: object) -> None:
            """The terminal is the run's."""

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
