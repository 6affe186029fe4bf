"""Turns a plan's parrot into an ordinary server of a model on disk."""

from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec.structs import replace

from servegate._engines.settings import Companion
from servegate._models.files import is_path
from servegate._models.model import model_of, settings_on
from servegate._models.parrot.build import (
    CONTEXT,
    NAME,
    cached_parrot,
    model_folder,
    projector_beside,
    style_of,
    tokenizer_kind,
)
from servegate._plan.servers import Server, resolved
from servegate._records.errors import UsageError
from servegate._records.events import Step
from servegate._servers.config import Defaults, ServerConfig
from servegate._servers.configure import asked_config, asked_context, named_settings, plan_config
from servegate._servers.launch.harmony import held_vocabulary
from servegate._servers.launch.launcher import LaunchRequest
from servegate._servers.release_launch import flags_at
from servegate._servers.releases import engine_of, launch_of

# Room for one request of the checks: a script, the tokens behind it, some tools and the answer.
_LEAST_CONTEXT = 1024
_VOCABULARIES = "TIKTOKEN_ENCODINGS_BASE"


def with_parrot(request: LaunchRequest) -> LaunchRequest:
    """The request for the parrot's files, which have its chat template too."""
    spec, asked = request.spec, asked_config(request.spec, request.config)
    request.emit(Step(request.scope, "preparing the parrot", "setup"))
    context, least = asked_context(spec, asked), _LEAST_CONTEXT * _sharing(spec, asked)
    if context and context < least:
        raise UsageError(
            f"the plan gives the parrot a context of {context:,} tokens, and on this engine its "
            f"prompts need {least:,}: raise it, or leave it to servegate"
        )
    config = parrot_config(spec, request.config, request.release)
    if tokenizer_kind(spec) == "harmony":
        # Older releases of the engine would download it.
        folder = request.stack.enter_context(held_vocabulary(request.emit))
        config = config.with_defaults(Defaults("model", {}, {_VOCABULARIES: str(folder)}))
    sized = replace(spec, context_length=context)

    def held(companion: Companion | None) -> Path:
        if companion == "scratch":
            return Path(request.stack.enter_context(TemporaryDirectory(prefix="servegate-")))
        cached = cached_parrot(sized, request.emit, gguf=launch_of(spec).gguf, companion=companion)
        return request.stack.enter_context(cached)

    path, wanted = held(None), (name for one in settings_on(spec) for name in one.files)
    if model_of(spec).sense and (flag := engine_of(spec).media.projector_flag):
        config = config.with_defaults(Defaults("model", {flag: str(projector_beside(path))}))
    config = config.with_companions({name: held(name) for name in dict.fromkeys(wanted)})
    return replace(
        request,
        spec=replace(spec, model=str(path), revision=None, chat_template=None),
        config=config,
        revision=_lent_revision(spec),
    )


def parrot_config(
    spec: Server, config: ServerConfig | None = None, release: str | None = None
) -> ServerConfig:
    """`config`, with what the engine needs for a parrot: its name, precision and parsers."""
    config, engine, launch = config or plan_config(spec), engine_of(spec), launch_of(spec)
    names = style_of(spec, engine.name).parsers(engine.parsers.named_as or engine.name)
    tool = names.tool if resolved(spec).reads_calls else None
    reasoning = names.reasoning if resolved(spec).reads_reasoning else None
    flags = dict(engine.parsers.flags(tool, reasoning))
    flags |= engine.parsers.tokenizers.get(tokenizer_kind(spec), {})
    if not model_of(spec).recites:
        flags = {}
    for modality in spec.modalities:
        flags |= flags_at(launch, release, engine.parrots.get(modality, {}))
    if name := launch.options.get("model_name"):
        flags[name] = NAME
    if not spec.gpus and (dtype := launch.options.get("dtype")):
        flags[dtype] = "float32"
    if launch.parrot_context and not spec.context_length:
        shared = max(launch.parrot_context, CONTEXT * _sharing(spec, asked_config(spec, config)))
        flags[launch.options["context_length"]] = str(shared)
    # Flags in `args`, or a pair's, may need more room and what we would switch off.
    plain = not (spec.gpus or config.flags)
    if plain and not spec.context_length:
        # All of a family's scenes are in flight at once.
        times = 8 if resolved(spec).is_of_families else 1
        flags |= {flag: str(int(n) * times) for flag, n in engine.arithmetic.small_cache.items()}
    env = launch.parrot_env if plain else {}
    return config.with_defaults(Defaults("model", flags, env), named_settings(spec))


def _sharing(spec: Server, asked: ServerConfig) -> int:
    """How many concurrent requests share the engine's context."""
    launch = launch_of(spec)
    slots = asked.value(launch.slots_flag) or ""
    return int(slots) if slots.isdecimal() else (launch.parrot_context or CONTEXT) // CONTEXT


def _lent_revision(spec: Server) -> str | None:
    """The commit of the hub's model whose tokenizer the parrot has. It is no run of that model."""
    folder = model_folder(spec)
    return f"{'local' if is_path(str(spec.model)) else folder.name} (parrot)" if folder else None
