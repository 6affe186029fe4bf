"""A text has one embedding, however it is asked for."""

import math
from collections.abc import Iterator
from itertools import combinations
from typing import Any

from servegate._checks.api.replies import schema_faults
from servegate.extend import (
    Exchange,
    Message,
    Probe,
    Request,
    Said,
    Wrong,
    check,
    load_leniently,
    unanswered,
    unsupported,
)

Vector = list[float]
# Of three lengths, so that a batch is padded, and not in the order of those.
_TEXTS = (
    "The cat sleeps on the warm sofa.",
    "Quarterly revenue fell by nine percent after the bank raised its rates, and the board has "
    "put off the merger until the auditors report in March.",
    "Volcano",
)
_LIKE_THE_FIRST = "A cat is sleeping on the warm sofa."
# One text's vectors may be this far apart, as a share of the least distance between two texts.
_NOISE = 1 / 8
_DIMENSIONS = 32


def embedding_of(*texts: str, **fields: Any) -> Request:
    inputs = tuple(Message("user", (text,)) for text in texts)
    return Request(
        messages=inputs, max_tokens=None, api="embedding", stream=False, extra_body=fields
    )


@check(group="api", needs={"embedding"}, area="embeddings")
def embeddings(server: Probe) -> Iterator[Said]:
    """A text has one embedding: alone, in a batch, in any order, as base64, and cut to
    `dimensions`. Like texts lie closer than unlike ones."""
    # In turn, so that each is alone in the engine too.
    alone = [server.ask(embedding_of(text), "an embedding") for text in (*_TEXTS, _LIKE_THE_FIRST)]
    *vectors, like = (_vectors(reply)[0] for reply in alone)
    if len({len(vector) for vector in (*vectors, like)}) > 1:
        raise Wrong("sizes", "texts get vectors of different sizes", alone[0], received="several")
    apart = min(math.dist(a, b) for a, b in combinations(vectors, 2))
    if apart <= 1e-4 * math.hypot(*like):
        raise Wrong("constant", "unlike texts get the same vector", alone[0], received="the same")
    faults = schema_faults(alone, stream=False)
    if not server.model.is_random and math.dist(vectors[0], like) >= apart:
        message = "a sentence is no closer to its paraphrase than to another subject"
        faults.append(Wrong("meaningless", message, alone[-1], received="a distant vector"))
    requests = {
        "batch": embedding_of(*_TEXTS),
        "reversed": embedding_of(*reversed(_TEXTS)),
        "base64": embedding_of(*_TEXTS, encoding_format="base64"),
        "dimensions": embedding_of(_TEXTS[0], dimensions=_DIMENSIONS),
    }
    counts = [reply.prompt_tokens or 0 for reply in alone[:-1]]
    held, refusals = [], []
    for name, reply in zip(requests, server.send_together([*requests.values()]), strict=True):
        try:
            # OpenAI's Python client asks for base64 unless it is told not to.
            needed = name == "base64" and "batch" not in refusals
            if unsupported(reply) and not needed:
                refusals.append(name)
                continue
            if not reply.ok:
                raise unanswered("the request", reply)
            if name == "dimensions":
                _shortened(reply, vectors[0])
            else:
                _same(reply, vectors[::-1] if name == "reversed" else vectors, apart * _NOISE)
                _well_formed(reply, sum(counts) if all(counts) else None, name == "base64")
            held.append(name)
        except Wrong as wrong:
            wrong.code, wrong.message = f"{name}.{wrong.code}", f"{name}: {wrong.message}"
            faults.append(wrong)
    yield from faults
    if not faults:
        refused = f"; refused: {', '.join(refusals)}" if refusals else ""
        yield f"{len(like)} dimensions, right in: {', '.join(['alone', *held])}{refused}"


def _vectors(reply: Exchange) -> list[Vector]:
    return reply.embeddings or []


def _same(reply: Exchange, alone: list[Vector], noise: float) -> None:
    for place, vector in enumerate(_vectors(reply)):
        near = [len(vector) == len(one) and math.dist(vector, one) <= noise for one in alone]
        if not near[place]:
            code, whose = ("order", "another input's") if any(near) else ("vector", "another")
            message = f"input {place} gets {whose} vector"
            raise Wrong(code, message, reply, expected="the one it gets alone", received=whose)


def _well_formed(reply: Exchange, tokens: int | None, base64: bool) -> None:
    if tokens and reply.prompt_tokens != tokens:
        message = "usage is not the sum of the inputs'"
        raise Wrong(
            "usage", message, reply, expected=str(tokens), received=str(reply.prompt_tokens)
        )
    rows = [] if reply.raw_clipped else load_leniently((reply.raw_reply or "").encode())["data"]
    if any(row.get("index") not in (place, None) for place, row in enumerate(rows)):
        raise Wrong("unsorted", "the rows are not in order", reply, received="another order")
    if base64 and not all(isinstance(row["embedding"], str) for row in rows):
        raise Wrong("ignored", "the vectors are not base64", reply, received="lists of numbers")


def _shortened(reply: Exchange, whole: Vector) -> None:
    (short,) = _vectors(reply)
    if len(short) != min(_DIMENSIONS, len(whole)):
        code = "ignored" if len(short) == len(whole) else "size"
        message = f"{_DIMENSIONS} were asked for, and {len(short)} came"
        raise Wrong(code, message, reply, expected=str(_DIMENSIONS), received=str(len(short)))
    start = whole[: len(short)]
    alike = sum(a * b for a, b in zip(short, start, strict=True))
    if alike <= 0.98 * math.hypot(*short) * math.hypot(*start):
        raise Wrong("vector", "it is not the start of the whole vector", reply, received="another")
    if abs(math.hypot(*whole) - 1) < 0.01 and abs(math.hypot(*short) - 1) > 0.02:
        length = f"{math.hypot(*short):.2f}"
        raise Wrong("length", "it is not normalised again", reply, expected="1", received=length)
