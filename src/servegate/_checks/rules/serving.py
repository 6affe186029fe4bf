"""The rules that judge every load."""

from collections.abc import Iterator

from servegate._checks.define import Said, rule
from servegate._checks.outcomes import Outcome, Undecided, Unjudged, Wrong, failure_code
from servegate._plan.cases import Case, Sweep
from servegate._records.exchange import BUSY
from servegate._system.text import shorten
from servegate._traffic.load.outcome import Failure, LoadOutcome


def was_shed(failure: Failure) -> bool:
    """Whether these got HTTP 429 or 503 in a case that measures that, and were not sent again."""
    return failure.first.error_kind == "http" and failure.first.status in BUSY


@rule(area="serving")
def completion(case: Case, outcome: LoadOutcome) -> Iterator[Said]:
    """Exactly the planned requests succeeded, within the case's `allowed_error_rate`."""
    measured = outcome.measured
    total = measured.planned + outcome.warmup
    cut_short = outcome.interrupt is not None
    theirs, ours, shed = list[Failure](), list[Failure](), list[Failure]()
    for failure in outcome.failures:
        if failure.first.error_kind == "client":
            ours.append(failure)
        elif was_shed(failure) and (case.sweep or not measured.succeeded):
            shed.append(failure)
        elif not (cut_short and failure.first.error_kind == "cancelled"):
            theirs.append(failure)
    failed = sum(failure.count for failure in theirs)
    died = bool(outcome.stopped and not cut_short and (measured.unsent or theirs))
    allowed = measured.succeeded and not died and failed <= case.allowed_error_rate * total + 1e-9
    unsent = f"; {measured.unsent:,} were not sent" if measured.unsent else ""

    def words(failure: Failure, more: str) -> str:
        warming = f" ({failure.warmup:,} in warm-up)" if failure.warmup else ""
        how = " in other ways, such as" if failure.mixed else ""
        size = total if failure.warmup else measured.planned
        error = shorten(failure.first.error or "", 600)
        return f"{failure.count:,} of {size:,} requests failed{warming}{how}: {error}{more}"

    def wrong(failure: Failure, more: str) -> Wrong:
        first, error = failure.first, failure.first.error or ""
        found = Wrong(failure_code(first), words(failure, more), first)
        found.received = first.text or first.reasoning or (error if len(error) > 600 else None)
        found.share = failure.count, max(total, failure.count)
        return found

    for failure in ours:
        yield wrong(failure, "; this machine is at fault: raise `ulimit -n`, or send fewer at once")
    for failure in shed:
        if measured.succeeded:
            yield Outcome(words(failure, "; in a sweep, those miss the targets"), failure.first)
        else:
            yield Unjudged(words(failure, "; none was answered, so none was judged"), failure.first)
    if theirs and not allowed:
        limit = case.allowed_error_rate
        beyond = f"; {failed / total:.1%} failed and {limit:.1%} may" if limit and not died else ""
        if beyond and any(map(was_shed, theirs)):
            beyond += "; HTTP 429 and 503 are waited out only where no errors are allowed"
        for number, failure in enumerate(theirs):
            yield wrong(failure, "" if number else beyond + unsent)
    elif died:
        message = f"{measured.unsent:,} of {measured.planned:,} requests were not sent"
        yield Wrong("not_sent", f"{message}: {outcome.stopped}")
    elif measured.succeeded < measured.planned and (cut_short or measured.unsent):
        yield Unjudged(f"interrupted after {measured.succeeded:,} of {measured.planned:,} requests")
    elif not measured.planned:
        yield Unjudged("no request was sent, so none was judged")
    elif theirs:
        share = f"{failed / total:.1%} in all, within the allowed {case.allowed_error_rate:.1%}"
        for failure in theirs:
            yield Outcome(words(failure, f"; {share}"), failure.first)
    elif not (ours or shed):
        yield f"{measured.succeeded:,} of {measured.planned:,} requests completed"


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
