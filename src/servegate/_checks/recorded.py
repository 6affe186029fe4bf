"""Judges the replies to recorded traffic on their own: who was refused, and what lines expect."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import msgspec
from msgspec.structs import replace

from servegate._apis.frames import BAD_JSON
from servegate._checks.load import judge_load
from servegate._checks.outcomes import NotSupported, Outcome, Unjudged, Wrong, failure_code, refused
from servegate._checks.rules.expect import expect
from servegate._checks.rules.serving import completion
from servegate._plan.cases import Case
from servegate._records.exchange import Choice, Exchange
from servegate._records.finding import Finding, Scope, Verdict
from servegate._records.replies import End
from servegate._system.text import clip, shorten
from servegate._traffic.load.outcome import LoadOutcome
from servegate._traffic.workloads.recorded_lines import Expected, Line

# These speak of the key or the load, and not of what the request says.
_NO_REFUSAL = (401, 403, 407, 408, 429, 503)
# The share of a file that may be refused, rounded up. Real traffic has some bad requests.
_MOST_REFUSED = 0.1
_LISTED = 8


def end_of(reply: Exchange) -> End:
    if reply.ok:
        return "ok"
    if reply.hung_up:
        return "hung_up"
    turned_down = (refused(reply) and reply.status not in _NO_REFUSAL) or reply.status == 501
    return "refused" if turned_down else "failed"


def is_excused(reply: Exchange) -> bool:
    """Whether a request that got no answer is no failure of the server's."""
    return end_of(reply) in ("refused", "hung_up")


@dataclass
class _Lines:
    """The lines that one thing happened to."""

    first: Outcome
    labels: list[str] = field(default_factory=list)
    numbers: list[str] = field(default_factory=list)
    count: int = 0

    def add(self, line: Line) -> None:
        self.count += 1
        if self.count <= _LISTED:
            self.labels.append(line.label)
            self.numbers.append(f"line {line.number}")

    def listed(self, *, ids: bool) -> str:
        more = self.count - len(self.labels)
        return ", ".join(self.labels if ids else self.numbers) + (
            f" and {more:,} more" if more else ""
        )


