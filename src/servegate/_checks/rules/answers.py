"""The right answer to each request of a case, on a parrot that sees or hears."""

from collections.abc import Callable
from dataclasses import dataclass

from servegate._checks.define import rule
from servegate._checks.outcomes import NotSupported, Wrong
from servegate._records.exchange import Exchange, Record
from servegate._system.text import shorten


@dataclass
class CaseAnswers:
    """Judges each reply that has `expected`, and keeps the first that is wrong."""

    is_right: Callable[[Exchange], bool]
    judged: int = 0
    unjudged: int = 0
    missed: int = 0
    first: Exchange | None = None

    def judging(self, record: Record) -> Record:
        """`record`, with that added."""

        def both(exchange: Exchange, body: bytes) -> None:
            record(exchange, body)
            self.unjudged += exchange.ok and not exchange.expected
            if exchange.ok and exchange.expected:
                self.judged += 1
                if not self.is_right(exchange):
                    self.missed, self.first = self.missed + 1, self.first or exchange

        return both


@rule(area="media")
def exact_answers(seen: CaseAnswers) -> str:
    """A parrot that sees or hears says exactly what the media and the text of each request hold."""
    if reply := seen.first:
        wrong = Wrong(
            "misread",
            f"in {seen.missed:,} of {seen.judged:,} replies, the model got other content",
            reply,
            expected=shorten(str(reply.expected), 300),
        )
        wrong.received = shorten(reply.text.lstrip("="), 300) or "no text"
        wrong.share, wrong.symptom = (seen.missed, seen.judged), "other content"
        raise wrong
    if not seen.judged:
        raise NotSupported("no reply has an answer that is known in advance")
    rest = f"; {seen.unjudged:,} have none that is known in advance" * bool(seen.unjudged)
    return f"{seen.judged:,} replies have their exact answer{rest}"
