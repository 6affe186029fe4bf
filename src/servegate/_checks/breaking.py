"""Asks the relay before a gateway's engine to break a request."""

import copy

from servegate._apis.apis import encode
from servegate._apis.asked import read_events
from servegate._apis.values import read_object
from servegate._checks.outcomes import NotSupported, Untestable, quote
from servegate._checks.parrot import parrot_of
from servegate._checks.probe import Probe
from servegate._records.exchange import Exchange
from servegate._records.request import Message, Request
from servegate._servers.breaker import COUNT_PATH, CUT_AT, asking_for
from servegate._traffic.client.client import Client, Fetch

_SCRIPT = f"one{' two one' * 20} {CUT_AT} two one"
# Enough for a gateway's own retries.
_PATIENCE_S = 60.0


def reply_when_broken(server: Probe, how: str, *, stream: bool) -> Exchange:
    """What a gateway gives when its engine `dies`, `stalls` or is `busy`. It is asked only once."""
    count = _broken_so_far(server)
    reply = _impatient(server).send(_asking(server, how, stream), timeout=_PATIENCE_S)
    if _broken_so_far(server) == count:
        raise Untestable(f"a request that was to be broken was not, and got {quote(reply)}")
    return reply


def error_goes_unnoticed(server: Probe, how: str, *, stream: bool) -> bool:
    """Whether an error under HTTP 200 is one that the API's own client takes for a clean end.

    Our reader stops at an error in any dialect. The right form, or a broken connection, may follow
    it, so this asks again and reads to the end.
    """
    target = server.client.target
    payload = encode(_asking(server, how, stream), target.model, target.engine.dialect)
    whole = _impatient(server).fetch(Fetch(payload.path, payload.body), timeout=_PATIENCE_S)
    if whole.status != 200:
        return False
    if stream:
        return not server.endpoint.tells_error(read_events(whole.text, strict=True))
    # Only the Responses API has a unary reply that says it failed.
    return read_object(whole.json()).get("status") != "failed"


def _asking(server: Probe, how: str, stream: bool) -> Request:
    before = [Message("system", (asking_for(how),))]
    return parrot_of(server).say(_SCRIPT, server.api, before=before, stream=stream).request


def _impatient(server: Probe) -> Client:
    client = copy.copy(server.client)
    client.waits_for = ()
    return client


def _broken_so_far(server: Probe) -> int:
    page = Client(server.client.target.engines()[0]).get(COUNT_PATH)
    count = read_object(page.json()).get("broken")
    if not isinstance(count, int):
        raise NotSupported("its engine comes from neither `backend` nor `servegate up --breakable`")
    return count
