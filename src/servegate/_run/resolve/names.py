"""Refusing two servers whose findings or logs would have one name."""

import re
from collections.abc import Iterable, Iterator

from servegate._plan.plan import Plan
from servegate._records.errors import UsageError
from servegate._run.resolve.matrix import Slot, slots_of


def refuse_shared_names(slots: Iterable[tuple[str, Slot]]) -> None:
    """Each slot comes with the words for what it is a release of, such as "the server 'llm'"."""
    owners: dict[str, str] = {}
    for owner, slot in slots:
        for name in _names(slot):
            if (other := owners.setdefault(name, owner)) != owner:
                raise UsageError(f"{other} and {owner} would both have {name}: rename one")


def owned_slots(plan: Plan) -> Iterator[tuple[str, Slot]]:
    for name, spec in plan.servers.items():
        for slot in slots_of(name, spec):
            variant = str(slot.scope.server).removeprefix(f"{name}+")
            owner = f"the variant '{variant}' of '{name}'" if spec.variants else None
            yield owner or f"the server '{name}'", slot


def _names(slot: Slot) -> Iterator[str]:
    server, release = slot.scope.server, slot.scope.release
    yield f"the name '{server}'"
    for half in (None, "prefill", "decode") if slot.spec.pair else (None,):
        stem = re.sub(r"[^\w.+-]", "_", "-".join(filter(None, (server, half, release))))
        yield from (f"the log {stem}{kind}.log" for kind in ("", ".setup", ".build"))
