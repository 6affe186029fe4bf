"""The first release or commit at which a verdict changes, whether it broke there or was fixed."""

import random
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from msgspec import structs

from servegate._records.events import Emit
from servegate._records.finding import Finding, Scope, Verdict
from servegate._records.run import Run
from servegate._records.withheld import withheld
from servegate._run.resolve.baseline import read_baseline
from servegate._run.resolve.options import Options
from servegate._run.resolve.plans import Resolved
from servegate._run.runner.lifecycle import OpenRun, raise_if_interrupted, run_and_record
from servegate._run.runner.owed import Owed
from servegate._run.runner.trails import Trail, checks_for, commits, releases
from servegate._system.text import shorten

# Whether a release or a commit is good, or None if it could not be judged.
IsGood = Callable[[str], bool | None]


def narrow(steps: list[str], oldest_is_good: bool, is_good: IsGood) -> list[str]:
    """The two neighbours that differ, with any steps between them that had no verdict."""
    low, high, skipped = 0, len(steps) - 1, set()
    while untried := [index for index in range(low + 1, high) if index not in skipped]:
        middle = min(untried, key=lambda index: abs(2 * index - low - high))
        good = is_good(steps[middle])
        if good is None:
            skipped.add(middle)
        elif good == oldest_is_good:
            low = middle
        else:
            high = middle
    return steps[low : high + 1]


@dataclass(frozen=True, kw_only=True)
class Question:
    """What is sought: the change of a whole verdict, or that of one finding's `code`."""

    good: str
    bad: str
    code: str | None = None
    commits: bool = False
    # Whether an inconclusive run is skipped, rather than taken for good.
    strict: bool = False

    def is_good(self, run: Run) -> bool | None:
        unsure = None if self.strict else True
        verdicts = {Verdict.PASS: True, Verdict.FAIL: False, Verdict.INCONCLUSIVE: unsure}
        if self.code is None:
            return verdicts.get(run.verdict)
        if self._sought(run):
            return False
        own = [f for f in run.findings if f.check == self.code.partition(".")[0]]
        # What did not run says nothing. What is not supported yet does not have the fault.
        unjudged = (
            f.verdict is Verdict.ERROR or f.cause in ("not_run", "died", "waived") for f in own
        )
        if not own or any(unjudged) or any(f.code == "completion.not_sent" for f in own):
            return None
        return unsure if any(f.verdict is Verdict.INCONCLUSIVE for f in own) else True

    def why(self, run: Run) -> str:
        """The verdict on a step, and the finding behind it."""
        run = withheld(run)
        worst = next((f for f in run.findings if f.verdict is run.verdict != Verdict.PASS), None)
        verdict: str = run.verdict
        if self.code and self.is_good(run):
            return f"free of {self.code}"
        if self.code:
            found = self._sought(run)
            verdict, worst = ("fail", found) if found else ("not judged", worst)
        return f"{verdict} ({worst.check}: {shorten(worst.message, 300)})" if worst else verdict

    def _sought(self, run: Run) -> Finding | None:
        """A known defect counts too. The start of a code stands for all that begin with it."""
        faults = (f for f in run.findings if f.verdict in (Verdict.FAIL, Verdict.KNOWN))
        return next((f for f in faults if f"{f.code}.".startswith(f"{self.code}.")), None)


def run_bisect(path: Path | None, options: Options, question: Question, emit: Emit) -> Run:
    """Each step gets a whole run, in `releases/` or `commits/` of the results."""
    # The same prompts for every step, so that nothing else differs.
    salt = random.getrandbits(31) if options.salt is None else options.salt
    options = structs.replace(options, salt=salt, checks=checks_for(question.code, options))
    follow = commits if question.commits else releases
    trail = follow(path, options, question.good, question.bad, question.code)
    runs: dict[str, Run] = {}

    def is_good(step: str) -> bool | None:
        run = runs[step] = trail.run(step, options.out / f"{trail.noun}s" / step, emit)
        raise_if_interrupted(run)
        return question.is_good(run)

    def why(step: str) -> str:
        return question.why(runs[step])

    def work(run: OpenRun) -> None:
        try:
            run.findings.append(_search(trail, is_good, why))
        finally:
            run.notes += [f"{trail.title(one)}: {why(one)}" for one in trail.steps if one in runs]

    # Each step's own run is judged against the baseline, and has the notes and the commands.
    read_baseline(options)
    whole, alone = Resolved(trail.plan), Options(out=options.out, salt=salt)
    return run_and_record(
        "bisect", whole, alone, [], work, emit, [Owed(Scope(trail.server), "bisect")]
    )


def _search(trail: Trail, is_good: IsGood, why: Callable[[str], str]) -> Finding:
    name, noun = trail.server, trail.noun
    for step, word in ((trail.bad, "bad"), (trail.good, "good")):
        if is_good(step) is not (word == "good"):
            text = f"{step} was given as {word}, but its verdict is {why(step)}"
            return Scope(name, step).finding("bisect", Verdict.ERROR, text)
    broke = trail.steps[0] == trail.good
    last, *skipped, first = narrow(trail.steps, broke, is_good)
    new, old = ("bad", "good") if broke else ("good", "bad")
    failure = f"{first if broke else last} is {why(first if broke else last)}"
    if skipped:
        text = (
            f"the first {new} {noun} is one of {', '.join([*skipped, first])}: {last} is {old}, "
            f"and {', '.join(skipped)} could not be judged. {failure}"
        )
        return Scope(name).finding("bisect", Verdict.ERROR, text)
    text = f"the first {new} {noun} is {trail.title(first)}, and the last {old} one is {last}"
    return Scope(name, first).finding("bisect", Verdict.PASS, f"{text}. {failure}")
