"""Sending a check's requests for all APIs at once, and sorting out the refusals."""

from collections.abc import Callable, Sequence
from itertools import chain
from typing import cast

from servegate._checks.define import Parts
from servegate._checks.needs import Subject
from servegate._checks.outcomes import served as served
from servegate._checks.outcomes import unserved as unserved
from servegate._checks.probe import Probe
from servegate._records.exchange import Exchange
from servegate._records.request import Api, Request

Sent = tuple[Request, Exchange]


def apis(*names: Api) -> Callable[[Subject], list[str]]:
    """These APIs as a check's parts. A model with no chat template has completions alone."""
    return lambda subject: [n for n in names if subject.text_api == "chat" or n == "completion"]


def api_of(server: Probe) -> Api:
    return cast(Api, server.part)


def batched(
    parts: Parts, *, in_turn: bool = False
) -> Callable[[Callable[[Probe], Sequence[Request]]], Callable[[Probe], list[Sent]]]:
    """Turn a function that makes one part's requests into one that gives them with their replies.

    The first call sends those of every part together, which takes little longer than one would.
    With `in_turn`, it sends one part's at a time.
    """

    def decorate(make: Callable[[Probe], Sequence[Request]]) -> Callable[[Probe], list[Sent]]:
        def gather(server: Probe) -> dict[str, list[Sent]]:
            names = parts(server.site.subject) if callable(parts) else parts
            made = {name: make(Probe(server.site, make.__name__, name)) for name in names}
            waves = made.values() if in_turn else [[*chain(*made.values())]]
            replies = chain(*map(server.send_together, waves))
            return {name: [(r, next(replies)) for r in some] for name, some in made.items()}

        return lambda server: server.gathered(gather)[server.part]

    return decorate
