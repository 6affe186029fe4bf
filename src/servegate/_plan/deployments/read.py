"""From a deployment's file to the plan's `deployment`. No secret of the file is kept."""

import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from msgspec.structs import replace

from servegate._engines.profile import Engine
from servegate._engines.table import ENGINES
from servegate._plan.deployments.command import Command
from servegate._plan.deployments.manifests import (
    commands_in_manifest,
    documents_in,
    file_in_manifest,
    flags_of_config,
)
from servegate._plan.deployments.scripts import commands_in_script
from servegate._plan.document import MAX_BYTES, Node
from servegate._plan.pins import pinned_releases
from servegate._plan.servers import Deployed, Release, Server
from servegate._records.errors import UsageError, suggest
from servegate._system.files import read_text
from servegate._system.secrets import is_secret, is_secret_name

_YAML = (".yaml", ".yml", ".json")
# It stands for a secret's value, and reads as a variable that has none.
_HIDDEN = "$HIDDEN"
# A file whose keys are flags has one of these, or `model` and nothing that is nested.
_OF_A_CONFIG = re.compile(r"tensor.parallel.size|max.model.len|gpu.memory.utilization|model.path")


def commands_in(path: Path, engine: Engine, *, may_be_config: bool = False) -> dict[str, Command]:
    """By the name of each one's service. The file itself `may_be_config`: a mapping of flags."""
    text = read_text(path, "deployment", limit=MAX_BYTES)
    roots = documents_in(text, path) if path.suffix.lower() in _YAML else []
    try:
        found = [*commands_in_manifest(roots, engine, path.parent)]
    except UsageError as error:
        raise UsageError(f"{path}: {error}") from None
    if not roots:
        found = [*commands_in_script(text, engine, {})]
    elif not found and isinstance(keys := roots[0].value, dict):
        is_config = any(map(_OF_A_CONFIG.fullmatch, keys)) or (may_be_config and "model" in keys)
        found = [Command([*flags_of_config(keys)])] if is_config else []
    names = [command.name for command in found]
    for command in found:
        command.args = [*_with_config(command, engine, path, roots)]
    return {
        one.name if one.name and names.count(one.name) == 1 else f"{one.name}{number}": one
        for number, one in enumerate(found, start=1)
    }


def with_deployment(spec: Server) -> Server:
    """The server with what its deployment's file says. It keeps the `releases` that it names."""
    given = spec.deployment
    if not (given and given.file):
        return spec
    if given.args or given.env:
        raise UsageError("give `file`, or `args` and `env`")
    engine = ENGINES.get(spec.engine or "")
    if not (engine and engine.deploying):
        known = ", ".join(name for name, one in ENGINES.items() if one.deploying)
        raise UsageError(f"it needs an `engine`, which is one of {known}")
    command = _chosen(commands_in(given.file, engine, may_be_config=True), given, engine)
    env = {
        name: _HIDDEN if is_secret(name, value) else value
        for name, value in command.env.items()
        if re.fullmatch(engine.deploying.variables, name)
    }
    text = read_text(given.file, "deployment", limit=MAX_BYTES)
    pins = pinned_releases(command.image, engine.name) or pinned_releases(text, engine.name)
    return replace(
        spec,
        deployment=Deployed(args=[*_without_secrets(command.args)], env=env),
        releases=spec.releases or [Release(release=release) for release in pins],
    )


def _chosen(found: dict[str, Command], given: Deployed, engine: Engine) -> Command:
    if not found:
        raise UsageError(f"{given.file} has no command line of {engine.name}")
    if given.service is None and len(found) > 1:
        names = ", ".join(found)
        raise UsageError(
            f"{given.file} starts {engine.name} several times: name one of {names} in `service`"
        )
    name = given.service or next(iter(found))
    if name not in found:
        raise UsageError(f"{given.file} has no service '{name}'; {suggest(name, found)}")
    return found[name]


def _with_config(command: Command, engine: Engine, path: Path, roots: list[Node]) -> Iterator[str]:
    """The flags of a config file come first, so that those of the command line win."""
    assert engine.deploying
    words, flag = [*command.args], engine.deploying.config_flag
    words = [part for w in words for part in (w.split("=", 1) if w.startswith(f"{flag}=") else [w])]
    if flag and flag in words[:-1]:
        place = words.index(flag)
        named = words[place + 1]
        del words[place : place + 2]
        text = file_in_manifest(roots, PurePosixPath(named).name)
        file = path if text else _located(named, command, path)
        for root in documents_in(text or read_text(file, "config file", limit=MAX_BYTES), file):
            yield from flags_of_config(root.value if isinstance(root.value, dict) else {})
        # What follows is a flag again, and not one more value of the last.
        words = words[next((n for n, word in enumerate(words) if word[:1] == "-"), len(words)) :]
    yield from words


def _located(named: str, command: Command, path: Path) -> Path:
    inner, folder = PurePosixPath(named), path.parent
    mounted = (
        folder / host / inner.relative_to(target)
        for target, host in command.mounts.items()
        if inner.is_relative_to(target)
    )
    # A script is often run from the top of its repository.
    nearby = (parent / named.lstrip("/") for parent in (folder, folder.parent))
    if found := next(
        (one for one in (*mounted, *nearby, folder / inner.name) if one.is_file()), None
    ):
        return found
    raise UsageError(f"{path} names the config file {named}: put {inner.name} beside it")


def _without_secrets(words: list[str]) -> Iterator[str]:
    is_hiding = False
    for word in words:
        name, equals, _ = word.partition("=")
        if re.match("--?[a-zA-Z]", word):
            is_hiding = is_secret_name(name.lstrip("-"))
            yield f"{name}={_HIDDEN}" if is_hiding and equals else word
        else:
            yield _HIDDEN if is_hiding else word
