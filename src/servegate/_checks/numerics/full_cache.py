from collections.abc import Iterator

from servegate._checks.define import Said, check
from servegate._checks.numerics._overflow import overflow
from servegate._checks.outcomes import Wrong
from servegate._checks.probe import Probe


@check(group="numerics", needs={"parrot", "managed"}, late=True)
def full_cache(server: Probe) -> Iterator[Said]:
    """Answers stay exact when the KV cache overflows: after a preemption, and after an eviction."""
    full = overflow(server)
    preempted = f"{full.preemptions:.0f} preemption{'s' * (full.preemptions != 1)}"
    exact = True
    try:
        for one, reply in full.answers:
            one.insist(reply, "crowded", f"in a full KV cache, with {preempted}")
    except Wrong as wrong:
        # A fault of eviction can spoil these too. The next answer tells it from others.
        yield wrong
        exact = False
    again = server.ask(full.early.request)
    full.early.insist(again, "evicted", "after its cached prompt was evicted")
    if exact:
        yield f"{len(full.answers)} answers exact with {preempted}, and so is an evicted prompt"
