"""`servegate parrot`."""

import shlex
from pathlib import Path

import click
from msgspec.structs import replace

from servegate._cli.console import say
from servegate._cli.options import PATH, modalities_option
from servegate._engines.llama_cpp import LLAMA_CPP
from servegate._engines.table import ENGINES
from servegate._models.model import model_of
from servegate._models.parrot.build import family_of, projector_beside
from servegate._models.parrot.export import export_parrot
from servegate._plan.servers import Parrot, Server
from servegate._records.errors import UsageError
from servegate._records.request import Modality
from servegate._servers.launch.parrot import parrot_config
from servegate._servers.validate import check_parrot_modalities


@click.command()
@click.argument("folder", metavar="DIR", type=PATH)
@click.option("--model", metavar="NAME|DIR", help="Take this model's tokenizer and chat template.")
@click.option("--revision", metavar="REF", help="That model's revision on the hub.")
@click.option("--chat-template", type=PATH, metavar="FILE", help="Use this chat template.")
@click.option("--calls", metavar="FAMILY", help="Write tool calls as this family does.")
@modalities_option
@click.option("--gguf", type=PATH, metavar="FILE", help="Also write it as this GGUF file.")
def command(
    folder: Path,
    model: str | None,
    revision: str | None,
    chat_template: Path | None,
    calls: str | None,
    modalities: tuple[Modality, ...],
    gguf: Path | None,
) -> None:
    """Write the parrot into DIR, to serve it behind anything.

    The parrot is a tiny model that says whatever script servegate puts in its prompt. With
    --modalities it also sees or hears, or else transcribes or pools. No file is replaced, unless
    this command wrote it.
    """
    if model == "":
        raise UsageError("--model is empty; is a shell variable unset?")
    if revision and not model:
        raise UsageError("--revision would be ignored without --model")
    spec = Server(
        parrot=Parrot(calls=calls), model=model, revision=revision, chat_template=chat_template
    )
    spec = replace(spec, modalities=[*dict.fromkeys(modalities or ["text"])])
    check_parrot_modalities(spec, engine_known=False)
    # The parrot for video is the one for images.
    kind = model_of(spec).pools or model_of(spec).sense or "text"
    if gguf and kind not in LLAMA_CPP.parrots:
        raise UsageError(f"--gguf: llama.cpp cannot serve the parrot for {kind}")
    export_parrot(spec, folder, gguf)
    projector = projector_beside(gguf) if gguf and model_of(spec).sense else None
    written = [str(path) for path in (folder, gguf, projector) if path]
    say(f"wrote {' and '.join(written)}\n\nServe it with one of:")
    for engine in ENGINES.values():
        launch = engine.launch
        # Such an engine would need other files than these.
        if family_of(spec).tokenizer in engine.parsers.tokenizers:
            continue
        if kind not in engine.parrots:
            continue
        if launch and launch.example and (path := gguf if launch.gguf else folder):
            words = [word.replace("{model}", str(path)) for word in launch.example]
            flags = parrot_config(replace(spec, engine=engine.name)).args
            if projector and engine.media.projector_flag:
                flags += [engine.media.projector_flag, str(projector)]
            say(f"  {shlex.join([*words, *flags])}")
    declared = "" if kind == "text" else f" --modalities {','.join(spec.modalities)}"
    say("Then test it, or whatever is in front of it:")
    say(f"  servegate run --url URL --parrot{declared}")
    if calls:
        say(f"In a plan, give that server `parrot: {{calls: {calls}}}`.")
