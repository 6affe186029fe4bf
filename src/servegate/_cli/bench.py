"""`servegate bench`."""

import math
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click
import msgspec
from click.core import ParameterSource

from servegate._cli import options as flags
from servegate._cli.options import F
from servegate._cli.run import gate
from servegate._engines.table import engine_named
from servegate._plan import cases
from servegate._plan.plan import Plan
from servegate._records.errors import UsageError
from servegate._run.resolve.builtin import builtin_plan
from servegate._run.resolve.options import Options
from servegate._run.resolve.overrides import override_servers
from servegate._run.resolve.plans import Resolved
from servegate._run.resolve.reproduce import flag_words, run_command
from servegate._run.resolve.servers import validate
from servegate._traffic.workloads.builtin import modalities_of, validate_case

_COUNT = click.IntRange(0, 1 << 31)
_POSITIVE = click.IntRange(1, 1 << 31)
_HUB_DATASETS = ("sharegpt", "visionarena")


def _amount(text: str) -> float:
    number = float(text)
    if not (math.isfinite(number) and number > 0):
        raise ValueError(f"{text} is not a positive number")
    return number


def _share(text: str) -> float:
    number = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    if not 0 <= number < 1:
        raise ValueError(f"{text} is not a share below 1, such as 0.05 or 5%")
    return number


def _length(text: str) -> int | cases.Distribution:
    if not (match := re.fullmatch(r"(\d{1,9})(?:-(\d{1,9}))?", text)):
        raise ValueError(f"expected a number or a range, such as 128 or 64-256; got '{text}'")
    return cases.Distribution(min=int(match[1]), max=int(match[2])) if match[2] else int(text)


def _size(text: str) -> str:
    try:
        return str(msgspec.convert(text.lower(), cases.Resolution))
    except msgspec.ValidationError:
        raise ValueError(f"expected WIDTHxHEIGHT, 360p, 720p, 1080p or 4k; got '{text}'") from None


def _stage(text: str) -> cases.Stage:
    if not (match := re.fullmatch(r"([1-9]\d{0,8})@(?:([1-9]\d{0,8})|(.+)/s)", text)):
        raise ValueError(f"expected REQUESTS@CONCURRENCY or REQUESTS@RATE/s; got '{text}'")
    if match[2]:
        return cases.Stage(requests=int(match[1]), concurrency=int(match[2]))
    return cases.Stage(requests=int(match[1]), rate=_amount(match[3]))


def _sweep(text: str) -> tuple[float, float]:
    low, dash, high = text.partition("-")
    if not dash:
        raise ValueError(f"expected the lowest and highest rate, such as 1-100; got '{text}'")
    return _amount(low), _amount(high)


def _object(text: str) -> dict[str, Any]:
    try:
        return msgspec.json.decode(text, type=dict[str, Any])
    except (msgspec.DecodeError, RecursionError) as error:
        raise ValueError(f"expected a JSON object: {error}") from None


class _Api(click.Choice[str]):
    """Its choices load the plugins, so they are read only once they are needed."""

    def __init__(self) -> None:
        self.case_sensitive = True

    @property
    def choices(self) -> Sequence[str]:  # type: ignore[override]
        from servegate._apis.table import case_apis

        return case_apis()


def _flag(names: str, kind: Any, metavar: str, text: str, **more: Any) -> Callable[[F], F]:
    return click.option(*names.split(), type=kind, metavar=metavar, help=text, **more)


def _choice(name: str, choices: str, text: str) -> Callable[[F], F]:
    return click.option(name, type=click.Choice(choices.split()), help=text)


