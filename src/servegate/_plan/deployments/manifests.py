"""Compose files, Kubernetes manifests and Helm values: any YAML that describes a container."""

import json
import re
import shlex
from collections.abc import Iterator, Mapping
from pathlib import Path

from servegate._engines.profile import Engine
from servegate._plan.deployments.command import Command, filled, is_image
from servegate._plan.deployments.scripts import commands_in_words
from servegate._plan.document import Node, parse_document
from servegate._records.errors import UsageError
from servegate._system.files import read_text

_WORDS = ("entrypoint", "command", "args", "extraArgs")
# vLLM's production-stack chart has keys of its own for some flags.
_CHART_KEYS = ("enableLoRA", "enableTool", "toolCallParser", "chatTemplate")
_CHART_FLAGS = {"enableLoRA": "enable-lora", "enableTool": "enable-auto-tool-choice"}
_NO_FLAGS = ("extraArgs", "v0", "v1", "prometheusMultiprocDir")
Keys = Mapping[str, Node]


def documents_in(text: str, path: Path) -> list[Node]:
    """Raises UsageError for a file that is no YAML."""
    # Compose has tags that say how files are merged.
    parts = re.split(r"(?m)^---.*$", re.sub(r"(?<=:) !(override|reset)\b", "", text))
    # Blank lines stand for the earlier documents, so that an error has its line.
    padded = ("\n" * "".join(parts[:n]).count("\n") + part for n, part in enumerate(parts))
    return [found.root for part in padded if (found := parse_document(part, path))]


def commands_in_manifest(roots: list[Node], engine: Engine, folder: Path) -> Iterator[Command]:
    outer = _variables_in(folder / ".env")
    for name, keys in (found for root in roots for found in _mappings(root)):
        chart = _keys(keys.get("image"))
        image = _text(keys.get("image")) or _text((chart or keys).get("repository"))
        if tag := _text((chart or keys).get("tag")):
            image = f"{image}:{tag}"
        image = filled(image, outer)
        if not (image or "services" in name) or name.endswith(".image"):
            continue
        env = {k: filled(value, outer) for k, value in _environment(keys, folder).items()}
        words = [
            word for key in _WORDS for one in (chart, keys) for word in _words(one.get(key), outer)
        ]
        words = [filled(word.replace("$$", "$"), env) for word in [*words, *_of_chart(keys)]]
        is_own = is_image(image, engine) and "entrypoint" not in keys
        for command in commands_in_words(words, engine, env, image * is_own):
            volumes = (_text(one).split(":") for one in _items(keys.get("volumes")))
            command.mounts |= {parts[1]: parts[0] for parts in volumes if parts[1:]}
            command.name, command.image = _text(keys.get("name")) or name.rpartition(".")[2], image
            yield command


def flags_of_config(keys: Keys) -> Iterator[str]:
    """The flags that a config file stands for, as vLLM reads one."""
    for key, node in keys.items():
        if node.typed is True:
            yield f"--{key}"
        elif node.typed is False:
            # Such a switch may be on by default. Not every other one has a form for off.
            yield from [f"--no-{key}"] * bool(re.match("enable|async", key))
        elif not (node.is_null or node.value == []):
            yield from (f"--{key}", *map(_word, _items(node) or [node]))


def file_in_manifest(roots: list[Node], name: str) -> str | None:
    """The text of the file that one of its ConfigMaps has under this name."""
    return next(filter(None, (_text(_keys(_keys(r).get("data")).get(name)) for r in roots)), None)


def _mappings(node: Node, name: str = "") -> Iterator[tuple[str, Keys]]:
    """Each with its key and its parent's. Compose's `x-` keys are only templates."""
    if keys := _keys(node):
        yield name, keys
    for key, child in (*keys.items(), *(("", item) for item in _items(node))):
        if not key.startswith("x-") and key != "initContainers":
            yield from _mappings(child, f"{name.rpartition('.')[2]}.{key}" if key else name)


def _of_chart(keys: Keys) -> Iterator[str]:
    config = _keys(keys.get("vllmConfig"))
    own = {**{key: keys[key] for key in _CHART_KEYS if key in keys}, **config}
    yield from flags_of_config(
        {
            _CHART_FLAGS.get(key) or re.sub("[A-Z]", r"-\g<0>", key).lower(): node
            for key, node in own.items()
            if key not in _NO_FLAGS and not (key in _CHART_KEYS and node.typed is False)
        }
    )
    yield from _words(config.get("extraArgs"), {})


def _environment(keys: Keys, folder: Path) -> dict[str, str]:
    env: dict[str, str] = {}
    for file in _items(keys.get("env_file")) or filter(None, [keys.get("env_file")]):
        env |= _variables_in(folder / (_text(file) or _text(_keys(file).get("path"))))
    for node in filter(None, map(keys.get, ("environment", "env"))):
        env |= {name: _text(one) or f"${name}" for name, one in _keys(node).items()}
        for item in _items(node):
            name, _, value = _text(item).partition("=")
            name = name or _text(_keys(item).get("name"))
            # Its value may come from a secret, or from the shell.
            env[name] = value or _text(_keys(item).get("value")) or f"${name}"
    return env


def _variables_in(file: Path) -> dict[str, str]:
    text = read_text(file, "file of variables") if file.is_file() else ""
    assigned = re.findall(r"(?m)^\s*(?:export\s+)?(\w+)\s*=\s*(.*?)\s*(?:\s#.*)?$", text)
    return {name: re.sub(r"""^(["'])(.*)\1$""", r"\2", value) for name, value in assigned}


def _words(node: Node | None, variables: Mapping[str, str]) -> list[str]:
    if not (text := _text(node)):
        return [filled(_word(item), variables) for item in _items(node)]
    try:
        return shlex.split(re.sub(r"\\\s", " ", filled(text, variables)))
    except ValueError as error:
        raise UsageError(f"line {node and node.line}: {error}".lower()) from None


def _word(node: Node) -> str:
    return node.value if isinstance(node.value, str) else json.dumps(node.plain())


def _text(node: Node | None) -> str:
    return node.value if node and isinstance(node.value, str) and not node.is_null else ""


def _keys(node: Node | None) -> Keys:
    return node.value if node and isinstance(node.value, dict) else {}


def _items(node: Node | None) -> list[Node]:
    return node.value if node and isinstance(node.value, list) else []
