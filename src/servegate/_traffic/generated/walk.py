"""Walks a schema beside a valid value, and gives each single edit that can be made to it."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from servegate._traffic.generated.schema import Schemas, properties, required
from servegate._traffic.generated.values import is_closed, kinds_of_item, named_items, values_of
from servegate._traffic.generated.variation import kind_of

# The name under which an unknown field is tried.
UNKNOWN = "unknown_field"


class Edit(NamedTuple):
    pointer: str
    value: Any
    odd: bool
    core: bool


class Walker:
    """Gives the edits of each kind of place once, however many scenes and items have that place."""

    def __init__(self, schemas: Schemas) -> None:
        self._schemas = schemas
        self._seen: set[tuple[str, ...]] = set()

    def edits(
        self, schema: Any, value: Any, pointer: str = "", place: tuple[str, ...] = ()
    ) -> Iterator[Edit]:
        """`place` is the path to the value, with each item's kind for its index."""
        if isinstance(value, dict):
            yield from self._of_object(schema, value, pointer, place)
        elif isinstance(value, list):
            yield from self._of_list(schema, value, pointer, place)

    def _of_object(
        self, schema: Any, value: dict[str, Any], pointer: str, place: tuple[str, ...]
    ) -> Iterator[Edit]:
        branch, is_top = self._schemas.branch_of(schema, value), not pointer
        known = properties(branch)
        if known and self._is_new(*place, UNKNOWN):
            yield Edit(f"{pointer}/{UNKNOWN}", 1, False, is_top)
        for name, inner in known.items():
            here = f"{pointer}/{name}"
            if self._is_new(*place, name):
                for one in values_of(self._schemas, inner, name):
                    is_core = one.core and (is_top or (name in value and not one.odd))
                    if name not in value or as_is(one.value) != as_is(value[name]):
                        yield Edit(here, one.value, one.odd, is_core)
            if name in value and self._is_new(*place, name, "absent"):
                yield Edit(f"-{here}", 0, name in required(branch), True)
            if name in value and not is_closed(name):
                yield from self.edits(inner, value[name], here, (*place, name))

    def _of_list(
        self, schema: Any, value: list[Any], pointer: str, place: tuple[str, ...]
    ) -> Iterator[Edit]:
        branch, name = self._schemas.branch_of(schema, value), place[-1] if place else ""
        named, kinds = named_items(name), kinds_of_item(self._schemas, branch, name)
        # The last turn holds the script, so nothing goes after it.
        is_history = name in ("messages", "input")
        at = len(value) - 1 if is_history and value else len(value)
        if self._is_new(*place, "items", str(len(value) > 1)):
            for item in (*named, *kinds):
                is_core = len(value) > 1 or not is_history
                yield Edit(f"+{pointer}/{at}", item, False, is_core and len(place) == 1)
        for index, item in enumerate(value):
            inner = (*place, kind_of(item))
            if self._is_new(*inner, str(len(value) > 1)):
                yield Edit(f"-{pointer}/{index}", 0, False, True)
                yield Edit(f"*{pointer}/{index}", 0, False, True)
            # Each shape of an item is a place: a turn with text, and one with a list of parts.
            shape = [f"{k}:{type(v).__name__}" for k, v in item.items()] if kind_of(item) else []
            inner = (*place, " ".join([kind_of(item), *shape]))
            yield from self.edits(branch.get("items"), item, f"{pointer}/{index}", inner)

    def _is_new(self, *place: str) -> bool:
        is_new = place not in self._seen
        self._seen.add(place)
        return is_new


def as_is(value: Any) -> tuple[bool, Any]:
    """For comparing JSON values, where Python takes 0 for false."""
    return isinstance(value, bool), value
