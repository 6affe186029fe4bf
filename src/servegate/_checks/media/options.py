"""A request's own options for its media."""

import dataclasses
from collections.abc import Iterator
from itertools import compress

from servegate._checks.media._first import require_first
from servegate.extend import (
    KIND_OF,
    NotSupported,
    Probe,
    Said,
    Subject,
    check,
    judge_scenarios,
    send_scenarios,
    show,
    with_effect,
)


def _kinds(subject: Subject) -> list[str]:
    return [kind for kind in subject.model.media if kind in KIND_OF.values()]


@check(group="media", needs={"media_parrot"}, each=_kinds)
def media_options(server: Probe) -> Iterator[Said]:
    """An option for media takes effect or is refused, and holds for its own request alone."""
    require_first(server, server.part)
    options = [one for one in server.engine.media.options if KIND_OF[one.effect] == server.part]
    before, during, after = [], [], []
    for option in options:
        # The first medium is cached without the option, and the second with it.
        (old, old_changed), (new, changed) = (
            with_effect(option.effect, server.random.random()) for _ in "ab"
        )
        shown = show(server, option.name, changed, **option.fields)
        before.append(show(server, "no_option", old))
        during += [
            dataclasses.replace(shown, behaviour=f"{server.part}.{option.name}"),
            show(server, f"{option.name}_after_none", old_changed, **option.fields),
        ]
        after.append(show(server, f"none_after_{option.name}", new))
    send_scenarios(server, before)
    sent = send_scenarios(server, during)
    # An option that does nothing at all is one fault.
    honoured = [shown.is_right(reply) for shown, reply in sent[::2]]
    later = [*compress(sent[1::2], honoured), *send_scenarios(server, compress(after, honoured))]
    nothing = NotSupported(f"no options of {server.engine.name} for {server.part} are known")
    yield from judge_scenarios(server, [*sent[::2], *later], nothing=nothing)
