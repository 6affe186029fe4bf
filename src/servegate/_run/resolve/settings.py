"""The servers that `settings` stands for."""

from msgspec.structs import replace

from servegate._models.model import has_own_family, settings_on
from servegate._plan.servers import Server, resolved
from servegate._records.errors import UsageError
from servegate._run.resolve.families import ALL
from servegate._servers.engine_settings import (
    are_exclusive,
    settings_of,
    suits_sense,
    with_settings,
)


def setting_servers(spec: Server) -> dict[str, Server]:
    """By the name of each one's setting. Empty if the plan names none."""
    if not spec.settings:
        return {}
    # A parrot for another modality has the built-in tokenizer.
    fitting = [
        name
        for name, one in settings_of(spec).items()
        if (spec.parrot or not one.needs_parrot) and not (one.modality and has_own_family(spec))
        if suits_sense(spec, one)
        and not any(are_exclusive(one, other) for other in settings_on(spec))
    ]
    names = [
        one for name in spec.settings for one in (fitting or [name] if name == ALL else [name])
    ]
    plain = replace(resolved(spec), settings=[], is_of_settings=True)
    try:
        return {name: with_settings(plain, [name]) for name in names}
    except UsageError as error:
        raise UsageError(str(error), key="settings") from None
