"""Turns a plan's parrot into an ordinary server of a model on disk."""

from contextlib import ExitStack
from pathlib import Path

from msgspec.structs import replace

from servegate._engines.launch import Flags
from servegate._engines.parsers import parser_flags
from servegate._engines.table import DEFAULT_ENGINE
from servegate._models.calls import THINK
from servegate._models.files import is_path
from servegate._models.parrot.build import CONTEXT, NAME, cached_parrot, model_folder, style_of
from servegate._plan.servers import Server
from servegate._records.errors import UsageError
from servegate._records.events import Emit, Step
from servegate._records.finding import Scope
from servegate._servers.releases import engine_of, launch_of
from servegate._servers.settings import asked_context, asked_flags, named_flags, with_defaults

# Room for one request of the checks: a script, the tokens behind it, some tools and the answer.
_LEAST_CONTEXT = 1024


def with_parrot(scope: Scope, spec: Server, stack: ExitStack, emit: Emit) -> Server:
    """The server to launch. Its files stay in the cache for as long as `stack` is open."""
    emit(Step(scope, "preparing the parrot", "setup"))
    launch = launch_of(spec)
    context, least = asked_context(spec, launch), _LEAST_CONTEXT * _sharing(spec)
    if context and context < least:
        raise UsageError(
            f"the plan gives the parrot a context of {context:,} tokens, and on this engine its "
            f"prompts need {least:,}: raise it, or leave it to servegate"
        )
    sized = replace(spec, context_length=context)
    path = stack.enter_context(cached_parrot(sized, emit, gguf=launch.gguf))
    return serving(spec, path)


def _sharing(spec: Server) -> int:
    """How many concurrent requests share the engine's context."""
    launch = launch_of(spec)
    slots = asked_flags(spec, launch).get(launch.slots_flag or "") or ""
    return int(slots) if slots.isdecimal() else (launch.parrot_context or CONTEXT) // CONTEXT


def serving(spec: Server, path: Path) -> Server:
    """`spec`, serving the parrot that is at `path`. Its chat template is in there."""
    launch = launch_of(spec)
    args = with_defaults({**parrot_flags(spec), **named_flags(spec)}, spec.args, launch)
    env = spec.env if spec.gpus or spec.args else {**launch.parrot_env, **spec.env}
    return replace(spec, model=str(path), revision=None, chat_template=None, args=args, env=env)


def lent_revision(spec: Server) -> str | None:
    """The commit of the hub's model whose tokenizer the parrot has. It is no run of that model."""
    folder = model_folder(spec)
    return f"{'local' if is_path(str(spec.model)) else folder.name} (parrot)" if folder else None


def parrot_flags(spec: Server) -> Flags:
    """What this server's engine needs for a parrot: its name, its precision and its parsers."""
    launch = launch_of(spec)
    style = style_of(spec, engine := spec.engine or DEFAULT_ENGINE)
    flags = dict(parser_flags(engine, style.name, thinks=THINK[1] in style.markers))
    if name := launch.options.get("model_name"):
        flags[name] = NAME
    if not spec.gpus and (dtype := launch.options.get("dtype")):
        flags[dtype] = "float32"
    if launch.parrot_context and not spec.context_length:
        shared = max(launch.parrot_context, CONTEXT * _sharing(spec))
        flags[launch.options["context_length"]] = str(shared)
    # The plan's own settings may need more room.
    if not (spec.gpus or spec.context_length or spec.args):
        flags |= engine_of(spec).arithmetic.small_cache
    return flags
