"""A parrot that pools gives exactly the right numbers, on each route and at its context's edge."""

import math
import re
from collections.abc import Sequence

from servegate.extend import (
    Exchange,
    NotSupported,
    PoolingRoute,
    Probe,
    Subject,
    Verdicts,
    Wrong,
    check,
    load_leniently,
    outcomes_of,
    pooled,
    pooling_routes,
    quote,
    read_object,
    refused,
    token_count,
    unanswered,
    unsupported,
)

# Each text begins with a space, so that it has the same tokens behind a query as alone.
_QUERY = "The red river"
_TEXTS = (" red red red fox", " green bird and blue river", " Zoë 日本 red", " blue", " a red cat.")
# A KV cache in half precision is off by a tenth of this. A wrong token is off by ten times as much.
_ROUNDING, _IN_BFLOAT16 = 0.004, 0.03
_LONGEST = 8192


def _routes(subject: Subject) -> list[str]:
    return [route.name for route in pooling_routes(subject.model.modalities[0])]


@check(group="features", area="pooling", needs={"pooling_parrot"}, each=_routes)
def pooled_values(server: Probe) -> Verdicts:
    """Each embedding, class and score is exact: alone, in a batch, beside other requests, and
    behind a cached prefix. Rows have their inputs' indexes, and usage counts the tokens."""
    route, prefix = _route(server), _words(server, 300)
    batches: dict[str, list[Sequence[str]]] = {
        "alone": [[_TEXTS[0]]],
        "batch": [_TEXTS, _TEXTS[::-1], _TEXTS[:1] * 3],
        "together": [[_words(server, 5 + 40 * number)] for number in range(8)],
        "long": [[prefix + _TEXTS[0]]],
        "cached": [[prefix + _TEXTS[0]], [prefix + _TEXTS[1], prefix]],
    }

    def judge(name: str) -> str:
        requests = [route.request(server.client.target.model, _QUERY, t) for t in batches[name]]
        for reply, texts in zip(server.send_together(requests), batches[name], strict=True):
            _expect_values(server, route, reply, texts, name)
        return name

    said = [one for name in batches for one in outcomes_of(judge, name)]
    faults = [one for one in said if not isinstance(one, str)]
    return faults or f"exact in: {', '.join(batches)}"


@check(
    group="features", area="pooling", needs={"pooling_parrot"}, each=_routes, wants_refusals=True
)
def pooled_limits(server: Probe) -> str:
    """An input that fills the context is exact. A longer one is refused, and is not cut short."""
    route, context = _route(server), server.context_length()
    if context is None or context > _LONGEST:
        raise NotSupported("its context is unknown, or too long to fill")
    crossed = route.query and server.model.pools == "rerank"
    room, longest = context - (token_count(_QUERY) if crossed else 0), None

    def send(tokens: int) -> tuple[Exchange, str]:
        # Its halves differ, so that it shows which end was dropped.
        text = _words(server, 4) + " red" * (tokens // 2 - 4) + " blue" * (tokens - tokens // 2)
        return server.send(route.request(server.client.target.model, _QUERY, [text])), text

    # Some engines keep a few places free.
    for spare in (0, 1, 2, 8):
        reply, text = send(room - spare)
        if not refused(reply):
            _expect_values(server, route, reply, [text], "full")
            longest = spare
            break
    if longest is None:
        raise Wrong("full.refused", "an input within the context is refused", reply)
    server.behaves(f"the longest input of {route.path}", f"the context less {longest} tokens")
    reply, _ = send(room + 1)
    if reply.ok:
        raise Wrong(
            "beyond.served", "an input beyond the context is answered", reply, received="200"
        )
    if not refused(reply):
        wrong = unanswered("an input beyond the context", reply)
        wrong.code = f"beyond.{wrong.code}"
        raise wrong
    return f"{context - longest:,} tokens were exact, and {context + 1:,} were refused"


def _route(server: Probe) -> PoolingRoute:
    """`n/a` for a further route that the server lacks."""
    main, *further = pooling_routes(server.model.modalities[0])
    route = next(one for one in (main, *further) if one.name == server.part)
    known = server.engine.controls.pooling_routes
    if known is not None and route.name not in known:
        raise NotSupported(f"{server.engine.name} has no {route.path} of the usual form for it")
    reply = server.send(route.request(server.client.target.model, _QUERY, _TEXTS[:1]))
    if route is not main and unsupported(reply):
        raise NotSupported(f"not supported: {quote(reply)}", reply)
    return route


def _words(server: Probe, count: int) -> str:
    return "".join(server.random.choices((" red", " green", " blue", " fox", " sea"), k=count))


def _right(server: Probe, route: PoolingRoute, text: str) -> list[float]:
    modality = server.model.modalities[0]
    chosen = (flag.words for flag in server.live.config.flags if "pool" in flag.name)
    mean = any(re.search(r"(?i)\bmean\b", word) for words in chosen for word in words)
    if route.query and modality == "embedding":
        query, document = (pooled(one, modality, mean=mean) for one in (_QUERY, text))
        return [sum(a * b for a, b in zip(query, document, strict=True))]
    return pooled(_QUERY * bool(route.query) + text, modality, mean=mean)


def _expect_values(
    server: Probe, route: PoolingRoute, reply: Exchange, texts: Sequence[str], name: str
) -> None:
    def wrong(code: str, message: str, expected: object, received: object) -> Wrong:
        found = Wrong(f"{name}.{code}", f"{name}: {message}", reply, received=str(received))
        found.expected, found.symptom = str(expected), f"another {code}"
        return found

    if not reply.ok:
        failure = unanswered(f"{name}: a request", reply)
        failure.code = f"{name}.{failure.code}"
        raise failure
    document = load_leniently((reply.raw_reply or "").encode())
    rows, places = route.read(document), [*range(len(texts))]
    indexes = [index for index, _ in rows]
    is_ranked = route.rows == "results"
    if indexes != places and not (is_ranked and sorted(map(str, indexes)) == [*map(str, places)]):
        raise wrong("index", "the rows do not have their inputs' indexes", places, indexes)
    halved = server.live.config.value(server.engine.precision.dtype_flag) == "bfloat16"
    for index, numbers in rows:
        right = _right(server, route, texts[index])
        if not _are_near(numbers, right, _IN_BFLOAT16 if halved else _ROUNDING):
            raise wrong("value", f"input {index} gets other numbers", _few(right), _few(numbers))
    scores = [numbers[0] for _, numbers in rows]
    if is_ranked and scores != sorted(scores, reverse=True):
        raise wrong("order", "the results are not in the order of their scores", "falling", scores)
    usage = read_object(read_object(document).get("usage"))
    tokens = sum(token_count(_QUERY * bool(route.query) + text) for text in texts)
    # A query that is embedded by itself may be counted just once.
    saved = (
        (len(texts) - 1)
        * token_count(_QUERY)
        * bool(route.query)
        * (server.model.pools != "rerank")
    )
    if (counted := usage.get("total_tokens")) not in (None, tokens, tokens - saved):
        raise wrong("count", "usage does not count the inputs' tokens", tokens, counted)


def _are_near(numbers: list[object], right: list[float], rounding: float) -> bool:
    return len(numbers) == len(right) and all(
        isinstance(one, int | float) and math.isclose(one, other, abs_tol=rounding)
        for one, other in zip(numbers, right, strict=True)
    )


def _few(numbers: Sequence[object]) -> list[object]:
    """The end of an embedding has the mean of the text's codes."""
    return [round(one, 3) if isinstance(one, float) else one for one in numbers[-8:]]
