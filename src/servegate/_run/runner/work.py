"""Sends one piece of work to a live server: a case, a case through a pair, or a suite."""

from dataclasses import dataclass

from msgspec.structs import replace

from servegate._checks.load import judge_load
from servegate._checks.rules.answers import CaseAnswers, exact_answers
from servegate._checks.rules.expect import Expectations, expect
from servegate._models.model import model_of
from servegate._plan.cases import Case, Suite
from servegate._records.events import Emit, Note, Step, silent
from servegate._records.exchange import Record, Watch
from servegate._records.finding import Finding, Scope
from servegate._records.request import Workload
from servegate._records.run import CaseResult
from servegate._run.runner.lifecycle import OpenRun
from servegate._servers.live import LiveServer
from servegate._traffic.client.client import Client
from servegate._traffic.client.tokenize import token_counter
from servegate._traffic.load.outcome import LoadOutcome
from servegate._traffic.load.send import run_load
from servegate._traffic.workloads.build import build_workload
from servegate._traffic.workloads.sessions import SessionWorkload


@dataclass(frozen=True)
class Sent:
    """An interruption is returned, for the caller to raise once it has kept the result."""

    result: CaseResult
    findings: list[Finding]
    interrupt: KeyboardInterrupt | None = None
    # The load of a plain case, for the checks that follow it.
    outcome: LoadOutcome | None = None


def send(
    run: OpenRun,
    scope: Scope,
    live: LiveServer,
    work: Case | Suite,
    record: Record,
    watch: Watch,
    salt: int,
) -> Sent:
    """Send `work` in the way that its kind needs."""
    if isinstance(work, Suite):
        return _send_suite(run, scope, live, work, record, watch)
    seen = Expectations(work)
    sent = _send_any_case(run, scope, live, work, seen.judging(record), watch, salt)
    sent.findings.extend(expect.findings(scope, seen))
    return sent


def _send_any_case(
    run: OpenRun,
    scope: Scope,
    live: LiveServer,
    work: Case,
    record: Record,
    watch: Watch,
    salt: int,
) -> Sent:
    if work.prefill_decode:
        from servegate._run.pair.send import run_prefill_decode

        return Sent(
            *run_prefill_decode(scope, live, work, record, salt=salt, watch=watch, emit=run.emit)
        )
    if work.recorded:
        from servegate._run.runner.recorded import send_recorded

        return Sent(*send_recorded(run, scope, live, work, record, watch))
    part, start_at = run.options.part, run.options.start_at
    return send_case(
        scope,
        live,
        work,
        record,
        salt=salt,
        emit=run.emit,
        watch=watch,
        part=part,
        start_at=start_at,
    )


def send_case(
    scope: Scope,
    live: LiveServer,
    case: Case,
    record: Record,
    *,
    salt: int,
    emit: Emit = silent,
    watch: Watch | None = None,
    part: tuple[int, int] = (0, 1),
    start_at: float | None = None,
) -> Sent:
    """Send a plain case, and judge its load."""
    watch = watch or live.watch
    emit(Step(scope, "sending"))
    engine, model = live.target.engine, model_of(live.spec)
    if case.ignore_eos and case.api != "transcription" and not engine.dialect.ignore_eos:
        emit(Note(f"{engine.name} lacks ignore_eos, so it is left out: answers may stop early"))
    workload = build_workload(
        case,
        salt=salt,
        count_tokens=token_counter(Client(live.target, watch=watch), live.spec.tokenizer),
        allow_empty=not model.is_trained or model.perception == "differ",
        emit=emit,
    )
    requests: Workload = SessionWorkload(workload, case.sessions) if case.sessions else workload
    answers = None
    if model.sense and not case.sessions:
        from servegate._checks.showing.cases import aimed, has_its_answer

        requests, answers = aimed(workload, engine.media, model.sense), CaseAnswers(has_its_answer)
        record = answers.judging(record)
    outcome = run_load(
        live.target, requests, case, record, watch=watch, emit=emit, part=part, start_at=start_at
    )
    result = outcome.result(
        scope,
        fingerprint=live.fingerprint(workload.fingerprint),
        prompt_lengths=workload.prompt_lengths,
    )
    findings = judge_load(scope, case, outcome)
    findings += exact_answers.findings(scope, answers) if answers else ()
    return Sent(result, findings, outcome.interrupt, outcome)


def _send_suite(
    run: OpenRun, scope: Scope, live: LiveServer, spec: Suite, record: Record, watch: Watch
) -> Sent:
    from servegate._run.results.resume import earlier_replies
    from servegate._run.runner.suites import run_suite
    from servegate._system.origin import origin_of

    suite, options = run.suites[spec.title], run.options
    bound = live.fingerprint(suite.fingerprint)
    origin = origin_of(live.result, live.spec.command)
    wanted = replace(run.cases[scope], fingerprint=bound, origin=origin)
    earlier = earlier_replies(options.out, wanted, live.managed, run.emit) if options.resume else []
    run.emit(Step(scope, "asking"))
    outcome = run_suite(
        scope,
        suite,
        live,
        record,
        watch=watch,
        emit=run.emit,
        part=options.part,
        start_at=options.start_at,
        earlier=earlier,
        baseline=run.baseline,
    )
    result = replace(outcome.result, fingerprint=bound, origin=origin)
    return Sent(result, outcome.findings, outcome.interrupt)
