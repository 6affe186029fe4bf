"""The table of APIs, and everything that is done by looking one up in it."""

import re

from servegate._apis import chat, completions, embeddings, messages, responses, transcriptions
from servegate._apis.bodies import fields_in
from servegate._apis.payload import Payload
from servegate._apis.reader import Reader
from servegate._apis.spec import OPTIONS, ApiSpec
from servegate._records.api import Api, api_of
from servegate._records.errors import UsageError
from servegate._records.request import Dialect, Media, RawRequest, Request

APIS: dict[Api, ApiSpec] = {
    spec.name: spec
    for spec in (
        chat.API,
        completions.API,
        transcriptions.API,
        embeddings.API,
        responses.API,
        messages.API,
    )
}
_UNSET = Request(messages=(), max_tokens=None)
_REFUSED = {api: [o for o in OPTIONS if o not in spec.takes] for api, spec in APIS.items()}


def encode(request: Request | RawRequest, model: str, dialect: Dialect) -> Payload:
    """Put `request` into its API's words and `dialect`. What they cannot say raises UsageError."""
    if isinstance(request, RawRequest):
        return _as_given(request)
    spec = APIS[request.api]
    for option in _REFUSED[request.api]:
        if getattr(request, option) != getattr(_UNSET, option):
            raise UsageError(f"the {spec.name} API has no `{option}`")
    fields = spec.fields(request, model, dialect) | request.extra_body
    content_type, body = spec.body(fields)
    return Payload(
        path=spec.path,
        content_type=content_type,
        body=body,
        asked=spec.asked(fields),
        allow_empty=request.allow_empty,
    )


def _as_given(raw: RawRequest) -> Payload:
    if not re.fullmatch(r"/[!-~]*", raw.path):
        raise UsageError(f"the path {raw.path!r} must start with / and be ASCII with no spaces")
    if not re.fullmatch(r"[ -~]+", raw.content_type):
        raise UsageError(f"the content type {raw.content_type!r} is not one line of ASCII")
    return Payload(
        path=raw.path,
        content_type=raw.content_type,
        body=raw.body,
        asked=APIS[api_of(raw.path)].asked(fields_in(raw.content_type, raw.body)),
        allow_empty=raw.allow_empty,
        hang_up_after=raw.hang_up_after,
    )


def reader_for(payload: Payload, *, probe: bool = False, hang_up: bool = False) -> Reader:
    """What reads the reply to `payload`. The options are those of `Reader`."""
    return APIS[payload.asked.api].reader(payload, probe, hang_up)


def media_in_body(content_type: str, body: bytes, path: str | None = None) -> list[Media]:
    """The media in a request's bytes, in order. What cannot be read is left out."""
    return [part for part in _parts(content_type, body, path) if isinstance(part, Media)]


def prompt_in_body(content_type: str, body: bytes, path: str | None = None) -> str:
    """The text in a request's bytes, a line for each part."""
    return "\n".join(part for part in _parts(content_type, body, path) if isinstance(part, str))


def _parts(content_type: str, body: bytes, path: str | None) -> list[str | Media]:
    """With no path, the body is read as the API that finds the most in it."""
    fields = dict(fields_in(content_type, body))
    specs = [APIS[api_of(path)]] if path else APIS.values()
    return max((list(spec.parts(fields)) for spec in specs), key=len)
