"""The flags that several commands share."""

import math
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, get_args

import click

from servegate._cli.console import SHOW_RECORDED
from servegate._records.errors import suggest
from servegate._records.request import Modality
from servegate._run.resolve.options import DEFAULT_OUT, Options

F = TypeVar("F", bound=Callable[..., Any])
PATH = click.Path(path_type=Path)


class Seconds(click.types.FloatParamType):
    name = "seconds"

    def __init__(self, *, zero: bool = False) -> None:
        self._zero = zero

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> float:
        seconds: float = click.FLOAT.convert(value, param, ctx)
        if not (math.isfinite(seconds) and (seconds > 0 or (self._zero and seconds == 0))):
            self.fail(f"{value} is not a positive number of seconds", param, ctx)
        return seconds


def _modalities(ctx: click.Context, param: click.Parameter, value: tuple[str, ...]) -> Any:
    names = tuple(name for name in re.split(r"[,\s]+", ",".join(value).lower()) if name)
    if value and not names:
        raise click.BadParameter("name at least one modality")
    for name in names:
        if name not in get_args(Modality):
            advice = suggest(name, get_args(Modality))
            raise click.BadParameter(f"unknown modality '{name}'; {advice}")
    return names


def _names(ctx: click.Context, param: click.Parameter, value: tuple[str, ...]) -> Any:
    names = tuple(filter(None, map(str.strip, ",".join(value).split(","))))
    if value and not names:
        raise click.BadParameter("it is empty; is a shell variable unset?")
    return names


def _headers(ctx: click.Context, param: click.Parameter, value: tuple[str, ...]) -> Any:
    if not all(":" in header for header in value):
        raise click.BadParameter("write a header as 'Name: value'")
    pairs = (header.split(":", 1) for header in value)
    return {name.strip(): text.strip() for name, text in pairs}


def shard(ctx: click.Context, param: click.Parameter, value: str | None) -> Any:
    """Parse `I/N`."""
    if value is None:
        return None
    match = re.fullmatch(r"(\d{1,6})/(\d{1,6})", value)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise click.BadParameter(f"expected I/N with I from 1 to N, such as 1/3; got '{value}'")
    return int(match[1]), int(match[2])


def group(*options: Callable[[Any], Any]) -> Callable[[F], F]:
    def decorate(command: F) -> F:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


plan_argument = click.argument("plan", required=False, type=PATH)
baseline_option = click.option("--baseline", type=PATH, help="Judge against this baseline.")
salt_option = click.option(
    "--salt", type=click.IntRange(0, 1 << 62), help="Repeat an earlier run's prompts."
)
jobs_option = click.option(
    "--jobs",
    type=click.IntRange(min=1),
    metavar="N",
    help="Judge up to N servers at once, and up to N checks on each, where nothing is timed. "
    "[default: 1, and for --families and --settings the cores]",
)
parrot_options = group(
    click.option(
        "--parrot", is_flag=True, help="Serve the parrot. With --url or --command: it serves one."
    ),
    click.option(
        "--families",
        multiple=True,
        metavar="LIST",
        callback=_names,
        help="Serve the parrot in each of these model families, or in all, with their parsers.",
    ),
    click.option(
        "--settings",
        multiple=True,
        metavar="LIST",
        callback=_names,
        help="Start a server for each of these named settings, such as lora, or for all.",
    ),
)

tree_option = click.option(
    "--tree", type=PATH, help="Take the engine's Python code from this checkout."
)
no_fork_option = click.option(
    "--no-fork", is_flag=True, help="Start every server plainly, and not only each engine's first."
)
search_options = group(
    click.option(
        "--seconds",
        type=Seconds(zero=True),
        help="Search so long on each parrot for generated requests that reach something new.",
    ),
    click.option(
        "--coverage", is_flag=True, help="Record which lines of a Python server's code ran."
    ),
)
strict_option = click.option(
    "--strict", is_flag=True, help="Exit with 3 when the verdict is inconclusive."
)
show_recorded_option = click.option(
    "--show-recorded",
    is_flag=True,
    expose_value=False,
    callback=lambda ctx, param, value: ctx.meta.update({SHOW_RECORDED: value}),
    help="Quote recorded requests and their replies in the output, summary.md and junit.xml.",
)

