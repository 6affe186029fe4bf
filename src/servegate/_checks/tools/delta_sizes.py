"""A parser must read a stream alike, however many tokens come at a time."""

from contextlib import suppress

from servegate._checks.tools._deltas import first_difference, send_unmerged, with_delta_size
from servegate._checks.tools._sending import Sent, on_api
from servegate._checks.tools.calls import calls_played, text_played
from servegate._checks.tools.reasoning import reasoning_played
from servegate.extend import NotSupported, Probe, Verdicts, Wrong, as_read, check, parrot_of

_ALL = 1000
_SIZES = (3, _ALL)
# These scenes have the most markers, and so are cut in more ways.
_MORE_SIZES = dict.fromkeys(("several", "text_first", "then_text_and_call"), (2, 8))


@check(group="tools", needs={"parrot", "families"}, alone=False)
def delta_sizes(server: Probe) -> Verdicts:
    """Several tokens in a delta, or all of them, give what one at a time or a unary reply does."""
    if not server.engine.parsers.stream_interval:
        raise NotSupported("a request cannot choose how many tokens go into a delta")
    sent: Sent = [*calls_played(server), *text_played(server)]
    with suppress(NotSupported, Wrong):
        sent += reasoning_played(server)
    sent = [(one, reply) for one, reply in on_api(sent, "chat") if not one.request.n]
    tried = [
        (one, size, [as_read(unary), as_read(streamed)])
        for (_, unary), (one, streamed) in zip(sent[::2], sent[1::2], strict=True)
        for size in (*_SIZES, *_MORE_SIZES.get(one.name, ()))
        if size == _ALL or not server.subject.is_tools_only
    ]
    replies = send_unmerged(server, [with_delta_size(server, o.request, n) for o, n, _ in tried])
    faults: dict[str, Wrong] = {}
    for (one, size, right), reply in zip(tried, replies, strict=True):
        if (got := as_read(reply)) not in right:
            field = str(first_difference(right[0], got))
            how, count = ("all", "all") if size == _ALL else ("several", str(size))
            code = f"{parrot_of(server).style.name}.{one.name}.{how}"
            message = f"with {count} tokens in a delta, the reply differs in its {field}"
            wrong = Wrong(
                code,
                f"{message}. The model wrote {one.script!r}",
                reply,
                expected=repr(right[0][field]),
                received=repr(got.get(field)),
            )
            faults.setdefault(code, wrong)
    return faults.values() or f"{len(tried)} streams of larger deltas read as the others did"
