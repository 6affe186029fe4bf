"""Finds the request in a row of a gateway's log, a client's trace or a HAR file."""

import json
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import urlsplit

import msgspec
from msgspec import Raw

from servegate._apis.table import endpoint_named, endpoints
from servegate._apis.values import read_list, read_object
from servegate._plan.cases import RecordedFields
from servegate._records.errors import UsageError

Row = Mapping[str, Raw]
split_object = msgspec.json.Decoder(dict[str, Raw]).decode
# Where rows have the body and the path, as keys with dots between them. The first one counts.
_BODIES = (
    *("request.postData.text", "request.body", "request.json", "request_body", "requestBody"),
    *("proxy_server_request.body", "proxy_server_request", "request"),
)
_PATHS = (
    *("url", "path", "endpoint", "request.url", "request.path", "request_path"),
    "proxy_server_request.url",
)
# LiteLLM's `call_type` -> the API. Its log has the prompt under `messages`, whichever that is.
_CALL_TYPES = {
    "anthropic_messages": "messages",
    **{a + "completion": "chat" for a in ("", "a")},
    **{a + "text_completion": "completion" for a in ("", "a")},
    **{a + "responses": "responses" for a in ("", "a")},
    **{a + "embedding": "embedding" for a in ("", "a")},
}


def rows_of(document: Any) -> Iterator[Any]:
    """The document itself, or those of a HAR file's entries that call a model."""
    if (entries := read_object(read_object(document).get("log")).get("entries")) is None:
        yield document
        return
    for entry in read_list(entries):
        request = read_object(read_object(entry).get("request"))
        if request.get("method") == "POST" and api_path(str(request.get("url"))):
            yield {"request": {key: request.get(key) for key in ("url", "postData")}}


def api_path(url: str) -> str | None:
    """The endpoint's path with which this URL ends. Gateways add a prefix, or drop the version."""
    route = "/" + urlsplit(url).path.strip("/")
    known = sorted((endpoint.path for endpoint in endpoints().values()), key=len, reverse=True)
    return next((one for one in known if route.endswith(one.removeprefix("/v1"))), None)


def logged_request(row: Row, fields: RecordedFields) -> tuple[bytes, str | None] | None:
    """The body, and the URL if the row tells it. None if the row is a plain body."""
    url = _text(_first(row, [fields.path] if fields.path else _PATHS, b'"'))
    if fields.path and url is None:
        raise UsageError(f"it has no text under `{fields.path}`")
    if fields.body:
        if (body := _first(row, [fields.body], (b"{", b'"'))) is None:
            raise UsageError(f"it has no request under `{fields.body}`")
        return _text(body).encode() if body.startswith(b'"') else body, url
    if body := _first(row, _BODIES, (b"{", b'"{')):
        return _text(body).encode() if body.startswith(b'"') else body, url
    if "model_parameters" in row:
        return _of_litellm(row)
    if url and (fields.path or api_path(url)):
        beside = {*_PATHS, fields.path, "method"}
        return msgspec.json.encode({k: v for k, v in row.items() if k not in beside}), url
    return None


def _of_litellm(row: Row) -> tuple[bytes, str | None]:
    api = _CALL_TYPES.get(_text(_first(row, ["call_type"], b'"')) or "")
    prompt = endpoint_named(api or "chat").fields.prompt
    parameters = split_object(_first(row, ["model_parameters"], b"{") or b"{}")
    extra = split_object(_first(parameters, ["extra_body"], b"{") or b"{}")
    body = {"model": row.get("model"), prompt: row.get("messages"), **parameters, **extra}
    body.pop("extra_body", None)
    return msgspec.json.encode(body), api and endpoint_named(api).path


def _first(row: Row, places: Any, opening: bytes | tuple[bytes, ...]) -> bytes | None:
    """The JSON of the first of these that the row has, and that begins like this."""
    for place in places:
        *outer, last = str(place).split(".")
        inner = row
        for key in outer:
            held = bytes(inner.get(key, b""))
            inner = split_object(held) if held.startswith(b"{") else {}
        if (value := bytes(inner.get(last, b""))).startswith(opening):
            return value
    return None


def _text(value: bytes | None) -> Any:
    return None if value is None else json.loads(value)
