"""Runs a case through a prefill/decode pair, and then on one server alone for comparison."""

import random
from typing import Any

from msgspec.structs import asdict, replace

from servegate._checks.handoff import Handoff, PairEvidence
from servegate._checks.outcomes import Unjudged, Wrong
from servegate._checks.parrot_driver import ParrotDriver
from servegate._checks.parrot_prompts import CannotScript
from servegate._checks.rules.kv import kv_answer
from servegate._models.model import model_of
from servegate._plan.cases import Case
from servegate._plan.servers import Pair
from servegate._records.events import Emit, Progress, Step, silent
from servegate._records.exchange import Record, Watch
from servegate._records.finding import Finding, Scope
from servegate._records.request import Request
from servegate._records.run import CaseResult
from servegate._run.pair.handoff import ask_alone, hand_off, read_counters, transfer_since
from servegate._run.pair.judge import judge_pair
from servegate._run.pair.servers import LivePair
from servegate._servers.launch.precision import started_in_float32
from servegate._servers.live import LiveServer
from servegate._servers.release_launch import is_before
from servegate._traffic.client.client import Client
from servegate._traffic.client.tokenize import token_counter
from servegate._traffic.load.summary import summarise
from servegate._traffic.workloads.build import CaseWorkload, build_workload

_RIVALS = 5


def run_prefill_decode(
    scope: Scope,
    live: LiveServer,
    case: Case,
    record: Record,
    *,
    salt: int,
    watch: Watch | None = None,
    emit: Emit = silent,
) -> tuple[CaseResult, list[Finding]]:
    """The decode requests are the timed ones. One whose prefill failed counts as unsent."""
    pair, watch = live.spec.pair or Pair(), watch or live.watch
    model = model_of(live.spec)
    decoder = Client(live.target, record=record, watch=watch)
    prefill, front = None, decoder
    if pair.router:
        front = Client(replace(live.target, url=pair.router), record=record, watch=watch)
    elif live.prefill:
        prefill = Client(live.prefill.target, record=record, watch=watch)
    sees_decoder = prefill is not None or pair.decode.url is not None
    workload = build_workload(
        case,
        salt=salt,
        count_tokens=token_counter(decoder, live.spec.tokenizer),
        allow_empty=model.built_as == "miniature",
        emit=emit,
    )
    named: dict[str, Any] = {
        "name": case.name,
        "server": scope.server or "",
        "release": scope.release,
    }
    width = case.concurrency or case.requests
    handoffs = [Handoff() for _ in range(case.requests)]
    # A wave at a time, because the prefill server holds its blocks only for a while.
    waves = [range(len(handoffs))[at : at + width] for at in range(0, len(handoffs), width)]

    scripts = [_script(salt, index) for index in range(case.requests) if model.is_exact]
    try:
        requests = _scripted(decoder, live, workload, scripts) or [
            _distinct(workload, index) for index in range(case.requests)
        ]
    except CannotScript as problem:
        message = f"the parrot cannot be given a script on one server alone: {problem.detail}"
        ours = model.built_as == "parrot" and not (live.spec.model or live.spec.chat_template)
        outcome = Wrong("script", message, problem.reply) if ours else Unjudged(message)
        unsent = CaseResult(**named, planned=case.requests, unsent=case.requests)
        return unsent, [kv_answer.finding(scope, outcome)]

    emit(Step(scope, "sending through prefill and decode"))
    logged, before = _logs(live), read_counters(decoder)
    for wave in waves:
        if not watch():
            hand_off(prefill, front, [requests[i] for i in wave], [handoffs[i] for i in wave])
            emit(Progress(wave.stop, len(handoffs)))
    transfer = transfer_since(decoder, before, handoffs)

    emit(Step(scope, "asking one server alone"))
    for wave in waves:
        if not watch():
            some = [requests[index] for index in wave]
            # A router would hand these off too, but one at a time they cannot be crossed.
            ask_alone(decoder, some, [handoffs[i] for i in wave], width if sees_decoder else 1)

    pairing = live.target.engine.pairing
    first = pairing.counted_since if pairing else "0"
    halves = [*live.halves.values()] if isinstance(live, LivePair) else []
    evidence = PairEvidence(
        handoffs=handoffs,
        transfer=transfer,
        logs={role: text.removeprefix(logged[role]) for role, text in _logs(live).items()},
        routed=prefill is None,
        sees_decoder=sees_decoder,
        uncounted=f"vLLM counts transfers from release {first}"
        if is_before(live.release, first)
        else None,
        scripts=scripts,
        precision="float32" if halves and all(map(started_in_float32, halves)) else None,
        min_blocks=pair.min_remote_blocks,
        stopped=watch(),
    )
    result = CaseResult(
        **asdict(summarise([h.decode for h in handoffs if h.decode], len(handoffs), case.targets)),
        **named,
        fingerprint=live.fingerprint(workload.fingerprint | {"routed": prefill is None}),
        prompt_lengths=workload.prompt_lengths and "approximate",
        timing_trusted=not any(h.decode.throttled for h in handoffs if h.decode),
    )
    return result, judge_pair(scope, evidence)


def _script(salt: int, index: int) -> str:
    numbers = random.Random(f"{salt}/{index}").sample(range(100, 1000), 6)
    return " ".join(map(str, [index + 1, *numbers]))


def _scripted(
    alone: Client, live: LiveServer, workload: CaseWorkload, scripts: list[str]
) -> list[Request]:
    """Each of the case's prompts, and then a script. The parrot reads that from its KV cache."""
    if not scripts:
        return []
    parrot = ParrotDriver.connect(live.spec, alone)
    return [
        parrot.say(script, like=replace(workload.request(index), ignore_eos=False)).request
        for index, script in enumerate(scripts)
    ]


def _distinct(workload: CaseWorkload, index: int) -> Request:
    """Models answer random words much alike, so each generated prompt asks for its own number."""
    request = replace(workload.request(index), top_logprobs=_RIVALS)
    if workload.rows:
        return request
    # The first digit differs between neighbours, so that their answers part at once.
    number = f"{index % 9 + 1}{random.Random(f'{workload.salt}/{index}').randrange(1000):03}"
    *earlier, last = request.messages
    ask = f"\n\nRepeat this number: {number}"
    *opening, end = last.parts
    parts = (*opening, end + ask) if isinstance(end, str) else (*last.parts, ask)
    return replace(request, messages=(*earlier, replace(last, parts=parts)))


def _logs(live: LiveServer) -> dict[str, str]:
    halves = live.halves if isinstance(live, LivePair) and live.managed else {}
    return {role: half.log_text() for role, half in halves.items()}
