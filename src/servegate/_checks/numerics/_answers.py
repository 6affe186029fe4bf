"""The replies to the fixed text prompts, sent once for all of the group's checks.

Each prompt is first answered alone and cold, and then in another situation that must not change
its answer. The order matters to llama.cpp, whose cache holds what each slot computed last: the
long story's repeat follows it at once, and its shorter tellings come longest first.
"""

import uuid
from dataclasses import dataclass, field
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from servegate._checks.numerics import _prompts
from servegate._checks.numerics._asking import Asker
from servegate.extend import (
    FROM_THE_CACHE,
    IN_A_BATCH,
    AnswerPair,
    FixedAnswer,
    Message,
    NotSupported,
    Probe,
    Request,
    fixture,
    keep_answer,
    precision_of,
)

# The most sentences that are worth their time: on a CPU, and where no logprobs come back.
_ON_A_CPU, _UNSCORED = 142, 49


class Twin(Struct, frozen=True):
    """The start of the long story with one early word changed, sent after that story."""

    first: FixedAnswer
    again: FixedAnswer
    # None if the engine cannot be told to leave its cache alone.
    cold: FixedAnswer | None


@dataclass
class Answers:
    # Every prompt's first answer.
    alone: list[FixedAnswer] = field(default_factory=list)
    batched: list[AnswerPair] = field(default_factory=list)
    # A decoded token, and the same token as the first after a longer prompt.
    prefilled: list[AnswerPair] = field(default_factory=list)
    prefilled_behind_cache: list[AnswerPair] = field(default_factory=list)
    repeated: AnswerPair | None = None
    # The growth of the server's counter of hits over the repeat, if its replies do not say.
    counted_hits: float = 0
    twin: Twin | None = None
    precision: str | None = None

    @property
    def cached(self) -> list[AnswerPair]:
        pairs = [self.repeated] if self.repeated else []
        if twin := self.twin:
            if twin.cold:
                pairs.append(AnswerPair(twin.cold, twin.first))
            pairs.append(AnswerPair(twin.cold or twin.first, twin.again))
        return pairs


@fixture
def fixed_answers(server: Probe) -> Answers:
    asker, found = Asker(server), Answers()
    question = keep_answer(
        server, asker.first("question", asker.request(_prompts.QUESTION, tokens=5))
    )
    found.alone.append(question)
    if question.request.api == "chat":
        # Some templates refuse a system message.
        talk = asker.attempt("conversation", asker.request(*_prompts.CONVERSATION, tokens=6))
        found.alone += [keep_answer(server, talk)] if talk else []

    # Stories go to completions where there are any, since only those can be continued.
    request = asker.request(_prompts.story(10), tokens=8, api="completion")
    reply = server.send(asker.with_logprobs(request), "the prompt 'short story'")
    if reply.ok and (reply.logprobs or not question.reply.logprobs):
        short = asker.answer("short story", request, reply)
    else:
        # Whether this model ought to have completions is for the group `api` to say.
        short = asker.ask("short story", replace(request, api=question.request.api))
    found.alone.append(keep_answer(server, short))
    found.prefilled += _prefilled(asker, short, None)

    cold, warm = asker.new_cache()
    long, sentences = _long_story(asker, short.request, cold)
    batch: list[tuple[FixedAnswer, dict[str, Any] | None]] = [(one, None) for one in found.alone]
    found.alone.append(keep_answer(server, long))
    if asker.arithmetic.has_cache:
        again = _repeat(asker, found, long, warm)
        if again.reply.cached_tokens or found.counted_hits:
            found.prefilled_behind_cache += _prefilled(asker, long, warm)
            # Where the requests share one context, as on llama.cpp, they must all fit in it.
            needed = sum((one.reply.prompt_tokens or 0) + 100 for one in found.alone)
            if needed < (server.kv_capacity() or server.context_length() or 2048):
                batch.insert(1, (again, warm))
    _together(asker, found, batch)
    if asker.arithmetic.has_cache:
        _tell_again(asker, found, long, sentences, warm)

    kinds = (found.batched, found.prefilled, found.prefilled_behind_cache, found.cached)
    gaps = [[pair.gap for pair in pairs] for pairs in kinds]
    found.precision = precision_of(server, [answer.reply for answer in found.alone], gaps)
    server.keep_precision(found.precision)
    return found


def _story(like: Request, sentences: int, tokens: int, colour: str = "black") -> Request:
    turn = Message("user", (_prompts.story(sentences, colour),))
    return replace(like, messages=(turn,), max_tokens=tokens)


