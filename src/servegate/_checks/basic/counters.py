from servegate._checks.counting import SentCase, spent_in
from servegate._checks.define import case_check
from servegate._checks.outcomes import NotSupported, Unjudged, Untestable, Wrong
from servegate._checks.probe import Probe
from servegate._records.exchange import BUSY


# What a refusal, a hang-up or an embedding adds to the counters differs between engines.
@case_check(group="basic", area="metrics", applies_to=lambda case: not case.recorded)
def counters(server: Probe, sent: SentCase) -> str:
    """Over each case, the server's token counters grow by exactly the client's totals."""
    engine, spec, counted = server.engine, server.spec, sent.counted
    if not engine.counters:
        raise NotSupported(f"the engine '{engine.name}' has no known token counters")
    if counted.after.status in BUSY:
        raise Unjudged(f"not judged, since {counted.after.problem} for too long")
    if counted.before.metrics is None:
        raise NotSupported(counted.before.problem)
    if sent.outcome.failures or not sent.outcome.sample:
        raise Untestable("some requests failed, and their tokens are unknown")
    if spent_in(sent.outcome) is None:
        raise NotSupported("the replies have no usage to compare with")
    example = sent.outcome.sample[0]
    if problem := counted.after.problem:
        message = f"after the case, {problem}"
        raise Wrong("unreadable", message, example, expected="counters", received=problem)
    rows = [
        (name, counted.grew[role], counted.owed[role])
        for role, name in engine.counters.items()
        if role in counted.owed and role in counted.grew
    ]
    if not rows:
        raise NotSupported("/metrics has no token counters")
    figures = "; ".join(f"{name} grew by {grew:.0f} for our {owed}" for name, grew, owed in rows)
    if all(grew == owed for _, grew, owed in rows):
        return figures
    if spec.replicas > 1:
        raise Untestable(f"/metrics shows one of {spec.replicas} replicas: {figures}")
    for name, grew, owed in rows:
        if grew < owed or (grew > owed and spec.managed and not spec.backends):
            message = f"{name} grew by {grew:.0f}, but the replies' usage adds up to {owed}"
            if not (spec.managed or spec.backends):
                message += ". If the URL leads to several replicas, declare `replicas` in the plan"
                message += ", or name them in `backends`"
            code = "too_few" if grew < owed else "too_many"
            wrong = Wrong(code, message, example, expected=str(owed), received=f"{grew:.0f}")
            if grew > owed and example.choices:
                wrong.message += ". Does usage count only one of a request's choices?"
                wrong.symptom = "too many, with several choices"
            raise wrong
    return f"the server has other traffic too: {figures}"
