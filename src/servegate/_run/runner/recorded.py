"""Sends a case of recorded traffic, and keeps what its replies will be compared by."""

from collections.abc import Callable

from servegate._apis.bodies import fields_in
from servegate._apis.table import endpoint_named
from servegate._checks.recorded import RecordedJudge, is_excused
from servegate._models.model import model_of
from servegate._plan.cases import Case
from servegate._records.errors import UsageError
from servegate._records.events import Note, Step
from servegate._records.exchange import Exchange, Record, Watch
from servegate._records.finding import Finding, Scope
from servegate._records.replies import Replies
from servegate._records.run import CaseResult, Fingerprint
from servegate._run.results.reply_log import ReplyLog
from servegate._run.runner.lifecycle import OpenRun
from servegate._run.runner.replies import is_base
from servegate._servers.live import LiveServer
from servegate._system.text import shorten
from servegate._traffic.client.client import Client
from servegate._traffic.load.outcome import LoadOutcome
from servegate._traffic.load.send import run_load
from servegate._traffic.workloads.recorded import RecordedWorkload, recording_of


def send_recorded(
    run: OpenRun, scope: Scope, live: LiveServer, case: Case, record: Record, watch: Watch
) -> tuple[CaseResult, list[Finding], KeyboardInterrupt | None, LoadOutcome]:
    """An interruption is returned, for the caller to raise once it has kept the result."""
    assert case.recorded is not None
    recording = recording_of(case.recorded, case.recorded_fields)
    if len(recording) != case.planned:
        raise UsageError(f"{case.recorded} has changed since the run began")
    model = model_of(live.spec)
    ours = live.spec.model or (model.is_exact and live.managed)
    workload = RecordedWorkload(
        recording, live.target.model if ours and not case.keep_model else None
    )
    if len(recording.apis) > 1 or "chat" not in recording.apis:
        counts = ", ".join(
            f"{n:,} to {endpoint_named(api).path}" for api, n in recording.apis.items()
        )
        run.emit(Note(f"{case.name} sends {counts}"))
    fingerprint = live.fingerprint(workload.fingerprint(case))
    judge = RecordedJudge(
        may_be_silent=model.is_exact or model.built_as == "miniature", as_base=is_base(run)
    )
    log = ReplyLog(case, _earlier(run, scope, fingerprint), as_base=is_base(run))

    def judged(reply: Exchange, body: bytes) -> None:
        record(reply, body)
        assert reply.index is not None
        line = recording.line(reply.index)
        judge.add(line, reply)
        log.add(reply, body, line.number, repeat=recording.is_repeat(reply.index))

    run.emit(Step(scope, "sending"))
    outcome = run_load(
        live.target,
        workload,
        case,
        judged,
        watch=watch,
        emit=run.emit,
        part=run.options.part,
        start_at=run.options.start_at,
        excused=is_excused,
    )
    if not outcome.stopped:
        try:
            log.ask_again(Client(live.target, record=record, watch=watch))
        except KeyboardInterrupt as interrupt:
            outcome.interrupt = interrupt
    result = outcome.result(scope, fingerprint=fingerprint, replies=log.replies())
    findings = judge.findings(scope, case, outcome, _adviser(live, workload))
    return result, findings, outcome.interrupt, outcome


def _earlier(run: OpenRun, scope: Scope, fingerprint: Fingerprint) -> Replies | None:
    """The replies that these will be compared with."""
    base: Replies | None = run.earlier.get(scope.case or "")
    if base:
        return base
    server = run.baseline and run.baseline.accepted(scope.server or "", scope.release)
    accepted = server.cases.get(scope.case or "") if server else None
    return accepted.replies if accepted and accepted.fingerprint == fingerprint else None


def _adviser(live: LiveServer, workload: RecordedWorkload) -> Callable[[Exchange], str]:
    def advice(refusal: Exchange) -> str:
        if limit := live.our_limit(refusal.error or ""):
            return f". {limit}"
        body = workload.request(refusal.index or 0).body
        asked = fields_in(refusal.content_type, body).get("model")
        if asked == live.target.model or "model" not in (refusal.error or "").lower():
            return ""
        named = f"the model {shorten(str(asked), 80)!r}" if asked else "no model"
        return f". It names {named}; `--model {live.target.model}` would put that in each line"

    return advice
