"""The one step that chooses a server's checks, and says what each of them owes there.

`select` gives the checks. `items` lists the findings that they owe, and marks those that are
skipped. The run's list of what it owes and the driver both read that list, so they cannot disagree.
"""

import dataclasses
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from servegate._apis.asked import Asked
from servegate._checks import table
from servegate._checks.define import Definition
from servegate._checks.needs import NEEDS, Subject
from servegate._checks.outcomes import NotSupported, Outcome, Waived
from servegate._plan.cases import Case
from servegate._records.exchange import Exchange

# These run wherever they apply, whichever groups are chosen. The last two, if any is chosen.
_ALWAYS = ("parity", "own_code", "settings", "deployment")
_BESIDE_ANY = ("parrot", "embeddings")


@dataclass(frozen=True, eq=False)
class Item:
    """A check, or one part of it, or a check of one case."""

    check: Definition
    part: str | None = None
    case: str | None = None
    # Its verdict, if it is not to run.
    skip: Outcome | None = None


def select(
    asked: Sequence[str], subject: Subject, cases: Sequence[Case], *, compared: bool
) -> list[Definition]:
    """Those of the groups and checks that were `asked` for, or required, that apply here.

    `cases` are those that checks follow, and a `compared` server has a reference or is one.
    """

    def applies(check: Definition) -> bool:
        if check.kind == "comparison":
            return compared
        judges_replies = check.kind == "server" and check.every_reply is not None
        return judges_replies or any(items([check], subject, cases))

    names = [*asked, *subject.spec.require, *_ALWAYS, *(_BESIDE_ANY if asked else ())]
    # The other checks of its group rest on it.
    names += ["media_content"] * any(check.group == "media" for check in table.named(names))
    return list(filter(applies, table.named(names)))


def with_reply_checks(checks: Sequence[Definition], cases: Iterable[Case]) -> list[Definition]:
    """Recorded replies get every check of a single reply, also from groups that are not chosen."""
    recorded = {case.name for case in cases if case.recorded}
    chosen = {check.name for check in checks}

    def only_recorded(check: Definition) -> Definition:
        def judge(request: Asked, reply: Exchange) -> bool:
            return reply.case in recorded and bool(
                check.every_reply and check.every_reply(request, reply)
            )

        return dataclasses.replace(
            check, kind="reply", needs=frozenset(), each=None, every_reply=judge
        )

    others = (check for name, check in table.selectable().items() if name not in chosen)
    return [*checks, *(only_recorded(one) for one in others if recorded and one.every_reply)]


def items(
    checks: Iterable[Definition], subject: Subject, cases: Sequence[Case] = ()
) -> Iterator[Item]:
    """What these checks owe on this server and after these cases, in order."""
    for check in checks:
        skip = _skip(check, subject)
        if check.kind == "comparison":
            # A reference has none of its own, and is observed all the same.
            yield Item(check)
        elif check.kind == "case":
            yield from (Item(check, None, c.name, skip) for c in cases if check.applies_to(c))
        elif not any(NEEDS[need].waives(subject) for need in check.needs):
            each = check.each(subject) if callable(check.each) else check.each
            for part in [None] if each is None else each:
                yield Item(check, part, None, skip)


def _skip(check: Definition, subject: Subject) -> Outcome | None:
    if check.name in subject.spec.waive:
        return Waived(f"waived: {subject.spec.waive[check.name]}")
    for need in (NEEDS[name] for name in sorted(check.needs)):
        if need.excuse and not need.met(subject) and check.kind != "reply":
            return NotSupported(need.excuse)
    return None
