"""No generated request breaks the server, and every reply has the API's types."""

from servegate.extend import (
    Outcome,
    Probe,
    Unjudged,
    Variation,
    Verdicts,
    Wrong,
    check,
    failure_of,
    generated_replies,
    outcome_of,
)

# So many failures that do not repeat are only counted. A merge must not hang on one race.
_BY_CHANCE = 3


@check(group="generated", needs={"scenes"}, late=True)
def generated_errors(server: Probe) -> Verdicts:
    """No request that the server's schema suggests gets HTTP 5xx, hangs or kills the server."""
    sent = generated_replies(server)

    def faults(one: Variation) -> list[str]:
        failure = failure_of(sent.replies[one])
        return [failure] if failure else []

    found: list[Outcome] = [
        wrong
        for one, (symptom,) in sent.steady(faults)
        for wrong in sent.wrong(
            one,
            "a request is neither answered nor refused",
            symptom=symptom,
            expected="an answer, or HTTP 4xx",
            received=outcome_of(sent.replies[one]),
        )
    ]
    for cause in dict.fromkeys(sent.deaths_under_load):
        message = "the server died among generated requests, and none of them kills it alone"
        found.append(Wrong("died_under_load", message, received=cause))
    if len(chance := list(sent.failed_once.values())) > _BY_CHANCE:
        message = f"{len(chance)} requests failed, and were answered or refused when sent again"
        found.append(Wrong("sometimes", message, received=outcome_of(chance[0])))
    if sent.given_up:
        found.append(Unjudged(f"not all generated requests were sent, since {sent.given_up}"))
    routes, fields = sent.reach()
    known = ", ".join(sent.left_out)
    left_out = known and f". Known to kill this release, and sent only with --seconds: {known}"
    steadily = f" every time, and {len(chance)} did once" if chance else ""
    return found or (
        f"none of {len(sent.judged):,} requests failed{steadily}, on {routes.reached} of "
        f"{routes.of} routes and {fields.reached} of their {fields.of} fields{left_out}"
    )


@check(group="generated", needs={"scenes"}, late=True)
def generated_types(server: Probe) -> Verdicts:
    """Whatever was asked, a reply has the fields that its API requires, each of the right type."""
    sent = generated_replies(server)
    found = [
        wrong
        for one, misfits in sent.steady(lambda one: sent.misfits.get(one, ()))
        for wrong in sent.wrong(
            one,
            "a reply does not fit the API's types",
            symptom=", ".join(misfits[:3]),
            expected="the published types",
            received=", ".join(misfits),
        )
    ]
    return found or f"{len(sent.misfits.keys() & sent.judged):,} replies fit their API's types"
