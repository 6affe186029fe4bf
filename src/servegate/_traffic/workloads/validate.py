"""Refuses a case that cannot be sent as written, before any server starts."""

import re
from collections import deque
from collections.abc import Iterator

import msgspec

from servegate._apis.endpoint import MEDIA
from servegate._apis.table import case_apis, endpoint_named
from servegate._plan.cases import Audio, Case, Dataset, Expect, Section, Trace, Video, dimensions
from servegate._plan.traces import read_trace
from servegate._records.errors import UsageError, suggest
from servegate._records.events import silent
from servegate._records.request import Media
from servegate._system.text import shorten
from servegate._traffic.workloads.attachments import MediaSpec, load_files, media_specs
from servegate._traffic.workloads.datasets import read_rows
from servegate._traffic.workloads.draws import least, most
from servegate._traffic.workloads.hub import require_extra
from servegate._traffic.workloads.own_prompts import own_rows
from servegate._traffic.workloads.sessions import SPARE_TOKENS

# The key at fault, such as `prefix.images.count`, and the words that follow it in the message.
Problem = tuple[str, str]
# Bounds on one request, which is built in memory.
MAX_TOKENS = 10_000_000
MAX_ITEMS = 1_000
MAX_FRAMES = 10_000
MAX_SECONDS = 3_600
# The keys that describe generated media.
SHAPES = ("sizes", "frames", "seconds")
_ARENA_KEYS = ("max_images", "at")
_SHAREGPT_KEYS = ("history", "prompt_range", "reply_range")
_RECORDED_KEYS = (
    *(
        "name",
        "base",
        "size",
        "servers",
        "recorded",
        "recorded_fields",
        "keep_model",
        "keep_text",
        "api",
        "requests",
    ),
    *("rate", "concurrency", "arrival", "seed", "workers", "allowed_error_rate", "expect"),
    *("targets", "limits"),
)
# The client fills these in, and judges the reply by them.
_OUR_FIELDS = ("model", "messages", "prompt", "stream", "max_tokens", "max_completion_tokens")


def refuse_problems(case: Case) -> None:
    """Raises UsageError for the first."""
    for key, words in _problems(case):
        raise UsageError(f"{key} {words}", key=key.partition(".")[0])
    load_files(case)
    if case.dataset is None:
        return
    if case.dataset.path is None:
        modules = ["pyarrow"] if case.dataset.kind == "visionarena" else []
        require_extra("dataset from the hub", "huggingface_hub", *modules, key="dataset")
        return
    if case.dataset.kind == "jsonl":
        # A bad line is an error even if this case would stop short of it.
        deque(own_rows(case.dataset.path, silent), maxlen=0)
    rows = read_rows(case)
    if case.api != "chat" and any(isinstance(p, Media) for row in rows for p in row.contents):
        raise UsageError(
            f"dataset {case.dataset.path} holds media, which needs api: chat", key="dataset"
        )


def _problems(case: Case) -> Iterator[Problem]:
    if case.api not in case_apis():
        yield "api", f"'{shorten(case.api, 60)}' is unknown; {suggest(case.api, case_apis())}"
        return
    endpoint = endpoint_named(case.api)
    if case.recorded:
        unused = tuple(key for key in case.__struct_fields__ if key not in _RECORDED_KEYS)
        yield from _ignored(case, unused, "recorded requests are sent as they are, once each")
        if not case.rate:
            yield from _ignored(case, ("arrival",), "it needs a `rate`")
        if case.expect:
            yield from _pattern_problems(case.expect)
        return
    yield from _ignored(
        case, ("recorded_fields", "keep_model", "keep_text"), "it is for `recorded`"
    )
    own, shared = media_specs(case), media_specs(case.prefix)
    specs = own | {f"prefix.{key}": spec for key, spec in shared.items()}
    for key, spec in specs.items():
        yield from _within(key, _media_problems(spec))
        if most(spec.count) and not any(map(endpoint.accepts, MEDIA)):
            yield key, f"needs api: chat, because the {endpoint.title} API takes text alone"

    if case.api == "transcription":
        unused = ("images", "video", "prefix", "prompts", "dataset", "input_tokens", "turns")
        yield from _ignored(case, (*unused, "fresh"), "a transcription is one sound and no text")
        if case.audio is None or case.audio.count != 1:
            yield "audio", "must be set, with a count of 1, for a transcription"
    elif case.dataset:
        unused_by_rows = ("prompts", "input_tokens", "images", "video", "audio", "prefix", "turns")
        yield from _ignored(case, unused_by_rows, "the data set supplies the prompts")
        yield from _within("dataset", _dataset_problems(case.dataset))
        if case.dataset.kind == "visionarena" and case.api != "chat":
            yield "dataset", "visionarena needs api: chat"
    elif case.prompts:
        yield from _ignored(case, ("input_tokens",), "`prompts` supplies the text")
        if not all(prompt.strip() for prompt in case.prompts):
            yield "prompts", "has an empty entry"
    else:
        yield from _ignored(case, ("fresh",), "generated text is always fresh")
        has_prefix = case.prefix is not None and least(case.prefix.tokens) > 0
        has_media = any(least(spec.count) for spec in specs.values())
        if not (least(case.input_tokens) or has_media or (has_prefix and case.turns == 1)):
            yield "input_tokens", "of 0 would make an empty request"

    yield from _replay_problems(case)
    if refused := sorted(kind for kind in case.media_kinds if not endpoint.accepts(kind)):
        yield "api", f"must be chat: the {endpoint.title} API takes no {' or '.join(refused)}"
    if case.models and not 0 < sum(case.models.values()) < 1e300:
        yield "models", "needs a share above 0"
    lengths = {"input_tokens": case.input_tokens, "output_tokens": case.output_tokens}
    for key, length in (
        lengths | ({"prefix.tokens": case.prefix.tokens} if case.prefix else {})
    ).items():
        if most(length) > MAX_TOKENS:
            yield key, f"is above the limit of {MAX_TOKENS:,}"
    if least(case.output_tokens) < 1:
        yield "output_tokens", "must be at least 1"
    if case.turns == 1:
        yield from _ignored(case, ("conversations",), "it needs `turns` above 1")
    for key in (*_OUR_FIELDS, endpoint.fields.prompt, *endpoint.fields.budgets):
        if key in case.extra_body:
            yield "extra_body", f"cannot set {key}, which comes from the case and the server"
    if case.expect:
        yield from _expect_problems(case, case.expect)
    yield from _load_problems(case)


