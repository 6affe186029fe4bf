"""The slots of a diff against a commit: those of the head's plan, and those that it drops."""

import contextlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from msgspec import structs

from servegate._compare.figures import release_order
from servegate._plan.margins import ServerMargins
from servegate._plan.servers import Server, resolved
from servegate._records.errors import UsageError
from servegate._records.finding import Scope
from servegate._run.resolve.commit_plans import Planned
from servegate._run.resolve.diff_plan import with_reference
from servegate._run.resolve.matrix import Slot, slots_of
from servegate._run.resolve.overrides import PLACE
from servegate._run.resolve.stricter import asked_by_either, loosenings
from servegate._servers.releases import takes_release
from servegate._servers.secrets import remember_secrets

_STARTED_BY = (*PLACE, "model", "tokenizer", "parrot", "secrets")
_DECIDED = ("switched_on", "deployed", "reads_reasoning")


@dataclass(frozen=True)
class Wanted:
    """What is asked of one server. `slots` has it as the head starts it, and then its reference."""

    slots: list[Slot]
    loosened: list[str]
    # Whether only the base's plan has it.
    dropped: bool = False


def wanted(head: Planned, base: Planned | None) -> Iterator[Wanted]:
    """Each slot that servegate starts and that either plan asks for, the head's first."""
    ours, theirs = _asked(head), _asked(base) if base else {}
    earlier = _started(base.servers) if base else []
    unmatched = dict(theirs)
    for plain in _started(head.servers):
        # A release that the head replaces is the base of the one that replaces it.
        before = _nearest(plain, earlier)
        old = theirs.get(before.scope) if before else None
        if base and old:
            unmatched.pop(old.scope, None)
            new = ours.get(plain.scope) or _with_margins(plain, head)
            slots = _of_both(new, head, old, base)
            yield Wanted(slots, list(loosenings(slots[0], old)))
        elif own := ours.get(plain.scope):
            yield Wanted(with_reference(own, head.slots), list(loosenings(own, before)))
    for old in unmatched.values():
        assert base
        if not _is_retired(old, head, base) and "start" not in old.known_failures:
            new = _with_margins(_without_work(old, head, base), head)
            slots = _of_both(new, head, old, base)
            yield Wanted(slots, list(loosenings(slots[0], old)), dropped=True)


def as_planned(slot: Slot, servers: dict[str, Server]) -> Slot:
    """The slot, started as `servers` say: in the same release, or else the nearest earlier one."""
    if (other := _nearest(slot, _started(servers))) is None:
        return slot
    started = {key: getattr(resolved(other.spec), key) for key in (*_STARTED_BY, *_DECIDED)}
    if other.spec.command:
        # A gateway whose plan left its engine to `servegate up` still needs one.
        started["backend"] = other.spec.backend or slot.spec.backend
    spec = structs.replace(resolved(slot.spec), **started)
    remember_secrets(spec)
    scope = Scope(slot.scope.server, other.scope.release)
    return replace(slot, scope=scope, spec=spec, known_failures=other.known_failures)


def _started(servers: dict[str, Server]) -> list[Slot]:
    return [slot for name, spec in servers.items() if spec.managed for slot in slots_of(name, spec)]


def _nearest(slot: Slot, others: Iterable[Slot]) -> Slot | None:
    alike = [other for other in others if other.scope.server == slot.scope.server]
    alike.sort(key=lambda other: release_order(other.scope.release))
    release = release_order(slot.scope.release)
    older = [one for one in alike if release_order(one.scope.release) <= release]
    return older[-1] if older else next(iter(alike), None)


def _asked(plan: Planned) -> dict[Scope, Slot]:
    chosen = [slot for slot in plan.slots if slot.spec.managed and not slot.reference_only]
    return {slot.scope: _with_margins(slot, plan) for slot in chosen}


def _with_margins(slot: Slot, plan: Planned) -> Slot:
    margins = ServerMargins(**structs.asdict(plan.written.margins) | slot.spec.margins.given)
    return replace(slot, spec=structs.replace(slot.spec, margins=margins))


def _of_both(new: Slot, head: Planned, old: Slot, base: Planned) -> list[Slot]:
    """What both ask for. The base's reference stands in where the head has none."""
    slot = asked_by_either(new, old)
    if new.reference or new.own_code or not (old.reference or old.own_code):
        return with_reference(slot, head.slots)
    references = with_reference(old, base.slots)[1:]
    waived = references and "parity" in new.spec.waive
    if waived or any(_is_retired(one, head, base) for one in references):
        spec = structs.replace(slot.spec, require=[n for n in slot.spec.require if n != "parity"])
        return [replace(slot, spec=spec, checks=[c for c in slot.checks if c.kind != "comparison"])]
    spec = structs.replace(slot.spec, reference=old.spec.reference)
    slot = replace(
        slot, spec=spec, reference=old.reference, parity=old.parity, own_code=old.own_code
    )
    return [slot, *(as_planned(one, head.servers) for one in references)]


def _server_of(slot: Slot, plan: Planned) -> str:
    """The key in `servers`, which a variant's name only begins with."""
    return next(
        name
        for name, spec in plan.servers.items()
        if any(one.scope.server == slot.scope.server for one in slots_of(name, spec))
    )


def _is_retired(slot: Slot, head: Planned, base: Planned) -> bool:
    return bool({slot.scope.server, _server_of(slot, base)} & head.retired.keys())


def _without_work(old: Slot, head: Planned, base: Planned) -> Slot:
    """A slot that the head's plan lacks. Its server, if that stays, is started the head's way."""
    name = _server_of(old, base)
    was, now = base.servers[name], head.servers.get(name)
    if now and now.managed and (takes_release(now) or not takes_release(was)):
        spec = structs.replace(
            now, variants=was.variants, settings=was.settings, releases=was.releases
        )
        # The settings of a variant may mean nothing to the head's engine.
        with contextlib.suppress(UsageError):
            for slot in slots_of(name, spec):
                if slot.scope == old.scope:
                    return replace(slot, known_failures={})
    return Slot(old.scope, old.spec)
