from servegate._checks.answers import said
from servegate._checks.batches import served
from servegate._checks.define import check
from servegate._checks.outcomes import Untestable, Wrong
from servegate._checks.probe import Probe
from servegate._checks.structured._fit import hold_to_format
from servegate._checks.structured._samples import ENUMS, PROSE, asking
from servegate._records.exchange import Exchange

_STORY = "Tell a long story about a bridge."


@check(group="structured", needs={"chat", "managed"}, hurts=True)
def schema_beside_plain(server: Probe) -> str:
    """In one batch, requests with schemas keep to them, and plain ones are not constrained."""
    # A request waits outside the batch while its grammar is compiled, so have that done first.
    openings = [asking(server, schema=schema, max_tokens=2) for schema in ENUMS]
    for request, reply in zip(
        openings, served(server.send_together(openings), "a schema"), strict=True
    ):
        try:
            hold_to_format(request, reply)
        except Wrong:
            raise Untestable("a schema is not heeded even alone", reply) from None
    for length in (1, 4):
        if _mixed_batch(server, length):
            return "two schemas and two plain requests ran side by side, and each kept to its own"
    return "schemas and plain requests kept to their own, though the server answered them in turn"


def _mixed_batch(server: Probe, length: int) -> bool:
    """Send and judge one. True if a plain answer and a constrained one were written at once."""
    script = " ".join([PROSE] * 5 * length)
    if server.site.subject.parrot:
        plain = asking(server, script, stream=True)
    else:
        plain = server.request(_STORY, max_tokens=16 * length, stream=True, allow_empty=True)
    first, second = (asking(server, schema=s, tokens=24, stream=True) for s in ENUMS)
    replies = server.ask_together([plain, first, plain, second], "a request in a mixed batch")
    for request, reply in zip((first, second), replies[1::2], strict=True):
        hold_to_format(request, reply, "schema_")
    for reply in replies[::2]:
        text = " ".join(said(reply)).strip()
        if _constrained(server, text, script):
            message = "a plain request beside ones with schemas did not get its own answer"
            raise Wrong("plain_constrained", message, reply, expected="prose")
    return any(_overlap(one, other) for one in replies[::2] for other in replies[1::2])


def _constrained(server: Probe, text: str, script: str) -> bool:
    subject = server.site.subject
    if subject.parrot:
        return text != script
    # A mask of all zeros leaves one token, such as "!", to be written over and over.
    stuck = len(text) > 8 and len(set(text)) == 1
    return '"town"' in text or '"word"' in text or (stuck and not subject.miniature)


def _overlap(*replies: Exchange) -> bool:
    starts = [r.due_at * 1000 + (r.ttft_ms or r.e2e_ms or 0) for r in replies]
    return max(starts) < min(r.due_at * 1000 + (r.e2e_ms or 0) for r in replies)
