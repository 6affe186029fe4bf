"""The replies to recorded traffic against earlier ones: a baseline's, or those of a base.

Each pair of replies is put under the first kind of change that fits it, from the surest to the
least sure. Changed greedy answers and sampled ones are judged together at the end.
"""

import re
from collections import Counter, defaultdict
from typing import Literal

from servegate._compare import partings, repeats
from servegate._compare.figures import some
from servegate._compare.gaps import tolerance_of
from servegate._compare.rates import FALSE_ALARMS, FEWEST, Rates
from servegate._compare.schema import Against
from servegate._records.finding import WORST_FIRST, Finding, Verdict
from servegate._records.replies import (
    CALL,
    ChangedReplies,
    ChangeKind,
    Digest,
    Replies,
    ReplyChange,
)
from servegate._records.run import CaseResult
from servegate._system.text import clip

CHECK = "baseline_replies"
EXAMPLES = 20
HARMLESS = (Verdict.PASS, Verdict.NOT_APPLICABLE)
# Embeddings may move by this share of their length: a cosine of 0.99875.
EMBEDDING_NOISE = 0.05
_TITLES: dict[ChangeKind, str] = {
    "failed": "Now refused or failing",
    "prompt_tokens": "Another number of prompt tokens",
    "tool_calls": "Other tool calls",
    "finish_reason": "Another finish reason",
    "text": "Another text",
    "embeddings": "Other embeddings",
    "sampled": "Sampled replies changed",
    "near_tie": "Parted at a near-tie",
    "unsteady": "Not told from rounding",
    "fixed": "Better now",
    "refused_by_both": "Refused by both",
    "failed_on_both": "Answered by neither",
}
_Group = tuple[ChangeKind, Verdict]
# How a greedy answer can change.
_Way = Literal["text", "arguments", "lost"]
_KINDS: dict[_Way, ChangeKind] = {"text": "text", "arguments": "tool_calls", "lost": "tool_calls"}


def compare_replies(
    old: Replies,
    new: CaseResult,
    *,
    precision: str | None,
    against: Against = Against.BASELINE,
    unit: Literal["line", "request"] = "line",
) -> tuple[list[Finding], list[ChangedReplies]]:
    """The verdicts, and the changes by kind, worst first. Both must be of the same file.

    `unit` is what the requests are numbered by.
    """
    if new.replies is None or len(new.replies.digests) != len(old.digests):
        return [new.scope.finding(CHECK, Verdict.ERROR, "the replies are not of one file")], []
    sorter = _Sorter(old, new.replies, precision)
    sorter.sort(one_at_a_time=(new.peak_concurrency or 1) == 1)
    groups = [
        ChangedReplies(
            server=new.server,
            release=new.release,
            case=new.name,
            kind=kind,
            title=_TITLES[kind],
            verdict=verdict,
            count=sorter.counts[kind, verdict],
            examples=examples,
        )
        for (kind, verdict), examples in sorter.examples.items()
    ]
    groups.sort(
        key=lambda group: (WORST_FIRST.index(group.verdict), list(_TITLES).index(group.kind))
    )
    bad = [group for group in groups if group.verdict not in HARMLESS]
    if bad:
        return [_finding(group, sorter, against, unit) for group in bad], groups
    verdict = Verdict.PASS if sorter.answered else Verdict.NOT_APPLICABLE
    return [new.scope.finding(CHECK, verdict, _summary(groups, sorter, against, unit))], groups


def _lines(group: ChangedReplies, unit: str) -> str:
    lines = [str(line) for line in sorted({one.line for one in group.examples})][:8]
    more = f" and {group.count - len(lines):,} more" if group.count > len(lines) else ""
    return f"{unit}{'s' * (group.count > 1)} {', '.join(lines)}{more}"


