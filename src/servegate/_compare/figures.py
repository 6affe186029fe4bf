"""The numbers of a case that are compared, and how they are shown."""

import re

from packaging.version import InvalidVersion, Version

from servegate._records.run import CaseResult, Measured
from servegate._system.text import number

LATENCIES = ("ttft_ms", "tpot_ms", "e2e_ms")
_TITLES = {
    "ttft_ms": ("time to first token", " ms"),
    "tpot_ms": ("time per token", " ms"),
    "e2e_ms": ("latency", " ms"),
    "output_tokens_per_s": ("throughput", " tokens/s"),
    "requests_per_s": ("throughput", " requests/s"),
    "highest_rate": ("highest rate", " requests/s"),
    "output_length": ("output length", " tokens a request"),
    "kv_cache_tokens": ("KV capacity", " tokens"),
    "peak_memory_mib": ("peak memory", " MiB"),
    "accuracy": ("accuracy", ""),
    "duration_s": ("total time", " s"),
}


def timings(case: CaseResult) -> dict[str, float]:
    """One number per metric: medians, since a p99 of a few hundred requests is mostly noise."""
    if case.highest_rate:
        # A sweep picks its rates as it goes, so only its result is comparable.
        return {"highest_rate": case.highest_rate}
    if len(case.stages) < 2:
        return _timings(case, paced=any(stage.rate for stage in case.stages))
    return {
        f"stage {number} {metric}": value
        for number, stage in enumerate(case.stages, start=1)
        for metric, value in _timings(stage, paced=bool(stage.rate)).items()
    }


def _timings(measured: Measured, *, paced: bool) -> dict[str, float]:
    found = {name: spread.p50 for name in LATENCIES if (spread := getattr(measured, name))}
    # At a set rate, throughput is that rate. A server that falls behind shows in the latencies.
    if not paced:
        name = "output_tokens_per_s" if measured.output_tokens_per_s else "requests_per_s"
        found[name] = getattr(measured, name)
    return {name: value for name, value in found.items() if value and value > 0}


def output_length(case: CaseResult) -> float | None:
    return case.output_tokens / case.succeeded if case.output_tokens and case.succeeded else None


def complete(case: CaseResult) -> bool:
    """Whether every request was sent and, in a suite, every item graded."""
    graded = case.accuracy is not None or case.items
    return case.succeeded > 0 and not case.unsent and not (graded and case.failed)


def higher_is_worse(metric: str) -> bool:
    return metric.endswith(("_ms", "_mib", "duration_s"))


def rounded(value: float) -> float:
    return float(f"{value:.4g}")


def titled(metric: str) -> tuple[str, str]:
    """A metric's name in words, and its unit."""
    stage, _, name = metric.rpartition(" ")
    title, unit = _TITLES.get(name, (name, ""))
    return f"{stage} {title}".lstrip(), unit


def moved(metric: str, before: float, after: float) -> str:
    """`latency 100 -> 120 ms (+20%)`."""
    title, unit = titled(metric)
    if metric == "accuracy":
        return f"{title} {before:.3g} -> {after:.3g} ({(after - before) * 100:+.3g} points)"
    change = f" ({after / before - 1:+.0%})" if before else ""
    return f"{title} {number(before)} -> {number(after)}{unit}{change}"


def slower_than(before: dict[str, float], after: dict[str, float], margin: float) -> list[str]:
    return [
        moved(metric, old, new)
        for metric, old in before.items()
        if (new := after.get(metric))
        and (new / old if higher_is_worse(metric) else old / new) > 1 + margin
    ]


def some(names: list[str], most: int = 20) -> str:
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def release_order(release: str | None) -> tuple[int, Version, list[str]]:
    """A sort key: versions by their rules, then other names, such as `b9222` or `nightly`."""
    name = release or ""
    try:
        return 1, Version(name), [name]
    except InvalidVersion:
        parts = [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", name)]
        return 2 if release else 0, Version("0"), parts
