"""Values for a check's `each` and `alone`, which depend on the server."""

from collections.abc import Callable

from servegate._apis.table import text_endpoints
from servegate._checks.needs import Subject


def apis_taking(*features: str) -> Callable[[Subject], list[str]]:
    """A check's `each`: the APIs that generate text and define all of these features.

    A model with no chat template has only those that need none.
    """

    def names(subject: Subject) -> list[str]:
        every = text_endpoints(*features) if subject.text_api else []
        return [one.name for one in every if subject.text_api == "chat" or not one.templated]

    return names


def unless_exact(subject: Subject) -> bool:
    """For a check's `alone`: other checks' requests can tip the close choices of a real model."""
    return not subject.model.is_exact
