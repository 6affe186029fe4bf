"""Noisy comparisons. They are gathered first and decided together, under Holm's correction.

The correction is made within one release of one server, with accuracy and timing apart, so that a
model's chance of being caught does not depend on how many others the plan has.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from statistics import geometric_mean

from msgspec import Struct, structs

from servegate._compare.figures import higher_is_worse, moved, some
from servegate._compare.schema import AcceptedCase, Against
from servegate._compare.second_sample import flipped, is_narrow
from servegate._compare.stats.flips import drop_bound, fewest_losses, mcnemar_p
from servegate._compare.stats.holm import holm_level
from servegate._compare.stats.ratios import Ratio
from servegate._compare.stats.student import ALPHA
from servegate._records.finding import WORST_FIRST, Finding, Scope, Verdict
from servegate._records.run import CaseResult, Difference

Judged = tuple[list[Finding], list[Difference]]
# The client cannot time a single event more finely than this.
_RESOLUTION_MS = 1


class Comparison(Struct, frozen=True):
    """A comparison as it would stand alone. `context` says what else moved, if it fails."""

    check: str
    difference: Difference
    p: float
    text: str
    context: str = ""
    # The number of items, if this is about a suite's accuracy.
    items: int = 0


Evidence = Iterator[Finding | Difference | Comparison]


def what_else(changes: list[str]) -> str:
    """The end of a failure's message."""
    return f"; also changed: {some(changes, 8)}" if changes else ""


def difference(
    scope: Scope, metric: str, verdict: Verdict, before: float, after: float
) -> Difference:
    return Difference(
        server=scope.server or "",
        release=scope.release,
        case=scope.case,
        metric=metric,
        verdict=verdict,
        before=before,
        after=after,
        change=after / before - 1 if before else None,
    )


def timing_comparison(
    check: str,
    scope: Scope,
    metric: str,
    before: Sequence[float],
    ratio: Ratio,
    margin: float,
    context: str = "",
    remark: str = "",
) -> Comparison:
    """The margin is on the time taken, so at 10% a rate may fall to 1/1.1 of what it was."""
    old = geometric_mean(before)
    if metric.endswith(("ttft_ms", "e2e_ms")):
        margin = max(margin, _RESOLUTION_MS / old)
    slowdown = ratio if higher_is_worse(metric) else ratio.inverse()
    if slowdown.p <= ALPHA and slowdown.estimate > 1 + margin:
        verdict = Verdict.FAIL
    else:
        verdict = Verdict.PASS if slowdown.high < 1 + margin else Verdict.INCONCLUSIVE
    found = difference(scope, metric, verdict, old, old * ratio.estimate)
    bounds = f"bounds {ratio.low - 1:+.0%} to {ratio.high - 1:+.0%}"
    return Comparison(
        check,
        structs.replace(found, low=ratio.low - 1, high=ratio.high - 1),
        slowdown.p,
        f"{moved(metric, found.before, found.after)[:-1]}, {bounds}{remark})",
        context,
    )


def accuracy_comparison(
    old: AcceptedCase, new: CaseResult, margin: float, context: str
) -> Comparison:
    """`new` has the same items as `old`."""
    lost, gained = flipped(old, [item.id for item in new.items if item.correct])
    size = len(new.items)
    p = mcnemar_p(len(lost), len(gained))
    most = drop_bound(len(lost), len(gained), size)
    verdict = (
        Verdict.FAIL if p <= ALPHA else Verdict.PASS if most < margin else Verdict.INCONCLUSIVE
    )
    again = ""
    if new.right_again is not None and is_narrow(len(lost), len(gained)):
        counts = [len(items) for items in flipped(old, new.right_again)]
        again = "asked again, {} lost and {} gained".format(*counts)
        if mcnemar_p(*counts) > ALPHA:
            verdict, again = Verdict.INCONCLUSIVE, f"{again}, which does not confirm it"
    after = sum(item.correct for item in new.items) / size
    change = (len(gained) - len(lost)) / size
    found = structs.replace(
        difference(new.scope, "accuracy", verdict, 0, after),
        before=sum(answer == "right" for answer in old.items.values()) / size,
        change=change,
        low=-most,
        high=drop_bound(len(gained), len(lost), size),
        lost=lost,
        gained=gained,
    )
    parts = [
        f"{moved('accuracy', found.before, after)}: {len(lost)} lost and {len(gained)} gained "
        f"of {size} (p = {p:.2g})",
        again,
        f"the drop is at most {most * 100:.1f} points, against a margin of {margin * 100:g}",
        f"lost: {some(lost)}" if lost else "",
        f"gained: {some(gained)}" if gained else "",
    ]
    return Comparison("baseline_accuracy", found, p, "; ".join(filter(None, parts)), context, size)


