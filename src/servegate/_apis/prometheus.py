"""Prometheus and OpenMetrics text, with every sample's name exactly as the server wrote it.

prometheus_client's parser reports the counters `x` and `x_total` under one name, which would hide
a rename from one to the other.
"""

import re
from collections.abc import Iterator

from msgspec import Struct

from servegate._system.text import shorten

_NAME = r"[a-zA-Z_:][a-zA-Z0-9_:]*+"
_QUOTED = r'"((?:[^"\\]++|\\.)*+)"'
_START = re.compile(rf"({_NAME})[ \t]*+")
_LABEL = re.compile(rf"[ \t]*+({_NAME}|{_QUOTED})[ \t]*+=[ \t]*+{_QUOTED}[ \t]*+(?:,|(?=}}))")
_CLOSE = re.compile(r"[ \t]*+}")
_NUMBER = r"[+-]?(?:(?:\d++\.?\d*+|\.\d++)(?:e[+-]?\d++)?|inf(?:inity)?|nan)"
# The value, then an optional timestamp and an optional exemplar.
_VALUE = re.compile(rf"[ \t]*+({_NUMBER})(?:[ \t]++{_NUMBER})?(?:[ \t]++#.*)?", re.I | re.A)
_ESCAPE = re.compile(r"\\(.)")
_TYPES = ("counter", "gauge", "histogram", "summary", "untyped")
_OPENMETRICS_TYPES = ("unknown", "info", "stateset", "gaugehistogram")
_SUFFIXES = ("total", "created", "bucket", "sum", "count", "gsum", "gcount", "info")
# An OpenMetrics type -> the suffix that its TYPE line leaves out, and its type in Prometheus text.
_CLASSIC = {"counter": ("_total", "counter"), "info": ("_info", "gauge")}
# The type under which a name without that suffix is listed, beside the whole name.
ALIAS = "alias"


class MetricsError(ValueError):
    """The text is not a metrics exposition."""


class Sample(Struct, frozen=True):
    name: str
    labels: dict[str, str]
    value: float


class Metrics(Struct, frozen=True):
    """`families` maps each name to its type. Samples that no TYPE line covers are `untyped`."""

    families: dict[str, str]
    samples: list[Sample]

    def matching(self, name: str, /, **labels: str) -> Iterator[Sample]:
        return (s for s in self.samples if s.name == name and labels.items() <= s.labels.items())

    def total(self, name: str, /, **labels: str) -> float | None:
        """The sum over the samples that have this name and these labels; None if there are none."""
        values = [sample.value for sample in self.matching(name, **labels)]
        return sum(values) if values else None


def parse_metrics(text: str | bytes) -> Metrics:
    """Parse an exposition. An empty one is valid, and has no families."""
    if isinstance(text, bytes):
        text = text.decode(errors="replace")
    families: dict[str, str] = {}
    samples = []
    for number, raw in enumerate(text.removeprefix("\ufeff").split("\n"), start=1):
        line = raw.strip(" \t\r")
        if line.startswith("#"):
            words = line[1:].split()
            if words[:1] == ["TYPE"]:
                if len(words) != 3 or words[2].lower() not in _TYPES + _OPENMETRICS_TYPES:
                    raise MetricsError(f"line {number} is not a valid TYPE line: {shorten(line)}")
                families[words[1]] = words[2].lower()
        elif line:
            sample = _sample(line)
            if sample is None:
                raise MetricsError(f"line {number} is not Prometheus text: {shorten(line, 120)}")
            samples.append(sample)
    declared = set(families)
    for sample in samples:
        stem, _, suffix = sample.name.rpartition("_")
        if not (suffix in _SUFFIXES and stem in declared):
            families.setdefault(sample.name, "untyped")
    _add_classic_names(families, {sample.name for sample in samples}, "\n# EOF" in text)
    return Metrics(families, samples)


def _add_classic_names(families: dict[str, str], sampled: set[str], openmetrics: bool) -> None:
    """List each OpenMetrics family as Prometheus text would, so that both formats compare equal."""
    for name, kind in list(families.items()):
        if f"{name}_created" in sampled:
            families.setdefault(f"{name}_created", "gauge")
        if kind in _CLASSIC and name not in sampled:
            suffix, classic_kind = _CLASSIC[kind]
            # A family with labels has no sample until its first use.
            is_short = name + suffix in sampled or (openmetrics and not name.endswith(suffix))
            if is_short and name + suffix not in families:
                families[name + suffix], families[name] = classic_kind, ALIAS


def _sample(line: str) -> Sample | None:
    start = _START.match(line)
    if start is None:
        return None
    at, labels = start.end(), {}
    if line.startswith("{", at):
        at += 1
        while label := _LABEL.match(line, at):
            labels[label[2] or label[1]] = _ESCAPE.sub(_unescape, label[3])
            at = label.end()
        close = _CLOSE.match(line, at)
        if close is None:
            return None
        at = close.end()
    elif at == start.end(1):
        return None
    value = _VALUE.fullmatch(line, at)
    return Sample(start[1], labels, float(value[1])) if value else None


def _unescape(match: re.Match[str]) -> str:
    return {"n": "\n", '"': '"', "\\": "\\"}.get(match[1], match[0])
