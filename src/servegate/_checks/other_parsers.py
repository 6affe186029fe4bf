"""Asking an engine which parsers it has, and starting the server under test with one of them."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from servegate._checks.outcomes import NotSupported, Unjudged
from servegate._checks.probe import Probe
from servegate._engines.parsers import Kind
from servegate._models.family import family_named, parsers_named
from servegate._plan.servers import resolved
from servegate._records.errors import ServerError, UnavailableError
from servegate._servers.config import Defaults
from servegate._system.text import shorten

_KINDS: tuple[Kind, ...] = ("tool", "reasoning")


@contextmanager
def other_parsers_of(server: Probe) -> Iterator[dict[Kind, dict[str, bool]]]:
    """Each parser that the engine has, and whether a family of this run names it.

    An engine lists them as it refuses an unknown one, so that holds of checkouts, plugins and
    images alike. Within the block the server may be down, and after it, it is as it was.
    """
    live, config, engine = server.live, server.live.config, server.engine
    running = map(family_named, resolved(server.spec).beside_families)
    covered = parsers_named(running, engine.parsers.named_as or engine.name)
    live.is_trial = True
    try:
        yield {kind: {n: n in covered[kind] for n in _listed(server, kind)} for kind in _KINDS}
    finally:
        live.is_trial, live.config = False, config
        live.restart()
        server._state.restarted()


def serving_with(server: Probe, kind: Kind, name: str) -> None:
    """Start the server anew with this parser and no other. `n/a` if it then does not start."""
    try:
        _restart(server, kind, name)
    except ServerError as error:
        cause = shorten(server.live.root_error() or str(error), 160)
        raise NotSupported(f"it does not start on the built-in parrot: {cause}") from None


def _listed(server: Probe, kind: Kind) -> list[str]:
    try:
        _restart(server, kind, "no-such-parser")
    except UnavailableError as error:
        if found := re.search(str(server.engine.parsers.lacks), error.log):
            return sorted(set(re.findall(r"[\w.-]+", found["known"] or "")) - {"auto"})
    except ServerError:
        pass
    raise Unjudged(f"the engine does not list its {kind} parsers as it refuses an unknown one")


def _restart(server: Probe, kind: Kind, name: str) -> None:
    live, parsers = server.live, server.engine.parsers
    flags = parsers.flags(*((name, None) if kind == "tool" else (None, name)))
    bare = live.config.without(*parsers.flags("any", "any"))
    live.config = bare.with_defaults(Defaults("model", flags))
    live.restart()
