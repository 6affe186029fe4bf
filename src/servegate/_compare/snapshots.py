"""The answers to fixed prompts in a baseline: accepting them, and judging a run against them."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

from msgspec.structs import replace

from servegate._compare.changes import setup_changes
from servegate._compare.figures import rounded, some
from servegate._compare.gaps import (
    MEDIA_TOLERANCE,
    coarsest,
    sensitivity,
    shown,
    tolerance_of,
    widest_gap,
)
from servegate._compare.greedy import (
    GreedyAnswer,
    GreedyPair,
    find_mismatch,
    too_many_texts_differ,
)
from servegate._compare.noisy import what_else
from servegate._compare.schema import AcceptedServer, Against
from servegate._records.finding import Cause, Finding, Verdict
from servegate._records.run import ServerResult
from servegate._records.snapshot import ALONE, FROM_THE_CACHE, IN_A_BATCH, Snapshot
from servegate._servers.config import ServerConfig

CHECK = "baseline_numerics"
# A few accepted runs show only a part of the noise.
_OVER_NOISE = 4
_PRECISION_FLAG = re.compile(r"dtype|quantization|cache-type|^-(q|ctk|ctv)$")


@dataclass(frozen=True)
class _Pair(GreedyPair):
    """One prompt's snapshot in the baseline and in the run."""

    old: Snapshot
    new: Snapshot


def _pair(name: str, old: Snapshot, new: Snapshot, tolerance: float) -> _Pair:
    return _Pair(name, GreedyAnswer.of(old), GreedyAnswer.of(new), tolerance, old, new)


def accepted_snapshots(results: Sequence[ServerResult]) -> dict[str, Snapshot]:
    """Each prompt's latest snapshot, held only to what the runs agree on."""
    latest = {name: one for result in results for name, one in result.snapshots.items()}
    accepted = {}
    for name, last in latest.items():
        every = (result.snapshots.get(name) for result in results)
        same = [one for one in every if one and one.request == last.request]
        gaps = [widest_gap(a.scores, b.scores) for a, b in combinations(same, 2)]
        counts = {one.prompt_tokens for one in same} - {None}
        steady = last.logprobs or all(one.text == last.text for one in same)
        accepted[name] = replace(
            last,
            prompt_tokens=counts.pop() if len(counts) == 1 else None,
            text=last.text if steady else None,
            noise=rounded(max((gap.size for gap in gaps if gap), default=0.0)) or 0,
        )
    return accepted


def coarsest_precision(results: Sequence[ServerResult]) -> str | None:
    return coarsest(*(result.precision for result in results if result.snapshots))


def compare_snapshots(
    old: AcceptedServer, new: ServerResult, against: Against, *, same_machine: bool
) -> Iterator[Finding]:
    """A snapshot that is on one side only is noted: `baseline_checks` minds checks that stop."""
    names = [n for n, one in new.snapshots.items() if _same_request(old.snapshots.get(n), one)]
    if not old.snapshots and new.snapshots:
        text = "the baseline holds no answers to the fixed prompts; accept this run to gate them"
        yield new.scope.finding(CHECK, Verdict.NOT_APPLICABLE, text)
    elif others := sorted((old.snapshots.keys() | new.snapshots.keys()) - set(names)):
        text = f"not asked in the same way in {against} and in this run: {some(others)}"
        cause: Cause | None = "left_out" if names or not new.snapshots else None
        yield new.scope.finding(CHECK, Verdict.NOT_APPLICABLE, text, cause=cause)
    if not names:
        return

    def paired(precision: str | None) -> list[_Pair]:
        sides = ((name, old.snapshots[name], new.snapshots[name]) for name in names)
        return [_pair(n, a, b, _tolerance(a, precision, same_machine)) for n, a, b in sides]

    precision = coarsest(old.precision, new.precision)
    if same_machine and new.precision is None:
        # Nothing shows a coarser precision, and a fault makes a server disagree with itself too.
        precision = old.precision
    pairs = paired(precision)
    found = _fault(new, pairs, precision, same_machine)
    chosen = _precision_flags(old.args) != _precision_flags(new.args)
    if not (chosen or (found and found.verdict is Verdict.FAIL)):
        stricter = _fault(new, paired(old.precision), old.precision, same_machine)
        if stricter and stricter.verdict is Verdict.FAIL:
            text = f"the precision was {old.precision} and is {new.precision or 'unknown'}, "
            text += f"though no flag asks for that, and {stricter.message}"
            found = replace(stricter, message=text)
    if found:
        yield replace(found, message=found.message + what_else(setup_changes(old, new)))
    else:
        yield new.scope.finding(CHECK, Verdict.PASS, _agreement(pairs, precision, against))
    if lost := [pair.name for pair in pairs if pair.old.logprobs and not pair.new.logprobs]:
        text = f"had logprobs in {against}, and now has only text and counts: {some(lost)}"
        yield new.scope.finding(CHECK, Verdict.FAIL, text, code="no_logprobs")


