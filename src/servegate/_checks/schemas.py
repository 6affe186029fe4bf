"""Whether a text is JSON that fits a schema."""

import json
import re
import time
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from functools import cache, lru_cache
from typing import Any, NoReturn

from servegate._checks.outcomes import Unjudged
from servegate._checks.patterns import LIMIT_S, search
from servegate._system.text import shorten

# What may finish a number, an escape or a word that was cut. The parser then only runs out of text.
_ENDINGS = ("", "0", "00000", "rue", "ue", "e", "alse", "lse", "se", "ull", "ll", "l")
# The thread's CPU time at which the present validation is given up, and the schemas that met it.
_deadline: ContextVar[float] = ContextVar("deadline")
_too_slow: set[str] = set()
_PER_CHARACTER_S = 1e-4
_TOO_SLOW = "the request's schema takes too long to check: simplify its references"


def misfit(text: str, schema: dict[str, Any] | None) -> str | None:
    """Why `text` does not fit, or None if it does. With no schema, any JSON object fits.

    Any JSON fits a schema that is itself invalid, or that refers to another document. Raises
    `Unjudged` if the schema takes too long to check.
    """
    keys: set[str] = set()

    def note_keys(node: dict[str, Any]) -> dict[str, Any]:
        keys.update(node)
        return node

    try:
        value = json.loads(text, parse_constant=_refuse, object_hook=note_keys)
    except RecursionError:
        return None
    except ValueError as error:
        return f"it is not JSON ({error})"
    if schema is None:
        return None if isinstance(value, dict) else "it is JSON, but not an object"
    if (draft := _draft(source := json.dumps(schema))) is None:
        return None
    if source in _too_slow:
        raise Unjudged(_TOO_SLOW)
    import regex
    from jsonschema.exceptions import best_match
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    _deadline.set(time.thread_time() + LIMIT_S + _PER_CHARACTER_S * len(text))
    try:
        schema = json.loads(source, object_hook=lambda node: _prepared(node, keys))
        # The default registry would fetch a remote `$ref`. An empty one fetches nothing.
        worst = best_match(draft(schema, registry=Registry()).iter_errors(value))
    except (Unresolvable, RecursionError, OverflowError, regex.error):
        return None
    except TimeoutError:
        _too_slow.add(source)
        raise Unjudged(_TOO_SLOW) from None
    return f"at {worst.json_path}, {shorten(worst.message, 200)}" if worst else None


def is_json(text: str) -> bool:
    """Whether `text` is one whole JSON value."""
    return misfit(text, {}) is None


def could_become_json(text: str) -> bool:
    """Whether some JSON text begins with `text`."""
    for ending in _ENDINGS:
        try:
            json.loads(text + ending, parse_constant=_refuse)
        except json.JSONDecodeError as error:
            if error.pos < len(error.doc) and not error.msg.startswith("Unterminated string"):
                continue
        except ValueError:
            return False
        except RecursionError:
            pass
        return True
    return False


def is_valid(schema: dict[str, Any]) -> bool:
    """Whether the schema is one, by the rules of its draft."""
    return _draft(json.dumps(schema)) is not None


def _refuse(constant: str) -> NoReturn:
    raise ValueError(f"{constant} is no JSON value")


@lru_cache(maxsize=256)
def _draft(schema_json: str) -> Any:
    """The class that validates by this schema, or None if it is no schema."""
    from jsonschema import Draft202012Validator, SchemaError, validators

    schema = json.loads(schema_json)
    if not isinstance(schema.get("$schema", ""), str):
        return None
    try:
        draft = validators.validator_for(schema, default=Draft202012Validator)
        draft.check_schema(schema)
    except (SchemaError, RecursionError, ValueError, OverflowError):
        return None
    return _bounded(draft)


@cache
def _bounded(draft: Any) -> Any:
    """`draft` with a limit on its time. References can double the work at each level."""
    from jsonschema import ValidationError, validators

    def pattern(validator: Any, wanted: str, value: Any, schema: Any) -> Iterator[Exception]:
        if isinstance(value, str) and not search(wanted, value):
            yield ValidationError(f"{value!r} does not match {wanted!r}")

    def in_time(keyword: Callable[..., Any]) -> Callable[..., Any]:
        def check(*arguments: Any) -> Any:
            if time.thread_time() > _deadline.get():
                raise TimeoutError
            return keyword(*arguments)

        return check

    keywords = draft.VALIDATORS | {"pattern": pattern}
    extend: Callable[..., Any] = validators.extend
    return extend(draft, {name: in_time(keyword) for name, keyword in keywords.items()})


class _MatchingKeys(str):
    """A pattern that lists the keys which another one matches, and is shown as that one."""

    pattern: str

    def __repr__(self) -> str:
        return repr(self.pattern)


def _prepared(node: dict[str, Any], keys: set[str]) -> dict[str, Any]:
    """One object of a schema, without what would lead jsonschema past those limits.

    It goes back to its own class at each `$schema`, and three of its keywords give the patterns of
    `patternProperties` to `re`. `keys` are all those of the value that is checked.
    """
    if isinstance(node.get("$schema"), str):
        del node["$schema"]
    rules = node.get("patternProperties")
    if isinstance(rules, dict) and all(isinstance(rule, dict | bool) for rule in rules.values()):
        listed = node["patternProperties"] = {}
        for number, (pattern, rule) in enumerate(rules.items()):
            matching = "|".join(re.escape(key) for key in keys if search(pattern, key))
            # The comment keeps two patterns apart that match the same keys.
            plain = _MatchingKeys(rf"(?#{number})\A(?:{matching or '(?!)'})\Z")
            plain.pattern = pattern
            listed[plain] = rule
    return node
