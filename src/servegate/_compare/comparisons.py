"""The one list of what is compared, whether the earlier side is a baseline or the base of a diff.

The callers decide what is comparable, and add what only they have: `judge` the stored timings and
the checks that passed, and `sides` the head's failures beside the base's.
"""

from servegate._compare import steady
from servegate._compare.baseline import pooled_length
from servegate._compare.generated import compare_generated
from servegate._compare.noisy import Evidence, accuracy_comparison, blindness
from servegate._compare.prompt_tokens import compare_prompt_length
from servegate._compare.schema import AcceptedCase, AcceptedServer, Against
from servegate._compare.served import compare_served
from servegate._compare.snapshots import compare_snapshots
from servegate._plan.plan import Margins
from servegate._records.finding import Verdict
from servegate._records.run import CaseResult, ServerResult


def compare_server(
    old: AcceptedServer,
    new: ServerResult,
    margins: Margins,
    against: Against,
    *,
    same_work: bool,
    same_machine: bool,
    narrowed: bool = False,
    slower: str = "",
) -> steady.Outcome:
    """`same_work`: both completed the same cases. `narrowed`: options left out cases or checks."""
    if same_work:
        yield from steady.compare_memory(old, new, margins)
    yield from steady.compare_kv(old, new, margins, slower)
    yield from steady.compare_names(old, new, against)
    yield from steady.compare_twins(old, new, against, partial=narrowed)
    yield from steady.compare_behaviours(old, new)
    yield from compare_served(old, new, against)
    yield from compare_generated(old.generated, new, against)
    # A baseline with no snapshots is told to accept some.
    if old.snapshots or against is Against.BASELINE:
        yield from compare_snapshots(old, new, against, same_machine=same_machine)


def compare_case(
    old: AcceptedCase, new: CaseResult, margins: Margins, against: Against, context: str
) -> Evidence:
    """`context` says what else differs between the servers."""
    if old.items:
        yield accuracy_comparison(old, new, margins.accuracy, context)
        if blind := blindness(old, against):
            yield new.scope.finding("baseline_accuracy", Verdict.NOT_APPLICABLE, blind)
    length = pooled_length([new])
    yield from steady.compare_length(new.scope, old.output_length, length, margins.output_length)
    yield from compare_prompt_length(old.prompt_length, new)
