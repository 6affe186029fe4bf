"""Turns a YAML document into a Plan, guided by the schema's types.

msgspec could convert the whole document, but it would lose line numbers, turn the release `0.30`
into 0.3, and know nothing of the short forms or of cases that start from a built-in one.
"""

import json
import os
import shlex
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import msgspec

from servegate._plan.cases import Audio, Case, Dataset, Images, Section, Size, Suite, Video
from servegate._plan.configs import spell_out
from servegate._plan.document import Document, Keys, Node
from servegate._plan.inference_perf import case_of_config
from servegate._plan.plan import Plan
from servegate._plan.releases import is_release, normalise, read_release_table
from servegate._plan.servers import Backend, Deployed, Perception, Release, Server
from servegate._plan.typed import TypedReader
from servegate._records.errors import UsageError, suggest

BuiltinCases = Mapping[str, Callable[[Size], Case]]

# A scalar in place of one of these mappings sets this key.
SHORT_FORMS: dict[type, str] = {
    Case: "name",
    Suite: "source",
    Release: "release",
    Images: "count",
    Video: "count",
    Audio: "count",
    Dataset: "kind",
    Perception: "level",
    Deployed: "file",
    Backend: "engine",
}
# Keys that hold either a name or the path of something beside the plan.
_NAME_OR_PATH = {"model", "wheel", "tokenizer", "source"}


def read_plan_document(
    document: Document, builtin_cases: BuiltinCases, size: Size | None
) -> tuple[Plan, list[str]]:
    """The plan, and notes on its inference-perf configs. `size` wins over the plan's own."""
    reader = _Reader(document, builtin_cases)
    spell_out(document, reader.locate, reader.notes)
    root = document.root.value
    if size is None and isinstance(root, dict) and "size" in root:
        size = reader.read(root["size"], Size, ("size",))
    reader.size = size or "cpu"
    plan: Plan = reader.read(document.root, Plan, ())
    return msgspec.structs.replace(plan, size=reader.size), reader.notes


def is_section(kind: Any) -> bool:
    return isinstance(kind, type) and issubclass(kind, Section)


