"""Asking another Python what it has installed."""

from pathlib import Path

import msgspec
from packaging.utils import canonicalize_name

from servegate._records.errors import RunnerError
from servegate._system.commands import CommandError, output

# Of two with one name, the first on the path is the one that is imported.
_LIST = (
    "import importlib.metadata as m, json;"
    "print(json.dumps({d.name: d.version for d in [*m.distributions()][::-1] if d.name}))"
)


def installed(python: Path) -> dict[str, str]:
    """The packages that a Python has, with their versions."""
    try:
        listing = output([python, "-I", "-c", _LIST], timeout=120)
        found = msgspec.json.decode(listing, type=dict[str, str])
    except (CommandError, msgspec.DecodeError) as error:
        raise RunnerError(f"{python} is not a working Python: {error}") from None
    return dict(sorted((canonicalize_name(name), version) for name, version in found.items()))
