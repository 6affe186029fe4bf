"""Requests whose right answer is known, on any model.

On the parrot the answer is a script. Elsewhere it is what the server itself says when nothing
stops it, once it has said the same again. That is evidence, and no promise: on a GPU, a batch or a
warm cache can tip a close choice of token. So `judged` blames the server for another text only if
the two requests keep differing in the same way when they are sent alone, in turn.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace

from servegate._apis.table import endpoint_named
from servegate._checks.outcomes import Untestable, Wrong
from servegate._checks.parrot import parrot_of
from servegate._checks.probe import Probe
from servegate._records.exchange import Exchange
from servegate._records.request import Request

# A server that parts from its answer at random, at any rate, fakes this many rounds of a steady
# difference less than once in 1,000 tries.
_ROUNDS = 4
_CONTINUED = 8


@dataclass(frozen=True)
class _Topic:
    question: str
    # What a model with no chat template continues.
    opening: str
    script: str
    tokens: int


_TOPICS = {
    "plain": _Topic(
        "What is the capital of France? Answer in one sentence.",
        "Monday, Tuesday, Wednesday,",
        "Alpha bravo charlie delta echo foxtrot golf hotel.",
        16,
    ),
    "accents": _Topic(
        "Repeat this text exactly: Señor Müller 你好 🙂",
        "Señor Müller 你好 🙂. Señor Müller 你好 🙂. Señor",
        'Señor Müller , isn\'t "你好"\n\t🙂 a\\b  <é> abababc.',
        12,
    ),
}


@dataclass(frozen=True)
class Answer:
    """A greedy unary request, and its right reply. That may be cut by the budget, or be empty."""

    request: Request
    reply: Exchange
    # Whether the text was written in advance, as on the parrot.
    exact: bool

    @property
    def text(self) -> str:
        return self.reply.text

    def asking(self, **fields: Any) -> Request:
        """The request with other settings. Fields that a `Request` lacks go into the body."""
        own = {key: value for key, value in fields.items() if key in Request.__struct_fields__}
        extra = {key: value for key, value in fields.items() if key not in own}
        request = replace(self.request, **own)
        return replace(request, extra_body=request.extra_body | extra)

    def is_in(self, reply: Exchange) -> bool:
        """Whether `reply` says the same, but for the white space around it."""
        return said(reply) == said(self.reply)


def said(reply: Exchange) -> tuple[str, str]:
    """A reply's reasoning and its text, without the outer white space that engines may trim."""
    return reply.reasoning.strip(), reply.text.strip()


def free_request(server: Probe, topic: str, api: str) -> Request:
    """The request behind an answer, on any API."""
    about = _TOPICS[topic]
    if server.model.is_exact:
        return parrot_of(server).say(about.script, api).request
    templated = endpoint_named(api).templated
    prompt = about.question if templated else about.opening
    request = server.request(prompt, api=api, tokens=about.tokens, allow_empty=True)
    # A completion does not reason first, and seldom ends.
    return request if templated else replace(request, max_tokens=_CONTINUED)


def scripted(request: Request, reply: Exchange, topic: str) -> Answer:
    """The parrot's answer to a `free_request`, whatever its `reply` said."""
    return Answer(request, replace(reply, text=_TOPICS[topic].script, reasoning=""), exact=True)


def judged(
    server: Probe,
    answer: Answer,
    request: Request,
    reply: Exchange,
    judge: Callable[[Exchange], object],
) -> Wrong | Untestable | None:
    """What is wrong with the `reply` to `request`, by a `judge` that relies on `answer`.

    The judge raises `Wrong`. That becomes `Untestable` if the server proves to be unsteady.
    """
    wrong = _fault(judge, reply)
    for _ in range(_ROUNDS if wrong and not answer.exact else 0):
        assert wrong
        free = server.ask(answer.request, "a plain question")
        if not answer.is_in(free):
            return _unsteady(free)
        again = server.ask(request)
        if (fault := _fault(judge, again)) is None or fault.code != wrong.code:
            return _unsteady(again)
    return wrong


def _fault(judge: Callable[[Exchange], object], reply: Exchange) -> Wrong | None:
    try:
        judge(reply)
    except Wrong as wrong:
        return wrong
    return None


def _unsteady(reply: Exchange) -> Untestable:
    return Untestable("the server's greedy answer does not repeat, so none is known", reply)