@click.command()
@flags.server_options
@flags.modalities_option
@_flag("--requests", _POSITIVE, "N", "Timed requests. [default: 32, or 4 for each place in flight]")
@_flag("--concurrency", _POSITIVE, "N", "Requests in flight; with --rate, the cap. [default: 1]")
@_flag("--rate", _amount, "R", "Requests per second, whether or not the server keeps up.")
@_choice("--arrival", "constant poisson", "Spacing of requests at a rate. [default: constant]")
@_flag("--stage", _stage, "N@LOAD", "100@8 (concurrency) or 100@5/s. Repeatable.", multiple=True)
@_flag("--sweep", _sweep, "MIN-MAX", "Find the highest rate that meets the targets.")
@_flag("--sweep-steps", _POSITIVE, "N", "The most rates to try. [default: 8]")
@_flag("--warmup", _COUNT, "N", "Untimed requests to send first.")
@_flag("--workers", click.IntRange(1, 256), "N", "Processes that send. [default: 1]")
@_flag("--target-ttft", _amount, "MS", "Time to first token, for goodput and the sweep.")
@_flag("--target-tpot", _amount, "MS", "Time per output token, likewise.")
@_flag("--target-e2e", _amount, "MS", "End-to-end latency, likewise.")
@_flag("--allowed-error-rate", _share, "SHARE", "Share of requests that may fail. [default: 0]")
@_flag(
    "--api", _Api(), "NAME", "The endpoint, such as completion or transcription. [default: chat]"
)
@click.option("--no-stream", is_flag=True, help="Ask for whole replies.")
@click.option("--no-ignore-eos", is_flag=True, help="Let answers stop before --output-tokens.")
@_flag("--extra-body", _object, "JSON", "Further fields for each request.")
@_flag("--input-tokens", _length, "N", "Prompt length, or a range like 64-256. [default: 32]")
@_flag("--output-tokens --max-tokens", _length, "N", "Answer length, or a range. [default: 32]")
@_flag("--prefix-tokens", _length, "N", "Open each prompt with a shared prefix this long.")
@_flag("--prefix-groups", _POSITIVE, "N", "Distinct prefixes. [default: 2]")
@_flag("--turns", _POSITIVE, "N", "Requests in each conversation.")
@_flag("--dataset", str, "NAME|FILE", "sharegpt, visionarena, sharegpt:FILE or a JSON Lines file.")
@_flag("--images", _COUNT, "N", "Fresh images in each request.")
@_flag("--image-size", _size, "WxH", "Their size. [default: 384x384]")
@_choice("--image-format", "png jpeg webp", "Their format. [default: png]")
@_flag("--videos", _COUNT, "N", "Fresh MP4 clips in each request.")
@_flag("--video-size", _size, "WxH", "Their size. [default: 64x64]")
@_flag("--video-frames", _POSITIVE, "N", "Frames in each. [default: 4]")
@_flag("--audio-seconds", _amount, "S", "Add a sound this long to each request.")
@_flag("--seed", _COUNT, "N", "Seed of the lengths and arrival times. [default: 0]")
@flags.salt_option
@flags.baseline_option
@click.option("--check-only", is_flag=True, help="Check the flags and this machine; send nothing.")
@flags.result_options
@click.pass_context
def command(ctx: click.Context, /, check_only: bool, strict: bool, **given: Any) -> None:
    """Take one load measurement, with the same strict checks.

    Any failed request fails the run. No plan file is read, and no tokenizer is needed.
    """
    options = flags.to_options(given)
    if not options.names_a_server:
        raise UsageError("name the server, with --url, --command or --engine")
    case = _case(given)
    try:
        validate_case(case)
    except UsageError as error:
        raise UsageError(_in_terms_of_flags(str(error))) from None
    resolved = Resolved(_plan(case, options), argv=_argv(ctx, options))
    gate(resolved, options, check_only=check_only, strict=strict)


