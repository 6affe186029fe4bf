"""Schemas that force a short end, and requests for them to a model that would say otherwise."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from servegate.extend import (
    Message,
    Probe,
    Request,
    Subject,
    apis_taking,
    endpoint_named,
    parrot_of,
)

# OpenAI refuses JSON mode unless the prompt has that word.
_QUESTION = "What is the capital of France? Answer in a plain sentence, with no JSON."
# With a reasoning parser, vLLM holds a grammar back until it has seen reasoning end.
_NO_REASONING = "<think></think>"
_OPENING = _NO_REASONING + "JSON has no part in this tale. Once upon a time there"
PROSE = "The old bridge is over the river."


def _object(**properties: Any) -> dict[str, Any]:
    closed = {"required": [*properties], "additionalProperties": False}
    return {"type": "object", "properties": properties, **closed}


def _one_of(*words: str) -> dict[str, Any]:
    return {"type": "string", "enum": [*words]}


@dataclass(frozen=True)
class Sample:
    """`right` fits the schema. Each of `wrong` breaks one of its rules, named by the key."""

    schema: dict[str, Any]
    right: str
    wrong: dict[str, str]


SAMPLES = {
    "enum": Sample(
        _object(town=_one_of("Zürich", "日本橋")),
        '{"town": "日本橋"}',
        {"enum": '{"town": "Paris"}', "extra_key": '{"town": "Zürich", "n": 1}'},
    ),
    "nested": Sample(
        _object(
            box=_object(open={"type": "boolean"}),
            tags={"type": "array", "items": _one_of("x", "y"), "minItems": 1, "maxItems": 2},
        ),
        '{"box": {"open": false}, "tags": ["y", "x"]}',
        {
            "required": '{"box": {"open": true}}',
            "type": '{"box": {"open": 1}, "tags": ["x"]}',
            "min_items": '{"box": {"open": true}, "tags": []}',
            "max_items": '{"box": {"open": true}, "tags": ["x", "y", "x"]}',
        },
    ),
    "string": Sample(
        _object(word={"type": "string", "minLength": 1, "maxLength": 4}),
        '{"word": "1234"}',
        # No token spans the space, so the grammar rejects none inside the string.
        {"max_length": '{"word": "1234 5"}'},
    ),
}
# A string that fits but for a tab, which JSON allows only as an escape.
RAW_TAB = '{"word": "1\t2"}'
# Whatever a model would rather say, these leave it no text of its own.
ENUMS = (SAMPLES["enum"].schema, _object(word=_one_of("1234", "5678")))
# Enough for the longest sample, indented. Some grammars let a model write white space for ever.
ROOM = 48


def asking(server: Probe, script: str = PROSE, **fields: Any) -> Request:
    """A request on this part's API. The parrot wants to say `script`, and any other model prose."""
    endpoint = endpoint_named(server.api or "chat")
    fields = {"allow_empty": True} | fields
    if server.model.is_exact:
        before = [] if endpoint.templated else [Message("user", (_NO_REASONING,))]
        return parrot_of(server).say(script, endpoint.name, before=before, **fields).request
    return server.request(
        _QUESTION if endpoint.templated else _OPENING, api=endpoint.name, **fields
    )


def apis_accepting(option: str) -> Callable[[Subject], list[str]]:
    """A check's `each`: the APIs that define the option, or to which engines add it."""
    every = apis_taking()
    return lambda subject: [api for api in every(subject) if endpoint_named(api).accepts(option)]
