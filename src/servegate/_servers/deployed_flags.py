"""Asks a release whether it takes a deployment's flags and variables, those beyond a CPU too.

The engine is started with the flags, and with one more that no engine has. It then reads them all,
names those that it does not know, and exits before it loads a model or listens.
"""

import re
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from servegate._plan.servers import Server, resolved
from servegate._records.errors import RunnerError, ServerError
from servegate._records.finding import Scope
from servegate._servers.config import ServerConfig
from servegate._servers.releases import engine_of, launch_of
from servegate._servers.serve import serve
from servegate._system.processes.blame import rejected_flags
from servegate._system.text import shorten

UNKNOWN_VALUE = re.compile(r"\$[({]?\w|\{\{")
_LAST = "--servegate-reads-no-further"
_COMPLAINT = re.compile(r"(?i)error.*argument.*")
_NO_SUCH_FLAG = re.compile("unrecognized argument|invalid argument: |has been removed")
# A start of ours may not have these.
_NEVER_PASSED = ("--host", "--port", "--model", "--model-path", "--help", "--version")


def deployed_config(spec: Server) -> ServerConfig:
    """The deployment's own flags and variables, less the model that may come before them."""
    assert spec.deployment
    config = ServerConfig.parse(spec.deployment.args, spec.deployment.env, launch_of(spec).aliases)
    return replace(config, flags=tuple(flag for flag in config.flags if flag.name))


def refused_flags(scope: Scope, spec: Server) -> dict[str, str]:
    """What the release says of each flag that it refuses. Raises RunnerError if it does not say."""
    config, refused = deployed_config(spec).without(*_NEVER_PASSED), {}
    while True:
        line = _complaint(scope, spec, config)
        named = ServerConfig.parse(
            rejected_flags(line) or _flags_in(line), {}, config.aliases
        ).names
        theirs = [flag for flag in config.flags if flag.name in named]
        for flag in theirs:
            # A value that we lack, or a file of the deployment's, may be all that is wrong.
            is_opaque = any(UNKNOWN_VALUE.search(word) or "/" in word for word in flag.words)
            if _NO_SUCH_FLAG.search(line):
                refused[flag.name] = "this release has no such flag"
            elif not is_opaque:
                refused[flag.name] = shorten(line, 300)
        if _LAST in line:
            return refused
        if not theirs:
            raise RunnerError(
                f"the engine did not read the deployment's flags: {shorten(line, 300)}"
            )
        config = config.without(*(flag.name for flag in theirs))


def unknown_variables(spec: Server, python: Path | None) -> Iterator[str]:
    """The deployment's variables that this release would ignore, as far as its code lists them."""
    deploying, tree = engine_of(spec).deploying, spec.source and spec.source.tree
    if python and deploying and (name := deploying.variables_file):
        files = [tree / name] if tree else python.parents[1].glob(f"lib/*/site-packages/{name}")
        for listed in (file.read_text() for file in files if file.is_file()):
            yield from (one for one in deployed_config(spec).env if f'"{one}"' not in listed)


def _flags_in(line: str) -> list[str]:
    return re.findall(r"(?<![\w-])--?[a-zA-Z][\w-]*", line)[:1]


def _complaint(scope: Scope, spec: Server, config: ServerConfig) -> str:
    plain = replace(resolved(spec), switched_on=(), is_of_settings=False, is_optional=False)
    trial = replace(plain, args=[*config.args, _LAST], parrot=True, container_name=None)
    with tempfile.TemporaryDirectory(prefix="servegate-") as folder:
        with suppress(ServerError), serve(scope, trial, logs=Path(folder), timeout=30):
            pass
        log = "".join(file.read_text(errors="replace") for file in Path(folder).iterdir())
    return next(reversed(_COMPLAINT.findall(log)), "it named none of them")