class _Reader(TypedReader):
    """Adds what only a plan has: sections, short forms, and paths from its folder."""

    size: Size = "cpu"

    def __init__(self, document: Document, builtin_cases: BuiltinCases) -> None:
        super().__init__(document)
        self._document = document
        self._folder = document.path.absolute().parent
        self._builtin_cases = builtin_cases
        self.notes: list[str] = []

    def read(self, node: Node, kind: Any, keys: Keys, base: Any = None) -> Any:
        if is_section(kind):
            return self._section(node, kind, keys, base)
        return super().read(node, kind, keys, base)

    def _choose(self, node: Node, kinds: list[Any]) -> Any:
        return next((k for k in kinds if is_section(k) == isinstance(node.value, dict)), kinds[0])

    def _list(self, node: Node, kind: Any, keys: Keys) -> list[Any]:
        if node.is_null or not isinstance(node.value, str):
            items = super()._list(node, kind, keys)
            if keys[-1] == "families":
                return list(map(self._family, items))
            return list(map(self._name_or_path, items)) if keys[-1] == "packages" else items
        try:
            if kind is Release and not is_release(node.value):
                engine = self._document.find((*keys[:-1], "engine"))
                return read_release_table(
                    self.locate(node.value), engine.plain() if engine else None
                )
            if keys[-1] == "families":
                return [self._family(name.strip()) for name in node.value.split(",")]
            if keys[-1] == "settings":
                return [name.strip() for name in node.value.split(",")]
            if keys[-1] == "args":
                return shlex.split(node.value)
        except (UsageError, ValueError) as error:
            raise self._error(keys, str(error)) from None
        return [self.read(node, kind, keys)]

    def _section(self, node: Node, kind: Any, keys: Keys, base: Any) -> Any:
        fields = {field.name: field for field in msgspec.structs.fields(kind)}
        if isinstance(node.value, str) and kind in SHORT_FORMS and not node.is_null:
            given = {SHORT_FORMS[kind]: node}
        else:
            given = self.mapping(node, keys, list(fields))
        if kind is Case:
            base = self._base_case(given, keys, named_only=given is not node.value)
        values = msgspec.structs.asdict(base) if isinstance(base, kind) else {}
        for key, item in given.items():
            where = (*keys, key) if given is node.value else keys
            values[key] = self.read(item, fields[key].type, where, values.get(key))
            if key in _NAME_OR_PATH and isinstance(values[key], str):
                values[key] = self._name_or_path(values[key])
            elif key == "calls" and values[key]:
                values[key] = self._family(values[key])
        if kind is Case:
            # Its traffic is in the other keys now.
            values["config"] = None
        for name, field in fields.items():
            if field.required and name not in values:
                raise self._error(keys, f"'{name}' is required")
        try:
            if kind is Release:
                values["release"] = normalise(values["release"])
            section = kind(**values)
        except (UsageError, ValueError) as error:
            raise self._error(keys, str(error)) from None
        return self._with_deployment(section, keys) if kind is Server else section

    def _with_deployment(self, spec: Server, keys: Keys) -> Server:
        if spec.deployment is None:
            return spec
        from servegate._plan.deployments.read import with_deployment

        try:
            return with_deployment(spec)
        except UsageError as error:
            raise self._error((*keys, "deployment"), str(error)) from None

    def _base_case(self, given: dict[str, Node], keys: Keys, *, named_only: bool) -> Case | None:
        if "stages" in given and given["stages"].plain():
            for key in ("requests", "rate", "concurrency"):
                if key in given and given[key].typed is not None:
                    raise self._error((*keys, key), "would be ignored: each stage sets its own")
        if "config" in given and not given["config"].is_null:
            return self._config_case(given, keys)
        explicit = "base" in given and not given["base"].is_null
        source = given.get("base" if explicit else "name")
        name = str(source.value) if source else ""
        size = self.read(given["size"], Size | None, (*keys, "size")) if "size" in given else None
        if "recorded" in given and not (given["recorded"].is_null or explicit):
            # Such a case may have any name, and takes nothing from a built-in one.
            name = ""
        if name not in self._builtin_cases:
            if explicit or named_only:
                advice = suggest(name, self._builtin_cases)
                where = (*keys, "base") if explicit else keys
                raise self._error(where, f"unknown case '{name}'; {advice}")
            if size:
                raise self._error(
                    (*keys, "size"), "would be ignored: only built-in cases have sizes"
                )
            return None
        base = self._builtin_cases[name](size or self.size)
        # A concurrency alone asks for a closed loop, not for a cap on the built-in's rate.
        if "rate" not in given and given.keys() & {"concurrency", "stages", "sweep"}:
            return msgspec.structs.replace(base, rate=None)
        return base

    def _config_case(self, given: dict[str, Node], keys: Keys) -> Case:
        for key in ("base", "size", "requests", "rate", "concurrency"):
            if key in given:
                raise self._error((*keys, key), "would be ignored: the config says what to send")
        try:
            case, notes = case_of_config(self.read(given["config"], Path, (*keys, "config")))
        except UsageError as error:
            raise self._error((*keys, "config"), str(error)) from None
        self.notes += notes
        return case

    def _scalar(self, node: Node, kind: Any, keys: Keys) -> Any:
        if keys[-2:-1] == ("args",) and isinstance(node.value, dict):
            return json.dumps(node.plain())
        if kind is Path:
            return self.locate(super()._scalar(node, str, keys))
        return super()._scalar(node, kind, keys)

    def locate(self, text: str) -> Path:
        # Not resolved: the Python of a virtual environment is a link that must stay one.
        path = self._folder / os.path.expanduser(text)  # noqa: PTH111 (never raises)
        return path if os.path.lexists(path) else Path(str(path).replace("\\", "/"))

    def _family(self, name: str) -> str:
        return str(self.locate(name)) if name.lower().endswith(".toml") else name

    def _name_or_path(self, text: str) -> str:
        path = self.locate(text)
        is_file = bool(path.suffix) and os.path.isfile(path)  # noqa: PTH113 (never raises)
        return str(path) if is_file or text.startswith((".", "~")) else text
