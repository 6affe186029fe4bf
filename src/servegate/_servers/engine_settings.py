"""The named settings in an engine's profile, as flags of a plan's server."""

from collections.abc import Iterable

from msgspec.structs import replace

from servegate._engines.profile import EngineSetting
from servegate._plan.servers import Server, Variant
from servegate._records.errors import UsageError, suggest
from servegate._servers.releases import engine_of, launch_of
from servegate._servers.settings import NAMED, asked_flags, given_flags, without_flags


def settings_of(spec: Server) -> dict[str, EngineSetting]:
    """By name. There are none where servegate does not choose the engine's flags."""
    if spec.command or not spec.managed:
        return {}
    return {one.name: one for one in engine_of(spec).settings}


def with_settings(spec: Server, names: Iterable[str]) -> Server:
    """One variant of a server, with these settings too. They replace the same flags in `args`."""
    known, args = settings_of(spec), spec.args
    if not (added := [*names]):
        return spec
    for name in added:
        if not known:
            raise UsageError("settings: this server has none; give its flags in `args`")
        if name not in known:
            raise UsageError(f"settings: unknown setting '{name}'; {suggest(name, known)}")
        args = without_flags(args, known[name].flags, launch_of(spec))
    earlier = spec.variants.get(NAMED, Variant()).settings
    variant = Variant(settings=[*dict.fromkeys([*earlier, *added])])
    return replace(spec, args=args, variants={NAMED: variant})


def is_free(spec: Server, setting: EngineSetting) -> bool:
    """Whether the plan leaves every flag of this setting open."""
    launch = launch_of(spec)
    taken = set(asked_flags(spec, launch))
    if spec.context_length:
        taken.add(launch.options.get("context_length", ""))
    return taken.isdisjoint(given_flags([*setting.flags], launch.aliases))


def as_written(spec: Server) -> Server:
    """A resolved server as a plan would have it: its named settings are those of one variant."""
    return spec