connection_options = group(
    click.option("--api-key-env", metavar="NAME", help="The variable that holds the API key."),
    click.option(
        "--header",
        "headers",
        multiple=True,
        metavar="'NAME: VALUE'",
        callback=_headers,
        help="An extra request header. Repeatable.",
    ),
    click.option("--ca-file", type=PATH, help="Trust this certificate authority."),
    click.option("--client-cert", type=PATH, help="A client certificate."),
    click.option("--client-key", type=PATH, help="Its private key."),
    click.option("--timeout", type=Seconds(), help="Time allowed for each request. [default: 300]"),
)

server_options = group(
    click.option("--url", metavar="URL", help="Test a running server."),
    click.option("--command", metavar="'CMD {port}'", help="Start any server with this command."),
    click.option(
        "--backend",
        "backends",
        multiple=True,
        metavar="URL",
        help="An engine behind that gateway, to read metrics from. Repeatable.",
    ),
    click.option(
        "--engine",
        metavar="NAME",
        help="vllm, sglang, llama.cpp, ollama, transformers, tgi or openai.",
    ),
    click.option("--model", metavar="NAME", help="The model to serve, or to ask for."),
    parrot_options,
    click.option(
        "--release", "releases", multiple=True, metavar="X", help="An engine release. Repeatable."
    ),
    click.option("--package", metavar="NAME", help="Install the engine from this package."),
    tree_option,
    click.option(
        "--torch-cpu",
        is_flag=True,
        help="Install PyTorch's much smaller CPU build, from PyTorch's own index.",
    ),
    click.option("--start-timeout", type=Seconds(), help="Time allowed to start. [default: 600]"),
    click.option("--tokenizer", metavar="FILE", help="A tokenizer.json, for exact prompt lengths."),
    connection_options,
)

modalities_option = click.option(
    "--modalities",
    multiple=True,
    metavar="LIST",
    callback=_modalities,
    help="What the server takes, such as text, image, video, audio, transcription or embedding.",
)

server_choice = group(
    click.option(
        "--server", "servers", multiple=True, metavar="NAME", help="Only this server. Repeatable."
    ),
    modalities_option,
)

recorded_option = click.option(
    "--recorded",
    multiple=True,
    type=PATH,
    metavar="FILE",
    help="Send every request of this JSON Lines file. Repeatable.",
)

selection_options = group(
    click.option(
        "--builtin",
        type=click.Choice(["parrots", "trained"]),
        help="Run this built-in plan: parrots on vLLM, or trained models on transformers.",
    ),
    server_choice,
    click.option(
        "--case", "cases", multiple=True, metavar="NAME", help="Only this case. Repeatable."
    ),
    click.option(
        "--suite",
        "suites",
        multiple=True,
        metavar="NAME|FILE",
        help="Only this accuracy suite: visual, textual, mmmu or a file. Repeatable.",
    ),
    recorded_option,
    click.option(
        "--checks",
        multiple=True,
        metavar="LIST",
        help="Groups or single checks, or all. `servegate checks` lists them.",
    ),
    click.option("--size", type=click.Choice(["cpu", "full"]), help="Size of the built-in cases."),
    click.option(
        "--max-tokens", type=click.IntRange(min=1), metavar="N", help="Tokens in each answer."
    ),
    click.option(
        "--perception",
        type=click.Choice(["read", "differ", "tokens"]),
        help="How much the model must prove that it saw its media. [default: read]",
    ),
    click.option("--no-probes", is_flag=True, help="Send the cases alone, with no deeper checks."),
)

result_options = group(
    click.option(
        "--out", type=PATH, default=DEFAULT_OUT, show_default=True, help="Folder for the results."
    ),
    strict_option,
    show_recorded_option,
)


def to_options(flags: dict[str, Any]) -> Options:
    """Options from a command's keyword arguments. Those that are not options are left alone."""
    known = Options.__struct_fields__
    return Options(**{name: flags[name] for name in known if flags.get(name) is not None})
