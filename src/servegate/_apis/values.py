"""Values that several APIs write alike, and readers of them that accept anything."""

from collections.abc import Iterable
from typing import Any

from servegate._records.errors import UsageError
from servegate._records.request import Message, Named, Tool, ToolChoice

# The name that OpenAI's APIs want for a schema.
SCHEMA_NAME = "answer"
# Mistakes for an API whose prompt is a list of `messages`.
TURN_MISTAKES: dict[str, dict[str, Any]] = {
    "content_type": {"messages": [{"role": "user", "content": 7}]},
    "no_role": {"messages": [{"content": "Hello"}]},
}
_LARGEST = 1 << 40


def given(**fields: object) -> dict[str, Any]:
    """The fields that are not None."""
    return {name: value for name, value in fields.items() if value is not None}


def text_of(message: Message) -> str | None:
    """A message's text, or None if it has media."""
    texts = [part for part in message.parts if isinstance(part, str)]
    return "".join(texts) if len(texts) == len(message.parts) else None


def call_id(message: Message) -> str:
    if not message.tool_call_id:
        raise UsageError("a tool turn needs the `tool_call_id` of the call that it answers")
    return message.tool_call_id


def describe_tool(tool: Tool, schema_key: str = "parameters") -> dict[str, Any]:
    parameters = tool.parameters or {"type": "object", "properties": {}}
    described = {"name": tool.name, "description": tool.description, schema_key: parameters}
    return {**described, "strict": True} if tool.strict else described


def read_count(value: Any) -> int | None:
    return value if type(value) is int and 0 <= value <= _LARGEST else None


def read_number(value: Any) -> float | None:
    return float(value) if type(value) in (int, float) and abs(value) <= _LARGEST else None


def read_list(value: Any) -> list[Any]:
    """A JSON array, or an empty one for any other value."""
    return list(value) if isinstance(value, list | tuple) else []


def read_object(value: Any) -> dict[str, Any]:
    """A JSON object, or an empty one for any other value."""
    return value if isinstance(value, dict) else {}


def read_strings(value: Any) -> tuple[str, ...]:
    """One string or a list of them, without the empty ones."""
    if not value:
        return ()
    values = [value] if isinstance(value, str) else read_list(value)
    return tuple(each for each in values if each and isinstance(each, str))


def count_inputs(value: Any) -> int:
    """How many prompts `value` is. A string is one, and so is a list of token ids."""
    several = isinstance(value, list | tuple) and value and not isinstance(value[0], int)
    return len(value) if several else 1


def read_tools(entries: Iterable[Any], schema_key: str = "parameters") -> tuple[Tool, ...]:
    tools = []
    for entry in map(read_object, entries):
        if isinstance(name := entry.get("name"), str):
            about = "".join(read_strings(entry.get("description")))
            strict = entry.get("strict") is True
            tools.append(Tool(name, about, read_object(entry.get(schema_key)), strict))
    return tuple(tools)


def read_tool_choice(value: Any) -> ToolChoice | None:
    """A tool choice of chat or Responses."""
    match value:
        case "auto" | "none" | "required":
            choice: ToolChoice = value
            return choice
        case {"function": {"name": str(name)}} | {"type": "function", "name": str(name)}:
            return Named(name)
    return None


def read_format(value: Any) -> tuple[dict[str, Any] | None, bool]:
    """The schema that an output format gives, and whether it is JSON mode."""
    match value:
        case {"type": "json_schema", "json_schema": {"schema": dict(schema)}}:
            return schema, False
        # llama.cpp also takes a schema beside `json_object`.
        case {"type": "json_schema" | "json_object", "schema": dict(schema)}:
            return schema, False
        case {"type": "json_object"}:
            return None, True
    return None, False


def is_best_effort(value: Any) -> bool:
    """Whether an output format of OpenAI's has a schema without `strict`, which binds to it."""
    wanted = read_object(value)
    strict = read_object(wanted.get("json_schema") or wanted).get("strict")
    return wanted.get("type") == "json_schema" and strict is not True
