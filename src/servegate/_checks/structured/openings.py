"""The first, cheap step of a format's check: a few tokens show whether it is heeded at all.

The APIs get this step in turn. One that ignores the format makes a plain request of it, and that
may kill an engine beside one with a grammar, which is for `schema_beside_plain` alone to try.
"""

from collections.abc import Iterator, Sequence
from typing import Any

from msgspec.structs import replace

from servegate._checks.structured.judges import begun, hold_to_format
from servegate._checks.structured.samples import asking
from servegate.extend import (
    FOREIGN,
    Exchange,
    NotSupported,
    Outcome,
    Probe,
    Request,
    Wrong,
    is_json,
    served,
    way,
)

Sent = Sequence[tuple[Request, Exchange]]


def openings(server: Probe, **fields: Any) -> list[Request]:
    """A unary and a streamed request, with a budget that ends inside the answer."""
    return [asking(server, max_tokens=3, stream=stream, **fields) for stream in (False, True)]


def faults_in_openings(server: Probe, sent: Sent, what: str) -> Iterator[Wrong]:
    """A cut answer must be the beginning of a valid one, and say that it was cut."""
    served([reply for _, reply in sent], what)
    for request, reply in sent:
        try:
            hold_to_format(request, reply)
        except Wrong as wrong:
            if not _is_owed(server, request):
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
    if not server.model.is_trained:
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


def are_heeded(sent: Sent) -> bool:
    """Whether the API's further requests can go in one batch with those of the other APIs."""
    try:
        return all(reply.ok and hold_to_format(request, reply) for request, reply in sent)
    except Outcome:
        return False


def _is_owed(server: Probe, request: Request) -> bool:
    """Whether the API defines the format, or else the engine claims it on completions."""
    if ("json_mode" if request.json_mode else "schema") in server.endpoint.takes:
        return True
    # A grammar may be waiting for a trained model's reasoning to end.
    may_wait = server.reasoning and not server.model.is_exact
    return server.api == "completion" and server.engine.sampler.formats_completions and not may_wait
