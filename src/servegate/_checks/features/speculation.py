"""Drafts change no answer. The other groups judge stops, logprobs and the dice under them."""

from collections.abc import Iterator

from servegate._checks.features._scripts import expect_script, fresh_script, reciting
from servegate.extend import (
    DIE,
    NotSupported,
    Probe,
    Said,
    Scrape,
    Wrong,
    check,
    outcomes_of,
    parrot_of,
)

_NEEDS = {"parrot", "speculation"}
# After "the old", a lookup of n-grams proposes a word that is right once and then wrong.
_REFRAINS = "".join(f" the old {word} went over it" for word in ("fox", "fox", "dog", "cat", "fox"))


@check(group="features", area="speculation", needs=_NEEDS)
def drafts(server: Probe) -> Iterator[Said]:
    """Drafts that are right and drafts that are wrong leave the text and its count as they are,
    greedy, sampled, and with both in one batch."""

    def judge(name: str, temperatures: list[float]) -> str:
        scripts = [fresh_script(server).replace(DIE, _REFRAINS) for _ in temperatures]
        pairs = zip(scripts, temperatures, strict=True)
        replies = server.send_together([reciting(server, s, temperature=t) for s, t in pairs])
        for reply, script in zip(replies, scripts, strict=True):
            expect_script(reply, script, name, f"a {name} request with drafts")
            count = parrot_of(server).count(script)
            if reply.output_tokens not in (None, count, count + 1):
                message, got = "usage counts other tokens than were said", reply.output_tokens
                raise Wrong(f"{name}.count", message, reply, expected=str(count), received=str(got))
        return f"{name}: the same text and count"

    for case in (("greedy", [0.0]), ("sampled", [1.0]), ("mixed", [0.0, 1.0, 0.0, 0.5])):
        yield from outcomes_of(judge, *case)


@check(group="features", area="speculation", needs=_NEEDS)
def draft_acceptance(server: Probe) -> str:
    """Right drafts are accepted, by the server's counters. All are, if the draft is the parrot."""
    controls = server.engine.controls
    if not (controls.drafted and controls.accepted):
        raise NotSupported(f"{server.engine.name} does not count its drafts")
    names, before = (controls.drafted, controls.accepted), server.metrics()
    script = fresh_script(server, 60).replace(DIE, _REFRAINS)
    # It is cut off, so that no draft runs past the script's end.
    budget = parrot_of(server).count(script) - 16
    reply = server.ask(reciting(server, script, max_tokens=budget))

    def has_caught_up(now: Scrape) -> bool:
        return now.growth(before).get("output_tokens", 0) >= budget

    after = server.metrics(has_caught_up)
    drafted, accepted = (after.grown(before, name) for name in names)
    seen = f"{accepted:,.0f} of {drafted:,.0f} drafted tokens"
    is_perfect = any("draft" in one.files for one in server.subject.switched_on)
    if not 0 < accepted <= drafted or (is_perfect and accepted < 0.9 * drafted):
        expected = "all of them" if is_perfect else "some of them"
        code = "too_many" if accepted > drafted else "too_few"
        raise Wrong(code, f"it accepted {seen}", reply, expected=expected, received=seen)
    return f"it accepted {seen}"
