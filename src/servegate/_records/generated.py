"""What results and baselines keep of generated requests. Add to these records, never rename."""

from typing import Any

from msgspec import UNSET, Struct


class Scene(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A valid request, over which variations are laid. Its name is `ROUTE.SCENE`."""

    path: str
    # As JSON, with placeholders such as `$text`. None for a GET.
    body: str | None = None
    # What each placeholder stands for.
    words: dict[str, Any] = {}
    # The scene that is sent first, and whose reply has the `$id` of this one.
    after: str | None = None
    # Whether it samples, so that a batch may change its reply.
    alone: bool = False
    # Whether it is sent as a form, in which a data URL is a file.
    form: bool = False


class Focus(Struct, frozen=True):
    """What a change is about: the names in its functions and paths, and its literals."""

    words: frozenset[str]
    literals: tuple[str | float, ...]
    # What it may look up in an object that has no schema.
    keys: tuple[str, ...] = ()
    # Each changed function: its file, and its statements.
    functions: tuple[tuple[str, list[int]], ...] = ()
    # Whether it can act only where one of those runs.
    is_local: bool = False


class Share(Struct, frozen=True):
    reached: int
    of: int


class Generated(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One server's replies to generated requests."""

    # Replies can be compared only if they were normalised alike, and are of the same `model`: the
    # parrot's family, or nothing for a model of which only the replies' structure is kept.
    form: int
    model: str = ""
    scenes: dict[str, Scene]
    # A request, as a scene and its edits -> the normalised reply, as JSON.
    replies: dict[str, str]
    # The requests that were sent several more times, and a digest of the replies that they were
    # held against then.
    confirmed: list[str] = []
    against: str | None = None
    # A request -> its id in requests.jsonl, for those that show a difference.
    shown: dict[str, str] = {}
    routes: Share | None = None
    fields: Share | None = None


class FileLines(Struct, frozen=True):
    """The first lines of a file's statements, as in `3,7-12`."""

    ran: str
    missed: str


class Coverage(Struct, frozen=True, kw_only=True):
    """Which statements inside the functions of a Python server ran."""

    statements: Share
    # The files that the server imported, by their path from the top of their package.
    files: dict[str, FileLines]
    # A generated request that a search has kept -> the lines that it was the first to run.
    requests: dict[str, dict[str, str]] = {}
    # Whether only the files of a change were recorded.
    partial: bool = False
    # For a change: the id of a finding's request -> the lines that it runs in the changed files.
    of_findings: dict[str, dict[str, str]] = {}


class RightValue(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What the base's reply had at a path, for `replay`. It is a finding's `faulty["reply"]`."""

    path: str
    # Unset where that reply had no such field.
    value: Any = UNSET
    exact_cache: bool = False
    only_structure: bool = False
