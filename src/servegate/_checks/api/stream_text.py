from collections.abc import Iterator
from functools import partial

from msgspec.structs import replace

from servegate._checks.answers import Answer, scripted
from servegate._checks.api._samples import samples_of, text_apis
from servegate._checks.api._trials import Sent, Trial, insist, verdicts
from servegate._checks.define import Said, check
from servegate._checks.outcomes import NotSupported, Wrong
from servegate._checks.probe import Probe
from servegate._records.exchange import Exchange


@check(group="api", needs={"text"}, each=text_apis)
def stream_text(server: Probe) -> Iterator[Said]:
    """Streamed text equals unary text: whole, cut short, and outside ASCII."""
    samples = samples_of(server)
    if not samples.comparable:
        raise NotSupported("a miniature's text is too unsteady to compare")
    sent: Sent = []
    for name in ("plain", "cut", "accents"):
        if (pair := getattr(samples, name)) is None:
            continue
        answer = Answer(pair.request, pair.unary, server.site.subject.parrot)
        if not pair.unary.ok:
            sent.append((Trial(name, pair.request), pair.unary))
            continue
        if answer.exact and name != "cut":
            answer = scripted(pair.request, pair.unary, name)
            sent.append((Trial(name, pair.request, partial(_same, answer)), pair.unary))
        request = replace(pair.request, stream=True)
        sent.append((Trial(name, request, None, partial(_same, answer), answer), pair.streamed))
    return verdicts(server, sent)


def _same(answer: Answer, reply: Exchange) -> None:
    right = answer.reply
    source = "the script" if answer.exact else f"that of the unary {right.id}"
    # A budget can end inside a character. An engine may show its start as U+FFFD, or hold it back.
    if reply.text.strip().rstrip("\ufffd") != right.text.strip().rstrip("\ufffd"):
        insist(reply, "text", f"the text is not {source}", text=right.text)
    if reply.reasoning.strip() != right.reasoning.strip():
        message = f"the reasoning is not {source}"
        raise Wrong("reasoning", message, reply, expected=right.reasoning, received=reply.reasoning)
    for name in ("prompt_tokens", "output_tokens"):
        if None not in (getattr(reply, name), count := getattr(right, name)):
            message = f"the same text has another count of {name.replace('_', ' ')}"
            insist(reply, name, message, **{name: count})
