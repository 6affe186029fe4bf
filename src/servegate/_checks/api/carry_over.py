from collections.abc import Iterator

from servegate._checks.answers import Answer
from servegate._checks.api._samples import CUT, samples_of
from servegate._checks.api._trials import Trial, insist, send, verdicts
from servegate._checks.define import Said, check
from servegate._checks.outcomes import NotSupported
from servegate._checks.parrot import say
from servegate._checks.probe import Probe
from servegate._records.exchange import Exchange

# Enough to come by every slot of a llama.cpp with its default settings.
_AT_ONCE = 4


@check(group="api", needs={"text"}, late=True)
def carry_over(server: Probe) -> Iterator[Said]:
    """Nothing of one request reaches the next: held text, half a character, stops or a budget."""
    samples = samples_of(server, server.site.subject.text_api)
    answer: Answer = samples.answer
    if not samples.comparable:
        raise NotSupported("a miniature's text is too unsteady to compare")
    text = answer.text
    # Each ends in the middle of something. Other checks judge their replies.
    earlier = [
        answer.asking(stop=(text[2:5] or " ",)),
        answer.asking(max_tokens=CUT, stop=(text + "§",), stream=True),
    ]
    if answer.exact:
        half = say(server, "a🦜", max_tokens=3, allow_empty=True, stream=True)
        earlier += [half, half]
    server.send_together(earlier)

    def unchanged(reply: Exchange) -> None:
        insist(reply, "text", "after unfinished answers, the next is another", text=text)

    # A fault of this kind shows once, so asking again would clear the server. Only the known
    # answer with its own start before it is proof enough on any server.
    def tainted(reply: Exchange) -> None:
        said, right = reply.text.strip(), text.strip()
        if (
            len(right) > 8
            and said.endswith(right)
            and right.startswith(said[: -len(right)].strip())
        ):
            unchanged(reply)

    trials = Trial("next", answer.request, tainted, unchanged, answer).both_ways()
    return verdicts(server, send(server, trials * (_AT_ONCE // 2 if answer.exact else 1)))
