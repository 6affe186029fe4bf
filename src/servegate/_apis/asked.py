"""Reading a recorded request and its raw reply back, for checks."""

from msgspec.structs import replace

from servegate._apis.bodies import fields_in
from servegate._apis.frames import BAD_JSON, load_leniently
from servegate._apis.payload import Asked
from servegate._apis.rules import Events
from servegate._apis.sse import EventParser
from servegate._apis.table import endpoint_at

__all__ = ["Asked", "read_events", "read_request"]


def read_request(path: str, content_type: str, body: bytes) -> Asked:
    """What a body asks for. No body makes it raise."""
    fields = fields_in(content_type, body)
    return replace(endpoint_at(path).asked(fields), sent=fields)


def read_events(raw_reply: str | None, *, strict: bool = False) -> Events:
    """The name and the decoded JSON of each whole event in a stream. A unary reply has none.

    An event with no name has "". Data that is not JSON, such as `[DONE]`, is given as its text.
    A line `error: ...` is an event of that name, unless `strict` keeps to the standard.
    """
    events = []
    for name, data in EventParser(strict).feed((raw_reply or "").encode(errors="replace")):
        if name != b"bare":
            try:
                value = load_leniently(data)
            except BAD_JSON:
                value = data.decode()
            events.append((name.decode(), value))
    return events
