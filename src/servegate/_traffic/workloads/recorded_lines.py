"""One line of recorded traffic: a request's body, alone, in OpenAI's Batch format or in a log.

A body is kept as the bytes that were written, so that nothing in it is spelled anew.
"""

from typing import Annotated, Any
from urllib.parse import urlsplit

import msgspec
from msgspec import Meta, Raw, Struct
from msgspec.structs import replace

from servegate._apis.bodies import Fields, fields_in, form_body
from servegate._apis.frames import BAD_JSON
from servegate._apis.media import read_media
from servegate._apis.payload import JSON
from servegate._apis.table import endpoint_at, endpoint_named, endpoints
from servegate._apis.values import read_list, read_object
from servegate._plan.cases import RecordedFields
from servegate._records.errors import UsageError
from servegate._system.request_keys import remember_request
from servegate._system.secrets import shown_url
from servegate._system.text import shorten
from servegate._traffic.workloads.recorded_logs import Row, api_path, logged_request, split_object

_BATCH_KEYS = {"body", "url", "custom_id", "method", "servegate"}
_ANTHROPIC_KEYS = {
    "system",
    "stop_sequences",
    "anthropic_version",
    "output_config",
    "context_management",
}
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
    method: str = "POST"
    custom_id: str | int | None = None
    servegate: Extras | None = None


_decode_batch_line = msgspec.json.Decoder(_BatchLine).decode


def read_line(number: int, data: bytes, fields: RecordedFields) -> Line:
    """Raises UsageError for a line that is no request. Whether a server takes it is not judged."""
    try:
        row = split_object(data)
        if "body" in row and not fields.body:
            line = _from_batch(number, _decode_batch_line(data), row, fields)
        elif logged := logged_request(row, fields):
            line = _line(number, *logged, fields)
        elif keys := row.keys() & _BATCH_KEYS:
            raise UsageError(
                f"`{min(keys)}` belongs to a Batch line, which has its request in `body`"
            )
        else:
            line = _line(number, data, None, fields)
        remember_request(line.path, line.body)
        return line
    except BAD_JSON as error:
        if not data.startswith(b"{"):
            raise UsageError("expected a JSON object") from None
        said = str(error) if isinstance(error, msgspec.DecodeError) else "it is nested too deeply"
        raise UsageError(said) from None


def _line(number: int, body: bytes, url: str | None, fields: RecordedFields) -> Line:
    if not body.lstrip().startswith(b"{"):
        raise UsageError("`body` must be a JSON object")
    split_object(body)
    if url is None:
        path = endpoint_named(fields.api or _api_of_body(fields_in(JSON, body))).path
    elif endpoint_at(path := _known_path(url)).modality == "transcription":
        as_form(body)
    return Line(number, path, body)


def _from_batch(number: int, batch: _BatchLine, row: Row, fields: RecordedFields) -> Line:
    if batch.method.upper() != "POST":
        raise UsageError(f"the method is {shorten(batch.method, 20)}, and only POST is sent")
    logged = (
        logged_request(row, replace(fields, body="body"))
        if bytes(batch.body)[:1] in b'{"'
        else None
    )
    line, extras = _line(number, *(logged or (b"", None)), fields), batch.servegate or Extras()
    if extras.hang_up_after and fields_in(JSON, line.body).get("stream") is not True:
        raise UsageError('`hang_up_after` needs `"stream": true` in the body')
    custom_id = None if batch.custom_id is None else str(batch.custom_id)
    return replace(line, custom_id=custom_id, extras=extras)


def _known_path(url: str) -> str:
    """A file never chooses the host, and reaches no route that does more than answer."""
    parts = urlsplit(url)
    # The query of a whole URL was meant for another server, and may hold its key.
    query = "" if parts.netloc else parts.query
    if (path := api_path(url)) is None or not all("!" <= character <= "~" for character in query):
        known = ", ".join(endpoint.path for endpoint in endpoints().values())
        raise UsageError(f"the url is {shorten(shown_url(url), 80)!r}; expected {known}")
    return path + f"?{query}" * bool(query)


def _api_of_body(fields: Fields) -> str:
    """A body with no `url` goes to a built-in API, which its keys tell."""
    keys = set(fields)
    if "messages" in keys:
        if keys & _ANTHROPIC_KEYS or _has_anthropic_parts(fields):
            return "messages"
        if _may_be_anthropic(fields):
            raise UsageError(
                "it may be for chat or for Anthropic's Messages: give the line a `path`, or the "
                "case `recorded_fields: {api: NAME}`"
            )
        return "chat"
    if "input" in keys:
        items = any(isinstance(item, dict) for item in read_list(fields["input"]))
        return "responses" if items or keys & _RESPONSES_KEYS else "embedding"
    if "prompt" in keys:
        return "completion"
    raise UsageError(
        "expected a request with `messages`, `prompt` or `input`, or a Batch line with `body`; "
        f"this has {shorten(', '.join(sorted(keys)), 120) or 'no key'}. A case's `recorded_fields` "
        "can say where the request is"
    )


def _may_be_anthropic(fields: Fields) -> bool:
    """Claude Code's smaller requests have only keys that some gateways take on chat too."""
    turns = [read_object(turn) for turn in read_list(fields["messages"])]
    if "max_tokens" not in fields or {turn.get("role") for turn in turns} & {"system", "tool"}:
        return False
    is_only_chat = "tools" in fields or "stream_options" in fields
    return "user_id" in read_object(fields.get("metadata")) and not is_only_chat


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
    fields: dict[str, Any] = split_object(body) | changes
    return msgspec.json.encode({name: value for name, value in fields.items() if value is not None})


def as_form(body: bytes) -> tuple[str, bytes]:
    """A transcription's content type and bytes. Its sound is a data URL, as in vLLM's batches."""
    fields = dict(fields_in(JSON, body))
    source = fields.pop("file_url", None) or fields.pop("file", None)
    given = isinstance(source, str) and source.startswith("data:")
    if not (given and (sound := read_media("audio", str(source), "audio/wav"))):
        raise UsageError("a transcription needs its sound as a base64 data URL, in `file_url`")
    return form_body(fields | {"file": sound})
