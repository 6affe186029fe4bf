"""The built-in cases, in a size for CPU runners and one for accelerators."""

from collections.abc import Callable, Mapping
from functools import cache, partial
from typing import Any, get_args

from msgspec.structs import asdict, replace

from servegate._plan.cases import (
    Audio,
    Case,
    Dataset,
    Distribution,
    Images,
    Prefix,
    Size,
    Video,
)
from servegate._records.request import Media, Modality
from servegate._system.plugins import with_plugins
from servegate._system.secrets import remember_body
from servegate._traffic.workloads.attachments import media_specs
from servegate._traffic.workloads.datasets import read_rows
from servegate._traffic.workloads.validate import SHAPES, refuse_problems

# Only whole KV blocks are cached, and one is 128 tokens on vLLM's CPU backend. The text alone
# fills a block, because a miniature turns an image into very few tokens.
_PREFIX_TOKENS = 160
_QUESTIONS = [
    "What is the capital of France?",
    "Which colour is a ripe banana?",
    "How many days are there in a week?",
    "Which animal is known for barking?",
]


@cache
def _definitions(size: Size) -> dict[str, dict[str, Any]]:
    def sized(cpu: Any, full: Any) -> Any:
        return full if size == "full" else cpu

    def prefix(**media: Any) -> Prefix:
        return Prefix(groups=2, prompts_per_group=sized(3, 5), tokens=_PREFIX_TOKENS, **media)

    def between(low: int, high: int) -> Distribution:
        return Distribution(min=low, max=high)

    paced = {"rate": 1.0, "requests": sized(4, 10), "output_tokens": sized(8, 16)}
    shared = paced | {"input_tokens": 50, "output_tokens": 50}
    image = Images(sizes=[sized("64x64", "1080p")])
    clip = partial(Video, sizes=[sized("64x64", "720p")], frames=[sized(4, 32)])
    return {
        "text": {"prompts": _QUESTIONS, "output_tokens": 24, "ignore_eos": False},
        "chat": paced
        | {
            "prefix": prefix(),
            "input_tokens": sized(32, between(100, 500)),
            "output_tokens": sized(8, between(50, 100)),
        },
        "images": paced
        | {
            "images": sized(
                Images(count=between(2, 4)), Images(count=between(10, 60), sizes=["360x640"])
            ),
            "input_tokens": sized(32, between(100, 1000)),
            "output_tokens": sized(8, between(50, 100)),
        },
        "video": paced | {"video": clip()},
        "mixed": paced | {"images": image, "video": clip()},
        "mixed_frames": paced | {"images": image, "video": clip(format="png_frames")},
        "shared_image_prefix": shared
        | {"prefix": prefix(images=Images(sizes=[sized("64x64", "720p")]))},
        "shared_mixed_prefix": shared
        | {"prefix": prefix(images=image, video=clip(format="png_frames"))},
        "visionarena": paced | {"dataset": Dataset(kind="visionarena"), "requests": sized(2, 30)},
        "audio": paced | {"audio": Audio(seconds=[sized(1.0, 5.0)])},
        "transcription": paced
        | {
            "api": "transcription",
            "audio": Audio(seconds=[sized(3.0, 10.0)]),
            "stream": False,
            "ignore_eos": False,
            "output_tokens": 32,
        },
        "prefill_decode": {
            "prefill_decode": True,
            "requests": sized(4, 16),
            "concurrency": 4,
            "input_tokens": sized(200, 2000),
            "output_tokens": 16,
        },
    }


def _builtin(name: str, size: Size) -> Case:
    return Case(name=name, **_definitions(size)[name])


BUILTIN_CASES: Mapping[str, Callable[[Size], Case]] = with_plugins(
    "servegate.cases", {name: partial(_builtin, name) for name in _definitions("cpu")}
)


def validate_case(case: Case) -> None:
    """Raises UsageError. Reads the case's local files, and never the network."""
    remember_body(case.extra_body)
    base = case.base or case.name
    if base in _definitions("cpu") and not case.recorded:
        for size in get_args(Size):
            case = _without_leftovers(case, _builtin(base, size))
    refuse_problems(case)


def _without_leftovers(case: Case, base: Case) -> Case:
    """Own prompts and files leave a built-in's lengths and sizes unused, which is no mistake."""
    changes: dict[str, Any] = {}
    if (case.prompts or case.dataset) and case.input_tokens == base.input_tokens:
        changes["input_tokens"] = Case(name=case.name).input_tokens
    for key, spec in media_specs(case).items():
        if spec.files and (inherited := media_specs(base).get(key)):
            shapes = {
                name: default
                for name, default in asdict(type(spec)()).items()
                if name in SHAPES and getattr(spec, name) == getattr(inherited, name)
            }
            changes[key] = replace(spec, **shapes)
    return replace(case, **changes)


def modalities_of(case: Case) -> frozenset[Modality]:
    """What a server must declare to run the case: the kinds of media on the wire, or text."""
    if case.recorded:
        from servegate._traffic.workloads.recorded import recording_of

        return frozenset({recording_of(case.recorded, case.recorded_fields).modality})
    if case.api == "transcription":
        return frozenset({"transcription"})
    kinds = case.media_kinds
    if case.dataset and case.dataset.kind == "jsonl" and case.dataset.path:
        parts = (part for row in read_rows(case) for part in row.contents)
        kinds.update(part.kind for part in parts if isinstance(part, Media))
    return frozenset(kinds or {"text"})
