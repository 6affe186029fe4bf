"""Asks the relay before a gateway's engine to break a request."""

import copy

from servegate._apis.values import read_object
from servegate._checks.outcomes import NotSupported, Untestable, quote
from servegate._checks.parrot import parrot_of
from servegate._checks.probe import Probe
from servegate._records.exchange import Exchange
from servegate._records.request import Message
from servegate._servers.breaker import COUNT_PATH, CUT_AT, asking_for
from servegate._traffic.client.client import Client

_SCRIPT = f"one{' two one' * 20} {CUT_AT} two one"
# Enough for a gateway's own retries.
_PATIENCE_S = 60.0


def reply_when_broken(server: Probe, how: str, *, stream: bool) -> Exchange:
    """What a gateway gives when its engine `dies`, `stalls` or is `busy`. It is asked only once."""
    count, impatient = _broken_so_far(server), copy.copy(server.client)
    impatient.waits_for = ()
    before = [Message("system", (asking_for(how),))]
    said = parrot_of(server).say(_SCRIPT, server.api, before=before, stream=stream)
    reply = impatient.send(said.request, timeout=_PATIENCE_S)
    if _broken_so_far(server) == count:
        raise Untestable(f"a request that was to be broken was not, and got {quote(reply)}")
    return reply


def _broken_so_far(server: Probe) -> int:
    page = Client(server.client.target.engines()[0]).get(COUNT_PATH)
    count = read_object(page.json()).get("broken")
    if not isinstance(count, int):
        raise NotSupported("its engine comes from neither `backend` nor `servegate up --breakable`")
    return count