def loosened_snapshots(old: AcceptedServer, new: AcceptedServer) -> Iterator[str]:
    """What `new` lets through that `old` would have stopped."""
    kinds: dict[str, list[str]] = {}
    for name, was in old.snapshots.items():
        for kind in _loosened(was, new.snapshots.get(name), old.precision):
            kinds.setdefault(kind, []).append(name)
    yield from (f"{kind}: {some(names)}" for kind, names in kinds.items())
    before, after = tolerance_of(old.precision), tolerance_of(new.precision)
    if old.snapshots and new.snapshots and after > before:
        yield f"the tolerance for logprobs: {before:g} -> {after:g}, as the precision is coarser"


def noisy_snapshots(snapshots: Mapping[str, Snapshot], precision: str | None) -> Iterator[str]:
    """Warnings about runs that disagree by more than rounding explains."""
    if wide := [name for name, one in snapshots.items() if one.noise > tolerance_of(precision)]:
        most = _OVER_NOISE * max(snapshots[name].noise for name in wide)
        yield f"the runs disagree on {some(wide)}, where logprobs may now move by up to {most:.2g}"
    if unsteady := [name for name, one in snapshots.items() if one.text is None]:
        yield f"the runs gave different texts for {some(unsteady)}, so those are not gated"


def _precision_flags(args: Sequence[str]) -> dict[str, str | None]:
    flags = ServerConfig.parse(args).values
    return {name: value for name, value in flags.items() if _PRECISION_FLAG.search(name)}


def _same_request(old: Snapshot | None, new: Snapshot | None) -> bool:
    return old is not None and new is not None and old.request == new.request


def _tolerance(old: Snapshot, precision: str | None, same_machine: bool = True) -> float:
    floor = MEDIA_TOLERANCE if old.media and not same_machine else 0
    return max(tolerance_of(precision), _OVER_NOISE * old.noise, floor)


def _loosened(old: Snapshot, new: Snapshot | None, precision: str | None) -> Iterator[str]:
    if new is None or not _same_request(old, new):
        yield "no longer held to its answer to these fixed prompts"
        return
    pair = _pair("", old, new, _tolerance(old, precision))
    if old.prompt_tokens not in (None, new.prompt_tokens):
        yield "another count of prompt tokens"
    if pair.moved or pair.reworded:
        yield "another answer to these fixed prompts"
    if old.logprobs and not new.logprobs:
        yield "no longer held to its logprobs"
    if _tolerance(new, precision) > pair.tolerance:
        yield "a wider tolerance, as the runs disagree"


