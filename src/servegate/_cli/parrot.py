"""`servegate parrot`."""

import shlex
from pathlib import Path

import click
from msgspec.structs import replace

from servegate._cli.console import say
from servegate._cli.options import PATH
from servegate._engines.table import ENGINES
from servegate._models.parrot.build import family_of
from servegate._models.parrot.export import export_parrot
from servegate._plan.servers import Parrot, Server
from servegate._records.errors import UsageError
from servegate._records.request import POOLING, Modality
from servegate._servers.launch.parrot import parrot_config


@click.command()
@click.argument("folder", metavar="DIR", type=PATH)
@click.option("--model", metavar="NAME|DIR", help="Take this model's tokenizer and chat template.")
@click.option("--revision", metavar="REF", help="That model's revision on the hub.")
@click.option("--chat-template", type=PATH, metavar="FILE", help="Use this chat template.")
@click.option("--calls", metavar="FAMILY", help="Write tool calls as this family does.")
@click.option(
    "--modalities",
    type=click.Choice(["text", *POOLING]),
    default="text",
    help="What it serves. All but text pool their input.",
)
@click.option("--gguf", type=PATH, metavar="FILE", help="Also write it as this GGUF file.")
def command(
    folder: Path,
    model: str | None,
    revision: str | None,
    chat_template: Path | None,
    calls: str | None,
    modalities: Modality,
    gguf: Path | None,
) -> None:
    """Write the parrot into DIR, to serve it behind anything.

    The parrot is a tiny model that says whatever script servegate puts in its prompt. No file is
    replaced, unless this command wrote it.
    """
    if model == "":
        raise UsageError("--model is empty; is a shell variable unset?")
    if revision and not model:
        raise UsageError("--revision would be ignored without --model")
    spec = Server(
        parrot=Parrot(calls=calls), model=model, revision=revision, chat_template=chat_template
    )
    spec = replace(spec, modalities=[modalities])
    if modalities != "text" and (model or chat_template or calls):
        raise UsageError(f"a parrot for {modalities} has no other tokenizer, template or family")
    if gguf and modalities not in ("text", "embedding"):
        raise UsageError(f"--gguf: llama.cpp has no head for {modalities} on this architecture")
    export_parrot(spec, folder, gguf)
    say(f"wrote {folder}{f' and {gguf}' if gguf else ''}\n\nServe it with one of:")
    for engine in ENGINES.values():
        launch = engine.launch
        # Such an engine would need other files than these.
        if family_of(spec).tokenizer in engine.parsers.tokenizers:
            continue
        if modalities not in ("text", *engine.controls.pooling):
            continue
        if launch and launch.example and (path := gguf if launch.gguf else folder):
            words = [word.replace("{model}", str(path)) for word in launch.example]
            flags = parrot_config(replace(spec, engine=engine.name)).args
            say(f"  {shlex.join([*words, *flags])}")
    declared = "" if modalities == "text" else f" --modalities {modalities}"
    say("Then test it, or whatever is in front of it:")
    say(f"  servegate run --url URL --parrot{declared}")
    if calls:
        say(f"In a plan, give that server `parrot: {{calls: {calls}}}`.")
