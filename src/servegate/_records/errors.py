"""Errors that say whose fault it is. The command line prints them without a traceback."""

import difflib
from collections.abc import Iterable


class ServegateError(Exception):
    """A failure with a message written for the user."""

    exit_code = 3


class UsageError(ServegateError):
    """A bad option, plan or input file. `key` is the key of a server or a case that is at fault."""

    exit_code = 2

    def __init__(self, message: str, *, key: str | None = None) -> None:
        super().__init__(message)
        self.key = key


class RunnerError(ServegateError):
    """The machine, a tool or a download is at fault, so there is no verdict."""

    def __init__(self, message: str, log: str = "") -> None:
        super().__init__(message)
        self.log = log


class BuildError(RunnerError):
    """The user's own code did not build. Alone, that says nothing of whose fault it is."""


class ServerError(ServegateError):
    """The server under test is at fault."""

    exit_code = 1

    def __init__(self, message: str, log: str = "") -> None:
        super().__init__(message)
        self.log = log


class UnavailableError(ServerError):
    """This release or build of the engine lacks what a server needs, which the plan allows."""


class Terminated(KeyboardInterrupt):
    """SIGTERM or SIGHUP arrived. It unwinds exactly as Ctrl-C does."""


def suggest(name: str, valid: Iterable[str]) -> str:
    """Finish a sentence about an unknown name with the nearest valid one, or with all of them."""
    names = sorted(valid)
    nearest = difflib.get_close_matches(name.lower().replace("-", "_"), names, n=1, cutoff=0.55)
    return f"did you mean '{nearest[0]}'?" if nearest else f"choose from {', '.join(names)}"
