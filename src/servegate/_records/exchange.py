"""One flat record per request: a line of requests.jsonl."""

import builtins
from collections.abc import Callable
from typing import Any, Literal

from msgspec import Struct, field

from servegate._records.finding import Scope

Phase = Literal["timed", "warmup", "probe"]
ErrorKind = Literal[
    "connect",  # no connection could be made
    "http",  # a status other than 200
    "server",  # an error frame or error body under HTTP 200
    "empty",  # no choices, or no text
    "truncated",  # the reply ended, or was reset, before a finish reason
    "protocol",  # not HTTP, SSE or the JSON of the API, or beyond a size limit
    "timeout",
    "cancelled",  # we hung up: an interruption, a dead server, or on purpose
    "client",  # this machine ran out of something, such as file descriptors
    "busy",  # still one of BUSY when we had waited long enough
]
# The statuses that mean "not now". They say nothing about the request.
BUSY = (429, 503)


class TokenChoice(Struct, frozen=True, omit_defaults=True):
    """A token, its logprob and those of its closest rivals. -9999 stands for no finite number."""

    token: str
    logprob: float
    # With a factory of our own, an empty `top` is still written.
    top: dict[str, float] = field(default_factory=lambda: {})
    bytes: builtins.bytes | None = None
    id: int | None = None


class ToolCall(Struct, frozen=True):
    """A call of a tool. `arguments` is JSON text as the server gave it, valid or not."""

    id: str
    name: str
    arguments: str
    index: int = 0


class Choice(Struct, kw_only=True, omit_defaults=True):
    """One of the answers in a reply. The fields mean what they do in `Exchange`."""

    index: int
    text: str = ""
    reasoning: str = ""
    tool_calls: list[ToolCall] = []
    finish_reason: str | None = None
    native_finish: str | None = None
    stop_sequence: str | None = None
    logprobs: list[TokenChoice] | None = None
    token_ids: list[int] | None = None


class StoredBody(Struct, frozen=True):
    """Where the bytes of a request lie in the results folder."""

    file: str
    offset: int
    length: int


class Exchange(Struct, kw_only=True, omit_defaults=True):
    """A request and what came back. None means not measured.

    `ttft_ms` and `e2e_ms` count from when the request was due, so they include `queue_ms` (waiting
    for a free place under the cap in flight, or for a busy server) and `lag_ms` (the client being
    late).
    """

    # The recorder gives out the id and adds the scope.
    id: str = ""
    server: str | None = None
    release: str | None = None
    case: str | None = None
    # Whose probe it is: a check's or a fixture's name, and `.PART` if that has parts.
    check: str | None = None
    fixture: str | None = None
    phase: Phase
    ok: bool
    index: int | None = None
    stage: int | None = None
    path: str = ""
    # The name of the endpoint that read the reply.
    api: str = "chat"
    content_type: str = "application/json"
    # The headers that a generated request adds.
    headers: dict[str, str] = {}
    body: StoredBody | None = None
    # The id of a request that must be sent just before this one.
    follows: str | None = None
    # The budget of each choice, and the number of choices, that the body asked for.
    max_tokens: int | None = None
    n: int = 1
    media: int = 0
    expected: str | None = None
    item: str | None = None
    group: int | None = None

    status: int | None = None
    error: str | None = None
    error_kind: ErrorKind | None = None
    # We closed the connection on purpose.
    hung_up: bool = False
    # From here to `token_ids`: the first choice.
    text: str = ""
    reasoning: str = ""
    tool_calls: list[ToolCall] = []
    # In chat's words on every API: stop, length or tool_calls. Any other reason is kept as it is.
    finish_reason: str | None = None
    # In the API's own words. A streamed response has "STATUS/TYPE OF THE LAST EVENT".
    native_finish: str | None = None
    # The stop string that the server says it matched.
    stop_sequence: str | None = None
    logprobs: list[TokenChoice] | None = None
    token_ids: list[int] | None = None
    # Every choice, if there is more than one. `all_choices` serves both cases.
    choices: list[Choice] = []
    prompt_token_ids: list[int] | None = None
    # None for a token that has no logprob, as the first has not.
    prompt_logprobs: list[TokenChoice | None] | None = None
    # Some logprob was NaN or +Infinity. JSON holds neither, so it reads -9999.
    nan_logprobs: bool = False
    embeddings: list[list[float]] | None = None
    # The reply's body as it came, for probes and failures, and whether its end was cut off.
    raw_reply: str | None = None
    raw_clipped: bool = False
    kv_transfer_params: dict[str, Any] | None = None
    prompt_tokens: int | None = None
    output_tokens: int | None = None
    total_tokens: int | None = None
    cached_tokens: int | None = None

    due_at: float = 0.0  # seconds since the epoch
    queue_ms: float = 0.0
    lag_ms: float = 0.0
    ttft_ms: float | None = None
    tpot_ms: float | None = None
    e2e_ms: float | None = None
    chunks: int = 0
    gaps_ms: list[float] | None = None
    # Whether it had to wait for a busy server, and how many earlier attempts got one of BUSY.
    throttled: bool = False
    retries: int = 0

    @property
    def scope(self) -> Scope:
        return Scope(self.server, self.release, self.case)

    @property
    def all_choices(self) -> list[Choice]:
        """Every choice of the reply: at least one."""
        if self.choices:
            return self.choices
        first = Choice(
            index=0,
            text=self.text,
            reasoning=self.reasoning,
            tool_calls=self.tool_calls,
            finish_reason=self.finish_reason,
            native_finish=self.native_finish,
            stop_sequence=self.stop_sequence,
            logprobs=self.logprobs,
            token_ids=self.token_ids,
        )
        return [first]


# Takes each finished exchange with the body that was sent, and sets its id.
Record = Callable[[Exchange, bytes], None]
# Says why the server can take no more requests, or None while it can.
Watch = Callable[[], str | None]
