"""Switching on the named settings of a server's engine."""

from collections.abc import Iterable

from msgspec.structs import replace

from servegate._engines.profile import EngineSetting
from servegate._plan.servers import Server, Variant, resolved
from servegate._records.errors import UsageError, suggest
from servegate._servers.configure import asked_config, plan_config
from servegate._servers.releases import engine_of, launch_of


def settings_of(spec: Server) -> dict[str, EngineSetting]:
    """By name. There are none where servegate does not choose the engine's flags."""
    if spec.command or not spec.managed:
        return {}
    return {one.name: one for one in engine_of(spec).settings}


def with_settings(spec: Server, names: Iterable[str]) -> Server:
    """The server with these settings too. They replace the same flags in `args`."""
    if not (added := [*names]):
        return spec
    if not (known := settings_of(spec)):
        raise UsageError("settings: this server has none; give its flags in `args`")
    for name in added:
        if name not in known:
            raise UsageError(f"settings: unknown setting '{name}'; {suggest(name, known)}")
    replaced = (flag for name in added for flag in known[name].flags)
    server = resolved(spec)
    return replace(
        server,
        args=plan_config(spec).of("user").without(*replaced).args,
        settings=tuple(dict.fromkeys([*server.settings, *added])),
    )


def as_written(spec: Server) -> Server:
    """A resolved server as a plan would have it: its named settings are those of one variant."""
    plain = Server(**{key: getattr(spec, key) for key in Server.__struct_fields__})
    names = [*resolved(spec).settings]
    return replace(plain, variants={"settings": Variant(settings=names)}) if names else plain


def is_free(spec: Server, setting: EngineSetting) -> bool:
    """Whether the plan leaves every flag of this setting open."""
    if spec.context_length and launch_of(spec).options.get("context_length") in setting.flags:
        return False
    return not asked_config(spec).has(*setting.flags)
