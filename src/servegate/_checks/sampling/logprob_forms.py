from typing import Any

from msgspec.structs import replace

from servegate._apis.asked import read_events
from servegate._apis.frames import load_leniently
from servegate._apis.values import read_list, read_object
from servegate._checks.batches import served
from servegate._checks.define import check
from servegate._checks.outcomes import NotSupported, Wrong
from servegate._checks.probe import Probe
from servegate._checks.sampling._settings import OPENAI_APIS, throwing
from servegate._records.exchange import Exchange

# Enough for a stream to have several chunks, also where they are merged.
_THROWS = 24


@check(group="sampling", needs={"parrot"}, each=OPENAI_APIS)
def logprob_forms(server: Probe) -> str:
    """Chat gives logprobs with no `top_logprobs`, and an echo has the same offsets streamed."""
    return _without_rivals(server) if server.part == "chat" else _offsets(server)


def _without_rivals(server: Probe) -> str:
    forms = ({"logprobs": True, "top_logprobs": 1}, {"logprobs": True})
    requests = [throwing(server, 4, extra_body=form) for form in forms]
    listed, bare = served(server.send_together(requests), "logprobs")
    if not listed.logprobs:
        raise NotSupported("no logprobs come even with `top_logprobs`", listed)
    if (count := len(bare.logprobs or ())) != len(listed.logprobs):
        raise Wrong(
            "without_top",
            "with no `top_logprobs`, the tokens do not each have a logprob",
            bare,
            expected=f"{len(listed.logprobs)} logprobs",
            received=str(count),
            faulty={"logprobs": None},
        )
    return "each token has its logprob with no `top_logprobs`"


def _offsets(server: Probe) -> str:
    request = throwing(server, _THROWS, extra_body={"logprobs": 1, "echo": True})
    both = server.send_together([request, replace(request, stream=True)])
    unary, streamed = map(_last_offsets, served(both, "echo and logprobs"))
    if not (unary and streamed):
        raise NotSupported("the logprobs have no `text_offset`", both[0])
    if streamed != unary:
        message = "with `echo`, the answer's `text_offset`s differ when it is streamed"
        raise Wrong("offsets", message, both[1], expected=str(unary), received=str(streamed))
    return "with `echo`, the answer has the same offsets streamed and unary"


def _last_offsets(reply: Exchange) -> list[Any]:
    if reply.raw_clipped or not reply.raw_reply:
        return []
    chunks = [chunk for _, chunk in read_events(reply.raw_reply)]
    choices = (
        read_object(choice)
        for chunk in chunks or [load_leniently(reply.raw_reply.encode())]
        for choice in read_list(read_object(chunk).get("choices"))
    )
    lists = (read_list(read_object(one.get("logprobs")).get("text_offset")) for one in choices)
    return [offset for some in lists for offset in some][-4:]
