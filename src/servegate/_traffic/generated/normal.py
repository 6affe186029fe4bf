"""A reply as a flat mapping from paths to values, less all that two healthy runs differ in.

`choices/0/message/content` is a field of the reply, or of what a stream adds up to. Paths that
begin with `@` are about the reply: its status, its error, its events and its metrics.
"""

import json
import re
import zlib
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import msgspec

from servegate._apis.frames import BAD_JSON
from servegate._apis.sse import EventParser
from servegate._apis.values import read_object
from servegate._records.symptoms import of_error
from servegate._system.secrets import redact
from servegate._traffic.client.client import Reply
from servegate._traffic.generated.streams import fold
from servegate._traffic.generated.variation import squeezed

# Stored replies can be compared only while this stays the same.
FORM = 1
Flat = dict[str, Any]
STATUS, ERROR, ORDER, EVENTS, METRICS = "@status", "@error", "@order", "@events", "@metrics"
# Whether an error under HTTP 200 is the server's own, and not a late refusal.
_INSIDE = "@internal"
# The statuses of a request with no reply.
DIED, HUNG, DROPPED = "the server died", "no reply in time", "a broken connection"
TRUE, FALSE = "<true>", "<false>"
# The value of a field that differed when the request was repeated.
VARIES = "<varies>"

_CLOCKS = re.compile(
    r"created|.*_(at|ms|ts|time|times|duration|latency|second|timestamp|throughput)|timings"
    r"|(system_)?fingerprint|.*version|obfuscation|id_slot|root|(encrypted_content|signature)"
)
_DATES = re.compile(r"created|.*_(at|timestamp)")
_CACHE = re.compile(r".*cache.*tokens.*|tokens_cached|cache_creation|num_retractions")
_RIVALS = re.compile(r".*top_(log)?probs|prompt_logprobs")
_SCORES = re.compile(r"prob|score|logit|embedding|hidden|entropy|/data/\d")
_VECTORS = re.compile(r"(embedding|/data|base64/\d+|(kwargs_data|mm_metadata)/\w+/\d+)$")
_RANDOM = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|(?=[a-f]*\d)[0-9a-f]{16,}")
_RANDOM_ID = re.compile(rf"{_RANDOM.pattern}|[A-Za-z0-9]{{16,}}|(?<=[-_])(?=[a-z]*\d)[a-z0-9]+$")
_OF_A_PROCESS = re.compile(
    r"(?:/[\w.+@-]+){3,}\.\w+\W{0,3}(?:line )?\d*|0x[0-9a-f]{6,}"
    r"|(?<=\d):\d{4,5}\b|(?<=\.dev/)[\d.]+|(?<=pid[ =])\d+"
    # A server may keep an error, and repeat the time at which it first came.
    r"|(?:(?:\d{4}-)?\d\d-\d\d[ T])?\d\d:\d\d:\d\d(?:[.,]\d+)?|\b\d+\.\d+ ?(?:ms|s|seconds)\b"
)
# Below this logprob, many tokens of a parrot tie, and rounding decides their order.
_UNLIKELY = -10
_LONGEST_TEXT, _LONGEST_LIST = 400, 24


def decoded(reply: Reply) -> tuple[Any, Flat]:
    """The reply's document, which for a stream is what it adds up to, and what is said about it."""
    if reply.status is None:
        status = HUNG if reply.error_kind == "timeout" else DROPPED
        return {}, {STATUS: status}
    about: Flat = {STATUS: reply.status, "@type": reply.content_type.partition(";")[0]}
    if read := _events(reply):
        document, order, kept = fold(read)
        about |= {ORDER: " ".join(order), EVENTS: kept}
        errors = [one for name, one in read if name == "error" or read_object(one).get("error")]
        errors += [document] if read_object(document).get("error") else []
        if errors:
            is_inside = re.search(r"internal|server_error|\b50[02-9]\b", str(errors[0]), re.I)
            about |= {ERROR: _message(errors[0]), _INSIDE: bool(is_inside)}
        return document, about
    document = _json(reply.body)
    if reply.status != 200 or read_object(document).get("error"):
        about[ERROR] = _message(document)
    return document, about


def _events(reply: Reply) -> list[tuple[str, Any]]:
    if "ndjson" in reply.content_type:
        return [("", _json(line)) for line in reply.body.splitlines()]
    parser = EventParser()
    is_stream = "event-stream" in reply.content_type
    events = [*parser.feed(reply.body), *parser.unfinished()] if is_stream else []
    return [(name.decode(errors="replace"), _json(data)) for name, data in events]


