"""Metric families that went missing or changed type, with their likely successors."""

import difflib
import re
from collections.abc import Iterable, Mapping

from servegate._apis.prometheus import ALIAS

# A type of OpenMetrics -> the one that Prometheus text has for it.
_CLASSIC_TYPES = {"unknown": "untyped", "stateset": "gauge", "gaugehistogram": "histogram"}
# Renames that engines made, and that spelling alone would not find.
_RENAMES = (
    ("gpu_cache_usage_perc", "kv_cache_usage_perc"),
    ("gpu_prefix_cache_", "prefix_cache_"),
    ("time_per_output_token_seconds", "inter_token_latency_seconds"),
)


def metric_drift(expected: Mapping[str, str | None], found: Mapping[str, str]) -> list[str]:
    """One sentence for each expected family that is gone or retyped. A type of None is any type."""
    newcomers = {
        name: kind for name, kind in found.items() if name not in expected and kind != ALIAS
    }
    sentences = []
    for name, kind in sorted(expected.items()):
        if kind == ALIAS:
            continue
        if name not in found:
            heir = _successor(name, kind, newcomers)
            ending = f"its likely successor is {heir}" if heir else "nothing like it is there"
            sentences.append(f"the metric {name} is gone: {ending}")
        elif kind is not None and not _same_type(kind, found[name]):
            sentences.append(f"the metric {name} changed type from {kind} to {found[name]}")
    return sentences


def _same_type(expected: str, found: str) -> bool:
    if found == ALIAS:
        # A baseline of the first release has an OpenMetrics family under its short name alone.
        return expected in ("counter", "info")
    return _CLASSIC_TYPES.get(expected, expected) == _CLASSIC_TYPES.get(found, found)


def _successor(name: str, kind: str | None, newcomers: Mapping[str, str]) -> str | None:
    for old, new in _RENAMES:
        if name.replace(old, new) in newcomers:
            return name.replace(old, new)
    # prometheus_client adds a `_created` gauge to every family, which would always look close.
    names = [other for other in newcomers if not other.endswith("_created")]
    return _closest(name, (n for n in names if kind in (None, newcomers[n])), 0.62) or _closest(
        name, names, 0.85
    )


def _closest(name: str, names: Iterable[str], cutoff: float) -> str | None:
    """Compare without the engine's prefix and `_total`, which nearly all names share."""

    def likeness(other: str) -> float:
        ours, theirs = (re.sub(r"^[a-z]+[:_]|_total$", "", n) for n in (name, other))
        words = [set(n.split("_")) for n in (ours, theirs)]
        shared = 2 * len(words[0] & words[1]) / sum(map(len, words))
        return (difflib.SequenceMatcher(None, ours, theirs).ratio() + shared) / 2

    best = max(sorted(names), key=likeness, default=None)
    return best if best is not None and likeness(best) >= cutoff else None
