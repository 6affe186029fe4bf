"""Switching on the named settings of a server's engine."""

from collections.abc import Iterable
from itertools import combinations

from msgspec.structs import replace

from servegate._engines.settings import EngineSetting, ParrotForm
from servegate._models.model import model_of, senses_in, settings_on
from servegate._plan.servers import Server, Variant, resolved
from servegate._records.errors import UsageError, suggest
from servegate._records.request import Modality
from servegate._servers.configure import asked_config, plan_config
from servegate._servers.release_launch import is_before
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
    every = tuple(dict.fromkeys([*resolved(spec).switched_on, *added]))
    for name in added:
        if name not in known:
            raise UsageError(f"settings: unknown setting '{name}'; {suggest(name, known)}")
        if known[name].needs_parrot and not spec.parrot:
            raise UsageError(f"settings: {name} needs the parrot, for which its files are made")
        if not suits_sense(spec, known[name]):
            raise UsageError(f"settings: {name} needs the parrot for text, in a form of its own")
    for one, other in combinations(map(known.__getitem__, every), 2):
        if are_exclusive(one, other):
            raise UsageError(f"settings: {one.name} and {other.name} exclude each other")
    replaced = (flag for name in added for flag in known[name].flags)
    server = resolved(spec)
    modalities = [one for name in added for one in _modalities(spec, known[name].modality)]
    return replace(
        server,
        args=plan_config(spec).of("user").without(*replaced).args,
        switched_on=every,
        modalities=modalities or server.modalities,
    )


def suits_sense(spec: Server, setting: EngineSetting) -> bool:
    """A parrot for media has one form, and no adapters or drafts."""
    return not (model_of(spec).sense and (setting.needs_parrot or setting.parrot != ParrotForm()))


def _modalities(spec: Server, modality: Modality | None) -> list[Modality]:
    """The parrot for images gets video too, where the engine takes that."""
    alike = [one for one in engine_of(spec).parrots if senses_in([one]) == [modality]]
    return alike or [*filter(None, [modality])]


def are_exclusive(one: EngineSetting, other: EngineSetting) -> bool:
    """Whether they want other values of one flag, or parrots that no form can be at once."""
    flags = [
        {flag.replace("--no-", "--"): (flag, value) for flag, value in s.flags.items()}
        for s in (one, other)
    ]
    forms = {one.parrot.attention, other.parrot.attention}
    is_unfit = len(forms - {"full"}) > 1
    # Its modules have other names than the adapters', and no draft has its state.
    is_unfit |= "hybrid" in forms and bool({*one.files, *other.files} - {"scratch"})
    if one.modality or other.modality:
        is_unfit |= one.needs_parrot and other.needs_parrot
        is_unfit |= any(s.features or s.parrot.heads > 1 for s in (one, other))
    if senses_in(filter(None, (one.modality, other.modality))):
        is_unfit |= one.parrot != other.parrot
    return is_unfit or any(flags[1].get(name, given) != given for name, given in flags[0].items())


def as_written(spec: Server) -> Server:
    """A resolved server as a plan would have it: its named settings are those of one variant."""
    plain = Server(**{key: getattr(spec, key) for key in Server.__struct_fields__})
    # Its `args`, its `env` and its settings have the deployment's already.
    plain, names = replace(plain, deployment=None), [*resolved(spec).switched_on]
    return replace(plain, variants={"settings": Variant(settings=names)}) if names else plain


def is_free(spec: Server, setting: EngineSetting) -> bool:
    """Whether the plan leaves every flag of this setting open."""
    if spec.context_length and launch_of(spec).options.get("context_length") in setting.flags:
        return False
    return not asked_config(spec).has(*setting.flags)


def too_new_a_setting(spec: Server, release: str | None) -> str | None:
    """Words for the first of the server's settings that this release does not have yet."""
    newer = (one for one in settings_on(spec) if release and is_before(release, one.since))
    return next(
        (f"{one.name} came with release {one.since}, after {release}" for one in newer), None
    )
