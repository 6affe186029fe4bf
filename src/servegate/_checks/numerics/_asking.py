"""Sends the fixed prompts with logprobs, cold or warm."""

import uuid
from typing import Any

from msgspec.structs import replace

from servegate.extend import (
    Exchange,
    FixedAnswer,
    Media,
    Message,
    Probe,
    Request,
    Wrong,
    refused,
    unanswered,
    unsupported,
)

_RIVALS = 5


class Asker:
    """Learns what the server takes from its first replies, and asks in that way from then on."""

    def __init__(self, server: Probe) -> None:
        self.server = server
        self.arithmetic = server.engine.arithmetic
        self.scored = server.engine.dialect.logprobs
        # Whether it takes the engine's own fields, which a gateway may refuse.
        self.native = True

    def request(self, *parts: str | Media | Message, tokens: int, **fields: Any) -> Request:
        """The budget stays small on a model that reasons, whose reasoning is as good as text."""
        return self.server.request(*parts, max_tokens=tokens, allow_empty=True, **fields)

    def new_cache(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """The fields of a request that nothing cached can serve, and of those that may reuse it."""
        if not (self.native and self.arithmetic.cold):
            return {}, {}
        # Not from the run's seed: the server may have seen a run with the same one.
        word = uuid.uuid4().hex
        return self.arithmetic.cold(word), self.arithmetic.warm(word)

    def with_logprobs(self, request: Request, cache: dict[str, Any] | None = None) -> Request:
        """The request with logprobs and token ids. It is cold, unless `cache` has other fields."""
        if request.api == "transcription":
            return request
        fields = self.new_cache()[0] if cache is None else cache
        fields = {**fields, **self.arithmetic.token_ids} if self.native else {}
        rivals = _RIVALS if self.scored else None
        return replace(request, top_logprobs=rivals, extra_body=request.extra_body | fields)

    def first(self, name: str, request: Request) -> FixedAnswer:
        """Ask for less for as long as the server refuses."""
        offers = [(True, self.scored), (False, self.scored), (True, False), (False, False)]
        sent: list[Request] = []
        for self.native, self.scored in dict.fromkeys(offers):
            if (full := self.with_logprobs(request)) not in sent:
                sent.append(full)
                reply = self.server.send(full, f"the prompt '{name}'")
                if not refused(reply):
                    break
        return self.answer(name, request, reply)

    def ask(self, name: str, request: Request, cache: dict[str, Any] | None = None) -> FixedAnswer:
        return self.answer(name, request, self._send(name, request, cache))

    def attempt(
        self, name: str, request: Request, cache: dict[str, Any] | None = None
    ) -> FixedAnswer | None:
        """`ask`, but None if the server refuses."""
        reply = self._send(name, request, cache)
        return None if unsupported(reply) else self.answer(name, request, reply)

    def _send(self, name: str, request: Request, cache: dict[str, Any] | None) -> Exchange:
        return self.server.send(self.with_logprobs(request, cache), f"the prompt '{name}'")

    def answer(self, name: str, request: Request, reply: Exchange) -> FixedAnswer:
        if not reply.ok:
            raise unanswered(f"the prompt '{name}'", reply)
        if reply.nan_logprobs:
            message = f"a logprob of the answer to '{name}' is not a number"
            raise Wrong("nan_logprobs", message, reply, expected="finite logprobs", received="NaN")
        return FixedAnswer(name, request, reply)
