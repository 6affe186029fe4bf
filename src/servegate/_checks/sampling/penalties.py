import math
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from servegate._checks.batches import batched, served
from servegate._checks.define import Said, check, outcomes_of
from servegate._checks.outcomes import Untestable, Wrong
from servegate._checks.parrot import DICE
from servegate._checks.probe import Probe
from servegate._checks.sampling._dice import ROUNDING
from servegate._checks.sampling._settings import (
    OPENAI_APIS,
    asking,
    faces,
    if_owed,
    is_owed,
    throwing,
    written,
)
from servegate._records.exchange import Exchange
from servegate._records.request import Message, Request

# Two strengths each. They lie on both sides of the gap between the first face and the third.
_EXACT = {
    "presence_penalty": (1.1, 1.35),
    "frequency_penalty": (0.37, 1.35),
    "repetition_penalty": (2.2, 3.0),
}
_THROWS = 24
_STRONG = 2.0
_QUESTION = "Write five short sentences that each begin with 'The cat is'."
_OPENING = "Again and again he said it: I am here, I am"


@check(group="sampling", needs={"text"}, each=OPENAI_APIS)
def penalties(server: Probe) -> Iterator[Said]:
    """Presence, frequency and repetition penalties take effect: on the parrot, exactly."""
    free, *others = (reply for _, reply in _penalised(server))
    judge = _exactly if server.site.subject.parrot else _on_any_model
    share = len(others) // len(_EXACT)
    for place, setting in enumerate(_EXACT):
        own = others[place * share : (place + 1) * share]
        yield from outcomes_of(judge, server, setting, free, own)
    if server.site.subject.parrot and free.ok and faces(free) != [next(iter(DICE))] * _THROWS:
        yield Wrong("neighbour", "a request with no penalty got one from its neighbours", free)


@batched(OPENAI_APIS)
def _penalised(server: Probe) -> list[Request]:
    if not server.site.subject.parrot:
        return [_repeating(server, 16), *(_repeating(server, 16, **{s: _STRONG}) for s in _EXACT)]
    requests = [throwing(server, _THROWS)]
    # The script is between this turn and the answer, so it is beyond llama.cpp's window.
    earlier = [Message("user", ("It is" + "".join(DICE),)), Message("assistant", ("Yes.",))]
    for setting, (weak, strong) in _EXACT.items():
        requests += [
            throwing(server, _THROWS, **{setting: weak}),
            throwing(server, _THROWS, **{setting: strong}, stream=True),
            throwing(server, _THROWS, **{setting: strong}, before=earlier),
        ]
    return requests


def _exactly(server: Probe, setting: str, _: Exchange, replies: Sequence[Exchange]) -> str:
    weak, strong = _EXACT[setting]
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
    return asking(server, "", _QUESTION, _OPENING, max_tokens=tokens, **fields)


def _on_any_model(server: Probe, setting: str, free: Exchange, replies: Sequence[Exchange]) -> str:
    with if_owed(server, setting):
        _, reply = served([free, *replies], setting)
        if written(reply) != written(free):
            return f"{setting} changes the answer"
    # A sure model may repeat itself in spite of a penalty. Only its logprobs can tell.
    if is_owed(server, setting) and server.engine.dialect.logprobs:
        free = server.gathered(_longer_and_scored, server.part)
        (reply,) = served([server.send(_repeating(server, 64, **{setting: _STRONG}))], setting)
        if written(reply) != written(free):
            return f"{setting} changes the answer"
        if (close := _close_calls(free)) >= 3:
            message = f"{setting} {_STRONG} changes nothing, though it would tip {close} tokens"
            raise Wrong(f"{setting}_ignored", message, reply, expected="another answer")
    raise Untestable(f"{setting} changed nothing, and nothing shows that it had to", reply)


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
