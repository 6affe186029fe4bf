"""Tables that other packages add to, through entry points."""

from collections.abc import Mapping
from importlib.metadata import entry_points
from typing import TypeVar

from servegate._records.errors import UsageError

T = TypeVar("T")


def with_plugins(group: str, built_in: Mapping[str, T]) -> dict[str, T]:
    """The table, and the objects of the entry points in `group`. A built-in name keeps its own."""
    table = dict(built_in)
    for entry in entry_points(group=group):
        try:
            table.setdefault(entry.name, entry.load())
        except Exception as error:
            raise UsageError(
                f"the plugin {entry.value} ({group}) failed to load: {error!r}"
            ) from None
    return table
