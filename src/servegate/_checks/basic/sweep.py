from servegate._checks.define import rule
from servegate._checks.outcomes import Unjudged, Wrong
from servegate._plan.cases import Sweep
from servegate._traffic.load.outcome import LoadOutcome


@rule(area="limits")
def sweep(search: Sweep, outcome: LoadOutcome) -> str:
    """Some rate of a sweep meets the latency targets, or its burst shows a saturation rate."""
    if search.saturation:
        if outcome.highest_rate is None:
            raise Unjudged(
                "the burst showed no saturation rate: the server kept up with it, or answered "
                "too little in time. Make the burst larger, or its timeout longer"
            )
        rates = ", ".join(f"{stage.rate:g}" for stage in outcome.stages)
        return f"the burst was worked off at {outcome.highest_rate:g}/s; the stages had {rates}/s"
    within = f"{search.attainment:.0%} of requests met the targets"
    rate = outcome.highest_rate
    if rate is None:
        raise Wrong("too_slow", f"fewer than {within} at the lowest rate, {search.min_rate:g}/s")
    missed = [stage.rate for stage in outcome.stages if stage.rate and stage.rate > rate]
    above = f"and not at {min(missed):g}/s" if missed else "the highest rate that was tried"
    return f"{within} at {rate:g}/s, {above}"