def _long_story(asker: Asker, like: Request, cold: dict[str, Any]) -> tuple[FixedAnswer, int]:
    """The longest story that the server takes, and its number of sentences."""
    server = asker.server
    quick = server.model.is_random or server.spec.gpus
    most = _UNSCORED if not asker.scored else _prompts.LONG_SENTENCES[0] if quick else _ON_A_CPU
    context = server.context_length()
    for sentences in _prompts.LONG_SENTENCES:
        fits = context is None or _prompts.tokens_at_most(sentences) <= context
        if sentences > most or not (fits or sentences == _prompts.LONG_SENTENCES[-1]):
            continue
        if answer := asker.attempt("long story", _story(like, sentences, 6), cold):
            return answer, sentences
    raise NotSupported("the server refuses even the shortest form of the long prompt")


def _repeat(asker: Asker, found: Answers, long: FixedAnswer, warm: dict[str, Any]) -> FixedAnswer:
    server = asker.server
    counted = long.reply.cached_tokens is None and "prefix_cache_hits" in server.engine.counters
    before = server.metrics() if counted else None
    again = asker.ask(long.name, replace(long.request, max_tokens=3), warm)
    if before and before.metrics and again.reply.cached_tokens is None:
        found.counted_hits = server.metrics().growth(before).get("prefix_cache_hits", 0)
    found.repeated = AnswerPair(long, keep_answer(server, again, FROM_THE_CACHE))
    return again


def _together(
    asker: Asker, found: Answers, batch: list[tuple[FixedAnswer, dict[str, Any] | None]]
) -> None:
    requests = [asker.with_logprobs(alone.request, cache) for alone, cache in batch]
    replies = asker.server.send_together(requests, "a batch of the fixed prompts")
    for (alone, cache), reply in zip(batch, replies, strict=True):
        answer = asker.answer(alone.name, alone.request, reply)
        found.batched.append(AnswerPair(alone, answer))
        if cache is None:
            keep_answer(asker.server, answer, IN_A_BATCH)


def _tell_again(
    asker: Asker, found: Answers, long: FixedAnswer, sentences: int, warm: dict[str, Any]
) -> None:
    """Prompts that share a part of the long story, and so cost little where that is cached."""
    if not (found.repeated and (found.repeated.other.reply.cached_tokens or found.counted_hits)):
        return
    for some in _prompts.PART_SENTENCES:
        if some < sentences - 4:
            part = asker.ask(f"story of {some} sentences", _story(long.request, some, 1), warm)
            found.alone.append(keep_answer(asker.server, part, FROM_THE_CACHE))
    # The cache must never have seen this word here. Where that cache is new, a word of one token
    # keeps the later blocks equal to the long story's, which tempts a cache to reuse them.
    colour = "white" if warm else uuid.uuid4().hex[:8]
    request = _story(long.request, min(sentences, _prompts.TWIN_SENTENCES), 2, colour)
    name = "story with an early word changed"
    first, again = asker.ask(name, request, warm), asker.ask(name, request, warm)
    found.twin = Twin(first, again, asker.ask(name, request) if asker.new_cache()[0] else None)


def _prefilled(
    asker: Asker, decoded: FixedAnswer, cache: dict[str, Any] | None
) -> list[AnswerPair]:
    """Send a prompt with most of its own answer after it. Empty if that makes other tokens."""
    reply, request = decoded.reply, decoded.request
    scored = reply.logprobs or []
    if request.api != "completion" or reply.prompt_tokens is None:
        return []
    if reply.prompt_token_ids and reply.token_ids and len(reply.token_ids) == len(scored) > 1:
        at = len(scored) - 1
        longer = replace(
            request,
            max_tokens=1,
            extra_body={"prompt": reply.prompt_token_ids + reply.token_ids[:at]},
        )
    elif asker.server.model.is_random:
        # Random tokens do not survive being turned into text and back.
        return []
    elif scored:
        at = len(scored) - 1
        text = "".join(choice.token for choice in scored[:at])
        if not (at and text.isascii() and reply.text.startswith(text)):
            return []
        longer = _continued(request, text, 1)
    else:
        return _reworded(asker, decoded, cache)
    answer = asker.attempt(decoded.name, longer, cache)
    if answer is None or answer.reply.prompt_tokens != reply.prompt_tokens + at:
        return []
    return [AnswerPair(decoded, answer, skipped=at)]


def _reworded(asker: Asker, decoded: FixedAnswer, cache: dict[str, Any] | None) -> list[AnswerPair]:
    """With no logprobs: the first words of an answer must lead on to the rest of it."""
    words = decoded.text.split(" ")
    start = " ".join(words[: len(words) // 2])
    # A server that strips its answers has lost the space or line break before their first word.
    if not (start.strip() and start.isascii() and decoded.text[:1] in " ,.:\n"):
        return []
    answer = asker.attempt(decoded.name, _continued(decoded.request, start.rstrip(), 4), cache)
    rest = replace(decoded.reply, text=decoded.text[len(start.rstrip()) :])
    return [AnswerPair(replace(decoded, reply=rest), answer)] if answer else []


def _continued(request: Request, text: str, tokens: int) -> Request:
    turn = Message("user", (f"{request.messages[0].parts[0]}{text}",))
    return replace(request, messages=(turn,), max_tokens=tokens)
