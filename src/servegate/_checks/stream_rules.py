"""Streams, judged by the rules of their API."""

from collections.abc import Iterable

from servegate._apis.asked import read_events
from servegate._apis.table import endpoint_named
from servegate._checks.outcomes import Wrong
from servegate._records.exchange import Exchange


def stream_faults(streams: Iterable[Exchange], *, wants_usage: bool = True) -> dict[str, Wrong]:
    """By its code, each rule that a stream breaks, with the first that does."""
    faults: dict[str, Wrong] = {}
    for reply in (one for one in streams if one.ok and not one.raw_clipped):
        rules = endpoint_named(reply.api).stream_rules
        for code, words in rules(read_events(reply.raw_reply), wants_usage) if rules else ():
            faults.setdefault(code, malformed_stream(code, words, reply))
    return faults


def malformed_stream(code: str, words: str, reply: Exchange) -> Wrong:
    """The failure of a stream that breaks the rule with this code and these words."""
    message = f"a stream is malformed: {words}"
    return Wrong(code, message, reply, expected="a well-formed stream", received=words)
