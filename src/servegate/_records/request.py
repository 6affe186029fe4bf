"""A request before it is put into any engine's dialect."""

from typing import Any, Literal, Protocol, runtime_checkable

from msgspec import Struct

from servegate._records.exchange import Exchange, ToolCall

Modality = Literal[
    "text", "image", "video", "audio", "transcription", "embedding", "classification", "rerank"
]
# A model of one of these pools its input into numbers, and generates nothing.
POOLING: tuple[Modality, ...] = ("embedding", "classification", "rerank")


class Media(Struct, frozen=True):
    """An encoded image, clip or sound. `content` is what we drew or spoke in it, if we know."""

    kind: Literal["image", "video", "audio"]
    mime: str
    data: bytes
    content: str | None = None


# A workload's fingerprint hashes its messages, so a field at its default must stay out of them.
class Message(Struct, frozen=True, omit_defaults=True):
    """One turn. An assistant's may hold calls, and a `tool` turn is the result of one of them."""

    role: Literal["system", "user", "assistant", "tool"]
    parts: tuple[str | Media, ...]
    tool_calls: tuple[ToolCall, ...] = ()
    tool_call_id: str | None = None

    @property
    def text(self) -> str:
        return "".join(part for part in self.parts if isinstance(part, str))


class Tool(Struct, frozen=True):
    """A function that the model may call. A `strict` one's calls must fit `parameters`."""

    name: str
    description: str = ""
    parameters: dict[str, Any] = {}
    strict: bool = False


class Named(Struct, frozen=True):
    """The tool choice that demands a call of one tool."""

    name: str


ToolChoice = Literal["auto", "none", "required"] | Named


class Request(Struct, frozen=True, kw_only=True):
    """What to ask, in no API's words. A field at its default of None or () is not sent.

    A completion's prompt is the text of the messages, and a transcription's file is their audio.
    For embeddings, each message is one input.
    """

    messages: tuple[Message, ...]
    max_tokens: int | None
    # The name of an endpoint.
    api: str = "chat"
    stream: bool = True
    ignore_eos: bool = False
    temperature: float = 0.0
    top_logprobs: int | None = None
    top_p: float | None = None
    seed: int | None = None
    n: int | None = None
    stop: tuple[str, ...] = ()
    tools: tuple[Tool, ...] = ()
    tool_choice: ToolChoice | None = None
    # The answer must fit this JSON schema, or with `json_mode` be any JSON object.
    schema: dict[str, Any] | None = None
    json_mode: bool = False
    extra_body: dict[str, Any] = {}
    # A model with random weights may stop at once; anywhere else an empty answer is a failure.
    allow_empty: bool = False
    # These three are copied to the exchange, for the checks.
    expected: str | None = None
    item: str | None = None
    group: int | None = None

    @property
    def text(self) -> str:
        """The text of all the messages, which is the prompt where there is no chat template."""
        return "".join(message.text for message in self.messages)

    @property
    def media(self) -> list[Media]:
        return [part for m in self.messages for part in m.parts if isinstance(part, Media)]


class RawRequest(Struct, frozen=True):
    """A body that is sent byte for byte. The endpoint at `path` reads the reply, if any does."""

    path: str
    body: bytes
    content_type: str = "application/json"
    allow_empty: bool = False
    # These three are copied to the exchange, for the checks.
    expected: str | None = None
    item: str | None = None
    group: int | None = None
    # Close the connection after this many chunks with output.
    hang_up_after: int | None = None
    # Beside those that every request to the server has.
    headers: dict[str, str] = {}


class Workload(Protocol):
    """Requests made on demand. It can be pickled, and an index always gives the same request."""

    def request(self, index: int) -> Request | RawRequest:
        """The timed request at `index`. Negative indexes give warm-up requests."""

    def conversation(self, index: int) -> int | None:
        """Requests of one conversation go one at a time, each after the earlier turns' text."""


@runtime_checkable
class Timed(Protocol):
    """A workload that may have times of its own, which then replace those of the case's rate."""

    def due(self, index: int) -> float | None:
        """Seconds from the start of its stage. They never fall from one index to the next."""


@runtime_checkable
class Conversing(Protocol):
    """A workload that keeps the history of its conversations itself."""

    def continued(self, index: int, request: Request) -> Request:
        """The request with all that came before it. Asked just before it is sent."""

    def answered(self, index: int, reply: Exchange) -> float:
        """Take in the reply. Returns the seconds to wait before the next turn."""


class Dialect(Struct, frozen=True, kw_only=True):
    """Where an engine's requests differ from the others'."""

    ignore_eos: bool = True
    logprobs: bool = True
    video_block: Literal["video_url", "input_video"] | None = "video_url"
