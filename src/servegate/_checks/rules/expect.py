"""What a case expects of each reply."""

from collections.abc import Iterator
from typing import Any

import msgspec

from servegate._checks.define import Said, rule
from servegate._checks.outcomes import Outcome, Unjudged, Wrong
from servegate._checks.patterns import search
from servegate._plan.cases import Case, Expect
from servegate._records.exchange import Choice, Exchange, Record
from servegate._system.text import shorten


class Expectations:
    """Holds each reply of a case to its `expect`, and keeps the first miss of each kind."""

    def __init__(self, case: Case) -> None:
        self.case = case
        self.judged = 0
        # Key of `expect` -> the first reply that missed it, and how many did.
        self.missed: dict[str, tuple[Outcome, int]] = {}

    def judging(self, record: Record) -> Record:
        """`record`, with that added."""
        if (wanted := self.case.expect) is None:
            return record

        def both(exchange: Exchange, body: bytes) -> None:
            record(exchange, body)
            # A pair's request to its prefill server is a probe, and has no answer.
            if exchange.ok and exchange.phase != "probe":
                self.judged += 1
                for wrong in misses(wanted, exchange):
                    first, count = self.missed.get(str(wrong.code), (wrong, 0))
                    self.missed[str(wrong.code)] = first, count + 1

        return both


@rule(area="expected answers")
def expect(seen: Expectations) -> Iterator[Said]:
    """Every reply of a case has the text, pattern, tool and finish reason that the case expects."""
    for key, (first, count) in seen.missed.items():
        first.message = f"in {count:,} of {seen.judged:,} replies, {first.args[0]}"
        first.share = count, seen.judged
        if key in ("text", "pattern") and first.reply and first.reply.finish_reason == "length":
            first.message += (
                ". `ignore_eos` ran it to the end of `output_tokens`: try `ignore_eos: false`"
                if seen.case.ignore_eos
                else ". It was cut: try more `output_tokens`"
            )
        yield first
    if seen.judged and not seen.missed and seen.case.expect:
        met = ", ".join(f"{key} {value!r}" for key, value in _given(seen.case.expect).items())
        yield f"every reply has the expected {met}"


def misses(wanted: Expect, reply: Exchange) -> Iterator[Outcome]:
    """A fault for each key that some choice of the reply does not meet, or cannot be held to."""
    for key, value in _given(wanted).items():
        for choice in reply.all_choices:
            try:
                miss = _miss(key, value, choice)
            except Unjudged as slow:
                yield Unjudged(slow.message, reply)
                break
            if miss:
                words, received = miss
                faulty = {"expect": {key: value}}
                yield Wrong(key, words, reply, expected=value, received=received, faulty=faulty)
                break


def _miss(key: str, value: str, choice: Choice) -> tuple[str, str] | None:
    """What is wrong, and what came instead."""
    if key == "text" and value not in choice.text:
        return f"the answer does not hold {value!r}", shorten(choice.text, 300) or "no text"
    if key == "pattern" and not search(value, choice.text):
        return f"the answer does not match {value!r}", shorten(choice.text, 300) or "no text"
    if key == "tool" and value not in (called := [call.name for call in choice.tool_calls]):
        return f"the tool {value} is not called", ", ".join(called) or "no call"
    if key == "finish_reason" and choice.finish_reason != value:
        return f"the finish reason is not {value}", choice.finish_reason or "none"
    return None


def _given(wanted: Expect) -> dict[str, Any]:
    fields = msgspec.structs.asdict(wanted)
    return {key: value for key, value in fields.items() if value is not None}
