"""What each API's module provides."""

from collections.abc import Callable, Iterator

from msgspec import Struct

from servegate._apis.bodies import Fields, json_body
from servegate._apis.payload import Asked
from servegate._apis.reader import Reader
from servegate._records.api import PATHS, Api
from servegate._records.request import Dialect, Media, Request

# The fields of a `Request` that only some APIs can express.
OPTIONS = ("top_p", "seed", "n", "stop", "tools", "tool_choice", "schema", "json_mode")


class ApiSpec(Struct, frozen=True, kw_only=True):
    name: Api
    # The names in OPTIONS that it has words for. A request with any other is refused.
    takes: frozenset[str]
    # A request as the fields of a body, and those as a content type and bytes.
    fields: Callable[[Request, str, Dialect], dict[str, object]]
    body: Callable[[Fields], tuple[str, bytes]] = json_body
    # Reading a body back: its settings, and its text and media in order.
    asked: Callable[[Fields], Asked]
    parts: Callable[[Fields], Iterator[str | Media]]
    reader: type[Reader]
    headers: dict[str, str] = {}
    # A header that carries the API key, beside Authorization.
    key_header: str | None = None

    @property
    def path(self) -> str:
        return PATHS[self.name]