def blindness(case: AcceptedCase, against: Against = Against.BASELINE) -> str:
    """A warning if a model that ignored every question could pass this gate, else nothing."""
    if case.accuracy is None or case.accuracy > (case.constant_accuracy or 0):
        return ""
    return (
        f"this gate is blind: {against}'s {case.accuracy:.3g} is no better than the "
        f"{case.constant_accuracy or 0:.3g} that one constant answer scores"
    )


def gather(evidence: Iterable[Finding | Difference | Comparison]) -> Judged:
    found = list(evidence)
    findings, differences = _decide(
        [comparison for comparison in found if isinstance(comparison, Comparison)]
    )
    findings += [finding for finding in found if isinstance(finding, Finding)]
    return findings, differences + [each for each in found if isinstance(each, Difference)]


def _decide(comparisons: list[Comparison]) -> Judged:
    """One finding per check and case. A failure that may be chance becomes inconclusive."""
    families: dict[tuple[Scope, bool], list[Comparison]] = defaultdict(list)
    for comparison in comparisons:
        found = comparison.difference
        families[found.scope.within(None), found.metric == "accuracy"].append(comparison)
    groups: dict[tuple[Scope, str], list[Comparison]] = defaultdict(list)
    for family in families.values():
        for comparison in _corrected(family):
            groups[comparison.difference.scope, comparison.check].append(comparison)
    findings = []
    for (scope, check), group in groups.items():
        verdict = min(
            (comparison.difference.verdict for comparison in group), key=WORST_FIRST.index
        )
        text = "; ".join(
            comparison.text for comparison in group if comparison.difference.verdict is verdict
        )
        if verdict is Verdict.INCONCLUSIVE:
            text = f"too noisy to say: {text}"
        if verdict is not Verdict.PASS:
            text += group[0].context
        findings.append(scope.finding(check, verdict, text))
    return findings, [comparison.difference for group in groups.values() for comparison in group]


def _corrected(family: list[Comparison]) -> Iterator[Comparison]:
    level = holm_level([comparison.p for comparison in family])
    for comparison in family:
        found, text = comparison.difference, comparison.text
        if found.verdict is Verdict.FAIL and comparison.p > level:
            found = structs.replace(found, verdict=Verdict.INCONCLUSIVE)
            text += f", which may be chance among the server's {len(family)} such comparisons"
        if comparison.items:
            # Those of the others that are significant no longer take a share of the risk.
            sharing = sum(other is comparison or other.p > level for other in family)
            text += f"; {_power(len(found.gained), comparison.items, sharing)}"
        yield structs.replace(comparison, difference=found, text=text)


def _power(gained: int, items: int, sharing: int) -> str:
    visible = (fewest_losses(gained, ALPHA / sharing) - gained) / items
    among = f", as one of the server's {sharing} suites" if sharing > 1 else ""
    if visible > 1:
        return f"this suite is too small to detect any drop{among}"
    return f"the smallest drop that this suite can detect is {visible * 100:.3g} points{among}"
