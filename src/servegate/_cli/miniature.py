"""`servegate miniature`."""

import shlex
import shutil
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import click
import msgspec

from servegate._cli.console import progress, say
from servegate._cli.options import PATH
from servegate._engines.vllm import VLLM
from servegate._models.files import is_path, read_config
from servegate._models.miniature.build import (
    build_miniature,
    export,
    refuse_taken,
    validate_miniature,
)
from servegate._models.miniature.configs import BUILT_IN
from servegate._plan.servers import Miniature, Server
from servegate._records.errors import UsageError
from servegate._records.events import Step
from servegate._records.finding import Scope
from servegate._servers.own_code import transformers_python
from servegate._system.cache import in_use


@click.command(epilog=f"Built in: {', '.join(BUILT_IN)}.")
@click.argument("folder", metavar="DIR", type=PATH)
@click.option("--model", metavar="NAME|DIR", required=True, help="A built-in, hub or local model.")
@click.option("--revision", metavar="REF", help="That model's revision on the hub.")
@click.option("--set", "settings", metavar="KEY=VALUE", multiple=True, help="Set a config's key.")
@click.option("--python", metavar="PATH", help="Build with this Python's transformers and torch.")
def command(
    folder: Path, model: str, revision: str | None, settings: tuple[str, ...], python: str | None
) -> None:
    """Write a miniature of a model into DIR, which must be new or empty, and start no server.

    A miniature is the real architecture at tiny dimensions, with seeded random weights. Give the
    engine's own Python where you can: an older transformers may not read what a newer one writes.
    """
    if not model:
        raise UsageError("--model is empty; is a shell variable unset?")
    if model not in BUILT_IN and is_path(model):
        if not (Path(model).expanduser() / "config.json").is_file():
            raise UsageError(f"--model {model} is not a folder with a config.json")
        if revision:
            raise UsageError("--revision would be ignored: the model is on disk")
    program = python and shutil.which(python)
    if python is not None and not program:
        raise UsageError(f"--python {python} is missing, or not executable")
    miniature = Miniature(config=dict(map(_setting, settings)))
    spec, scope = Server(model=model, revision=revision, miniature=miniature), Scope("miniature")
    validate_miniature(spec)
    refuse_taken(folder)
    with progress() as emit, ExitStack() as stack:
        builder = Path(program or stack.enter_context(transformers_python(scope, emit))).absolute()
        emit(Step(scope, f"shrinking {model}"))
        built = build_miniature(builder, spec, emit)
        stack.enter_context(in_use(built))
        export(built, folder)
    launch = VLLM.launch
    assert launch
    flags = launch.miniature_flags.get(str(read_config(folder).get("model_type")), {})
    words = [word.format(model=folder) for word in launch.example]
    words += [word for pair in flags.items() for word in pair if word]
    say(f"wrote {folder}\n\nServe it, for example with:")
    say(f"  {shlex.join(words)}")
    say("Then test it:\n  servegate run --url URL --perception differ")


def _setting(text: str) -> tuple[str, Any]:
    """The value is JSON, or else text."""
    key, equals, value = text.partition("=")
    if not (key and equals):
        raise UsageError(f"--set takes KEY=VALUE, not '{text}'")
    try:
        return key, msgspec.json.decode(value)
    except msgspec.DecodeError:
        return key, value
