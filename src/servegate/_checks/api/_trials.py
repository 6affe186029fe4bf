"""Scenarios of a check: sent together, and each judged whatever the others did.

A fault's code is the way, the scenario and what went wrong, such as `streamed.across.text`.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace

from servegate._checks.answers import Answer, judged
from servegate._checks.api._samples import Samples, samples_of, served
from servegate._checks.define import Said
from servegate._checks.needs import Subject
from servegate._checks.outcomes import (
    NotSupported,
    Outcome,
    Untestable,
    Wrong,
    quote,
    unanswered,
    unsupported,
    way,
)
from servegate._checks.probe import Probe
from servegate._records.exchange import Exchange
from servegate._records.request import Api, Request

Judge = Callable[[Exchange], object]
Sent = list[tuple["Trial", Exchange]]


class WrongEnding(Wrong):
    """One fault in all the scenarios that have the same `ending`, which its code names instead."""

    def __init__(self, ending: str, code: str, message: str, reply: Exchange, **more: Any) -> None:
        super().__init__(code, message, reply, **more)
        self.ending = ending


@dataclass(frozen=True)
class Trial:
    """A request and its judges, which raise `Wrong`.

    What is `evident` holds of any server. What is `relative` to an `answer` holds only of one
    that repeats itself.
    """

    name: str
    request: Request
    evident: Judge | None = None
    relative: Judge | None = None
    answer: Answer | None = None

    def both_ways(self) -> list["Trial"]:
        return [
            Trial(
                self.name, replace(self.request, stream=s), self.evident, self.relative, self.answer
            )
            for s in (False, True)
        ]


def across_apis(
    apis: Callable[[Subject], Sequence[Api]], plan: Callable[[Probe, Samples], Iterable[Trial]]
) -> Callable[[Probe], Sent]:
    """A function that gives the trials of a check's part, with their replies.

    Its first call sends those of every API, since one large batch is far quicker than several.
    """

    def trials(server: Probe) -> Sent:
        chosen = [api for api in apis(server.site.subject) if api in served(server)]
        return send(server, [t for api in chosen for t in plan(server, samples_of(server, api))])

    def of_part(server: Probe) -> Sent:
        samples_of(server)
        return [sent for sent in server.gathered(trials) if sent[0].request.api == server.part]

    return of_part


def send(server: Probe, trials: Sequence[Trial]) -> Sent:
    replies = server.send_together([trial.request for trial in trials]) if trials else []
    return [*zip(trials, replies, strict=True)]


def verdicts(server: Probe, sent: Sent, nothing: Outcome | None = None) -> Iterator[Said]:
    """Each fault, or a sentence on what held. `nothing` is the outcome if there is no trial."""
    held: dict[str, None] = {}
    excused: dict[str, Outcome] = {}
    faults: dict[str | None, Outcome] = {}
    for trial, reply in sent:
        outcome = _outcome(server, trial, reply)
        if isinstance(outcome, Wrong):
            how = way(trial.request)
            scenario = outcome.ending if isinstance(outcome, WrongEnding) else trial.name
            outcome.code = f"{how}.{scenario}.{outcome.code}"
            outcome.message = f"{trial.name.replace('_', ' ')}, {how}: {outcome.message}"
            faults.setdefault(outcome.code, outcome)
        elif outcome:
            excused.setdefault(trial.name, outcome)
        else:
            held[trial.name] = None
    yield from faults.values()
    if faults:
        return
    if held:
        left = "".join(f"; not judged: {name}, as {why.message}" for name, why in excused.items())
        yield f"right in: {', '.join(name for name in held).replace('_', ' ')}{left}"
    else:
        # A trial that only chance kept from holding would have made this a pass.
        by_chance = [why for why in excused.values() if isinstance(why, Untestable)]
        yield [*by_chance, *excused.values(), nothing or NotSupported("it had nothing to try")][0]


def _outcome(server: Probe, trial: Trial, reply: Exchange) -> Outcome | None:
    if unsupported(reply):
        return NotSupported(f"it is refused: {quote(reply)}", reply)
    if not reply.ok:
        wrong = unanswered("the request", reply)
        # Whether a stream had begun when its error came depends on the model and on timing.
        if trial.request.stream and (reply.error_kind == "server" or reply.status == 500):
            wrong.code = "error"
        return wrong
    try:
        if trial.evident:
            trial.evident(reply)
        if trial.relative and trial.answer:
            return judged(server, trial.answer, trial.request, reply, trial.relative)
    except (Wrong, NotSupported) as outcome:
        return outcome
    return None


def insist(reply: Exchange, code: str, message: str, **right: Any) -> None:
    """Raise `Wrong` unless the one named field has this value. Outer white space does not count."""
    ((name, value),) = right.items()
    found = getattr(reply, name)
    if (found.strip() != value.strip()) if name == "text" else (found != value):
        faulty = {name: None if name == "text" else value}
        if name == "text" and value.strip() and reply.reasoning.strip() == value.strip():
            message += ": it came as reasoning"
        raise Wrong(code, message, reply, expected=repr(value), received=repr(found), faulty=faulty)


def ended(reply: Exchange, finish: str, *, by_stop_string: bool = False) -> None:
    """Raise `Wrong` unless the reply says `finish`, which is stop or length, in its API's words."""
    native = finish
    if reply.api == "messages":
        natural = "stop_sequence" if by_stop_string else "end_turn"
        native = "max_tokens" if finish == "length" else natural
    elif reply.api == "responses":
        native = "incomplete" if finish == "length" else "completed"
        native += f"/response.{native}" * ("/" in (reply.native_finish or ""))
    field = "finish_reason" if reply.api in ("chat", "completion") else "native_finish"
    if (said := getattr(reply, field) or "nothing") != native:
        ending = "stopped" if by_stop_string else "cut" if finish == "length" else "finished"
        code = "says_" + said.replace("/response.", "_in_")
        message = f"a {ending} answer says {said}"
        raise WrongEnding(
            ending, code, message, reply, expected=native, received=said, faulty={field: native}
        )