def normalised(reply: Reply, model: str, *, exact_cache: bool = False) -> Flat:
    """Cache counts depend on the requests before, so they stay only with `exact_cache`."""
    document, about = decoded(reply)
    flattener = _Flattener(model, exact_cache, about.get(ERROR))
    flattener.add("", "", document if isinstance(document, dict) else {"@text": document})
    flattener.error = None
    flattener.add("", "", about)
    return flattener.flat


def structure(flat: Flat) -> Flat:
    """What does not depend on a model's words: the status, and which fields have which types."""
    kinds = {int: "number", float: "number", str: "string or boolean"}
    return {
        generic(path): value
        if path in (STATUS, ERROR, _INSIDE, "@type", "object")
        else kinds[type(value)]
        for path, value in flat.items()
        if type(value) in kinds and path != ORDER and not path.startswith((EVENTS, METRICS))
        if not (path.endswith("#") or _SCORES.search(path))
    }


@lru_cache(maxsize=8192)
def generic(path: str) -> str:
    """The path without its indexes, as in `choices.message.content`."""
    steps = [step for step in path.split("/") if not step.isdigit()]
    return ".".join(steps).replace("#", "length")


def field_of(path: str) -> str:
    """A path as messages and symptoms name it."""
    return generic(path).lstrip("@")


def is_same(path: str, one: Any, other: Any) -> bool:
    if VARIES in (one, other):
        return True
    if type(one) in (int, float) and type(other) in (int, float) and _SCORES.search(path):
        return bool(abs(one - other) <= 0.02 + 0.02 * min(abs(one), abs(other)))
    if path == ERROR and isinstance(one, str) and isinstance(other, str):
        return _words(one.rpartition("…")[2]) == _words(other.rpartition("…")[2])
    return bool(one == other)


def differing(one: Mapping[str, Any], other: Mapping[str, Any]) -> list[str]:
    """The paths at which two replies differ. If their statuses do, that alone."""
    if one == other or VARIES in (one[STATUS], other[STATUS]):
        return []
    if one[STATUS] != other[STATUS]:
        return [STATUS]
    found = [path for path, value in one.items() if value != other.get(path, ...)]
    found += [path for path in other if path not in one]
    return [path for path in found if not is_same(path, one.get(path, ...), other.get(path, ...))]


def merged(one: Flat, other: Flat) -> Flat:
    """Two replies to one request, with `VARIES` wherever they differ."""
    return one | dict.fromkeys(differing(one, other), VARIES)


def is_broken(flat: Mapping[str, Any]) -> bool:
    """Whether the request was neither answered nor refused. HTTP 501 is a refusal."""
    status = flat[STATUS]
    if status == 200:
        return flat.get(_INSIDE) == TRUE
    return status in (DIED, HUNG, DROPPED) or (status != VARIES and status >= 500 and status != 501)


def failure_of(flat: Mapping[str, Any]) -> str | None:
    """The symptom of a request that was neither answered nor refused."""
    if not is_broken(flat):
        return None
    if isinstance(flat[STATUS], int):
        return of_error(str(flat.get(ERROR, "")))
    return ": ".join(filter(None, (flat[STATUS], flat.get(ERROR))))


def outcome_of(flat: Mapping[str, Any]) -> str:
    """Its status and its error, as in `HTTP 400: n must be at least 1`."""
    status = f"HTTP {flat[STATUS]}" if isinstance(flat[STATUS], int) else flat[STATUS]
    return ": ".join(filter(None, (status, flat.get(ERROR))))


def is_cache_count(path: str) -> bool:
    return bool(_CACHE.fullmatch(path.rpartition("/")[2]))


