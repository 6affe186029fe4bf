"""Two servers give the same greedy answers."""

from collections.abc import Mapping

from msgspec import Struct
from msgspec.structs import replace

from servegate.extend import (
    MEDIA_TOLERANCE,
    PADDING,
    Exchange,
    FixedAnswer,
    Probe,
    Unjudged,
    Untestable,
    Wrong,
    aligned,
    coarsest,
    common_prefix_length,
    comparison,
    gap_between,
    media_request,
    nearly_chose,
    number_media,
    precision_of,
    quantises_cache,
    said,
    sensitivity,
    shorten,
    started_in_float32,
    tolerance_of,
    too_many_texts_differ,
)

_PROMPTS = {
    "capital": "What is the capital of France?",
    "counting": "Count from one to ten in words.",
    "colours": "Name three colours of the rainbow.",
    "long": PADDING * 12 + "What do bees make?",
}


class Samples(Struct, frozen=True):
    """A server's reply to each prompt or kind of media, and the precision in which it computes."""

    replies: Mapping[str, Exchange]
    precision: str | None = None


def greedy_samples(server: Probe) -> Samples:
    """Replies to prompts that never change, so that any two servers can be compared."""
    subject = server.subject
    texts = _PROMPTS if subject.text_api else {}
    requests = {name: server.request(text, tokens=24) for name, text in texts.items()}
    for kind in subject.media:
        requests[kind] = media_request(server, kind, number_media(kind, "4071"), tokens=24)
    replies = {name: server.ask_scored(one, "a greedy sample") for name, one in requests.items()}
    scored = [FixedAnswer(n, requests[n], replies[n]) for n in texts if replies[n].logprobs]
    return Samples(replies, _precision(server, scored))


def _precision(server: Probe, answers: list[FixedAnswer]) -> str | None:
    """Where the flags do not say, it shows in how closely a repeat and a batch agree."""
    if started_in_float32(server.live):
        return "float32"
    if quantises_cache(server.live):
        return "half"
    if not answers or server.model.is_exact:
        return None
    again = [
        replace(answer.request, max_tokens=4, top_logprobs=5, allow_empty=True)
        for answer in answers
    ]
    ways = [server.ask(request) for request in again], server.ask_together(again)
    replies = [answer.reply for answer in answers]
    return precision_of(server, replies, [map(gap_between, replies, way) for way in ways])


@comparison(group="basic", area="parity", observe=greedy_samples)
def parity(samples: Samples, reference: str, reference_samples: Samples) -> str:
    """Greedy output matches that of the server that `reference` names."""
    names = [name for name in samples.replies if name in reference_samples.replies]
    if not names:
        raise Unjudged(f"no prompt was answered by both this server and {reference}")
    precision = coarsest(samples.precision, reference_samples.precision)
    ties, unexplained, scored = [], {}, False
    for name in names:
        ours, theirs = samples.replies[name], reference_samples.replies[name]
        where = f"the {name} prompt against {reference}"
        tolerance = max(tolerance_of(precision), 0 if name in _PROMPTS else MEDIA_TOLERANCE)
        _compare_figures(where, ours, theirs, tolerance)
        gap, text, wanted = gap_between(theirs, ours), said(ours), said(theirs)
        scored |= gap is not None
        if text == wanted:
            continue
        at = common_prefix_length(text, wanted)
        point = f'{where} diverges at character {at}, after "{text[max(0, at - 40) : at]}"'
        rests = {"expected": _rest(wanted, at), "received": _rest(text, at)}
        wrong = Wrong("text", point, ours, faulty={"text": None}, **rests)
        close = nearly_chose(ours, theirs, tolerance) or nearly_chose(theirs, ours, tolerance)
        if not (ours.logprobs or theirs.logprobs):
            unexplained[name] = wrong
        elif close and not (gap and gap.size > tolerance):
            ties.append(point)
        else:
            raise wrong
    if first := next(iter(unexplained.values()), None):
        of_text = not unexplained.keys().isdisjoint(_PROMPTS)
        most = len(unexplained) > len(names) / 2
        if most or too_many_texts_differ(unexplained, len(names), precision, same_input=of_text):
            raise first
        raise Untestable(f"{first.message}; with no logprobs, that may be a near-tie")
    message = f"{len(names) - len(ties)} of {len(names)} greedy answers equal {reference}'s"
    message = "; at a near-tie, ".join([message, *ties])
    return f"{message}. Of logprobs, {sensitivity(precision)}" if scored else message


def _rest(text: str, at: int) -> str:
    return f'"{shorten(text[at:], 60)}"' if text[at:] else "the end of the answer"


def _compare_figures(where: str, ours: Exchange, theirs: Exchange, tolerance: float) -> None:
    if ours.nan_logprobs:
        message = f"{where}: a logprob is not a number"
        raise Wrong("nan_logprobs", message, ours, expected="finite logprobs", received="NaN")
    counts = theirs.prompt_tokens, ours.prompt_tokens
    if None not in counts and counts[0] != counts[1]:
        raise Wrong(
            "prompt_tokens",
            f"{where}: the prompt has another length",
            ours,
            expected=f"{counts[0]} tokens",
            received=f"{counts[1]} tokens",
            faulty={"prompt_tokens": counts[0]},
        )
    agreed = sum(a.token == b.token for a, b in aligned(ours, theirs))
    if (gap := gap_between(theirs, ours, agreed)) and gap.size > tolerance:
        raise Wrong(
            "logprobs",
            f"{where}: the logprob of token {gap.at}, {gap.token}, diverges",
            ours,
            expected=f"{gap.before:.4f} ± {tolerance:g}",
            received=f"{gap.after:.4f}",
            faulty={"logprobs": None},
        )
