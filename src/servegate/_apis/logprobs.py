"""Logprobs in each form that servers send, read into `TokenChoice`."""

from typing import Annotated

from msgspec import Meta, Struct

from servegate._apis.frames import NOT_A_NUMBER, Count
from servegate._records.exchange import TokenChoice

# What vLLM sends for a logprob that JSON cannot hold. Others send null or -Infinity.
IMPOSSIBLE = -9999.0


class Rival(Struct, gc=False):
    token: str | None = None
    logprob: float | None = None


class Scored(Struct, gc=False):
    token: str
    logprob: float | None = None
    top_logprobs: list[Rival] | None = None
    bytes: list[Annotated[int, Meta(ge=0, le=255)]] | None = None
    id: Count | None = None


class Logprobs(Struct, gc=False):
    """Chat fills `content`; completions fill the other three."""

    content: list[Scored] | None = None
    tokens: list[str] | None = None
    token_logprobs: list[float | None] | None = None
    top_logprobs: list[dict[str, float | None] | None] | None = None


class Ranked(Struct, gc=False):
    logprob: float | None = None
    decoded_token: str | None = None


# vLLM's `prompt_logprobs`: for each position, the prompt's token and then its rivals, by id.
PromptLogprobs = list[dict[Count, Ranked] | None]


class LogprobReader:
    """Makes every logprob finite, so that it can be stored, and notes whether one was NaN."""

    saw_nan = False

    def scored(self, rows: list[Scored]) -> list[TokenChoice]:
        return [
            TokenChoice(
                row.token,
                self._finite(row.logprob),
                # Two tokens may have one text. The likelier comes first, and wins.
                {r.token or "": self._finite(r.logprob) for r in reversed(row.top_logprobs or [])},
                None if row.bytes is None else bytes(row.bytes),
                row.id,
            )
            for row in rows
        ]

    def of_choice(self, logprobs: Logprobs) -> list[TokenChoice]:
        read = self.scored(logprobs.content or [])
        if tokens := logprobs.tokens:
            tops = logprobs.top_logprobs or [None] * len(tokens)
            for token, own, top in zip(tokens, logprobs.token_logprobs or [], tops, strict=False):
                rivals = {text: self._finite(value) for text, value in (top or {}).items()}
                read.append(TokenChoice(token, self._finite(own), rivals))
        return read

    def of_prompt(self, rows: PromptLogprobs, ids: list[int] | None) -> list[TokenChoice | None]:
        """With the prompt's `ids`, the order of each position's entries does not matter."""
        known = dict(enumerate(ids or []))
        return [self._position(row, known.get(n)) if row else None for n, row in enumerate(rows)]

    def _position(self, row: dict[int, Ranked], known: int | None) -> TokenChoice:
        own = known if known is not None and known in row else next(iter(row))
        names = {
            key: f"token_id:{key}" if entry.decoded_token is None else entry.decoded_token
            for key, entry in row.items()
        }
        top = {names[key]: self._finite(row[key].logprob) for key in reversed(row)}
        return TokenChoice(names[own], self._finite(row[own].logprob), top, id=own)

    def _finite(self, logprob: float | None) -> float:
        if logprob == NOT_A_NUMBER:
            self.saw_nan = True
            return IMPOSSIBLE
        return IMPOSSIBLE if logprob is None else logprob