def _fault(
    server: ServerResult, pairs: list[_Pair], precision: str | None, same_machine: bool
) -> Finding | None:
    if (mismatch := find_mismatch(pairs)) is None:
        return None
    kind, wrong, worst = mismatch.kind, mismatch.pairs, mismatch.worst

    def found(text: str, pair: _Pair = worst) -> Finding:
        expected, received = pair.quoted
        if kind == "prompt_tokens":
            expected, received = (
                f"{one.prompt_tokens} tokens, and {shown(one.text)}" for one in (pair.old, pair.new)
            )
        return server.scope.finding(
            CHECK, Verdict.FAIL, text, code=kind, expected=expected, received=received
        )

    if kind == "prompt_tokens":
        extra = worst.extra_prompt_tokens
        text = f"the prompt '{worst.name}' is {abs(extra)} token{'s' * (abs(extra) > 1)} "
        text += "longer" if extra > 0 else "shorter"
        if others := [f"{pair.name} ({pair.extra_prompt_tokens:+})" for pair in wrong[1:]]:
            text += f"; so changed {some(others)}"
        return found(text)
    if gap := worst.gap:
        text = f"logprobs moved {_where(wrong, pairs)}: by {gap.size:.2g} at token {gap.at + 1} "
        return found(
            f"{text}of the answer to '{worst.name}', where {worst.tolerance:.2g} is allowed"
        )
    text = f"the greedy text changed {_where(wrong, pairs)}"
    # One prompt that was sent in several ways meets the same near-tie each time.
    unscored = {pair.old.request for pair in pairs if pair.gap is None}
    requests = [pair.old.request for pair in wrong]
    same_input = same_machine or not all(pair.old.media for pair in wrong)
    if too_many_texts_differ(requests, len(unscored), precision, same_input=same_input):
        return found(text)
    # With no other traffic and on one machine, a lone request rounds as it did before.
    alone = [pair for pair in wrong if pair.old.sent == ALONE]
    if alone and same_machine and server.launcher not in (None, "url"):
        return found(text, alone[0])
    tie = found(f"{text}; with no logprobs, that may be a near-tie")
    return replace(tie, verdict=Verdict.NOT_APPLICABLE, code=None, cause="untestable")


def _where(wrong: list[_Pair], pairs: list[_Pair]) -> str:
    """What the prompts with a wrong answer have in common, and the others lack."""
    right = [pair for pair in pairs if pair not in wrong]
    names = some([pair.name for pair in wrong], 6)
    if all(_first_token_agrees(pair) for pair in wrong):
        batched = all(pair.old.sent == IN_A_BATCH for pair in wrong)
        return f"only in decoding{' in a batch' * batched}, after a right first token ({names})"
    if not right:
        return "on every prompt"
    for sent in (IN_A_BATCH, FROM_THE_CACHE):
        if all(pair.old.sent == sent for pair in wrong):
            return f"only {sent} ({names})"
    if all(pair.old.media for pair in wrong):
        return f"only with media ({names})"
    shortest = min(pair.old.prompt_tokens or 0 for pair in wrong)
    lengths = [pair.old.prompt_tokens or 0 for pair in right if not pair.old.media]
    alone = any(pair.old.sent == ALONE for pair in wrong)
    if alone and lengths and 0 < max(lengths) < shortest:
        return f"only beyond position {max(lengths):,}, and by {shortest:,} ({names})"
    return f"on {len(wrong)} of {len(pairs)} prompts ({names})"


def _first_token_agrees(pair: _Pair) -> bool:
    """By a wide margin: a fault near the tolerance crosses it on any token, by chance."""
    first = widest_gap(pair.old.scores[:1], pair.new.scores[:1])
    return bool(first and pair.gap and first.size <= min(pair.tolerance, pair.gap.size / 20))


def _agreement(pairs: list[_Pair], precision: str | None, against: Against) -> str:
    text = f"{len(pairs)} fixed prompts are answered as in {against}"
    gaps = [pair.gap.size for pair in pairs if pair.gap]
    if not gaps:
        return f"{text}, by text and token counts alone: there are no logprobs"
    widest = max(pair.tolerance for pair in pairs if pair.gap)
    return (
        f"{text}; logprobs differ by at most {max(gaps):.2g}, and {sensitivity(precision, widest)}"
    )
