"""The first, cheap step of a format's check: a few tokens show whether it is heeded at all.

The APIs get this step in turn. One that ignores the format makes a plain request of it, and that
may kill an engine beside one with a grammar, which is for `schema_beside_plain` alone to try.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from msgspec.structs import replace

from servegate._checks.batches import Sent, batched, served
from servegate._checks.define import Parts
from servegate._checks.outcomes import NotSupported, Outcome, Wrong, way
from servegate._checks.probe import Probe
from servegate._checks.schemas import is_json
from servegate._checks.structured._fit import begun, hold_to_format
from servegate._checks.structured._samples import asking
from servegate._records.exchange import Exchange
from servegate._records.request import Request
from servegate._records.symptoms import FOREIGN


def openings(server: Probe, **fields: Any) -> list[Request]:
    """A unary and a streamed request, with a budget that ends inside the answer."""
    return [asking(server, max_tokens=3, stream=stream, **fields) for stream in (False, True)]


def faults_in_openings(server: Probe, sent: Sequence[Sent], what: str) -> Iterator[Wrong]:
    """A cut answer must be the beginning of a valid one, and say that it was cut."""
    served([reply for _, reply in sent], what)
    for request, reply in sent:
        try:
            hold_to_format(request, reply)
        except Wrong as wrong:
            if request.api == "completion" and not _owed_on_completions(server):
                message = f"{what} is no part of this API, and the server does not heed it"
                raise NotSupported(message, reply) from None
            if str(wrong.code).endswith("_ignored") and not _says_its_own(server, request, reply):
                wrong.symptom = FOREIGN
            yield wrong
            continue
        if begun(reply.text) and not is_json(reply.text) and reply.finish_reason != "length":
            yield Wrong(
                f"{way(request)}_cut_finish_reason",
                f"a {way(request)} answer that was cut inside its JSON does not say so",
                reply,
                expected="length",
                received=reply.finish_reason,
                faulty={"finish_reason": "length"},
            )


def _says_its_own(server: Probe, request: Request, reply: Exchange) -> bool:
    """Whether an answer that ignores its format begins as the model does when it is given none."""
    subject = server.site.subject
    if subject.parrot or subject.miniature:
        return True
    plain = replace(request, json_mode=False, schema=None)
    # The batch may have tipped a close choice of token, so each gets a second try alone.
    answers = {reply.text.strip()[:2]}
    for _ in range(2):
        free = server.send(plain)
        if not free.ok or free.text.strip()[:2] in answers:
            return True
        answers.add(server.send(request).text.strip()[:2])
    return False


def after_openings(
    parts: Parts, opened: Callable[[Probe], list[Sent]], make: Callable[[Probe], list[Request]]
) -> Callable[[Probe], list[Sent]]:
    """`batched`, for the APIs that are seen to heed the format. Any other is sent on its own."""

    @batched(parts)
    def heeding(server: Probe) -> list[Request]:
        return make(server) if all(_heeds(*sent) for sent in opened(server)) else []

    def alone(server: Probe) -> list[Sent]:
        requests = make(server)
        return [*zip(requests, server.send_together(requests), strict=True)]

    return lambda server: heeding(server) or alone(server)


def _heeds(request: Request, reply: Exchange) -> bool:
    try:
        return reply.ok and hold_to_format(request, reply)
    except Outcome:
        return False


def _owed_on_completions(server: Probe) -> bool:
    # A grammar may be waiting for a trained model's reasoning to end.
    may_wait = server.site.reasoning and not server.site.subject.parrot
    return server.engine.sampler.formats_completions and not may_wait
