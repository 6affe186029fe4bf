"""A real prompt, from a data set or a user's file."""

from msgspec import Struct

from servegate._records.errors import UsageError
from servegate._records.request import Media, Message


class Row(Struct, frozen=True):
    """`parts` is the first user message. `media` is yet to be placed in its text."""

    parts: tuple[str | Media, ...]
    before: tuple[Message, ...] = ()
    after: tuple[Message, ...] = ()
    media: tuple[Media, ...] = ()
    max_tokens: int | None = None

    @classmethod
    def of(cls, messages: list[Message], max_tokens: int | None) -> "Row":
        first = next((n for n, message in enumerate(messages) if message.role == "user"), None)
        if first is None:
            raise UsageError("there is no user message")
        before, after = tuple(messages[:first]), tuple(messages[first + 1 :])
        return cls(messages[first].parts, before, after, max_tokens=max_tokens)

    @property
    def contents(self) -> list[str | Media]:
        others = (part for message in (*self.before, *self.after) for part in message.parts)
        return [*self.parts, *self.media, *others]
