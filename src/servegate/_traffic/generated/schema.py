"""Reads the JSON Schemas of an OpenAPI document, as far as writing values needs it.

A server wrote the document, so nothing in it is trusted to have the right type.
"""

from collections.abc import Iterator, Mapping
from typing import Any

from servegate._apis.values import read_list, read_object

Schema = Mapping[str, Any]
_TYPES = {type(None): "null", bool: "boolean", int: "integer", float: "number", str: "string"}
_DEEPEST = 8


def type_of(value: Any) -> str:
    if value == "$token":
        return "integer"
    return _TYPES.get(type(value)) or ("array" if isinstance(value, list) else "object")


class Schemas:
    """Follows the references of one document."""

    def __init__(self, document: Any) -> None:
        self._document = document
        self._branches: dict[int, tuple[Any, list[Schema]]] = {}

    def branches(self, schema: Any) -> list[Schema]:
        """Each thing that the schema allows, as a schema with one `type`, or none for anything."""
        if id(schema) not in self._branches:
            self._branches[id(schema)] = schema, list(self._flat(read_object(schema), 0))
        return self._branches[id(schema)][1]

    def allows(self, schema: Any, kind: str) -> bool:
        wider = "number" if kind == "integer" else kind
        return any(one.get("type") in (kind, wider, None) for one in self.branches(schema))

    def branch_of(self, schema: Any, value: Any) -> Schema:
        """The branch that describes a list or an object best."""
        fitting = [one for one in self.branches(schema) if one.get("type") == type_of(value)]
        return max(fitting, key=lambda branch: self._fit(branch, value), default={})

    def _fit(self, branch: Schema, value: Any) -> int:
        if isinstance(value, list):
            items = branch.get("items")
            return sum(self.allows(items, type_of(item)) for item in value[:1])
        score = -2 * sum(name not in value for name in required(branch))
        for name, inner in properties(branch).items():
            if name in value:
                allowed = [one for some in self.branches(inner) for one in choices(some)]
                is_tag = name in ("type", "role") and allowed
                score += (4 if value[name] in allowed else -8) if is_tag else 0
                score += 1 if self.allows(inner, type_of(value[name])) else -2
        return score

    def _flat(self, schema: Schema, depth: int) -> Iterator[Schema]:
        inner = [one for key in ("anyOf", "oneOf", "allOf") for one in read_list(schema.get(key))]
        if isinstance(target := schema.get("$ref"), str):
            inner = [self._document]
            for step in target.split("/")[1:]:
                inner = [read_object(inner[0]).get(step)]
        if schema.get("nullable") is True:
            yield {"type": "null"}
        if inner:
            for one in inner if depth < _DEEPEST else ():
                yield from self._flat(read_object(one), depth + 1)
            return
        kinds = schema.get("type") or ("object" if "properties" in schema else None)
        if not kinds and choices(schema):
            kinds = type_of(choices(schema)[0])
        for kind in kinds if isinstance(kinds, list) else [kinds]:
            yield {**schema, "type": kind if isinstance(kind, str) else None}


def properties(branch: Schema) -> Mapping[str, Any]:
    """Those whose names an edit can hold."""
    return {k: v for k, v in read_object(branch.get("properties")).items() if k and "/" not in k}


def required(branch: Schema) -> list[str]:
    return [name for name in read_list(branch.get("required")) if isinstance(name, str)]


def choices(branch: Schema) -> list[Any]:
    listed = [branch["const"]] if "const" in branch else read_list(branch.get("enum"))
    return [one for one in listed if one is not None]
