"""The decorators that make a function a check, and the step from its outcomes to findings.

A check passes by returning a sentence that says what it saw, and otherwise raises an outcome. One
with several things to say yields them instead. The first line of its docstring says what it proves.

The decorators differ in what the function is given:

    check         a `Probe`, to send requests of its own
    case_check    a `Probe`, and a case that was just sent
    reply_check   one request and its reply; it sees every reply of the run
    comparison    what was observed on this server, and on its reference
    rule          what the runner has at hand; it always runs, and cannot be waived
"""

import inspect
import os
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from msgspec.structs import replace

from servegate._checks.needs import NEEDS, Subject
from servegate._checks.outcomes import Outcome, Unjudged, Wrong
from servegate._plan.cases import Case
from servegate._records.errors import ServegateError, ServerError, suggest
from servegate._records.exchange import Exchange
from servegate._records.finding import Finding, Scope

if TYPE_CHECKING:
    from servegate._apis.asked import Asked
    from servegate._checks.probe import Probe

Said = str | Outcome | Finding
Verdicts = str | Iterable[Said] | None
# True if it judged the reply and found it right, and False if the reply is none of its business.
ReplyJudge = Callable[["Asked", Exchange], bool]
Parts = Sequence[str] | Callable[[Subject], Iterable[str]]
# A part that is None stands for the check under its plain name.
Each = Parts | Callable[[Subject], Iterable[str | None]]
Alone = bool | Callable[[Subject], bool]


@dataclass(frozen=True, kw_only=True)
class Definition:
    """A check, as its decorator describes it."""

    name: str
    proves: str
    kind: Literal["server", "case", "reply", "comparison", "rule"]
    function: Callable[..., Any]
    group: str
    area: str
    needs: frozenset[str] = frozenset()
    each: Each | None = None
    # Checks run in the order of this number: -1 if early, 0, 1 if late, then 2 if it can hurt.
    turn: int = 0
    alone: Alone = True
    every_reply: ReplyJudge | None = None
    # Whether it sends what a server ought to refuse.
    wants_refusals: bool = False
    applies_to: Callable[[Case], bool] = lambda case: True
    observe: Callable[["Probe"], Any] | None = None

    def needs_server_alone(self, subject: Subject) -> bool:
        """Whether no other check may run at the same time."""
        return self.turn != 0 or (self.alone(subject) if callable(self.alone) else self.alone)

    def findings(self, scope: Scope, *evidence: Any, part: str | None = None) -> list[Finding]:
        """Run the function. A crash of its own is an `error`, and never the server's fault."""
        return [self.finding(scope, said, part) for said in outcomes_of(self.function, *evidence)]

    def finding(self, scope: Scope, said: Said, part: str | None = None) -> Finding:
        if isinstance(said, Finding):
            return replace(said, area=said.area or self.area)
        outcome = Outcome(said) if isinstance(said, str) else said
        found = replace(outcome.finding(scope, self.name, part), area=self.area)
        names_part = part and self.kind != "rule" and outcome.cause != "waived"
        return replace(found, message=f"{part}: {found.message}") if names_part else found


def outcomes_of(function: Callable[..., Any], *evidence: Any) -> Iterator[Said]:
    """All that a check's function says, whether it returns, yields or raises it."""
    try:
        said = function(*evidence)
        for one in [said] if isinstance(said, Said) else said or ():
            if not isinstance(one, Said):
                raise TypeError(f"a check gives a sentence or an outcome, not {one!r}")
            yield one
    except Outcome as outcome:
        yield outcome
    except ServerError as error:
        yield Wrong("server_error", str(error), log=error.log)
    except ServegateError as error:
        yield Unjudged(str(error))
    except Exception as error:
        ours = getattr(function, "__module__", "").startswith("servegate.")
        if ours and os.environ.get("SERVEGATE_TRACEBACK"):
            raise
        yield Unjudged(f"the check raised {error!r}")


def check(
    *,
    group: str,
    needs: Collection[str] = (),
    each: Each | None = None,
    alone: Alone = True,
    early: bool = False,
    late: bool = False,
    hurts: bool = False,
    wants_refusals: bool = False,
    area: str | None = None,
    every_reply: ReplyJudge | None = None,
) -> Callable[[Callable[["Probe"], Verdicts]], Definition]:
    """Make a function of a `Probe` a check. It runs once on each release of each server.

    With `each`, it runs once for each of those parts, which it finds in `Probe.part`. An `early`
    one runs before the others, and a `late` one after. One that `hurts` may leave a fragile server
    broken, so it runs last. These three have the server to themselves, as do all that stay `alone`.
    `every_reply` also judges every reply of the run under this name, as a `reply_check` does.
    Unless it `wants_refusals`, a head may not refuse a request of the check that its base answers.
    """
    turn = 2 if hurts else 1 if late else -1 if early else 0
    more = {"alone": alone, "every_reply": every_reply, "wants_refusals": wants_refusals}
    return _define("server", group, area, needs, each=each, turn=turn, **more)


def reply_check(
    *, group: str, needs: Collection[str] = (), area: str | None = None
) -> Callable[[ReplyJudge], Definition]:
    """Make a pure function of a request and its successful reply a check of every reply.

    It returns True if it judged the reply and False if it had nothing to judge, or raises `Wrong`.
    """
    return lambda judge: _define("reply", group, area, needs, every_reply=judge)(judge)


def case_check(
    *, group: str, area: str, applies_to: Callable[[Case], bool] = lambda case: True
) -> Callable[[Callable[..., Verdicts]], Definition]:
    """Make a function of a `Probe` and a `SentCase` a check that follows each case."""
    return _define("case", group, area, (), applies_to=applies_to)


def comparison(
    *, group: str, area: str, observe: Callable[["Probe"], Any]
) -> Callable[[Callable[..., Verdicts]], Definition]:
    """Make a check of what `observe` gave on this server, its reference's name, and on that."""
    return _define("comparison", group, area, {"reference"}, observe=observe)


def rule(*, area: str) -> Callable[[Callable[..., Verdicts]], Definition]:
    """Make a check that sends nothing, and that the runner calls whenever it has the evidence."""
    return _define("rule", "basic", area, ())


def _define(
    kind: Any, group: str, area: str | None, needs: Collection[str], **more: Any
) -> Callable[[Callable[..., Any]], Definition]:
    needs = frozenset([needs] if isinstance(needs, str) else needs)
    for need in needs - NEEDS.keys():
        raise ValueError(f"unknown need '{need}'; {suggest(need, NEEDS)}")

    def decorate(function: Callable[..., Any]) -> Definition:
        summary = (inspect.getdoc(function) or "").split("\n\n")[0]
        if not summary:
            raise ValueError(
                f"the check {function.__name__} needs a docstring: what does it prove?"
            )
        return Definition(
            name=function.__name__,
            proves=" ".join(summary.split()),
            kind=kind,
            function=function,
            group=group,
            area=area or group,
            needs=frozenset(needs),
            **more,
        )

    return decorate
