"""A request that is ready to send, and what its body asks for."""

from collections.abc import Mapping
from typing import Any

from msgspec import Struct

from servegate._records.request import Tool, ToolChoice

JSON = "application/json"


class Asked(Struct, frozen=True, kw_only=True):
    """What a body asks for, in no API's words. A value of the wrong type reads as absent."""

    api: str
    stream: bool = False
    max_tokens: int | None = None
    # The number of choices: for a list of prompts, `n` for each of them.
    n: int = 1
    stop: tuple[str, ...] = ()
    tools: tuple[Tool, ...] = ()
    tool_choice: ToolChoice | None = None
    schema: dict[str, Any] | None = None
    # Whether the API promises no fit to that schema.
    best_effort: bool = False
    json_mode: bool = False
    temperature: float | None = None
    ignore_eos: bool = False
    # False for a stream of chat or completions that did not ask for usage.
    wants_usage: bool = True
    # A completion's text begins with its prompt.
    echo: bool = False
    # How many embeddings.
    inputs: int | None = None
    # The body's own fields, when it is read back from a record.
    sent: Mapping[str, Any] = {}

    def field(self, name: str) -> Any:
        """A field of the body as it was sent, such as an engine's own. None if it is absent."""
        return self.sent.get(name)


class Payload(Struct, frozen=True, kw_only=True):
    """The bytes to send, with what is needed to judge their reply."""

    path: str
    content_type: str = JSON
    body: bytes
    asked: Asked
    allow_empty: bool = False
    hang_up_after: int | None = None