class RecordedJudge:
    """Call `add` with each exchange and its line, and `findings` at the end.

    `may_be_silent`: the model is not a trained one, so all its answers may be empty. `as_base`:
    it may refuse any share, since a head that serves those requests has gained them.
    """

    def __init__(self, *, may_be_silent: bool, as_base: bool = False) -> None:
        self.refused = self.hung_up = 0
        self._as_base = as_base
        # Request id -> the number of its line, for those that failed.
        self._failed: dict[str, int] = {}
        # By status, and by the field of `expect`.
        self._refusals: dict[int | None, _Lines] = {}
        self._misses: dict[str, _Lines] = {}
        self._expecting = 0
        self._blank: list[Exchange] = []
        self._spoke = may_be_silent

    def add(self, line: Line, reply: Exchange) -> None:
        end, wanted = end_of(reply), line.extras.expect
        self.hung_up += end == "hung_up"
        if end == "failed":
            self._failed[reply.id] = line.number
        if end == "refused":
            self.refused += 1
            said = NotSupported(shorten(reply.error or "", 400), reply)
            self._refusals.setdefault(reply.status, _Lines(said)).add(line)
        if wanted and end != "failed":
            self._expecting += 1
            if wrong := miss_of(wanted, reply):
                self._misses.setdefault(str(wrong.code), _Lines(wrong)).add(line)
        if not (self._spoke or reply.api == "embedding") and end == "ok":
            self._spoke = any(c.text or c.reasoning or c.tool_calls for c in reply.all_choices)
            # A budget of one token asks for a score, and a stop string may come first.
            if not (wanted or self._blank[2:] or reply.max_tokens in (0, 1) or reply.stop_sequence):
                self._blank.append(reply)

    def findings(
        self, scope: Scope, case: Case, outcome: LoadOutcome, advice: Callable[[Exchange], str]
    ) -> list[Finding]:
        """`advice` says what may be done about a refusal."""
        total = outcome.measured.planned
        failures = {failure.first.id: failure for failure in outcome.failures}
        found = []
        for finding in judge_load(scope, case, outcome):
            if (failure := failures.get(finding.request_id or "")) and failure.first.item:
                number, how = self._failed.get(failure.first.id), failure_code(failure.first)
                finding = replace(
                    finding,
                    message=f"{finding.message}; the first is {failure.first.item}",
                    outline=f"{failure.count:,} of {total:,} requests failed ({how}); "
                    f"the first is line {number}",
                )
            elif (finding.check, finding.verdict) == ("completion", Verdict.PASS):
                finding = _plain(completion.finding(scope, self._completed(finding.message, total)))
            found.append(finding)
        most = math.ceil(round(max(_MOST_REFUSED, case.allowed_error_rate) * total, 6))
        if most < self.refused < total and not self._as_base:
            text = f"{self.refused:,} of {total:,} requests were refused, so too few replies were "
            text += f"judged. At most {most:,} may be: mend the server or the file, or raise the "
            text += "case's `allowed_error_rate`"
            found.append(_plain(completion.finding(scope, Unjudged(text))))
        for status, refusal in self._refusals.items():
            first = refusal.first
            assert first.reply is not None
            counted, hint = (
                f"{refusal.count:,} of {total:,} requests were refused",
                advice(first.reply),
            )
            first.message = f"{counted}: {refusal.listed(ids=True)}. "
            first.message += f"The first got {first.args[0].rstrip('.')}{hint}"
            outline = f"{counted} with HTTP {status}: {refusal.listed(ids=False)}{hint}"
            finding = completion.finding(scope, first, f"refused_{status}")
            found.append(replace(finding, outline=outline))
        return [*found, *self._expectations(scope)]

    def _completed(self, message: str, total: int) -> str | Outcome:
        if self.refused == total:
            text = f"all {total:,} requests were refused, so no reply was judged"
            return NotSupported(text) if self._as_base else Unjudged(text)
        if self._blank[2:] and not self._spoke:
            return Wrong("empty", "every answer is empty", self._blank[0], expected="some text")
        rest = {"refused": self.refused, "hung up on, as the file asks": self.hung_up}
        return "; ".join([message, *(f"{n:,} {what}" for what, n in rest.items() if n)])

    def _expectations(self, scope: Scope) -> Iterator[Finding]:
        for miss in self._misses.values():
            counted = f"in {miss.count:,} of {self._expecting:,} replies, {miss.first.args[0]}"
            miss.first.message = f"{counted}: {miss.listed(ids=True)}"
            miss.first.share = miss.count, self._expecting
            outline = f"{counted}: {miss.listed(ids=False)}"
            yield replace(expect.finding(scope, miss.first), outline=outline)
        if self._expecting and not self._misses:
            text = f"all {self._expecting:,} replies are as their lines expect"
            yield _plain(expect.finding(scope, text))


def _plain(finding: Finding) -> Finding:
    """A finding whose message quotes nothing."""
    return replace(finding, outline=finding.message)


def miss_of(wanted: Expected, reply: Exchange) -> Wrong | None:
    """The first way in which the reply is not the expected one."""
    if end_of(reply) == "refused":
        return Wrong("refused", "the request was refused", reply, expected="an answer")
    for choice in reply.all_choices:
        for name, right in msgspec.to_builtins(wanted).items():
            found = _found(name, right, reply, choice)
            # Engines differ in the white space that they leave around reasoning and calls.
            if name in ("text", "reasoning"):
                whole, part = right.strip(), found.strip()
                met = whole.startswith(part) if reply.hung_up else whole == part
            else:
                met = reply.hung_up or found == right
            if not met:
                return Wrong(
                    name,
                    f"the {name.replace('_', ' ')} {'are' if name[-1] == 's' else 'is'} wrong",
                    reply,
                    expected=clip(msgspec.json.encode(right).decode(), 2000),
                    received=clip(msgspec.json.encode(found).decode(), 2000),
                    faulty={name: None if name == "tool_calls" or reply.hung_up else right},
                )
    return None


def _found(name: str, right: Any, reply: Exchange, choice: Choice) -> Any:
    if name != "tool_calls":
        return getattr(reply if name.endswith("_tokens") else choice, name)
    # Where a line gives no arguments, any will do.
    free = {place for place, call in enumerate(right) if call["arguments"] is None}
    return [
        {"name": call.name, "arguments": None if place in free else parsed(call.arguments)}
        for place, call in enumerate(choice.tool_calls)
    ]


def parsed(arguments: str) -> Any:
    """A call's arguments as a value, or as text if they are not JSON."""
    try:
        return msgspec.json.decode(arguments)
    except BAD_JSON:
        return arguments
