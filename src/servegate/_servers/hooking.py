"""Tells a server's Python what to hook. The code that then runs there is in `_servers/hooks`."""

import contextlib
import json
import os
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from servegate._system.cache import cached
from servegate._system.files import cache_dir

FOLDER = Path(__file__).parent / "hooks"
_JOB = "SERVEGATE_HOOKS"


def hooked(environ: Mapping[str, str], **job: Any) -> dict[str, str]:
    """The variables of a process, and of those that it starts, with this added to their hooks."""
    if not (job := {name: value for name, value in job.items() if value}):
        return dict(environ)
    path = [str(FOLDER), *environ.get("PYTHONPATH", "").split(os.pathsep)]
    return {
        **environ,
        "PYTHONPATH": os.pathsep.join(dict.fromkeys(filter(None, path))),
        _JOB: json.dumps(json.loads(environ.get(_JOB, "{}")) | job, default=str),
    }


@contextlib.contextmanager
def bytecode_folder() -> Iterator[Path]:
    """Where the hooks keep what they compile."""
    with cached(
        cache_dir() / "bytecode" / str(sys.implementation.cache_tag), lambda _: None
    ) as kept:
        yield kept
