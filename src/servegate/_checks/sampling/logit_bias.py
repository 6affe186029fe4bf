from collections.abc import Iterator, Sequence

from servegate._checks.batches import batched, served, unserved
from servegate._checks.define import Said, check
from servegate._checks.outcomes import Untestable, Wrong
from servegate._checks.parrot import DICE, token_id
from servegate._checks.probe import Probe
from servegate._checks.sampling._settings import OPENAI_APIS, faces, lottery, throwing, written
from servegate._records.exchange import Exchange
from servegate._records.request import Request

_FIRST, _SECOND, _THIRD, _LAST = DICE
# Biases, and the face that they make the likeliest. The first leads the second by 0.51.
_EXACT: dict[str, tuple[dict[str, float], str]] = {
    "forced": ({_LAST: 100.0}, _LAST),
    "banned": ({_FIRST: -100.0}, _SECOND),
    "enough": ({_SECOND: 0.65}, _SECOND),
    "too_little": ({_SECOND: 0.4}, _FIRST),
    "several": ({_FIRST: -1.5, _SECOND: -1.0}, _THIRD),
    "whole_number": ({_THIRD: 5}, _THIRD),
    "neighbour": ({}, _FIRST),
}
_TOKENS = 4
# Ordinary pieces of words in the common vocabularies, for a server that does not tokenize.
_SOME_IDS = (1500, 2500)


@check(group="sampling", needs={"text"}, each=OPENAI_APIS)
def logit_bias(server: Probe) -> Iterator[Said]:
    """`logit_bias` forces a token. On the parrot it also bans one, and adds its exact amount."""
    replies = [reply for _, reply in _biased(server)]
    served(replies[:2], "logit_bias")
    if server.site.subject.parrot:
        yield from list(_inexact(replies)) or ["it forces and bans, and adds its exact amount"]
    else:
        yield _on_any_model(replies)


@batched(OPENAI_APIS)
def _biased(server: Probe) -> list[Request]:
    if not server.site.subject.parrot:
        return [
            lottery(server, _TOKENS, temperature=0.0, logit_bias={str(id_): 100.0}, stream=stream)
            for id_, stream in zip(_two_words(server), (False, True), strict=True)
        ]
    ids = {face: str(token_id(server, face)) for face in DICE}
    biases = [{ids[face]: amount for face, amount in bias.items()} for bias, _ in _EXACT.values()]
    return [
        throwing(server, _TOKENS, stream=place % 2 == 1, **{"logit_bias": bias} if bias else {})
        for place, bias in enumerate(biases)
    ]


def _inexact(replies: Sequence[Exchange]) -> Iterator[Said]:
    if all(faces(reply) == [_FIRST] * _TOKENS for reply in replies):
        raise Wrong("ignored", "logit_bias changes nothing", replies[0], expected=_LAST * _TOKENS)
    for (name, (bias, face)), reply in zip(_EXACT.items(), replies, strict=True):
        if outcome := unserved(reply, f"the bias {bias}", f"{name}_"):
            yield outcome
        elif faces(reply) != [face] * _TOKENS:
            message = f"under the bias {bias}, {face!r} must be the likeliest token"
            yield Wrong(name, message, reply, expected=face * _TOKENS)


def _two_words(server: Probe) -> Sequence[int]:
    if endpoint := server.engine.tokenize:
        client, text = server.site.client, _FIRST + _SECOND
        body = {"model": client.target.model, endpoint.field: text, "add_special_tokens": False}
        match client.post(endpoint.path, body).json():
            case {"tokens": [*_, int(one), int(other)]}:
                return one, other
    return _SOME_IDS


def _on_any_model(replies: Sequence[Exchange]) -> str:
    texts = ["".join(written(reply).split()) for reply in replies]
    if not all(texts) or "\ufffd" in "".join(texts):
        raise Untestable("a forced token has no text to show", replies[0])
    for text, reply in zip(texts, replies, strict=True):
        if text != text[: len(text) // _TOKENS] * _TOKENS or len(set(texts)) == 1:
            message = "a logit_bias of 100 does not force its token"
            raise Wrong("ignored", message, reply, expected=f"that token, {_TOKENS} times")
    return "a logit_bias of 100 forces its token"
