"""The search on one server: bursts under one row of settings after another.

A request that is refused is sent again alone, with fewer and fewer features, to learn what the
server lacks. A fault that is known is counted. Any other is shrunk. If one request shows it alone,
the search goes on, so that it hides nothing worse. One that takes more, or ruins the server, ends
the search. Last comes what needs other starts: each failure's settings, and how often it repeats.
"""

import random
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import combinations

from msgspec.structs import replace

from servegate._checks.outcomes import NotSupported, Outcome, Unjudged
from servegate._engines.settings import EngineSetting
from servegate._records.errors import RunnerError, ServerError
from servegate._records.events import Emit, Found, Note, Progress, Step
from servegate._records.finding import BROKEN, Finding, Verdict
from servegate._run.explore import shrink
from servegate._run.explore.coverage import Coverage
from servegate._run.explore.failure import Failure, Shrinker
from servegate._run.explore.features import Ask, Features, draw_burst, in_order
from servegate._run.explore.judge import Fault, finding_of
from servegate._run.explore.known import Known, traits
from servegate._run.explore.pairwise import Crossing, Row
from servegate._run.explore.rig import Rig
from servegate._run.explore.session import Burst, NoParrot
from servegate._servers.engine_settings import are_exclusive
from servegate._system.text import shorten

_LEAST_ROW_S = 2.0
_MOST_FAILURES = 10
_COUNTERS = ("prefix_cache_hits", "media_cache_hits", "preemptions")


@dataclass(frozen=True, kw_only=True)
class Terms:
    """What the user asks of a search. `without` names features and settings to leave out."""

    seed: int
    seconds: float
    shrink_seconds: float
    without: frozenset[str] = frozenset()


class _Ended(Exception):
    """A new fault has ended the search."""


