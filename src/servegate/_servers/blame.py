"""Which of a server's flags and sizes are servegate's own, so that it can take the blame."""

from collections.abc import Sequence

from servegate._engines.launch import Launch
from servegate._models.model import model_of
from servegate._plan.servers import Server, Source
from servegate._servers.config import ServerConfig
from servegate._servers.releases import launch_of
from servegate._system.processes.blame import Setup

# As engines refuse a flag that asks more of a model than its sizes allow.
_BEYOND_THE_MODEL = r"must be divisible by|greater than the derived|longer than the model's context"


def setup_of(
    spec: Server, config: ServerConfig, argv: Sequence[str], *, in_container: bool = False
) -> Setup:
    """`argv` is the whole command, which also has the launcher's own flags."""
    launch, source, theirs = launch_of(spec), spec.source or Source(), config.of("user")
    makers = (None, launch.package and launch.package.name)
    makers_build = source.package in makers and source == Source(
        torch=source.torch, package=source.package
    )
    ours = {word for word in argv if word.startswith("-")} - set(theirs.args)
    return Setup(
        flags=frozenset(flag for flag in ours if not theirs.has(flag)),
        limits=_limits(spec, launch, config),
        engine_module=launch.package.name if launch.package and makers_build else None,
        user_settings=" ".join([*theirs.args, *theirs.env.values()]),
        in_container=in_container,
    )


def _limits(spec: Server, launch: Launch, config: ServerConfig) -> dict[str, str]:
    ours, user = config.of("engine", "model", "setting"), config.of("user")
    theirs, model = {*user.names, *user.variables}, model_of(spec).built_as
    context = launch.options.get("context_length", "")
    # Any other length is the plan's, or all that the model has.
    is_default = model == "parrot" or ours.value(context) == str(launch.cpu_context)
    if spec.context_length or not is_default:
        theirs.add(context)
    limits = {
        limit.pattern: f"servegate set {limit.name} to {value}. {limit.advice}"
        for limit in launch.limits
        if (value := ours.value(limit.name)) and theirs.isdisjoint({limit.name, *limit.replaced_by})
    }
    if model:
        advice = f"servegate chose the sizes of the {model}, and the plan's flags do not fit them."
        limits[_BEYOND_THE_MODEL] = f"{advice} Change those, or serve another model."
    return limits
