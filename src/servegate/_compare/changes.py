"""What differs between two workloads, or two servers, in words."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import msgspec

from servegate._compare.figures import moved, some
from servegate._records.run import Fingerprint, ServerResult
from servegate._system.secrets import HIDDEN, is_secret_name, shown
from servegate._system.text import number, shorten

if TYPE_CHECKING:
    from servegate._compare.schema import AcceptedServer

    Setup = AcceptedServer | ServerResult

_CAPACITY_COUNTERS = ("prefix_cache_hits", "media_cache_hits", "preemptions")
# An inference-perf config has these where an older servegate read it differently.
_MATCHED = {
    "scattered": "the traffic is no longer evenly spaced, as inference-perf's `constant` is not",
    "shifted_lognormal": "its lognormal now begins at `min`, as inference-perf's does",
}


def workload_changes(before: Fingerprint, after: Fingerprint) -> str:
    """Each field that differs, with both values, as in `max_tokens: 30 -> 1024`."""
    if before.version != after.version:
        return f"fingerprint version: {before.version} -> {after.version}"
    changes = _changes(before.fields, after.fields)
    if new := [why for value, why in _MATCHED.items() if _has(after, value) > _has(before, value)]:
        return f"{'; '.join(new)}: {some(changes, 8)}"
    return some(changes, 8) or f"fingerprint: {before.hash} -> {after.hash}"


def _has(fingerprint: Fingerprint, value: str) -> bool:
    fields = fingerprint.fields
    kinds = (one.get("type") for one in fields.values() if isinstance(one, dict))
    return value in (fields.get("arrival"), *kinds)


def same_workload(before: Fingerprint, after: Fingerprint) -> bool:
    return (before.version, before.hash) == (after.version, after.hash)


def setup_changes(before: "Setup", after: "Setup", *, capacity: bool = True) -> list[str]:
    """What is under test and differs: capacity, release, flags, environment and dependencies."""
    changes = []
    old, new = before.kv_cache_tokens, after.kv_cache_tokens
    if capacity and old and new and old != new:
        changes.append(moved("kv_cache_tokens", old, new))
    for field in ("engine", "release", "version", "image_digest"):
        if field != "version" or before.release == after.release:
            changes += _changes(getattr(before, field), getattr(after, field), field)
    changes += _changes(_flags(before.args), _flags(after.args))
    return changes + _environment(before.env, after.env) + _dependencies(before, after)


def counter_changes(before: Mapping[str, float], after: Mapping[str, float]) -> list[str]:
    return [
        f"{name.replace('_', ' ')} {number(before[name])} -> {number(after[name])}"
        for name in _CAPACITY_COUNTERS
        if name in before and name in after and abs(after[name] - before[name]) > before[name] / 10
    ]


def _environment(before: Mapping[str, str], after: Mapping[str, str]) -> list[str]:
    """Hide both sides alike before comparing: one may hold a plain value that the other hides."""
    old, new = shown(before), shown(after)
    changes = []
    for name in sorted(old.keys() | new.keys()):
        values = (old.get(name), new.get(name))
        if None in values or not any(HIDDEN in str(value) for value in values):
            was, now = (HIDDEN if HIDDEN in str(value) else value for value in values)
            changes += _changes(was, now, name)
        elif HIDDEN not in values and values[0] != values[1]:
            changes.append(f"{name}: changed")
    return changes


def _dependencies(before: "Setup", after: "Setup") -> list[str]:
    # A server that we did not install lists none, which is not the same as having lost them all.
    known = before.dependencies and after.dependencies
    return _changes(before.dependencies, after.dependencies) if known else []


def _flags(args: list[str]) -> dict[str, str]:
    flags: dict[str, list[str]] = {}
    name = "command"
    for arg in args:
        if arg.startswith("-") and not arg[1:2].isdigit():
            name, _, arg = arg.partition("=")
        flags.setdefault(name, []).append(arg)
    flags.pop("--port", None)
    return {name: " ".join(values).strip() or "set" for name, values in flags.items()}


def _changes(before: Any, after: Any, name: str = "") -> list[str]:
    if before == after:
        return []
    if isinstance(before, list) and isinstance(after, list) and len(before) == len(after):
        before, after = ({str(i): v for i, v in enumerate(side, 1)} for side in (before, after))
    if isinstance(before, dict) and isinstance(after, dict):
        return [
            change
            for key in sorted(before.keys() | after.keys())
            for change in _changes(before.get(key), after.get(key), f"{name}.{key}".lstrip("."))
        ]
    if _holds_secret(name) and None not in (before, after):
        # An older file may hold the key itself.
        return [] if HIDDEN in (before, after) else [f"{name}: changed"]
    return [f"{name}: {_shown(name, before)} -> {_shown(name, after)}"]


def _holds_secret(name: str) -> bool:
    """Whether this is a secret flag or field of a request. A package may have any name."""
    return name.startswith(("-", "extra_body.")) and is_secret_name(name.rpartition(".")[2])


def _shown(name: str, value: Any) -> str:
    if value is None:
        return "unset"
    if _holds_secret(name):
        return HIDDEN
    return shorten(value if isinstance(value, str) else msgspec.json.encode(value).decode(), 80)