def _replay_problems(case: Case) -> Iterator[Problem]:
    if sessions := case.sessions:
        others = ("prompts", "dataset", "prefix", "turns", "sweep", "warmup", "prefill_decode")
        yield from _ignored(case, others, "`sessions` says what is sent")
        if case.api != "completion":
            yield "sessions", "needs api: completion"
        if case.trace and case.trace.lengths:
            yield "trace.lengths", "would be ignored: `sessions` says what is sent"
        if least(sessions.turns) < 1:
            yield "sessions.turns", "must be at least 1"
        if max(sessions.context, sessions.shared_tokens) > MAX_TOKENS:
            yield "sessions", f"has a length above the limit of {MAX_TOKENS:,}"
        if most(case.output_tokens) + SPARE_TOKENS >= sessions.context:
            yield (
                "sessions.context",
                (
                    f"({sessions.context:,}) leaves no room for a prompt, beside an "
                    f"answer of {most(case.output_tokens):,} tokens and {SPARE_TOKENS} to spare"
                ),
            )
    if trace := case.trace:
        unused: tuple[str, ...] = ("prompts", "dataset", "input_tokens") if trace.lengths else ()
        unused += ("arrival",) if trace.times else ()
        yield from _ignored(
            case, ("sweep", "warmup", "prefill_decode", *unused), "it follows `trace`"
        )
        if trace == Trace():
            yield "trace", "needs times or lengths"
        if trace.times and not all(stage.rate for stage in case.load):
            yield "trace.times", "needs a `rate`, which makes the load an open loop"
        longest = max(stage.requests for stage in case.load)
        for path in {trace.times, trace.lengths}:
            if path and (rows := len(read_trace(path))) < longest:
                yield "trace", f"has {rows:,} rows in {path}, and a stage has {longest:,} requests"


def _pattern_problems(expect: Expect) -> Iterator[Problem]:
    if expect == Expect():
        yield "expect", "needs text, pattern, tool or finish_reason"
    for key in ("text", "pattern", "tool"):
        if getattr(expect, key) == "":
            yield f"expect.{key}", "is empty"
    try:
        re.compile(expect.pattern or "")
    except (re.error, OverflowError, RecursionError) as error:
        yield "expect.pattern", f"is not a regular expression: {error}"


def _expect_problems(case: Case, expect: Expect) -> Iterator[Problem]:
    yield from _pattern_problems(expect)
    if case.api == "transcription" and expect.finish_reason:
        yield "expect.finish_reason", "cannot be met: a transcription has none"
    if expect.tool or expect.finish_reason == "tool_calls":
        key = "tool" if expect.tool else "finish_reason"
        if case.api != "chat" or not case.extra_body.get("tools"):
            yield f"expect.{key}", "needs api: chat, and `tools` in extra_body"
    elif expect.finish_reason == "stop" and not case.extra_body.get("stop"):
        key = "finish_reason"
    else:
        return
    if case.extra_body.get("ignore_eos", case.ignore_eos):
        yield (
            f"expect.{key}",
            "needs `ignore_eos: false`, or the model is run past its answer's end",
        )