def _finding(group: ChangedReplies, sorter: "_Sorter", against: Against, unit: str) -> Finding:
    first = group.examples[0]
    if group.kind == "sampled":
        notes = some(list(dict.fromkeys(one.note for one in group.examples)))
        text = f"of {sorter.rates.pairs:,} sampled replies, against {against}, {notes}"
    else:
        text = f"{group.title.lower()}, against {against}, for {group.count:,} of "
        text += f"{sorter.compared:,} requests: {_lines(group, unit)}. "
        text += f"In {unit} {first.line}, {first.note}"
    return group.scope.finding(
        CHECK,
        group.verdict,
        text,
        expected=None if first.before is None else clip(first.before, 2000) or "no text",
        received=None if first.after is None else clip(first.after, 2000) or "no text",
        request_id=first.after_id,
        code=group.kind,
    )


def _summary(groups: list[ChangedReplies], sorter: "_Sorter", against: Against, unit: str) -> str:
    parts = [f"{sorter.compared:,} replies were compared with {against}"]
    if sorter.same:
        parts.append(f"{sorter.same:,} are the same")
    if (sampled := sorter.rates.pairs) >= FEWEST:
        rate = f"at most 1 false alarm in {1 / FALSE_ALARMS:.0f}"
        parts.append(f"{sampled:,} sampled ones have the same rates ({rate})")
    elif sampled:
        parts.append(f"{sampled} sampled ones are too few to compare their text: it takes {FEWEST}")
    parts += [f"{group.title.lower()}: {_lines(group, unit)}" for group in groups]
    return "; ".join(parts)