class _Flattener:
    def __init__(self, model: str, exact_cache: bool, error: str | None) -> None:
        self.flat: Flat = {}
        # It has a path of its own, and is left out where it stands in the document.
        self.error = error
        self._model, self._exact_cache = model, exact_cache
        self._ids: dict[str, str] = {}

    def add(self, path: str, key: str, value: Any) -> None:
        kind = type(value)
        if kind is dict:
            self._add_object(path, value)
        elif kind is list:
            self._add_list(path, key, value)
        elif kind is str and len(value) > 64 and _VECTORS.search(path):
            # In base64, rounding or another order of keys would show as another text.
            self.flat[f"{path}/#"] = len(value)
        elif kind is str:
            if value != self.error:
                self.flat[path] = self._text(key, value)
        elif kind is bool:
            # Python takes 0 for false.
            self.flat[path] = TRUE if value else FALSE
        elif kind is float:
            # JSON has no word for these.
            self.flat[path] = round(value, 4) if value - value == 0 else str(value)
        else:
            self.flat[path] = value

    def _add_object(self, path: str, fields: Mapping[str, Any]) -> None:
        prefix = path and f"{path}/"
        if not self._exact_cache and type(fields.get("input_tokens")) is int:
            # Messages leaves out of this count what was read from the cache, or written to it.
            cached = (fields.get(f"cache_{how}_input_tokens") for how in ("read", "creation"))
            whole = fields["input_tokens"] + sum(one for one in cached if type(one) is int)
            fields = {**fields, "input_tokens": whole}
        for key, value in fields.items():
            rule = _rule_of(key)
            if rule == "clock":
                # A slot or a duration may be 0 by chance, and a date may not.
                is_set = value or (value == 0 and not _DATES.fullmatch(key))
                self.flat[prefix + key] = type(value).__name__ if is_set else value
            elif rule == "rivals":
                self.add(prefix + key, key, _likely(value))
            elif self._exact_cache or rule is None:
                self.add(prefix + key, key, value)
            elif rule == "details" and isinstance(value, dict):
                self.add(prefix + key, key, {k: v for k, v in value.items() if v is not None})

    def _add_list(self, path: str, key: str, items: list[Any]) -> None:
        self.flat[f"{path}/#"] = len(items)
        numbered = list(enumerate(items))
        if len(items) > _LONGEST_LIST:
            numbered[3:-3] = []
            if all(type(item) in (int, str) for item in items):
                self.flat[f"{path}/digest"] = _digest(repr(items))
        for index, item in numbered:
            self.add(f"{path}/{index}", key, item)

    def _text(self, key: str, text: str) -> str:
        if text == self._model:
            return "$model"
        is_id = key == "id" or key.endswith("_id")
        if len(text) < 16 and not is_id:
            return text
        text = (_RANDOM_ID if is_id else _RANDOM).sub(self._numbered, squeezed(text))
        if key == ERROR:
            text = _OF_A_PROCESS.sub("*", text)
        if len(text) > _LONGEST_TEXT:
            # A secret that is cut, or taken apart into words, could not be hidden later.
            text = redact(text)
            start, rest = text[: _LONGEST_TEXT // 2], text
            # A long error repeats itself for each branch of a schema.
            if key == ERROR and len(rest := " ".join(sorted({*_words(text)}))) < 2 * _LONGEST_TEXT:
                return f"{start}…{rest}"
            return f"{start}…{_digest(rest)}"
        return text

    def _numbered(self, found: re.Match[str]) -> str:
        """Ids are numbered within their prefix, so that a new one renumbers few others."""
        if found[0] not in self._ids:
            prefix = found.string[: found.start()][-8:]
            self._ids[prefix] = str(int(self._ids.get(prefix, 0)) + 1)
            self._ids[found[0]] = f"<{self._ids[prefix]}>"
        return self._ids[found[0]]


@lru_cache(maxsize=4096)
def _rule_of(key: str) -> str | None:
    rules = {"cache": _CACHE, "clock": _CLOCKS, "rivals": _RIVALS}
    # Some engines leave this object null until it has a cache count.
    details = "details" if key == "prompt_tokens_details" else None
    return next((name for name, pattern in rules.items() if pattern.fullmatch(key)), details)


def _likely(rivals: Any) -> Any:
    """Tokens with their logprobs, in which an unlikely one is its logprob alone."""
    if isinstance(rivals, dict) and "logprob" not in rivals and all(map(_score, rivals.values())):
        entries = [{"token": token, "is": one} for token, one in rivals.items()]
        ranked = sorted(entries, key=lambda entry: -(_score(entry["is"]) or [0])[0])
        return [one if (s := _score(one["is"]) or [0])[0] > _UNLIKELY else s[0] for one in ranked]
    if score := _score(rivals):
        return rivals if score[0] > _UNLIKELY else score[0]
    return [_likely(one) for one in rivals] if isinstance(rivals, list) else rivals


def _score(entry: Any) -> list[float]:
    """An entry's logprob, in a list that is empty if it has none."""
    match entry:
        case float(score) | {"logprob": float(score)} | [float(score), int(), *_]:
            return [score]
    return []


def _message(document: Any) -> str:
    fields = read_object(document)
    error = fields.get("error") or fields.get("message") or fields.get("detail") or document
    said = read_object(error).get("message") or error
    return said if isinstance(said, str) else json.dumps(said)


def _json(data: bytes) -> Any:
    try:
        return msgspec.json.decode(data)
    except BAD_JSON:
        return data.decode(errors="replace")


def _words(text: str) -> list[str]:
    """An error may list a set, whose order differs from one process to the next."""
    return sorted(re.findall(r"\w+", text))


def _digest(text: str) -> str:
    return f"{zlib.crc32(text.encode(errors='replace')):08x}"
