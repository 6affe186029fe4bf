"""The values that a field is given: by its schema, and by its name in `values.yaml`.

Both sides of a diff, and every run of a release, must get the very same values. So they are listed,
and not drawn as a property-based library would draw them.
"""

import re
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

from servegate._apis.values import read_object
from servegate._traffic.generated.data import data_file
from servegate._traffic.generated.schema import (
    Schema,
    Schemas,
    choices,
    properties,
    required,
    type_of,
)
from servegate._traffic.generated.variation import as_json

_DEEPEST = 4
_PLACE_FORMATS = ("uri", "url", "path", "file-path", "binary", "hostname", "ipv4", "ipv6")


class Value(NamedTuple):
    value: Any
    odd: bool
    # Whether every run sends it. The others wait for a diff or a search.
    core: bool


def values_of(schemas: Schemas, schema: Any, name: str) -> list[Value]:
    """Null, the default, each choice, and typical, awkward and wrong values. None comes twice."""
    nullable = schemas.allows(schema, "null")
    found = [Value(None, not nullable, nullable)]
    if not is_closed(name):
        found += _open_values(schemas, schema, name)
    risky = _matches("risky", name)
    once: dict[str, Value] = {}
    for one in found:
        once.setdefault(as_json(one.value), one._replace(odd=True) if risky else one)
    return list(once.values())


def is_closed(name: str) -> bool:
    """Whether any value of this field may make a server open a path, a URL or a connection."""
    return _matches("closed", name)


def takes_any_value(name: str) -> bool:
    """Whether a value that no table has vetted may go there: it names no place, and no amount."""
    return not any(_matches(rule, name) for rule in ("closed", "inline", "sizes"))


def _open_values(schemas: Schemas, schema: Any, name: str) -> Iterator[Value]:
    named = _named(name)
    inline = _takes_a_place(schemas, schema, name)
    typical = _fitting(schemas, schema, named.get("typical", ()))
    yield from (
        Value(one, False, place < named.get("core", 2)) for place, one in enumerate(typical)
    )
    if "default" in read_object(schema) and not inline:
        yield Value(schema["default"], False, True)
    served = {type_of(one) for one in typical}
    for branch in schemas.branches(schema):
        is_served = branch.get("type") in served or (typical and branch.get("type") is None)
        if choices(branch) or not (is_served and branch.get("type") not in ("object", "array")):
            for place, one in enumerate(instances(schemas, branch, name)):
                yield Value(one, False, bool(choices(branch)) or (place < 2 and not is_served))
    if inline or named.get("only"):
        return
    awkward = _fitting(schemas, schema, named.get("awkward", ()))
    yield from (Value(one, True, place == 0) for place, one in enumerate(awkward))
    for branch in schemas.branches(schema):
        if not (awkward and branch.get("type") in ("integer", "number")):
            yield from (Value(one, True, False) for one in _awkward(branch))
    is_nested = any(one.get("type") in ("object", "array") for one in schemas.branches(schema))
    wrong = [one for one in _table()["wrong"] if not schemas.allows(schema, type_of(one))]
    yield from (Value(one, True, is_nested and place == 0) for place, one in enumerate(wrong[:2]))


def instances(schemas: Schemas, branch: Schema, name: str, depth: int = 0) -> list[Any]:
    """Small values that fit one branch of a schema, the most typical first."""
    if listed := choices(branch):
        return listed
    kind = branch.get("type") or "string"
    if kind == "object":
        return [_smallest_object(schemas, branch, depth)]
    if kind == "array":
        items = kinds_of_item(schemas, branch, name, depth + 1) if depth < _DEEPEST else []
        return [*([item] for item in items), []]
    if kind == "string" and _takes_a_place(schemas, branch, name):
        return ["$image"]
    typical = _table()["types"].get(kind, {}).get("typical", [])
    low, high = _bounds(branch)
    if kind in ("integer", "number") and typical:
        return [one for one in typical if low <= one <= high] or [low if low > -1e300 else high]
    return list(typical)


def kinds_of_item(schemas: Schemas, array: Schema, name: str, depth: int = 0) -> list[Any]:
    """The smallest item of each kind that a list may hold, and one for each tag of a kind."""
    found = []
    for branch in schemas.branches(array.get("items")):
        some = instances(schemas, branch, name, depth)
        found += some if choices(branch) else some[:1]
        for tag in ("type", "role") if branch.get("type") == "object" else ():
            tags = [
                one for b in schemas.branches(properties(branch).get(tag)) for one in choices(b)
            ]
            found += [some[0] | {tag: one} for one in tags[1:]]
    return list({as_json(one): one for one in found}.values())


def named_items(name: str) -> list[Any]:
    """Items such as clients really put into the list of this name."""
    return list(_named(name).get("items", ()))


def _smallest_object(schemas: Schemas, branch: Schema, depth: int) -> dict[str, Any]:
    made = {}
    for name, inner in properties(branch).items() if depth < _DEEPEST else ():
        branches = [one for one in schemas.branches(inner) if one.get("type") != "null"]
        is_tag = name in ("type", "role") and any(map(choices, branches))
        if (name in required(branch) or is_tag) and branches and not is_closed(name):
            named = _fitting(schemas, inner, _named(name).get("smallest", ()))
            some = instances(schemas, branches[0], name, depth + 1)
            made[name] = [*(some if is_tag else named), *some, None][0]
    return made


def _awkward(branch: Schema) -> list[Any]:
    if choices(branch):
        return ["x"]
    found = list(_table()["types"].get(branch.get("type"), {}).get("awkward", []))
    if branch.get("type") in ("integer", "number"):
        low, high = _bounds(branch)
        found += [edge for edge in (low, low - 1, high, high + 1) if abs(edge) < 1e6]
    return found


def _bounds(branch: Schema) -> tuple[Any, Any]:
    def edge(key: str, otherwise: float) -> Any:
        value = branch.get(key, branch.get(f"exclusive{key.title()}"))
        if type_of(value) not in ("integer", "number") or isinstance(value, str):
            return otherwise
        return int(value) if branch.get("type") == "integer" else value

    return edge("minimum", -1e308), edge("maximum", 1e308)


def _fitting(schemas: Schemas, schema: Any, values: Any) -> list[Any]:
    def fits(value: Any) -> bool:
        if not schemas.allows(schema, type_of(value)):
            return False
        items = schemas.branch_of(schema, value).get("items") if isinstance(value, list) else None
        return not (items and value) or schemas.allows(items, type_of(value[0]))

    return list(filter(fits, values))


def _takes_a_place(schemas: Schemas, schema: Any, name: str) -> bool:
    """Whether a string here may be read as a URL or a path, so that it gets inline data alone."""
    formats = (one.get("format") for one in schemas.branches(schema))
    return _matches("inline", name) or any(one in _PLACE_FORMATS for one in formats)


def _matches(rule: str, name: str) -> bool:
    return re.fullmatch(_table()[rule], name, re.VERBOSE | re.IGNORECASE) is not None


@cache
def _named(name: str) -> dict[str, Any]:
    rules = _table()["names"].items()
    return next((dict(rule) for pattern, rule in rules if re.fullmatch(pattern, name)), {})


def _table() -> Any:
    return data_file("values.yaml")
