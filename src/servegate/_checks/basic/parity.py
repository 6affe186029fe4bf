from collections.abc import Mapping

from msgspec import Struct

from servegate._checks.define import comparison
from servegate._checks.logprobs import aligned, gap_between, nearly_chose, parting, said
from servegate._checks.media import media_request, medium
from servegate._checks.numerics._answers import fixed_answers
from servegate._checks.outcomes import NotSupported, Unjudged, Untestable, Wrong
from servegate._checks.probe import PADDING, Probe
from servegate._compare.gaps import (
    MEDIA_TOLERANCE,
    coarsest,
    sensitivity,
    texts_condemn,
    tolerance_of,
)
from servegate._core.exchange import Exchange
from servegate._core.text import shorten
from servegate._servers.precision import started_in_float32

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
    subject = server.site.subject
    texts = _PROMPTS if subject.text_api else {}
    requests = {name: server.request(text, tokens=24) for name, text in texts.items()}
    for kind in subject.media:
        requests[kind] = media_request(server, kind, medium(kind, "4071"), tokens=24)
    replies = {name: server.ask_scored(one, "a greedy sample") for name, one in requests.items()}
    return Samples(replies, _precision(server, any(replies[name].logprobs for name in texts)))


def _precision(server: Probe, scored: bool) -> str | None:
    """Where the flags do not say, it is measured as for the group `numerics`."""
    if started_in_float32(server.site.live):
        return "float32"
    if not scored or server.site.subject.parrot:
        return None
    try:
        return server.gathered(fixed_answers).precision
    except NotSupported:
        return None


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
        at = parting(text, wanted)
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
        if most or texts_condemn(unexplained, len(names), precision, same_input=of_text):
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