class Search:
    """Call `run` on a started rig. However that ends, `failures` and `findings` hold the result.

    `keep` is called with the failures, worst first, whenever more is known of one.
    """

    def __init__(
        self,
        rig: Rig,
        terms: Terms,
        settings: Collection[EngineSetting],
        declared: Collection[str],
        keep: Callable[[list[Failure]], None],
        emit: Emit,
    ) -> None:
        self._shrinkers: list[Shrinker] = []
        self._shrink_s = terms.shrink_seconds
        self._rig, self._terms, self._keep, self._emit = rig, terms, keep, emit
        apart = [(a.name, b.name) for a, b in combinations(settings, 2) if are_exclusive(a, b)]
        names = [one.name for one in settings]
        self._crossing = Crossing(names, random.Random(f"{terms.seed} settings"), apart)
        self._coverage, self._known = Coverage(), Known(declared)
        self._deadline = time.monotonic() + terms.seconds
        self._engine = rig.session.live.target.engine.name
        # By the settings under which they were learnt: features that no request may have together.
        self._avoided: dict[Row, list[Features]] = {}
        self._found: dict[object, Finding] = {}
        self._counted: Counter[str] = Counter()
        self._tried: set[str | None] = set()
        self._pace = 0.0
        self._starts = 0
        self._finished = False

    @property
    def failures(self) -> list[Failure]:
        return [shrinker.failure for shrinker in self._shrinkers]

    def run(self) -> None:
        row: Row | None = ()
        with suppress(_Ended):
            while row is not None:
                if not row or self._starts_with(row):
                    self._explore()
                row = self._crossing.next_row() if self._rows_that_fit(0) else None
            self._finished = not self._shrinkers
        for shrinker in self._shrinkers:
            self._spend(shrinker.confirm)

    def findings(self) -> Iterator[Finding]:
        scope, coverage = self._rig.scope, self._coverage
        yield from self._found.values()
        yield from self._known.findings(self._engine)
        if not self._finished:
            return
        if gap := coverage.gap():
            yield finding_of(scope, Unjudged(gap))
            return
        how = f"{coverage.exact:,} against their exact answer" if coverage.exact else "by its form"
        yield finding_of(scope, Outcome(f"no new fault in {coverage}; judged {how}"))
        yield scope.finding("alive", Verdict.PASS, "the server answered after every burst")
        if idleness := self._rig.session.idleness:
            yield finding_of(scope, idleness, "idle")
        tried = self._tried | {f.part for f in self._found.values() if f.check == "settings"}
        for name in self._crossing.names:
            if name not in tried:
                yield self._untried(name, "no start had it: allow more with --seconds")

    def summary(self) -> str:
        """What was covered, in one line."""
        crossing, parts = self._crossing, [str(self._coverage)]
        if crossing.pairs:
            pairs = f"{len(crossing.seen)} of {len(crossing.pairs)} pairs of settings"
            parts.append(f"{pairs} in {self._starts} start{'s' * (self._starts != 1)}")
        parts += [f"{n:,.0f} {name.replace('_', ' ')}" for name, n in self._counted.items() if n]
        if self._known:
            parts.append(f"known faults: {len(self._known):,}")
        return ", ".join(parts)

    def _rows_that_fit(self, running: int) -> int:
        """How many further starts there is time for, each with as long again for its traffic."""
        traffic = max(self._rig.start_s, _LEAST_ROW_S)
        return max(0, int((self._left() - running * traffic) // (self._rig.start_s + traffic)))

    def _starts_with(self, row: Row) -> bool:
        """An engine may refuse a setting, or two together, and that is no fault."""
        try:
            self._rig.start(row)
        except NoParrot as problem:
            message = f"with {', '.join(row)} on, {problem.finding.message}"
            self._found["parrot"] = replace(problem.finding, message=message)
            raise _Ended from None
        except (ServerError, RunnerError) as error:
            self._crossing.did_not_start(row)
            why = f"the server did not start with {', '.join(row)}: {shorten(str(error), 300)}"
            self._emit(Note(f"{self._rig.scope.label}: {why}"))
            if len(row) == 1:
                self._found[row] = self._untried(row[0], why)
            return False
        return True

    def _explore(self) -> None:
        """Use the running server for its share of the time."""
        rig, row, crossing = self._rig, self._rig.settings, self._crossing
        self._starts += 1
        later = min(crossing.rows_left(row), self._rows_that_fit(1))
        until = time.monotonic() + (self._left() - later * rig.start_s) / (later + 1)
        self._emit(Step(rig.scope, "exploring" + (f" with {', '.join(row)}" if row else "")))
        allowed = [f for f in rig.session.writer.features() if f not in self._terms.without]
        avoided = self._avoided[row] = [*self._avoided.get((), rig.session.writer.avoided())]
        self._avoid_hazards()
        self._coverage.offer([name for name in allowed if frozenset([name]) not in avoided])
        # A server's first answer is slow, so the second says how long a request takes.
        self._pace = self._pace or [self._play([Ask()]).longest_reply_s for _ in range(2)][1]
        while True:
            number = self._coverage.bursts
            source = random.Random(f"{self._terms.seed} {number}")
            # Small bursts come first, since what they find is soon shrunk.
            most = min(rig.session.writer.crowd, 3 + number // 2)
            self._play(draw_burst(source, allowed, avoided, most=most, pace=self._pace))
            if time.monotonic() >= until:
                break
        self._counted.update({k: v for k, v in rig.session.counted().items() if k in _COUNTERS})
        proofs = rig.session.prove_settings()
        for proof in proofs:
            self._found.setdefault((proof.part, proof.verdict), proof)
        unproven = {proof.part for proof in proofs if proof.verdict is not Verdict.PASS}
        crossing.covered(row, [name for name in row if name not in unproven])
        self._tried.update(row)
        if any(proof.verdict in BROKEN for proof in proofs):
            raise _Ended

    def _play(self, asks: list[Ask]) -> Burst:
        rig, live, seconds = self._rig, self._rig.session.live, int(self._terms.seconds)
        burst = rig.play(asks)
        self._coverage.add(burst)
        self._emit(Progress(seconds - max(0, int(self._left())), seconds, self._news()))
        for fault in burst.faults:
            marks = traits(fault, burst.asks, rig.named_settings)
            if self._known.take(live, fault.finding, marks):
                if fault.victim is None:
                    rig.start(rig.settings)
                    self._avoid_hazards()
                continue
            if not (fault.may_be_absent and self._is_absent(burst, fault)):
                self._pursue(burst, fault)
                break
        return burst

    def _avoid_hazards(self) -> None:
        rig = self._rig
        for features, defect in self._known.hazards(rig.session.live, rig.named_settings).items():
            self._avoided[rig.settings].append(features)
            what = " with ".join(in_order(features))
            self._emit(Note(f"{rig.scope.label}: {what} is left out, since {defect.summary}"))

    def _news(self) -> str:
        return f"seconds; {self._coverage}" + f", {len(self._known):,} known" * bool(self._known)

    def _is_absent(self, burst: Burst, fault: Fault) -> bool:
        """Whether the request fares no better alone, for a feature that is then left out."""
        assert fault.victim is not None
        ask, avoided = burst.asks[fault.victim], self._avoided[self._rig.settings]
        if any(features <= ask.features for features in avoided):
            return True

        def is_turned_down(features: list[str]) -> bool:
            alone = self._rig.play([replace(ask, features=frozenset(features))])
            if self._rig.session.ruined or any(one.unjudged for one in alone.faults):
                self._pursue(alone, alone.faults[0])
            return any(one.finding.code == fault.finding.code for one in alone.faults)

        features = in_order(ask.features - {"late"})
        if not (is_turned_down(features) and (lacking := shrink.least(features, is_turned_down))):
            return False
        avoided.append(frozenset(lacking))
        if len(lacking) == 1 and not self._rig.settings:
            self._coverage.withdraw(lacking[0])
        what = " with ".join(lacking)
        outcome = NotSupported(f"{what} is not supported: {fault.finding.received}")
        self._found.setdefault(what, finding_of(self._rig.scope, outcome, "+".join(lacking)))
        return True

    def _pursue(self, burst: Burst, fault: Fault) -> None:
        """Shrink a fault. This returns only if the search is to go on."""
        rig, live, row = self._rig, self._rig.session.live, self._rig.settings
        if fault.unjudged:
            self._found["error"] = fault.finding
            raise _Ended
        # A server that was found dead before any request was sent died of the burst before.
        burst = next((one for one in (burst, *reversed(rig.session.history)) if one.lines), burst)
        failure = Failure(burst, fault, live.result, row, rig.named_settings, len(burst.lines))
        shrinker = Shrinker(rig, failure, lambda: self._keep(self.failures), self._emit)
        self._shrinkers.insert(0, shrinker)
        self._keep(self.failures)
        self._emit(Found(fault.finding))
        self._spend(shrinker.reduce)
        asks = failure.burst.asks
        if not (failure.stands_alone and asks[0].features) or len(self.failures) == _MOST_FAILURES:
            raise _Ended
        self._shrinkers.append(self._shrinkers.pop(0))
        self._known.report(failure.fault.finding, traits(failure.fault, asks, ()))
        self._keep(self.failures)
        if rig.session.ruined or rig.starts_cheaply:
            rig.start(row)
        self._emit(Step(rig.scope, "exploring further"))

    def _spend(self, step: Callable[[float], None]) -> None:
        """Take a step of shrinking, out of the time that all failures share."""
        began = time.monotonic()
        step(self._shrink_s)
        self._shrink_s -= time.monotonic() - began
        self._keep(self.failures)

    def _untried(self, name: str, why: str) -> Finding:
        found = self._rig.scope.finding(
            "settings", Verdict.NOT_APPLICABLE, f"{name}: {why}", part=name
        )
        return replace(found, area="engine settings")

    def _left(self) -> float:
        return self._deadline - time.monotonic()
