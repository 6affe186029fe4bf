"""From a request to its bytes and the reader of its reply, and from bytes back to a prompt."""

import re

from servegate._apis.bodies import fields_in
from servegate._apis.endpoint import MEDIA, OPTIONS, Endpoint
from servegate._apis.payload import Payload
from servegate._apis.reader import Reader
from servegate._apis.table import endpoint_at, endpoint_named, endpoints
from servegate._records.errors import UsageError
from servegate._records.request import Dialect, Media, RawRequest, Request

_UNSET = Request(messages=(), max_tokens=None)


def encode(request: Request | RawRequest, model: str, dialect: Dialect) -> Payload:
    """Put `request` into its API's words and `dialect`. What they cannot say raises UsageError."""
    if isinstance(request, RawRequest):
        return _as_given(request)
    endpoint = endpoint_named(request.api)
    if lacking := _lacking(endpoint, request):
        raise UsageError(f"the {endpoint.name} API {lacking}")
    fields = endpoint.write(request, model, dialect) | request.extra_body
    content_type, body = endpoint.body(fields)
    return Payload(
        path=endpoint.path,
        content_type=content_type,
        body=body,
        asked=endpoint.asked(fields),
        allow_empty=request.allow_empty,
    )


def _lacking(endpoint: Endpoint, request: Request) -> str | None:
    """The first thing in the request that the endpoint has no words for."""
    takes = endpoint.takes
    for option in OPTIONS:
        unset = option in takes or getattr(request, option) == getattr(_UNSET, option)
        if not (unset or option in endpoint.additions):
            return f"has no `{option}`"
    for message in request.messages:
        if (message.tool_calls or message.role == "tool") and not endpoint.accepts("tools"):
            return "takes no tool turns: use `api: chat`"
        for part in message.parts:
            if isinstance(part, Media) and not endpoint.accepts(part.kind):
                what = part.kind if any(map(endpoint.accepts, MEDIA)) else "media"
                return f"takes no {what}: use `api: chat`"
    return None


def _as_given(raw: RawRequest) -> Payload:
    if not re.fullmatch(r"/[!-~]*", raw.path):
        raise UsageError(f"the path {raw.path!r} must start with / and be ASCII with no spaces")
    if not re.fullmatch(r"[ -~]+", raw.content_type):
        raise UsageError(f"the content type {raw.content_type!r} is not one line of ASCII")
    return Payload(
        path=raw.path,
        content_type=raw.content_type,
        body=raw.body,
        asked=endpoint_at(raw.path).asked(fields_in(raw.content_type, raw.body)),
        allow_empty=raw.allow_empty,
        hang_up_after=raw.hang_up_after,
    )


def reader_for(payload: Payload, *, probe: bool = False, hang_up: bool = False) -> Reader:
    """What reads the reply to `payload`. The options are those of `Reader`."""
    return endpoint_named(payload.asked.api).reader(payload, probe, hang_up)


def media_in_body(content_type: str, body: bytes, path: str | None = None) -> list[Media]:
    """The media in a request's bytes, in order. What cannot be read is left out."""
    return [part for part in _parts(content_type, body, path) if isinstance(part, Media)]


def prompt_in_body(content_type: str, body: bytes, path: str | None = None) -> str:
    """The text in a request's bytes, a line for each part."""
    return "\n".join(part for part in _parts(content_type, body, path) if isinstance(part, str))


def _parts(content_type: str, body: bytes, path: str | None) -> list[str | Media]:
    """With no path, the body is read as the API that finds the most in it."""
    fields = dict(fields_in(content_type, body))
    readers = [endpoint_at(path)] if path else endpoints().values()
    return max((list(one.parts(fields)) for one in readers), key=len)