def _case(given: dict[str, Any]) -> cases.Case:
    def pick(**flag_of: str) -> dict[str, Any]:
        return {key: given[flag] for key, flag in flag_of.items() if given[flag] is not None}

    for flag, needed in (("sweep_steps", "sweep"), ("prefix_groups", "prefix_tokens")):
        if given[flag] is not None and given[needed] is None:
            raise UsageError(f"{_dashed(flag)} needs {_dashed(needed)}")
    for flag, rivals in (("stage", ("requests", "rate", "concurrency")), ("sweep", ("rate",))):
        if clash := [rival for rival in rivals if given[flag] and given[rival] is not None]:
            raise UsageError(f"{_dashed(clash[0])} would be ignored: {_dashed(flag)} sets the load")

    fields = {
        name: given[name] for name in cases.Case.__struct_fields__ if given.get(name) is not None
    }
    fields |= {"stream": not given["no_stream"], "ignore_eos": not given["no_ignore_eos"]}
    fields.setdefault("output_tokens", 32)
    if given["stage"]:
        fields["stages"] = list(given["stage"])
    else:
        fields.setdefault("requests", max(32, 4 * (given["concurrency"] or 1)))
    if given["sweep"]:
        low, high = given["sweep"]
        fields["sweep"] = cases.Sweep(min_rate=low, max_rate=high, **pick(steps="sweep_steps"))
    if targets := pick(ttft_ms="target_ttft", tpot_ms="target_tpot", e2e_ms="target_e2e"):
        fields["targets"] = cases.Targets(**targets)
    if prefix := pick(tokens="prefix_tokens", groups="prefix_groups"):
        fields["prefix"] = cases.Prefix(**prefix)
    if given["dataset"] is not None:
        fields["dataset"] = _dataset(given["dataset"])

    images = pick(count="images", sizes="image_size", format="image_format")
    sizes = [images.pop("sizes", "384x384")] if images else []
    fields["images"] = (
        cases.Images(sizes=sizes, **images) if sizes and given["images"] != 0 else None
    )
    if (video := pick(sizes="video_size", frames="video_frames")) or given["videos"]:
        lists: dict[str, Any] = {key: [value] for key, value in video.items()}
        fields["video"] = cases.Video(**lists, **pick(count="videos"))
    if given["audio_seconds"] or given["api"] == "transcription":
        fields["audio"] = cases.Audio(seconds=[given["audio_seconds"] or 1.0])
    return cases.Case(name="bench", **fields)


def _dataset(text: str) -> cases.Dataset:
    name, _, file = text.partition(":")
    kind: Any = name if name in _HUB_DATASETS else "jsonl"
    path = file if name in _HUB_DATASETS else text
    return cases.Dataset(kind=kind, path=Path(path).expanduser() if path else None)


def _plan(case: cases.Case, options: Options) -> Plan:
    if options.engine is not None:
        engine_named(options.engine)
    plan, _ = builtin_plan(options)
    [(name, server)] = override_servers(plan.servers, options).items()
    needed = sorted(modalities_of(case))
    if options.modalities and not set(needed) <= set(options.modalities):
        raise UsageError(f"--modalities leaves out what these requests need: {','.join(needed)}")
    server = msgspec.structs.replace(server, modalities=needed)
    validate(server)
    timeout = options.timeout or plan.timeout
    return Plan(servers={name: server}, cases=[case], timeout=timeout, probes=False)


def _argv(ctx: click.Context, options: Options) -> list[str]:
    """The command that repeats this measurement, with secret headers hidden."""
    typed = {
        name: [_as_typed(item) for item in value] if name == "stage" else _as_typed(value)
        for name, value in ctx.params.items()
        if ctx.get_parameter_source(name) is ParameterSource.COMMANDLINE
        and name not in Options.__struct_fields__
    }
    own = flag_words({"release": options.releases} | typed)
    return ["servegate", "bench", *run_command(None, options)[2:], *own]


def _as_typed(value: Any) -> object:
    match value:
        case cases.Stage(requests=requests, rate=rate, concurrency=concurrency):
            return f"{requests}@{concurrency or f'{rate}/s'}"
        case cases.Distribution(min=low, max=high) | (low, high):
            return f"{low}-{high}"
        case dict():
            return msgspec.json.encode(value).decode()
    return value


def _dashed(name: str) -> str:
    return "--" + name.replace("_", "-")


def _in_terms_of_flags(message: str) -> str:
    """Reword a message about a plan's keys."""
    renamed = {
        "`targets`": "--target-ttft, --target-tpot or --target-e2e",
        "a `rate`": "--rate",
        "api: chat": "--api chat",
    }
    for key, flag in renamed.items():
        message = message.replace(key, flag)
    return re.sub(
        r"^(input_tokens|output_tokens|arrival|sweep|turns|images|extra_body)(?= )",
        lambda key: _dashed(key[0]),
        message,
    )
