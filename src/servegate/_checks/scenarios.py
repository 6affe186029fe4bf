"""Requests that are sent on each API, all together, and each judged whatever the others did."""

import dataclasses
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import Self, TypeVar

from msgspec.structs import replace

from servegate._checks.answers import Answer, judged
from servegate._checks.define import Parts, Said
from servegate._checks.outcomes import (
    Fatal,
    NotSupported,
    Outcome,
    Untestable,
    Wrong,
    quote,
    unanswered,
    unsupported,
    way,
)
from servegate._checks.probe import Fixture, Probe
from servegate._records.exchange import Exchange
from servegate._records.request import Request

Judge = Callable[[Exchange], object]


@dataclasses.dataclass(frozen=True)
class Scenario:
    """A named request and its judges, which raise `Wrong`. The name goes into codes.

    What `judge` asks holds of any server. What `compare` asks rests on `answer`, and so holds only
    of a server that repeats itself. A subclass may carry more, and override `outcome` and `label`.
    """

    name: str
    request: Request
    judge: Judge | None = None
    compare: Judge | None = None
    answer: Answer | None = None

    def both_ways(self) -> list[Self]:
        """The scenario unary, and streamed."""
        requests = (replace(self.request, stream=stream) for stream in (False, True))
        return [dataclasses.replace(self, request=request) for request in requests]

    def outcome(self, server: Probe, reply: Exchange) -> Outcome | None:
        """What is wrong with the reply, or why it cannot be judged. It may raise that instead."""
        if unsupported(reply):
            return NotSupported(f"it is refused: {quote(reply)}", reply)
        if not reply.ok:
            wrong = unanswered("the request", reply)
            # Whether a stream had begun when its error came depends on the model and on timing.
            if self.request.stream and (reply.error_kind == "server" or reply.status == 500):
                wrong.code = "error"
            return wrong
        if self.judge:
            self.judge(reply)
        if self.compare and self.answer:
            return judged(server, self.answer, self.request, reply, self.compare)
        return None

    def label(self, wrong: Wrong) -> None:
        """Put the scenario into a fault's message and its code, as in `streamed.across.text`."""
        how = way(self.request)
        wrong.code = f"{how}.{wrong.scenario or self.name}.{wrong.code}"
        wrong.message = f"{self.name.replace('_', ' ')}, {how}: {wrong.message}"


# A bare request will do where a check judges its replies against each other.
S = TypeVar("S", bound=Scenario | Request)


def send_scenarios(
    server: Probe, scenarios: Iterable[S], what: str = "a probe"
) -> list[tuple[S, Exchange]]:
    """Send them together, and give each with its reply."""
    listed = list(scenarios)
    requests = [_request_of(one) for one in listed]
    return [*zip(listed, server.send_together(requests, what) if listed else [], strict=True)]


def _request_of(one: Scenario | Request) -> Request:
    return one.request if isinstance(one, Scenario) else one


# Each function that plans scenarios for an API, with those APIs.
OFFERED: list[tuple[Callable[[Probe], Iterable[Scenario | Request]], Parts]] = []


def offers_scenes(
    apis: Parts,
) -> Callable[[Callable[[Probe], Iterable[S]]], Callable[[Probe], Iterable[S]]]:
    """Give the requests that a function plans for `server.api` to the group `generated`.

    A diff of parrots compares the whole replies to the greedy ones. `on_each_api` does so too.
    """

    def decorate(plan: Callable[[Probe], Iterable[S]]) -> Callable[[Probe], Iterable[S]]:
        OFFERED.append((plan, apis))
        return plan

    return decorate


def on_each_api(
    apis: Parts, *, in_turn: bool = False
) -> Callable[[Callable[[Probe], Iterable[S]]], Fixture[list[tuple[S, Exchange]]]]:
    """Turn a function that plans the scenarios of `server.api` into a fixture of their replies.

    Its first use sends those of all the `apis` together, which takes little longer than one's
    would, or `in_turn`. Call it with no API to get those of the check's part.
    """

    def decorate(plan: Callable[[Probe], Iterable[S]]) -> Fixture[list[tuple[S, Exchange]]]:
        offers_scenes(apis)(plan)
        planned = Fixture(plan.__name__, lambda server: list(plan(server)))

        def send(server: Probe) -> dict[str, list[tuple[S, Exchange]]]:
            plans = {}
            for api in apis(server.subject) if callable(apis) else apis:
                try:
                    plans[api] = planned(server, api)
                except Fatal:
                    raise
                except Outcome:
                    pass  # It is the verdict of that API alone.
            batches = plans.values() if in_turn else [[*chain(*plans.values())]]
            sent = chain(*(send_scenarios(server, batch) for batch in batches))
            return {api: [next(sent) for _ in some] for api, some in plans.items()}

        of_all = Fixture(plan.__name__, send)

        def of_one(server: Probe) -> list[tuple[S, Exchange]]:
            return of_all(server)[server.part] if planned(server, server.part) else []

        return Fixture(plan.__name__, of_one, per_part=True)

    return decorate


def judge_scenarios(
    server: Probe,
    sent: Iterable[tuple[Scenario, Exchange]],
    *,
    proved: str | None = None,
    nothing: Outcome | None = None,
) -> Iterator[Said]:
    """Each different fault once, or else a sentence: `proved`, or a list of what held.

    If nothing could be judged it says why, or gives `nothing` if there was no scenario.
    """
    held: dict[str, None] = {}
    excused: dict[str, Outcome] = {}
    faults: dict[str | None, Outcome] = {}
    for scenario, reply in sent:
        try:
            outcome = scenario.outcome(server, reply)
        except (Wrong, NotSupported) as raised:
            outcome = raised
        if isinstance(outcome, Wrong):
            scenario.label(outcome)
            faults.setdefault(outcome.code, outcome)
        elif outcome:
            excused.setdefault(scenario.name, outcome)
        else:
            held[scenario.name] = None
    if faults:
        yield from faults.values()
    elif held:
        left = "".join(f"; not judged: {name}, as {why.message}" for name, why in excused.items())
        yield proved or f"right in: {', '.join(held).replace('_', ' ')}{left}"
    else:
        # A scenario that only chance kept from holding would have made this a pass.
        by_chance = [why for why in excused.values() if isinstance(why, Untestable)]
        yield [*by_chance, *excused.values(), nothing or NotSupported("it had nothing to try")][0]
