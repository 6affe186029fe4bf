"""Gives this group's scenes to the group `generated`, which compares their whole replies."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from servegate._checks.tools._scenes import Scene, offered, tool_apis
from servegate._checks.tools.broken_calls import cut_scenes, malformed_scenes
from servegate._checks.tools.calls import call_scenes, text_scenes
from servegate._checks.tools.reasoning import scenes_with_calls, scenes_without_calls
from servegate.extend import Call, Probe, Scenario, Tool, Unwritable, offers_scenes, parrot_of

# Where a family writes values bare, its parser takes their types from the tool's schema.
_ARGUMENTS = {"n": 7, "sure": True, "code": "42", "days": [1], "gap": None}
_TYPES = {"n": "integer", "sure": "boolean", "code": "string", "days": "array", "gap": "string"}
_SPELLINGS: dict[str, Callable[[str], dict[str, Any]]] = {
    "listed": lambda kind: {"type": [kind, "null"]},
    "nullable": lambda kind: {"type": kind, "nullable": True},
    "any_of": lambda kind: {"anyOf": [{"type": kind}, {"type": "null"}]},
    "one_of": lambda kind: {"oneOf": [{"type": "null"}, {"type": kind}]},
    "all_of": lambda kind: {"allOf": [{"type": kind}]},
    "defined": lambda kind: {"$ref": f"#/$defs/{kind}"},
    "untyped": lambda kind: {"description": kind},
}


@offers_scenes(tool_apis)
def tools(server: Probe) -> Iterator[Scenario]:
    parrot = parrot_of(server)
    plans = [call_scenes, _spelled_schemas, text_scenes, cut_scenes, malformed_scenes]
    plans += [scenes_without_calls, scenes_with_calls] if parrot.style.thinking else []
    for plan in plans:
        with suppress(Unwritable):
            for scene in plan(server):
                fields = {"tools": offered(scene), **scene.fields}
                if server.api == "chat" or "n" not in fields:
                    said = parrot.say(scene.turn, server.api, before=scene.before, **fields)
                    yield Scenario(scene.name, said.request)


def _spelled_schemas(server: Probe) -> Iterator[Scene]:
    """One call, under each way in which JSON Schema says what type its arguments have."""
    for name, spelled in _SPELLINGS.items() if server.api == "chat" else ():
        schema = {"type": "object", "properties": {k: spelled(t) for k, t in _TYPES.items()}}
        defined = {"$defs": {kind: {"type": kind} for kind in _TYPES.values()}}
        own = Tool("count", parameters=schema | (defined if name == "defined" else {}))
        yield Scene(f"{name}_types", calls=(Call("count", _ARGUMENTS),), fields={"tools": (own,)})
