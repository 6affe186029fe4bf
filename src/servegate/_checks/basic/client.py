from servegate._checks.define import rule
from servegate._checks.outcomes import Undecided
from servegate._traffic.load.outcome import LoadOutcome


@rule(area="serving")
def client(outcome: LoadOutcome) -> str:
    """The client kept up, so that the timings describe the server."""
    measured = outcome.measured
    flight = f"{measured.mean_concurrency or 0:g} in flight on average"
    flight += f" and {measured.peak_concurrency} at most"
    if outcome.doubts:
        raise Undecided(
            f"the client was the bottleneck, so the timings are not the server's: "
            f"{'; '.join(outcome.doubts)} ({flight}). Add workers or cores, or lower the load"
        )
    paced = measured.lag_ms and any(stage.rate for stage in outcome.stages)
    lag = f", sent {measured.lag_ms.p99:.1f} ms late at p99" if paced and measured.lag_ms else ""
    return f"the client kept up: {flight}{lag}"
