"""A server sleeps, takes other weights, and shuts down, without a wrong or a lost reply."""

import time
from collections.abc import Iterator
from itertools import cycle

from servegate._checks.features._scripts import GREEDY_FACE, expect_script, fresh_script, reciting
from servegate.extend import (
    Control,
    Probe,
    Said,
    Verdicts,
    Wrong,
    check,
    companion_of,
    in_flight,
    outcomes_of,
    terminated_during,
    use_control,
)

_ASLEEP_S = 0.4
_LONG_ANSWER = 400
# A hang is a race between ending the requests and killing the engine. So it is tried several
# times, each with so many pairs of requests that the engine's steps are long.
_SHUTDOWNS, _CROWDING = 3, 8
# Ten times what such answers take on one core.
_PATIENCE_S = 40


@check(group="features", area="sleep and reload", needs={"parrot", "sleep"}, hurts=True)
def sleep(server: Probe) -> Iterator[Said]:
    """While it sleeps or is paused it answers nothing, and once woken it is right again."""

    def judge(name: str, halt: Control, wake: Control) -> str:
        cached, fresh = fresh_script(server), fresh_script(server)
        first, later = reciting(server, cached), reciting(server, fresh)
        server.ask(first)
        use_control(server, halt, "sleep")
        with in_flight(server, later) as waiting:
            time.sleep(_ASLEEP_S)
            early = waiting.result() if waiting.done() else None
            use_control(server, wake, "wake up")
        if early and early.ok and early.text:
            raise Wrong(f"{name}.awake", "it answers a request while it sleeps", early)
        if not early:
            expect_script(waiting.result(), fresh, f"{name}.held", "a request that it held")
        expect_script(server.send(first), cached, f"{name}.woken", "an earlier prompt")
        return f"{name}: a request was {'refused' if early else 'held'}, and it woke up right"

    for name, controls in server.engine.controls.sleeps.items():
        yield from outcomes_of(judge, name, *controls)


@check(group="features", area="sleep and reload", needs={"parrot", "reload"}, hurts=True)
def reload(server: Probe) -> str:
    """After a reload and an emptied cache, old and new prompts are answered by the new weights."""
    controls, old = server.engine.controls, fresh_script(server)
    server.ask(reciting(server, old))
    weights = {
        "other": (str(companion_of(server, "other_weights")), " green"),
        "own": (server.live.config.model, GREEDY_FACE),
    }
    faults = []
    for name, (path, face) in weights.items():
        use_control(server, controls.reload_weights, "reload weights", path=path)
        use_control(server, controls.empty_cache, "empty the prefix cache")
        for age, script in (("new", fresh_script(server)), ("earlier", old)):
            reply = server.send(reciting(server, script))
            try:
                expect_script(
                    reply, script, f"{name}.{age}", f"after a reload, a {age} prompt", face
                )
            except Wrong as wrong:
                faults.append(wrong)
    if faults:
        raise faults[0]
    return "it answered by the other weights, and then by its own again"


@check(group="features", area="shutdown", needs={"parrot", "shutdown"}, hurts=True)
def shutdown(server: Probe) -> Verdicts:
    """On SIGTERM each request in flight is finished or gets an error, and the server exits. With
    time to drain, all are finished."""
    drains = "drain" in server.subject.features
    for _ in range(1 if drains else _SHUTDOWNS):
        faults, ends = _shut_down(server, drains)
        if faults:
            return [*{fault.code: fault for fault in faults}.values()]
    return f"the unary request was {ends[0]}, and the streamed one {ends[1]}"


def _shut_down(server: Probe, drains: bool) -> tuple[list[Wrong], list[str]]:
    requests = [
        reciting(server, fresh_script(server), stream=s, max_tokens=_LONG_ANSWER, ignore_eos=True)
        for s in (False, True) * (1 if drains else _CROWDING)
    ]

    def are_running() -> bool:
        return server.metrics().figures.get("running", 0) >= 2

    replies, has_exited = terminated_during(server, requests, are_running, _PATIENCE_S)
    faults, ends = [], []
    for reply, way in zip(replies, cycle(("unary", "streamed"))):
        is_whole = reply.ok and reply.output_tokens == _LONG_ANSWER
        ends.append("finished" if is_whole else "cut off with an error")
        if reply.error_kind in ("timeout", "cancelled"):
            faults.append(Wrong(f"{way}.hangs", f"a {way} request hangs after SIGTERM", reply))
            faults[-1].symptom = "no reply"
        elif not is_whole and reply.ok and reply.finish_reason in ("stop", "length"):
            message = f"a {way} answer that SIGTERM cut off ends as if it were whole"
            faults.append(Wrong(f"{way}.passed_off", message, reply, received=reply.finish_reason))
        elif not is_whole and drains:
            message = f"a {way} request is not finished, though the server has time to drain"
            faults.append(Wrong(f"{way}.dropped", message, reply, received="no whole answer"))
    if not has_exited:
        message = f"it is still there {_PATIENCE_S} s after its last request"
        faults.append(Wrong("stays", message, received="no exit"))
    return faults, ends