def _load_problems(case: Case) -> Iterator[Problem]:
    if case.sweep and case.sweep.saturation:
        yield from _ignored(
            case, ("stages", "requests", "rate", "warmup", "turns"), "the burst decides the stages"
        )
        searching = _ignored(
            case.sweep,
            ("min_rate", "max_rate", "steps", "attainment"),
            "the burst decides the stages",
        )
        yield from _within("sweep", searching)
    elif case.sweep:
        yield from _ignored(case, ("stages",), "a sweep chooses its own rates")
        if case.targets is None or not any(msgspec.structs.astuple(case.targets)):
            yield "sweep", "needs `targets` to search against"
        if case.sweep.min_rate >= case.sweep.max_rate:
            yield "sweep", "needs a min_rate below its max_rate"
    elif not any(stage.rate for stage in case.load):
        yield from _ignored(case, ("arrival",), "it needs a `rate`")
    if len(case.load) == 1 and not case.sweep:
        yield from _ignored(case, ("stage_pause",), "it needs several `stages`")
    if case.prefill_decode:
        unused = ("rate", "stages", "sweep", "warmup", "turns", "prefix", "workers")
        reason = "a prefill/decode case sends its requests in waves, and all must succeed"
        yield from _ignored(case, (*unused, "allowed_error_rate"), reason)
        if case.api not in ("chat", "completion"):
            yield "api", "must be chat or completion in a prefill/decode case"
        if case.requests < 2 or case.concurrency == 1:
            yield "requests", "and concurrency must be at least 2, so that crossed transfers show"


def _media_problems(spec: MediaSpec) -> Iterator[Problem]:
    if most(spec.count) > MAX_ITEMS:
        yield "count", f"is above the limit of {MAX_ITEMS:,}"
    shapes = [key for key in SHAPES if hasattr(spec, key)]
    options = len(spec.files) or max(len(getattr(spec, key)) for key in shapes)
    if spec.weights and len(spec.weights) != options:
        yield "weights", f"needs one entry for each of the {options} options"
    if spec.weights and not (min(spec.weights) >= 0 and 0 < sum(spec.weights) < 1e300):
        yield "weights", "must not be negative, or all 0"
    if spec.files:
        yield from _ignored(spec, (*shapes, "format"), "`files` are sent as they are")
        return
    for key in shapes:
        if len(getattr(spec, key)) not in (1, max(1, options)):
            wanted = f"one entry, or {options}" if options > 1 else "one entry"
            yield key, f"needs {wanted}"
    if isinstance(spec, Audio):
        if max(spec.seconds) > MAX_SECONDS:
            yield "seconds", f"is above the limit of {MAX_SECONDS:,}"
        return
    from servegate._traffic.media.images import MAX_PIXELS

    for width, height in map(dimensions, spec.sizes):
        if width * height > MAX_PIXELS:
            yield "sizes:", f"{width}x{height} is above the limit of {MAX_PIXELS:,} pixels"
        if spec.format == "mp4" and (width % 2 or height % 2):
            yield "sizes:", f"H.264 needs even sides, not {width}x{height}"
    if isinstance(spec, Video) and max(spec.frames) > MAX_FRAMES:
        yield "frames", f"is above the limit of {MAX_FRAMES:,}"


def _dataset_problems(dataset: Dataset) -> Iterator[Problem]:
    if dataset.path is not None:
        yield from _ignored(dataset, ("repo", "revision"), "`path` is read instead of the hub")
    elif dataset.kind == "jsonl":
        yield "path", "is required for jsonl"
    for kind, keys in (("visionarena", _ARENA_KEYS), ("sharegpt", _SHAREGPT_KEYS)):
        if dataset.kind != kind:
            yield from _ignored(dataset, keys, f"it is for {kind}")
    if dataset.kind == "visionarena" and dataset.reply_lengths:
        yield "reply_lengths", "would be ignored: it is for sharegpt and jsonl"
    for key in ("prompt_range", "reply_range"):
        bounds = getattr(dataset, key)
        if bounds and (len(bounds) != 2 or bounds[0] > bounds[1]):
            yield key, "must be [shortest, longest]"


def _within(section: str, problems: Iterator[Problem]) -> Iterator[Problem]:
    return ((f"{section}.{key}", words) for key, words in problems)


def _ignored(section: Section, keys: tuple[str, ...], reason: str) -> Iterator[Problem]:
    for field in msgspec.structs.fields(section):
        if field.name in keys:
            factory = field.default_factory
            default = field.default if factory is msgspec.NODEFAULT else factory()
            if getattr(section, field.name) != default:
                yield field.name, f"would be ignored: {reason}"
