"""One slot that does what the head's plan asks of a server, and what the base's plan does.

A pull request brings its own plan, so what that plan leaves out still runs. What it excuses in so
many words (`waive`, `known_failures`) is heeded, and `loosenings` says so.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, TypeVar

from msgspec import structs

from servegate._checks.selection import with_reply_checks
from servegate._checks.table import selectable
from servegate._compare.figures import higher_is_worse
from servegate._models.model import model_of
from servegate._plan.cases import Case, Expect, Limits, Suite
from servegate._plan.servers import LogRules, Perception, Server
from servegate._run.resolve.checks import OF_THE_BASE
from servegate._run.resolve.inputs import traffic
from servegate._run.resolve.matrix import Slot

T = TypeVar("T")
Work = TypeVar("Work", Case, Suite)

_STRICTEST_FIRST = ("read", "differ", "tokens")


def asked_by_either(head: Slot, base: Slot) -> Slot:
    """The head's slot, with all that the base's has beyond it. Its reference is left as it is."""
    taken = {work.title for work in head.work}
    cases = _work(head, head.cases, base, base.cases, taken)
    suites = _work(head, head.suites, base, base.suites, taken)
    # A check that judges only recorded replies is a copy, which is made anew for these cases.
    checks = [one for one in selectable().values() if one in head.checks or one in base.checks]
    return replace(
        head,
        spec=_server(head.spec, base.spec),
        cases=cases,
        suites=suites,
        checks=with_reply_checks(checks, cases) if checks else [],
        asked=tuple(_both(list(head.asked), list(base.asked))),
        for_checks=head.for_checks or base.for_checks,
    )


def loosenings(head: Slot, base: Slot | None) -> Iterator[str]:
    """What the head's slot gets away with, and the base's did not."""
    name, new = head.scope.label, head.spec
    for check, why in new.waive.items():
        if not base or check not in base.spec.waive:
            yield f"The check {check} is now waived on {name}: {why}"
    for failing, why in head.known_failures.items():
        if not base or failing not in base.known_failures:
            yield f"{name} is now allowed to fail {failing}: {why}"
    if base is None:
        return
    old = base.spec
    if old.reference and new.reference not in (None, old.reference):
        yield f"{name} must now match {new.reference}, and no longer {old.reference}"
    was, now = model_of(old), model_of(new)
    if was.is_exact and not now.is_exact:
        yield f"{name} no longer serves the parrot, so the checks that need it do not run"
    if now.built_as == "miniature" != was.built_as:
        yield f"{name} now serves a miniature, so the checks that need a real model do not run"
    if dropped := [one for one in base.settings if one not in head.settings]:
        yield f"{name} is no longer started with the settings {', '.join(dropped)}"
    if len(new.engines_behind) < len(old.engines_behind):
        yield f"{name} has fewer backends whose metrics are read"
    if new.replicas > old.replicas:
        yield f"{name} now has {new.replicas} replicas, so its counters are not checked exactly"
    if new.start_timeout > old.start_timeout:
        yield f"{name} may now take {new.start_timeout:g} s to start, not {old.start_timeout:g} s"


def _server(head: Server, base: Server) -> Server:
    margins = {
        key: min(size, base.margins.given.get(key, size))
        for key, size in head.margins.given.items()
    }
    pair = head.pair
    if pair and base.pair:
        blocks = max(pair.min_remote_blocks, base.pair.min_remote_blocks)
        pair = structs.replace(pair, min_remote_blocks=blocks)
    return structs.replace(
        head,
        modalities=_both(head.modalities, base.modalities),
        # For a command it only declares what is served, which decides the checks.
        parrot=head.parrot or (base.parrot if head.command and base.command else False),
        reasoning=head.reasoning or base.reasoning,
        require=_both(head.require, [name for name in base.require if name not in head.waive]),
        metrics=_both(head.metrics, base.metrics),
        log=LogRules(
            must=_both(head.log.must, base.log.must),
            must_not=_both(head.log.must_not, base.log.must_not),
        ),
        perception=_perception(head, base),
        margins=structs.replace(base.margins, **margins),
        pair=pair,
        # Each case and suite holds its own now.
        limits={},
    )


def _perception(head: Server, base: Server) -> Perception:
    def rank(spec: Server) -> int:
        return _STRICTEST_FIRST.index(model_of(spec).perception)

    images = max(head.perception.images, base.perception.images)
    return Perception(level=min(head, base, key=rank).perception.level, images=images)


def _work(head: Slot, new: list[Work], base: Slot, old: list[Work], taken: set[str]) -> list[Work]:
    """The head's cases or suites, and those of the base that none of them stands for."""
    works = [structs.replace(work, limits=head.spec.limits_of(work)) for work in new]
    sent = list(map(traffic, works))
    for written in old:
        work, digest = (
            structs.replace(written, limits=base.spec.limits_of(written)),
            traffic(written),
        )
        same = [at for at, other in enumerate(sent) if other == digest and _agree(works[at], work)]
        if same:
            at = next((at for at in same if works[at].title == work.title), same[0])
            works[at] = _stricter(works[at], work)
        elif work.title not in base.known_failures:
            name = work.title
            while name in taken:
                name += OF_THE_BASE
            taken.add(name)
            works.append(structs.replace(work, name=name))
    return works


def _agree(head: Case | Suite, base: Case | Suite) -> bool:
    """Whether one `expect` can hold what both have."""
    if not (isinstance(head, Case) and isinstance(base, Case) and head.expect and base.expect):
        return True
    pairs = zip(structs.astuple(head.expect), structs.astuple(base.expect), strict=True)
    return all(None in (ours, theirs) or ours == theirs for ours, theirs in pairs)


def _stricter(head: Work, base: Work) -> Work:
    work = structs.replace(head, limits=_limits(head.limits, base.limits))
    if isinstance(work, Case):
        expect = work.expect and structs.replace(base.expect or Expect(), **_given(work.expect))
        rate = min(work.allowed_error_rate, base.allowed_error_rate)
        return structs.replace(work, allowed_error_rate=rate, expect=expect or base.expect)
    return work


def _limits(head: Limits | None, base: Limits | None) -> Limits | None:
    if not (head and base):
        return head or base
    limits = _given(head)
    for key, limit in _given(base).items():
        ours = limits.setdefault(key, limit)
        if key != "fingerprint":
            limits[key] = (min if higher_is_worse(key) else max)(ours, limit)
    return Limits(**limits)


def _given(section: Limits | Expect) -> dict[str, Any]:
    return {key: value for key, value in structs.asdict(section).items() if value is not None}


def _both(first: list[T], second: list[T]) -> list[T]:
    return list(dict.fromkeys([*first, *second]))
