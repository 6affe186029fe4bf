"""The JSON of a reply or of one streamed event, and the errors that servers put in it."""

import json
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from servegate._system.secrets import redact

MAX_ERROR_TEXT = 8000
BAD_JSON = (ValueError, msgspec.DecodeError, RecursionError)
# What NaN and +Infinity become in `repaired` JSON: a number that no server means.
NOT_A_NUMBER = 1.0123456789e308
_CONSTANTS = {"NaN": NOT_A_NUMBER, "Infinity": NOT_A_NUMBER, "-Infinity": None}
Count = Annotated[int, Meta(ge=0, le=1 << 40)]


def load_leniently(data: bytes) -> Any:
    """Decode JSON that may have bytes that are not UTF-8, or NaN."""
    return json.loads(data.decode("utf-8-sig", errors="replace"))


def repaired(data: bytes) -> bytes:
    """Strict JSON for what servers write and it forbids: half a character, NaN or -Infinity."""
    document = json.loads(data.decode("utf-8-sig", errors="replace"), parse_constant=_CONSTANTS.get)
    return json.dumps(document, ensure_ascii=False).encode(errors="replace")


def error_in(data: bytes) -> str | None:
    """The server's words, if `data` is an error in any engine's dialect."""
    try:
        document = load_leniently(data)
    except BAD_JSON:
        return None
    # The first event of a Messages stream has a `message` that is no error's.
    if not isinstance(document, dict) or document.get("type") == "message_start":
        return None
    error = document.get("error")
    if error in (None, False):
        flat = document.get("message") or document.get("detail")
        if document.get("object") != "error" and (not flat or "choices" in document):
            return None
        error = flat
    elif isinstance(error, str) and isinstance(document.get("message"), str):
        error = f"{error}: {document['message']}"
    if isinstance(error, dict):
        error = error.get("message")
    return quote(error.encode(errors="replace") if error and isinstance(error, str) else data)


def quote(data: bytes) -> str:
    """A server's text for a message. Secrets go first, so that the cut leaves no part of one."""
    text = redact(data[: 8 * MAX_ERROR_TEXT].decode(errors="replace")).strip()
    return text[:MAX_ERROR_TEXT] + "…" * (len(text) > MAX_ERROR_TEXT) or "(no text)"
