"""Which of a server's settings are servegate's own, so that it can take the blame for them."""

from collections.abc import Mapping, Sequence

from servegate._engines.launch import Launch
from servegate._plan.servers import Server, Source
from servegate._servers.releases import Launcher, launch_of
from servegate._servers.settings import given_flags
from servegate._system.processes.blame import USERS_OWN, Setup

# As engines refuse a flag that asks more of a model than its sizes allow.
_BEYOND_THE_MODEL = r"must be divisible by|greater than the derived|longer than the model's context"


def setup_of(
    spec: Server, launcher: Launcher, argv: Sequence[str], env: Mapping[str, str]
) -> Setup:
    """`argv` and `env` are what the server is started with."""
    if launcher == "command":
        return USERS_OWN
    launch, source = launch_of(spec), spec.source or Source()
    theirs = {*given_flags(spec.args, launch.aliases), *spec.env}
    flags = given_flags(argv, launch.aliases)
    ours = {name: value for name, value in {**flags, **env}.items() if name not in theirs}
    makers_build = source == Source(torch=source.torch)
    return Setup(
        flags=frozenset(flags.keys() - theirs),
        limits=_limits(spec, launch, ours, theirs),
        engine_module=launch.package.name if launch.package and makers_build else None,
        user_settings=" ".join([*spec.args, *spec.env.values()]),
        in_container=launcher == "container",
    )


def _limits(
    spec: Server, launch: Launch, ours: dict[str, str | None], theirs: set[str]
) -> dict[str, str]:
    context = launch.options.get("context_length", "")
    # Any other length is the plan's, or all that the model has.
    is_default = spec.builds_parrot or ours.get(context) == str(launch.cpu_context)
    if spec.context_length or not is_default:
        theirs = theirs | {context}
    limits = {
        limit.pattern: f"servegate set {limit.name} to {ours[limit.name]}. {limit.advice}"
        for limit in launch.limits
        if limit.name in ours and theirs.isdisjoint({limit.name, *limit.replaced_by})
    }
    if spec.builds_parrot or spec.miniature:
        model = "parrot" if spec.parrot else "miniature"
        advice = f"servegate chose the sizes of the {model}, and the plan's flags do not fit them."
        limits[_BEYOND_THE_MODEL] = f"{advice} Change those, or serve another model."
    return limits
