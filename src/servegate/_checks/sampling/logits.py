"""Settings that change the logits: `logit_bias`, the penalties and `min_tokens`."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from servegate._checks.sampling._dice import ROUNDING
from servegate._checks.sampling._requests import (
    EVERY_API,
    dice_request,
    faces,
    generated,
    high_entropy_request,
    if_owed,
    is_owed,
    sampling_request,
)
from servegate.extend import (
    DICE,
    RUNNER_UP,
    Exchange,
    Message,
    Probe,
    Request,
    Said,
    Subject,
    Untestable,
    Wrong,
    apis_taking,
    check,
    endpoint_named,
    fixture,
    on_each_api,
    outcomes_of,
    parrot_of,
    served,
    unless_exact,
    unserved,
)

_WITH_BIAS = apis_taking("logit_bias")
_WITH_PENALTIES = apis_taking("presence_penalty", "frequency_penalty")
_FIRST, _SECOND, _THIRD, _LAST = DICE
# Biases, and the face that they make the likeliest. The first leads the second by 0.51.
_BIASES: dict[str, tuple[dict[str, float], str]] = {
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


@check(group="sampling", needs={"text"}, each=_WITH_BIAS, alone=unless_exact)
def logit_bias(server: Probe) -> Iterator[Said]:
    """`logit_bias` forces a token. On the parrot it also bans one, and adds its exact amount."""
    replies = [reply for _, reply in _biased(server)]
    served(replies[:2], "logit_bias")
    if server.model.is_exact:
        yield from list(_bias_on_parrot(replies)) or [
            "it forces and bans, and adds its exact amount"
        ]
    else:
        yield _bias_on_any_model(replies)


@on_each_api(_WITH_BIAS)
def _biased(server: Probe) -> list[Request]:
    if not server.model.is_exact:
        return [
            high_entropy_request(
                server, _TOKENS, temperature=0.0, logit_bias={str(id_): 100.0}, stream=stream
            )
            for id_, stream in zip(_two_words(server), (False, True), strict=True)
        ]
    ids = {face: str(parrot_of(server).token_id(face)) for face in DICE}
    biases = [{ids[face]: amount for face, amount in bias.items()} for bias, _ in _BIASES.values()]
    return [
        dice_request(server, _TOKENS, stream=place % 2 == 1, **{"logit_bias": bias} if bias else {})
        for place, bias in enumerate(biases)
    ]


def _bias_on_parrot(replies: Sequence[Exchange]) -> Iterator[Said]:
    if all(faces(reply) == [_FIRST] * _TOKENS for reply in replies):
        raise Wrong("ignored", "logit_bias changes nothing", replies[0], expected=_LAST * _TOKENS)
    for (name, (bias, face)), reply in zip(_BIASES.items(), replies, strict=True):
        if outcome := unserved(reply, f"the bias {bias}", f"{name}_"):
            yield outcome
        elif faces(reply) != [face] * _TOKENS:
            message = f"under the bias {bias}, {face!r} must be the likeliest token"
            yield Wrong(name, message, reply, expected=face * _TOKENS)


def _two_words(server: Probe) -> Sequence[int]:
    ids = server.token_ids(_FIRST + _SECOND) or []
    return ids[-2:] if len(ids) >= 2 else _SOME_IDS


def _bias_on_any_model(replies: Sequence[Exchange]) -> str:
    texts = ["".join(generated(reply).split()) for reply in replies]
    if not all(texts) or "\ufffd" in "".join(texts):
        raise Untestable("a forced token has no text to show", replies[0])
    for text, reply in zip(texts, replies, strict=True):
        if text != text[: len(text) // _TOKENS] * _TOKENS or len(set(texts)) == 1:
            message = "a logit_bias of 100 does not force its token"
            raise Wrong("ignored", message, reply, expected=f"that token, {_TOKENS} times")
    return "a logit_bias of 100 forces its token"


# Two strengths each. They lie on both sides of the gap between the first face and the third.
_STRENGTHS = {
    "presence_penalty": (1.1, 1.35),
    "frequency_penalty": (0.37, 1.35),
    "repetition_penalty": (2.2, 3.0),
}
_THROWS = 24
_STRONG = 2.0
_QUESTION = "Write five short sentences that each begin with 'The cat is'."
_OPENING = "Again and again he said it: I am here, I am"


@check(group="sampling", needs={"text"}, each=_WITH_PENALTIES, alone=unless_exact)
def penalties(server: Probe) -> Iterator[Said]:
    """Presence, frequency and repetition penalties take effect: on the parrot, exactly."""
    free, *others = (reply for _, reply in _penalised(server))
    judge = _penalty_on_parrot if server.model.is_exact else _penalty_on_any_model
    share = len(others) // len(_STRENGTHS)
    for place, setting in enumerate(_STRENGTHS):
        own = others[place * share : (place + 1) * share]
        yield from outcomes_of(judge, server, setting, free, own)
    if server.model.is_exact and free.ok and faces(free) != [next(iter(DICE))] * _THROWS:
        yield Wrong("neighbour", "a request with no penalty got one from its neighbours", free)


@on_each_api(_WITH_PENALTIES)
def _penalised(server: Probe) -> list[Request]:
    if not server.model.is_exact:
        return [
            _repeating(server, 16),
            *(_repeating(server, 16, **{s: _STRONG}) for s in _STRENGTHS),
        ]
    requests = [dice_request(server, _THROWS)]
    # The script is between this turn and the answer, so it is beyond llama.cpp's window.
    earlier = [Message("user", ("It is" + "".join(DICE),)), Message("assistant", ("Yes.",))]
    for setting, (weak, strong) in _STRENGTHS.items():
        requests += [
            dice_request(server, _THROWS, **{setting: weak}),
            dice_request(server, _THROWS, **{setting: strong}, stream=True),
            dice_request(server, _THROWS, **{setting: strong}, before=earlier),
        ]
    return requests


def _penalty_on_parrot(
    server: Probe, setting: str, _: Exchange, replies: Sequence[Exchange]
) -> str:
    weak, strong = _STRENGTHS[setting]
    with if_owed(server, setting):
        *plain, prompted = served(replies, setting)
        for strength, reply in zip((weak, strong), plain, strict=True):
            if miss := _first_miss(setting, strength, faces(reply)):
                code = "ignored" if set(faces(reply)) == {next(iter(DICE))} else "wrong"
                message = f"{setting} {strength} does not act as defined: {miss}"
                raise Wrong(f"{setting}_{code}", message, reply)
        miss = _first_miss(setting, strong, faces(prompted))
        if setting == "repetition_penalty":
            reach = "the whole prompt" if miss else "not the start of the prompt"
            server.behaves(f"{server.part}: repetition_penalty counts", reach)
        elif miss:
            message = f"{setting} counts tokens at the start of the prompt: {miss}"
            raise Wrong(f"{setting}_counts_prompt", message, prompted)
    return f"{setting} has its exact effect"


def _first_miss(setting: str, strength: float, thrown: Sequence[str]) -> str | None:
    """The first greedy throw that is not the likeliest under the penalty, given those before."""
    counts = Counter[str]()
    for place, face in enumerate(thrown, 1):
        scores = {f: _score(setting, strength, math.log(p), counts[f]) for f, p in DICE.items()}
        best = max(scores, key=scores.__getitem__)
        if scores.get(face, -math.inf) < scores[best] - ROUNDING:
            return f"token {place} is {face!r}, where {best!r} is the likeliest"
        counts[face] += 1
    return None if len(thrown) == _THROWS else f"{len(thrown)} of {_THROWS} tokens came"


def _score(setting: str, strength: float, logit: float, count: int) -> float:
    if setting == "repetition_penalty":
        # The dice's logits are negative. A positive one would be divided.
        return logit * strength if count else logit
    return logit - strength * (count if setting == "frequency_penalty" else min(count, 1))


def _repeating(server: Probe, tokens: int, **fields: Any) -> Request:
    return sampling_request(server, "", _QUESTION, _OPENING, max_tokens=tokens, **fields)


def _penalty_on_any_model(
    server: Probe, setting: str, free: Exchange, replies: Sequence[Exchange]
) -> str:
    with if_owed(server, setting):
        _, reply = served([free, *replies], setting)
        if generated(reply) != generated(free):
            return f"{setting} changes the answer"
    # A sure model may repeat itself in spite of a penalty. Only its logprobs can tell.
    if is_owed(server, setting) and server.engine.dialect.logprobs:
        free = _longer_and_scored(server, server.part)
        (reply,) = served([server.send(_repeating(server, 64, **{setting: _STRONG}))], setting)
        if generated(reply) != generated(free):
            return f"{setting} changes the answer"
        if (close := _close_calls(free)) >= 3:
            message = f"{setting} {_STRONG} changes nothing, though it would tip {close} tokens"
            raise Wrong(f"{setting}_ignored", message, reply, expected="another answer")
    raise Untestable(f"{setting} changed nothing, and nothing shows that it had to", reply)


@fixture
def _longer_and_scored(server: Probe) -> Exchange:
    return server.attempt(_repeating(server, 64, top_logprobs=5))


def _close_calls(free: Exchange) -> int:
    """How many new words came within half the penalty of a token that was being repeated."""
    seen, rivals = set[str](), set[str]()
    prompt = f"{_QUESTION} {_OPENING}".lower()
    for row in free.logprobs or []:
        if row.token in seen:
            close = (t for t, logprob in row.top.items() if row.logprob - logprob < _STRONG / 2)
            new = [t for t in close if t not in seen and t.strip().lower() not in prompt]
            rivals.update([t for t in new if t.strip().isalpha()][:1])
        seen.add(row.token)
    return len(rivals)


_SCRIPT = "The sky is blue"
_SHORT_QUESTION = "What is the capital of France?"
_LEAST = 12


def _with_minimum(subject: Subject) -> list[str]:
    apis = [api for api in EVERY_API(subject) if endpoint_named(api).accepts("min_tokens")]
    # A trained model seldom ends a completion soon.
    return apis if subject.model.is_exact else apis[:1]


@check(group="sampling", needs={"text"}, each=_with_minimum, alone=unless_exact)
def min_tokens(server: Probe) -> str:
    """`min_tokens` holds back the end of an answer: on the parrot, for exactly that long."""
    with if_owed(server, "min_tokens"):
        return (
            _minimum_on_parrot(server) if server.model.is_exact else _minimum_on_any_model(server)
        )


def _minimum_on_parrot(server: Probe) -> str:
    own = parrot_of(server).count(_SCRIPT)
    beyond = (5, 1, 0)
    requests = [
        sampling_request(server, _SCRIPT, "", "", min_tokens=own + more, stream=more == 1)
        for more in beyond
    ]
    requests.append(sampling_request(server, _SCRIPT, "", ""))
    replies = served(server.send_together(requests), "min_tokens")
    for more, reply in zip((*beyond, 0), replies, strict=True):
        if (generated(reply), reply.finish_reason) != (right := _SCRIPT + RUNNER_UP * more, "stop"):
            code = "ignored" if generated(replies[0]) == _SCRIPT else "length"
            message = f"an answer of {own} tokens must go on for {more} more, and then stop"
            raise Wrong(code, message, reply, expected=f'"{right}"')
    return "the end is held back for exactly min_tokens"


def _minimum_on_any_model(server: Probe) -> str:
    requests = [
        sampling_request(
            server, "", _SHORT_QUESTION, "Goodbye.\n\nTHE END", max_tokens=_LEAST, **fields
        )
        for fields in ({}, {"min_tokens": _LEAST})
    ]
    free, held = served(server.send_together(requests), "min_tokens")
    if held.output_tokens is not None and held.output_tokens < _LEAST:
        raise Wrong(
            "ignored",
            f"with min_tokens {_LEAST}, the answer ends after {held.output_tokens}",
            held,
            expected=f"{_LEAST} tokens",
            faulty={"output_tokens": _LEAST},
        )
    if None in (free.output_tokens, held.output_tokens) or free.output_tokens == held.output_tokens:
        raise Untestable("the answer was not seen to end early even without it", free)
    return f"an answer of {free.output_tokens} tokens goes on to {held.output_tokens}"
