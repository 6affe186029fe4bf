"""How an endpoint states the schema of its replies and the rules of its streams.

A schema is a type, a set of the allowed values, a list of one schema, or a mapping from keys to
schemas. A key that ends in `?` may be absent or null. Ours have what the published schemas require
of a plain text reply, but for fields that became required only lately, such as usage's details.
"""

from collections.abc import Iterator
from itertools import takewhile
from typing import Any

Schema = Any
# The name and the decoded JSON of each event of a stream.
Events = list[tuple[str, Any]]
# A code and words for each fault.
Faults = Iterator[tuple[str, str]]


class Tagged(dict[str, Schema]):
    """A schema for each value of the key `type`. A value that is not listed is let through."""


def violations(schema: Schema, value: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[str, str]]:
    """Each field of `value` that is `missing` or `wrong`, with its dotted path."""
    if isinstance(schema, dict) and isinstance(value, dict):
        if isinstance(schema, Tagged):
            schema = {"type": str} | schema.get(str(value.get("type")), {})
        for key, inner in schema.items():
            name = key.removesuffix("?")
            if value.get(name) is not None:
                yield from violations(inner, value[name], (*path, name))
            elif name == key:
                yield "missing", ".".join((*path, name))
    elif isinstance(schema, list) and isinstance(value, list):
        for item in value:
            yield from violations(schema[0], item, path)
    elif not _fits(schema, value):
        yield "wrong", ".".join(path) or "document"


def _fits(schema: Schema, value: Any) -> bool:
    if isinstance(schema, set):
        return isinstance(value, str) and value in schema
    if isinstance(schema, dict | list):
        return False
    return isinstance(value, schema) and isinstance(value, bool) == (schema is bool)


def typed_events(events: Events) -> tuple[list[dict[str, Any]], list[tuple[str, str]]]:
    """The events but for pings, and a fault if one's name is not its type."""
    kept = [(n, e) for n, e in events if isinstance(e, dict) and e.get("type") != "ping"]
    misnamed = any(name != event.get("type") for name, event in kept)
    fault = ("misnamed", "an event's name is not its type")
    if not any(name for name, _ in kept):
        fault = ("unnamed", "its events have no names")
    return [event for _, event in kept], [fault] * misnamed


def raises_in_openai(events: Events) -> bool:
    """Whether OpenAI's client raises, as it does at the key `error` before any `[DONE]`."""
    read = takewhile(lambda event: event != "[DONE]", (event for _, event in events))
    return any(isinstance(event, dict) and event.get("error") for event in read)
