"""One line of recorded traffic: a request's body, alone or in a line of OpenAI's Batch format.

A body is kept as the bytes that were written, so that nothing in it is spelled anew.
"""

from typing import Annotated, Any

import msgspec
from msgspec import Meta, Raw, Struct

from servegate._apis.bodies import Fields, fields_in, form_body
from servegate._apis.frames import BAD_JSON
from servegate._apis.media import read_media
from servegate._apis.payload import JSON
from servegate._apis.table import endpoint_at, endpoint_named, endpoints
from servegate._apis.values import read_list, read_object
from servegate._records.errors import UsageError
from servegate._system.request_keys import remember_request
from servegate._system.secrets import shown_url
from servegate._system.text import shorten

_split_object = msgspec.json.Decoder(dict[str, Raw]).decode
_BATCH_KEYS = {"body", "url", "custom_id", "method", "servegate"}
_ANTHROPIC_KEYS = {"system", "stop_sequences", "anthropic_version", "output_config"}
_ANTHROPIC_BLOCKS = ("tool_use", "tool_result", "image", "document", "redacted_thinking")
_RESPONSES_KEYS = {
    *("instructions", "max_output_tokens", "stream", "temperature", "top_p", "tools", "text"),
    *("tool_choice", "previous_response_id", "reasoning", "store", "include", "metadata"),
}


class ExpectedCall(Struct, frozen=True, forbid_unknown_fields=True):
    name: str
    arguments: dict[str, Any] | None = None


class Expected(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """The right reply. Each field that is given must be met exactly, by every choice."""

    text: str | None = None
    reasoning: str | None = None
    tool_calls: list[ExpectedCall] | None = None
    finish_reason: str | None = None
    prompt_tokens: int | None = None
    output_tokens: int | None = None


class Extras(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """What a Batch line may hold under the key `servegate`."""

    # Seconds from the start of the case.
    at: Annotated[float, Meta(ge=0, le=1e6)] | None = None
    # Close the connection after this many chunks with output.
    hang_up_after: Annotated[int, Meta(ge=1, lt=2**31)] | None = None
    expect: Expected | None = None


class Line(Struct, frozen=True, array_like=True):
    number: int
    path: str
    body: bytes
    custom_id: str | None = None
    extras: Extras = Extras()

    @property
    def label(self) -> str:
        named = f" ({shorten(self.custom_id, 60)})" if self.custom_id else ""
        return f"line {self.number}{named}"


class _BatchLine(Struct):
    body: Raw
    url: str | None = None
    method: str = "POST"
    custom_id: str | int | None = None
    servegate: Extras | None = None


_decode_batch_line = msgspec.json.Decoder(_BatchLine).decode


def read_line(number: int, data: bytes) -> Line:
    """Raises UsageError for a line that is no request. Whether a server takes it is not judged."""
    try:
        keys = _split_object(data).keys()
        if not keys & _BATCH_KEYS:
            line = Line(number, endpoint_named(_api_of_body(fields_in(JSON, data))).path, data)
        elif "body" in keys:
            line = _from_batch(number, _decode_batch_line(data))
        else:
            key = min(keys & _BATCH_KEYS)
            raise UsageError(f"`{key}` belongs to a Batch line, which has its request in `body`")
        remember_request(line.path, line.body)
        return line
    except BAD_JSON as error:
        raise UsageError(_why_not_json(data, error)) from None


def _why_not_json(data: bytes, error: Exception) -> str:
    if data.startswith(b"["):
        return "expected one request a line, and this is an array; `jq -c '.[]'` converts one"
    if data == b"{":
        return "expected one request a line, and this one is spread out; `jq -c .` converts it"
    if not data.startswith(b"{"):
        return "expected a JSON object"
    return str(error) if isinstance(error, msgspec.DecodeError) else "it is nested too deeply"


def _from_batch(number: int, batch: _BatchLine) -> Line:
    body, extras = bytes(batch.body), batch.servegate or Extras()
    if not body.startswith(b"{"):
        raise UsageError("`body` must be a JSON object")
    if batch.method.upper() != "POST":
        raise UsageError(f"the method is {shorten(batch.method, 20)}, and only POST is sent")
    fields = fields_in(JSON, body)
    path = (
        endpoint_named(_api_of_body(fields)).path if batch.url is None else _known_path(batch.url)
    )
    if extras.hang_up_after and fields.get("stream") is not True:
        raise UsageError('`hang_up_after` needs `"stream": true` in the body')
    if endpoint_at(path).modality == "transcription":
        as_form(body)
    custom_id = None if batch.custom_id is None else str(batch.custom_id)
    return Line(number, path, body, custom_id, extras)


def _known_path(url: str) -> str:
    """A file never chooses the host, and reaches no route that does more than answer."""
    route, mark, query = url.partition("?")
    route, known = "/" + route.strip("/"), [endpoint.path for endpoint in endpoints().values()]
    # Azure's batches leave the version out.
    path = next((one for one in (route, f"/v1{route}") if one in known), None)
    if path is None or not all("!" <= character <= "~" for character in query):
        given = shorten(shown_url(url), 80)
        raise UsageError(f"the url is {given!r}; expected {', '.join(known)}")
    return path + mark + query


def _api_of_body(fields: Fields) -> str:
    """A body with no `url` goes to a built-in API, which its keys tell."""
    keys = set(fields)
    if "messages" in keys:
        return "messages" if keys & _ANTHROPIC_KEYS or _has_anthropic_parts(fields) else "chat"
    if "input" in keys:
        items = any(isinstance(item, dict) for item in read_list(fields["input"]))
        return "responses" if items or keys & _RESPONSES_KEYS else "embedding"
    if "prompt" in keys:
        return "completion"
    raise UsageError(
        "expected a request with `messages`, `prompt` or `input`, or a Batch line with `body`; "
        f"this has {shorten(', '.join(sorted(keys)), 120) or 'no key'}"
    )


def _has_anthropic_parts(fields: Fields) -> bool:
    if any("input_schema" in read_object(tool) for tool in read_list(fields.get("tools"))):
        return True
    # Some engines take an `image` block in chat too, with no `source`.
    return any(
        block.get("type") in _ANTHROPIC_BLOCKS and (block["type"] != "image" or "source" in block)
        for turn in read_list(fields["messages"])
        for block in map(read_object, read_list(read_object(turn).get("content")))
    )


def with_fields(body: bytes, **changes: Any) -> bytes:
    """The body with these fields set, or removed by None. The others keep their bytes."""
    fields: dict[str, Any] = _split_object(body) | changes
    return msgspec.json.encode({name: value for name, value in fields.items() if value is not None})


def as_form(body: bytes) -> tuple[str, bytes]:
    """A transcription's content type and bytes. Its sound is a data URL, as in vLLM's batches."""
    fields = dict(fields_in(JSON, body))
    source = fields.pop("file_url", None) or fields.pop("file", None)
    given = isinstance(source, str) and source.startswith("data:")
    if not (given and (sound := read_media("audio", str(source), "audio/wav"))):
        raise UsageError("a transcription needs its sound as a base64 data URL, in `file_url`")
    return form_body(fields | {"file": sound})
