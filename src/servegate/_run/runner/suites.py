"""Asks a suite's questions as one closed load, and grades the replies."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from msgspec.structs import replace

from servegate._apis.apis import encode
from servegate._checks.load import judge_load
from servegate._plan.cases import Case
from servegate._records.events import Emit, Note, Step, silent
from servegate._records.exchange import Exchange, Record, Watch
from servegate._records.finding import BROKEN, Finding, Scope, Verdict
from servegate._records.run import CaseResult
from servegate._run.results.grades import with_grades
from servegate._run.results.merge import remeasured
from servegate._servers.live import LiveServer
from servegate._traffic.load.send import run_load
from servegate._traffic.workloads.suites.load import LoadedSuite

if TYPE_CHECKING:
    from servegate._compare.schema import Baseline

# These would count the pause between an interrupted run and its resumption as time spent serving.
_OVER_TIME = ("duration_s", "requests_per_s", "output_tokens_per_s", "mean_concurrency")


@dataclass(frozen=True)
class SuiteOutcome:
    """An interruption is returned, for the caller to raise once it has the result."""

    result: CaseResult
    findings: list[Finding]
    interrupt: KeyboardInterrupt | None = None


def run_suite(
    scope: Scope,
    suite: LoadedSuite,
    live: LiveServer,
    record: Record,
    *,
    watch: Watch | None = None,
    emit: Emit = silent,
    part: tuple[int, int] = (0, 1),
    start_at: float | None = None,
    earlier: Sequence[Exchange] = (),
    baseline: "Baseline | None" = None,
) -> SuiteOutcome:
    """`earlier` holds replies to this same suite, which are kept and not asked for again."""
    exchanges: list[Exchange] = []

    def keep(exchange: Exchange, body: bytes) -> None:
        record(exchange, body)
        exchanges.append(exchange)

    answered = {exchange.item: exchange for exchange in earlier if exchange.ok}
    for index, question in enumerate(suite.questions):
        if reply := answered.get(question.id):
            sent = encode(suite.request(index), live.target.model, live.target.engine.dialect)
            keep(reply, sent.body)
    resumed = len(exchanges)
    rest = replace(suite, questions=[q for q in suite.questions if q.id not in answered])

    if rest.questions:
        case = _as_case(rest)
        outcome = run_load(
            live.target, rest, case, keep, watch=watch, emit=emit, part=part, start_at=start_at
        )
        result, interrupt = outcome.result(scope), outcome.interrupt
        findings = judge_load(scope, case, outcome)
    else:
        result = CaseResult(
            name=suite.spec.title, server=str(scope.server), release=scope.release, planned=0
        )
        message = f"all {resumed} replies come from the earlier run"
        findings, interrupt = [scope.finding("completion", Verdict.PASS, message)], None
    if resumed:
        whole = remeasured(result, exchanges, resumed + result.planned)
        result = replace(whole, **{name: getattr(result, name) for name in _OVER_TIME})
        if any(exchange.throttled for exchange in exchanges):
            result = replace(result, timing_trusted=False)

    result = with_grades(result, suite, exchanges)
    unparsed = {item.request_id for item in result.items if item.answer is None}
    if cut := sum(e.id in unparsed and e.finish_reason == "length" for e in exchanges):
        advice = f"reached max_tokens ({suite.max_tokens}) before giving an answer"
        emit(Note(f"{scope.label}: {cut} of {len(result.items)} replies {advice}"))
    if (
        baseline
        and not interrupt
        and part[1] == 1
        and _lost_narrowly(baseline, result, suite, live)
    ):
        emit(Step(scope, "asking again, to confirm a narrow loss"))
        return _ask_again(SuiteOutcome(result, findings), suite, live, record, watch, emit)
    return SuiteOutcome(result, findings, interrupt)


def _as_case(suite: LoadedSuite) -> Case:
    spec, count = suite.spec, len(suite.questions)
    return Case(name=spec.title, requests=count, concurrency=spec.concurrency, workers=spec.workers)


def _lost_narrowly(
    baseline: "Baseline", result: CaseResult, suite: LoadedSuite, live: LiveServer
) -> bool:
    from servegate._compare.second_sample import flipped, is_narrow

    server = baseline.accepted(result.server, result.release)
    old = server.cases.get(result.name) if server else None
    if old is None or len(result.items) < len(suite.questions):
        return False
    lost, gained = flipped(old, [item.id for item in result.items if item.correct])
    same = old.fingerprint.hash == live.fingerprint(suite.fingerprint).hash
    return same and is_narrow(len(lost), len(gained))


def _ask_again(
    first: SuiteOutcome,
    suite: LoadedSuite,
    live: LiveServer,
    record: Record,
    watch: Watch | None,
    emit: Emit,
) -> SuiteOutcome:
    """The replies are saved as probes, so that the suite's score and timings stay the first's."""
    exchanges: list[Exchange] = []

    def keep(exchange: Exchange, body: bytes) -> None:
        record(replace(exchange, phase="probe"), body)
        exchanges.append(exchange)

    case = _as_case(suite)
    outcome = run_load(live.target, suite, case, keep, watch=watch, emit=emit)
    items = with_grades(first.result, suite, exchanges).items
    if len(items) < len(suite.questions):
        # With no second sample, the first stands.
        broken = [f for f in judge_load(first.result.scope, case, outcome) if f.verdict in BROKEN]
        return SuiteOutcome(first.result, first.findings + broken, outcome.interrupt)
    result = replace(first.result, right_again=[item.id for item in items if item.correct])
    return SuiteOutcome(result, first.findings, outcome.interrupt)
