"""The engine's named settings took effect."""

import re
from collections.abc import Callable, Mapping
from string import ascii_lowercase

from servegate.extend import (
    Growth,
    NotSupported,
    Probe,
    Request,
    Scrape,
    Signature,
    Subject,
    Unjudged,
    Untestable,
    check,
    shorten,
)

_REFRAIN = " one two three four five six seven"
_TRIES = 3


def _with_proofs(subject: Subject) -> list[str]:
    return [one.name for one in subject.switched_on if one.proof]


@check(group="basic", area="engine settings", needs={"text"}, each=_with_proofs)
def settings(server: Probe) -> str:
    """Each named setting took effect, by the server's counters, a page or its log."""
    proof = next(one.proof for one in server.engine.settings if one.name == server.part)
    assert proof
    if isinstance(proof, Growth):
        return _by_counter(server, proof)
    if isinstance(proof, Signature):
        if found := re.search(proof.pattern, server.get(proof.path).text):
            return f"it took effect: {proof.path} has {found[0]}"
        raise Unjudged(f"nothing shows that it took effect: {proof.path} lacks {proof.pattern}")
    if found := re.search(proof, server.log()):
        return f'it took effect: the log says "{shorten(found[0], 100)}"'
    raise Unjudged(f"nothing shows that it took effect: no line of the log matches {proof}")


def _by_counter(server: Probe, proof: Growth) -> str:
    # Whether requests meet in one step is up to the engine, so a counter may miss once.
    for _ in range(_TRIES):
        shown, seen = _growth(server, proof)
        if shown:
            return f"it took effect: {seen}"
    raise Unjudged(f"nothing shows that it took effect, in {_TRIES} tries: {seen}")


def _growth(server: Probe, proof: Growth) -> tuple[bool, str]:
    before = server.metrics()
    if before.metrics is None:
        raise NotSupported(before.problem)
    words, waves = _TRAFFIC[proof.traffic](server)
    replies = [reply for wave in waves for reply in server.ask_together(wave, words)]

    def shows(now: Scrape) -> bool:
        # A counter that stands still says nothing until the figures have caught up.
        caught_up = now.growth(before).get("prompt_tokens", 0) > 0
        return caught_up and proof.at_least <= now.grown(before, proof.counter) <= proof.at_most

    after = server.metrics(shows)
    seen = f"over {words}, {proof.counter} grew by {after.grown(before, proof.counter):,.0f}"
    if not shows(after) and len(waves[0]) > 1 and any(reply.throttled for reply in replies):
        raise Untestable(f"{seen}, but the server would not take them all at once")
    return shows(after), seen


def _fresh(server: Probe, prompt_tokens: int, budget: int) -> Request:
    letters = "".join(f" {c}" for c in server.random.choices(ascii_lowercase, k=prompt_tokens))
    return _asking(server, letters, budget)


def _asking(server: Probe, text: str, budget: int) -> Request:
    return server.request(text, max_tokens=budget, ignore_eos=True, allow_empty=True)


# Each gives its description, and waves of requests that go together. `Growth` states their sizes.
_TRAFFIC: Mapping[str, Callable[[Probe], tuple[str, list[list[Request]]]]] = {
    "prompt": lambda server: ("a prompt of 600 tokens", [[_fresh(server, 600, 1)]]),
    "twice": lambda server: ("one prompt of 600 tokens, twice", [[_fresh(server, 600, 1)]] * 2),
    "crowd": lambda server: ("8 requests at once", [[_fresh(server, 400, 120) for _ in range(8)]]),
    "refrain": lambda server: ("48 tokens of a refrain", [[_asking(server, _REFRAIN * 64, 48)]]),
}