class _Sorter:
    """Puts each pair of replies under its kind of change, and keeps the first few of each."""

    def __init__(self, old: Replies, new: Replies, precision: str | None) -> None:
        self._old, self._new, self._precision = old, new, precision
        self.counts: Counter[_Group] = Counter()
        self.examples: dict[_Group, list[ReplyChange]] = defaultdict(list)
        self.compared = self.answered = self.same = 0
        self.rates = Rates()
        # Greedy answers that may have parted at a near-tie, each with the lead there if that is
        # known, and how many of them are no repeat.
        self._doubtful: dict[_Way, list[tuple[int, float | None]]] = defaultdict(list)
        self._partings: Counter[_Way] = Counter()
        # How many chances they had: tokens up to the parting. To lose a call is one choice.
        self._chances: Counter[_Way] = Counter()

    def sort(self, *, one_at_a_time: bool) -> None:
        failing, base_asked, base_varied, head_asked = [], 0, 0, len(self._new.leads)
        for place in range(len(self._new.digests)):
            if not (self._old.digests[place] and self._new.digests[place]):
                continue
            old, new = self._pair(place)
            self.compared += 1
            base_asked += bool(old.again)
            base_varied += repeats.varied(old)
            head_asked += bool(new.again) and str(place) not in self._new.leads
            if new.end == "failed" and old.end != "failed":
                failing.append(place)
            elif {old.end, new.end} & {"refused", "failed"}:
                self._unanswered(place, old, new)
            elif old.end == new.end == "ok":
                self.answered += 1
                self._answered(place, old, new)
        allowed = len(failing) <= self._new.allowed_error_rate * self.compared
        for place in failing:
            self._add("failed", Verdict.PASS if allowed else Verdict.FAIL, place, None)
        unexplained = self._judge_doubtful()
        ties, sampled = self.counts["near_tie", Verdict.PASS], head_asked >= repeats.ASKED_AGAIN
        self._judge_unexplained(
            unexplained, repeats.Noise(base_asked, base_varied, ties, one_at_a_time, sampled)
        )
        for shift in self.rates.shifts():
            verdict = Verdict.FAIL if shift.trait.worse else Verdict.INCONCLUSIVE
            note = (
                f"{shift.gained:,} {shift.trait.words} now, and {shift.lost:,} went the other way"
            )
            for place in shift.places:
                self._add("sampled", verdict, place, note, count=0)
            self.counts["sampled", verdict] = max(self.counts["sampled", verdict], shift.gained)

    def _pair(self, place: int) -> tuple[Digest, Digest]:
        return Digest.decode(self._old.digests[place]), Digest.decode(self._new.digests[place])

    def _unanswered(self, place: int, old: Digest, new: Digest) -> None:
        if new.end in ("ok", "hung_up"):
            self._add("fixed", Verdict.PASS, place, None)
        elif old.end in ("ok", "hung_up"):
            self._add("failed", Verdict.FAIL, place, None)
        else:
            kind: ChangeKind = "refused_by_both" if old.end == "refused" else "failed_on_both"
            self._add(kind, Verdict.NOT_APPLICABLE, place, None)

    def _answered(self, place: int, old: Digest, new: Digest) -> None:
        decoding = (
            "sampled" if old.decoding == "unsteady" and new.decoding == "greedy" else new.decoding
        )
        if old.prompt_tokens not in (None, new.prompt_tokens):
            now = "are not reported" if new.prompt_tokens is None else f"are {new.prompt_tokens:,}"
            note = f"the prompt tokens were {old.prompt_tokens:,} and {now}"
            self._add("prompt_tokens", Verdict.FAIL, place, note)
        elif old.sketch or new.sketch:
            self._embeddings(place, old, new)
        elif decoding == "sampled":
            self.rates.add(place, old, new)
        elif decoding == "greedy" or (decoding == "repeat" and old.decoding != "unsteady"):
            self._greedy(place, old, new)

    def _embeddings(self, place: int, old: Digest, new: Digest) -> None:
        from servegate._compare.sketches import distance

        if old.shape != new.shape:
            note = f"the shape was {old.shape} and is {new.shape}"
        elif (moved := distance(old.sketch or "", new.sketch or "")) > EMBEDDING_NOISE:
            note = (
                f"they moved by about {moved:.0%} of their length; {EMBEDDING_NOISE:.0%} is allowed"
            )
        else:
            self.same += 1
            return
        self._add("embeddings", Verdict.FAIL, place, note)

    def _greedy(self, place: int, old: Digest, new: Digest) -> None:
        same = (old.text, old.calls) == (new.text, new.calls)
        where = self._parting(place, old, new)
        if counted := new.decoding == "greedy":
            tokens = partings.tokens_in(new, None if same else where.last)
            called = bool(old.calls)
            self._chances.update({"text": tokens, "arguments": tokens * called, "lost": called})
        if same:
            self._finish(place, old, new)
            return
        way: _Way = "text" if old.calls == new.calls else "arguments" if new.calls else "lost"
        kind = _KINDS[way]
        leads = self._new.leads.get(str(place))
        lead, known = partings.least_lead(leads, where) if leads else (None, False)
        width = tolerance_of(self._precision)
        if (old.garbled and not new.garbled) or not (old.length or old.calls):
            self._add("fixed", Verdict.PASS, place, "the answer was empty or garbled")
        elif lead is not None and lead <= width * partings.CLOSEST:
            self._near_tie(place, lead)
        elif lead is not None and lead <= width:
            self._doubtful[way].append((place, lead))
            self._partings[way] += counted
        elif new.calls and not old.calls and self._was_a_call(place, old, new):
            self._add("fixed", Verdict.PASS, place, "a call that came as text is now read as one")
        elif lead is not None and known:
            note = f"{_how(old, new, where)}, and that was no near-tie: the model led by "
            note += f"{min(lead, 99):.3g} in logprob, where rounding explains {width:g}"
            self._add(kind, Verdict.FAIL, place, note)
        elif way == "lost" and _same_tokens(old, new):
            note = "as many tokens as before were generated, and they are no longer read as a call"
            self._add(kind, Verdict.FAIL, place, note)
        else:
            self._doubtful[way].append((place, None))
            self._partings[way] += counted

    def _was_a_call(self, place: int, old: Digest, new: Digest) -> bool:
        """Whether the earlier text had as many tokens as the call, or spelled it out."""
        before, after = (side.texts.get(str(place), "") for side in (self._old, self._new))
        return _same_tokens(old, new) or _spells_calls(before, after)

    def _parting(self, place: int, old: Digest, new: Digest) -> partings.Parting:
        return partings.parting(
            old, new, self._old.texts.get(str(place)), self._new.texts.get(str(place))
        )

    def _finish(self, place: int, old: Digest, new: Digest) -> None:
        if old.finish_reason == new.finish_reason:
            self.same += 1
            return
        note = f"the same answer ended with {old.finish_reason}, and now with {new.finish_reason}"
        if new.calls and (old.finish_reason, new.finish_reason) == ("stop", "tool_calls"):
            self._add("fixed", Verdict.PASS, place, note)
        else:
            self._add("finish_reason", Verdict.FAIL, place, note)

    def _judge_doubtful(self) -> dict[int, ChangeKind]:
        """Gives those that are few enough for near-ties, and that no logprobs show to be one."""
        unexplained = {}
        for way, doubts in self._doubtful.items():
            many = partings.too_many(self._partings[way], self._chances[way], self._precision)
            for place, lead in doubts:
                if many:
                    why = "too many part, and too early, for near-ties"
                    self._parted(_KINDS[way], Verdict.FAIL, place, why)
                elif lead is None:
                    unexplained[place] = _KINDS[way]
                else:
                    self._near_tie(place, lead)
        return unexplained

    def _judge_unexplained(self, kinds: dict[int, ChangeKind], noise: repeats.Noise) -> None:
        harmless: dict[Verdict, ChangeKind] = {
            Verdict.PASS: "near_tie",
            Verdict.NOT_APPLICABLE: "unsteady",
        }
        for place, verdict, why in repeats.judge({p: self._pair(p) for p in kinds}, noise):
            self._parted(harmless.get(verdict, kinds[place]), verdict, place, why)

    def _parted(self, kind: ChangeKind, verdict: Verdict, place: int, why: str) -> None:
        old, new = self._pair(place)
        self._add(kind, verdict, place, f"{_how(old, new, self._parting(place, old, new))}; {why}")

    def _near_tie(self, place: int, lead: float) -> None:
        note = f"a token led its rival by only {max(lead, 0):.2g} in logprob"
        self._add("near_tie", Verdict.PASS, place, note)

    def _add(
        self, kind: ChangeKind, verdict: Verdict, place: int, note: str | None, count: int = 1
    ) -> None:
        """With no `note`, it says how both requests ended."""
        self.counts[kind, verdict] += count
        if len(examples := self.examples[kind, verdict]) < EXAMPLES:
            old, new = self._pair(place)
            change = ReplyChange(
                line=new.line,
                note=note or f"it was {_ending(old)}, and is {_ending(new)}",
                before=self._old.texts.get(str(place)),
                after=self._new.texts.get(str(place)),
                before_id=old.id and self._old.id_prefix + old.id,
                after_id=new.id and self._new.id_prefix + new.id,
            )
            examples.append(change)


