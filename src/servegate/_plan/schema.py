"""The JSON Schema of a plan, for editors. It admits the short forms that the reader does."""

import functools
import tomllib
from collections.abc import Iterable
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin

import msgspec

from servegate._apis.table import case_apis
from servegate._plan.cases import Case
from servegate._plan.plan import Plan
from servegate._plan.reader import SHORT_FORMS, is_section

Schema = dict[str, Any]
# The reader takes any scalar as the text that was typed, as with `0.30` or `1`.
_TEXT: Schema = {"type": ["string", "number", "boolean"]}


def plan_schema(engines: Iterable[str], cases: Iterable[str]) -> Schema:
    sections: dict[str, Schema] = {}
    _schema(Plan, sections)
    server = sections["Server"]["properties"]
    server["engine"]["examples"] = sorted(engines)
    server["args"] = {"type": ["array", "string"], "description": server["args"]["description"]}
    # A case that starts from a built-in one inherits these sections' required keys.
    sections["Dataset"]["required"] = sections["Distribution"]["required"] = []
    sections["Case"] |= {"required": [], "anyOf": [{"required": [k]} for k in ("name", "config")]}
    sections["Case"]["properties"]["name"]["examples"] = sorted(cases)
    api = sections["Case"]["properties"]["api"]
    del api["type"]
    sections["Case"]["properties"]["api"] = {"enum": sorted(case_apis())} | api
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "servegate plan",
        **sections.pop("Plan"),
        "$defs": sections,
    }


@functools.cache
def descriptions() -> dict[str, dict[str, str]]:
    """What each key means, by the name of its section's class."""
    return tomllib.loads(Path(__file__).with_name("descriptions.toml").read_text("utf-8"))


def _key(section: str, field: msgspec.structs.FieldInfo, sections: dict[str, Schema]) -> Schema:
    schema = _schema(field.type, sections) | {"description": descriptions()[section][field.name]}
    made = field.default_factory is not msgspec.NODEFAULT
    default = field.default_factory() if made else field.default
    if isinstance(default, (str, int, float, list)) and default != []:
        schema["default"] = default
    return schema


def _schema(kind: Any, sections: dict[str, Schema]) -> Schema:
    origin, arguments = get_origin(kind), get_args(kind)
    if origin in (Union, UnionType):
        return {"anyOf": [_schema(option, sections) for option in arguments]}
    if origin is list:
        item = _schema(arguments[0], sections)
        return {"anyOf": [{"type": "array", "items": item}, {**item, "not": {"type": "object"}}]}
    if origin is dict:
        return {"type": "object", "additionalProperties": _schema(arguments[1], sections)}
    if kind is NoneType:
        return {"type": "null"}
    if kind in (str, Path):
        return dict(_TEXT)
    if origin is Annotated and arguments[0] is str:
        return msgspec.json.schema(kind) | _TEXT
    if not is_section(kind):
        return msgspec.json.schema(kind)
    name = kind.__name__
    if name not in sections:
        fields = msgspec.structs.fields(kind)
        sections[name] = {
            "description": " ".join(kind.__doc__.split()),
            "type": "object",
            "properties": {field.name: _key(name, field, sections) for field in fields},
            "required": [field.name for field in fields if field.required],
            "additionalProperties": False,
        }
    whole = {"$ref": f"#/$defs/{name}"}
    if kind is Case:
        # A name, or the path of a config.
        named = {"$ref": "#/$defs/Case/properties/name"}
        return {"anyOf": [whole, named, {"type": "string", "pattern": r"[/\\]|\.ya?ml$"}]}
    if kind in SHORT_FORMS:
        return {"anyOf": [whole, {"$ref": f"#/$defs/{name}/properties/{SHORT_FORMS[kind]}"}]}
    return whole
