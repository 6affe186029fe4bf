"""What must hold of the logprobs in any greedy reply."""

import math
from collections.abc import Iterator

from servegate._records.exchange import Exchange, TokenChoice

# A fault's code, and its words.
Fault = tuple[str, str]
_ROUNDING = 0.02


def faults_in_rows(reply: Exchange, asked: int) -> Iterator[Fault]:
    """`asked` is the length of each top list."""
    rows = reply.logprobs or []
    yield from _spelling(reply, rows)
    # Two tokens with one text make one entry. Completions may add the chosen token to the list.
    longest = max(len(row.top) for row in rows)
    if longest not in (asked, asked + (reply.api == "completion")):
        yield "top_length", f"the top lists have up to {longest} tokens, and {asked} were asked for"
    for row in rows:
        chances = [math.exp(min(logprob, 1)) for logprob in (row.top or {"": row.logprob}).values()]
        if row.logprob > _ROUNDING or sum(chances) > 1 + _ROUNDING:
            yield "above_one", f"at {row.token!r}, the probabilities add up to more than 1"
            break
    # The reader keeps a list from its end. A completion's is a mapping, which has no order.
    lists = [[*row.top.values()] for row in rows if len(row.top) == asked]
    if reply.api != "completion" and any(values != sorted(values) for values in lists):
        yield "top_order", "a top list does not go from the likeliest token down"
    # A server's default penalty can move its choice from the top now and then.
    astray = [row for row in rows if row.top and not _leads(row)]
    if len(astray) > len(rows) / 2:
        yield "not_greedy", f"the greedy token {astray[0].token!r} does not lead its top list"


def _leads(row: TokenChoice) -> bool:
    own = row.top.get(row.token, -math.inf)
    return max(abs(own - row.logprob), max(row.top.values()) - own) <= _ROUNDING


def _spelling(reply: Exchange, rows: list[TokenChoice]) -> Iterator[Fault]:
    # The end token may have a row, and markers around reasoning have rows and no text.
    def spells(joined: str) -> bool:
        text, joined = reply.text.strip().rstrip("\ufffd"), joined.strip()
        if reply.reasoning:
            return text in joined
        return joined.startswith(text) if reply.finish_reason == "stop" else joined == text

    tokens = "".join(row.token for row in rows)
    if reply.text.isascii() and not spells(tokens):
        yield "tokens", f"the tokens spell {tokens!r}, which is not the text"
    if any(row.bytes for row in rows):
        decoded = b"".join(row.bytes or b"" for row in rows).decode(errors="replace")
        if not spells(decoded.rstrip("\ufffd")):
            yield "bytes", f"the tokens' bytes spell {decoded!r}, which is not the text"
    count = reply.output_tokens
    # The tokens of one character may share a row.
    if (
        count
        and reply.text.isascii()
        and not reply.reasoning
        and len(rows) not in (count, count - 1)
    ):
        yield "count", f"{count} tokens were generated, and {len(rows)} have logprobs"
