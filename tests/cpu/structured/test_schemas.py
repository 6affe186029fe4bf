"""Whether a text fits a schema."""

import socket

import pytest

from servegate._checks.outcomes import Unjudged
from servegate._checks.schemas import is_valid, misfit

PERSON = {
    "type": "object",
    "properties": {"age": {"$ref": "#/$defs/age"}},
    "required": ["age"],
    "$defs": {"age": {"type": "integer"}},
}


@pytest.mark.parametrize(
    ("text", "schema", "why"),
    [
        ('{"age": "old"}', PERSON, "at $.age, 'old' is not of type 'integer'"),
        ("{}", PERSON, "'age' is a required property"),
        ('{"age": 3', PERSON, "not JSON"),
        ('{"age": NaN}', None, "not JSON"),
        ('{"age": 3} Enjoy!', PERSON, "not JSON"),
        ("", None, "not JSON"),
        ("[1]", None, "not an object"),
    ],
)
def test_a_misfit_is_explained(text, schema, why):
    assert why in misfit(text, schema)


@pytest.mark.parametrize(
    ("text", "schema"), [(' {"age": 3}\n', PERSON), ("{}", None), ('"é"', {"enum": ["é"]})]
)
def test_what_fits_has_no_misfit(text, schema):
    assert misfit(text, schema) is None


@pytest.mark.parametrize(
    "schema", [{"type": "text"}, {"required": 3}, {"pattern": "("}, {"$schema": []}]
)
def test_an_invalid_schema_blames_no_json(schema):
    assert not is_valid(schema)
    assert misfit('"a"', schema) is None


@pytest.mark.parametrize("reference", ["#", "#/$defs/absent"])
def test_a_reference_that_leads_nowhere_blames_no_json(reference):
    assert misfit("1", {"$ref": reference}) is None


def test_a_remote_reference_is_not_fetched():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/schema.json"
        assert misfit("1", {"$ref": url}) is None
        with pytest.raises(BlockingIOError):
            listener.accept()


WORDS = r"^(\w+\s?)*$"
SENTENCE = "This is an ordinary sentence that a model might well write in its answer"
BY_KEY = {"patternProperties": {WORDS: {"type": "integer"}}}
NESTED = {
    "$schema": "http://json-schema.org/draft-07/schema#",
    "pattern": WORDS,
    "items": {"$ref": "#"},
}


@pytest.mark.parametrize(
    ("schema", "shape"),
    [
        ({"pattern": WORDS}, '"%s"'),
        (NESTED, '["%s"]'),
        ({"propertyNames": {"pattern": WORDS}}, '{"%s": 1}'),
        (BY_KEY | {"additionalProperties": False}, '{"%s": 1}'),
        ({"allOf": [BY_KEY], "unevaluatedProperties": False}, '{"%s": 1}'),
    ],
)
def test_a_pattern_that_backtracks_is_decided(schema, shape):
    assert misfit(shape % SENTENCE, schema) is None
    assert SENTENCE in misfit(shape % f"{SENTENCE}.", schema)


def test_each_pattern_of_a_key_applies_and_is_named_as_it_was_written():
    rules = {"^a": {"type": "integer"}, "b$": {"minimum": 3}}
    schema = {"patternProperties": rules, "additionalProperties": False}
    assert misfit('{"a.b": 3}', schema) is None
    assert "not of type" in misfit('{"a.b": 3.5}', schema)
    assert "less than the minimum" in misfit('{"a.b": 2}', schema)
    assert "'^a', 'b$'" in misfit('{"c": 2}', schema)


def test_references_that_double_the_work_at_each_level_are_given_up(monkeypatch):
    monkeypatch.setattr("servegate._checks.schemas.LIMIT_S", 0.05)
    levels = {str(n): {"allOf": [{"$ref": f"#/$defs/{n + 1}"}] * 2} for n in range(40)}
    for _ in range(2):
        with pytest.raises(Unjudged, match="schema takes too long"):
            misfit("1", {"$ref": "#/$defs/0", "$defs": levels | {"40": {}}})