def _same_tokens(old: Digest, new: Digest) -> bool:
    """Answers that part at a near-tie seldom have the same length, unless a budget ends both."""
    return (
        (old.output_tokens or 0) >= 8
        and old.output_tokens == new.output_tokens
        and new.finish_reason != "length"
    )


def _spells_calls(before: str, after: str) -> bool:
    """Whether the text `before` has the name of each call that `after` shows, as code has it."""
    names = re.findall(rf"^{re.escape(CALL)} (\S+)", after, re.MULTILINE)
    written = (rf"""["'=>]{name}["'<>]|\b{name}[({{\[]""" for name in map(re.escape, names))
    return bool(names) and all(re.search(pattern, before) for pattern in written)


def _how(old: Digest, new: Digest, where: partings.Parting) -> str:
    if old.calls != new.calls:
        if old.calls and new.calls:
            return "the call has another name or other arguments"
        return "a tool is now called" if new.calls else "no tool is called"
    exact = where.first == where.last
    return f"the text differs {'from' if exact else 'by'} character {where.last + 1:,}"


def _ending(digest: Digest) -> str:
    status = f"HTTP {digest.status}" if (digest.status or "").isdigit() else digest.status
    return {"refused": f"refused ({status})", "failed": f"failing ({status})"}.get(
        digest.end, "answered"
    )
