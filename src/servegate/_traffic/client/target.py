"""The server that requests go to, and how to reach it."""

import re
from collections import Counter
from pathlib import Path
from urllib.parse import quote, urlsplit

from msgspec import Struct
from msgspec.structs import replace

from servegate._apis.table import endpoints
from servegate._engines.profile import Engine
from servegate._records.errors import UsageError
from servegate._system.secrets import shown_url
from servegate._system.text import shorten
from servegate._traffic.client.throttle import Throttle


class Target(Struct, frozen=True, kw_only=True):
    """`url` may be in any form that `base_url` takes. `timeout` is in seconds, for each request."""

    url: str
    model: str
    engine: Engine
    timeout: float = 300.0
    api_key: str | None = None
    headers: dict[str, str] = {}
    ca_file: Path | None = None
    client_cert: Path | None = None
    client_key: Path | None = None
    # The engines behind a gateway. Their pages stand for its own, such as /metrics.
    backends: tuple[str, ...] = ()
    # By URL. Every copy of this target shares them, and so do its engines.
    throttles: dict[str, Throttle] = {}

    @property
    def throttle(self) -> Throttle:
        if self.url not in self.throttles:
            self.throttles[self.url] = Throttle()
        return self.throttles[self.url]

    def given_up(self) -> Counter[str]:
        """How many requests stayed busy, here or at an engine: by page, or `throttle.MODEL`."""
        return sum((one.given_up for one in self.throttles.values()), Counter[str]())

    def paused_s(self) -> float:
        """How long sending has stood still for HTTP 429 or 503, here or at an engine."""
        return sum(one.paused_s for one in self.throttles.values())

    def engines(self) -> "list[Target]":
        """Where the engine's own pages are. The gateway's credentials go to no other server."""
        plain = Target(url="", model=self.model, engine=self.engine, timeout=self.timeout)
        plain = replace(plain, throttles=self.throttles)
        return [
            replace(plain, url=url, ca_file=self.ca_file if url.startswith("https:") else None)
            for url in map(backend_url, self.backends)
        ] or [self]

    def __repr__(self) -> str:
        # The default would show the key and the headers.
        return f"Target({shorten(self.url)!r}, model={self.model!r}, engine={self.engine.name!r})"


def backend_url(url: str) -> str:
    """A backend may be named by its /metrics page."""
    return base_url(url).removesuffix("/metrics")


def base_url(url: str) -> str:
    """What comes before `/v1/...` and `/metrics`: scheme, host and any path prefix."""
    text = url.strip()
    try:
        parts = urlsplit(text if "://" in text else f"http://{text}")
        if parts.scheme not in ("http", "https"):
            raise ValueError("it must start with http:// or https://")
        if "@" in parts.netloc:
            raise ValueError("give credentials in api_key_env or headers, not in the URL")
        if not parts.hostname or re.search(r"[\s\x00-\x1f]", text):
            raise ValueError("expected http://HOST:PORT")
        if parts.query or parts.fragment:
            raise ValueError("it cannot have a query or a fragment")
        if parts.port == 0:
            raise ValueError("port 0 cannot be connected to")
        parts.hostname.encode("idna")
    except ValueError as error:
        shown = shorten(shown_url(text))
        raise UsageError(f"cannot use the URL '{shown}': {error}") from None
    routes = "|".join(re.escape(endpoint.path) for endpoint in endpoints().values())
    prefix = re.sub(f"({routes}|/v1/models|/v1)$", "", parts.path.rstrip("/")).rstrip("/")
    return f"{parts.scheme}://{parts.netloc}{quote(prefix, safe='/%:@+,=')}"
