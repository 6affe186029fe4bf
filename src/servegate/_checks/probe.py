"""What a check is given: a live server to ask, a seed of its own, and fixtures to share."""

import copy
import random
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar, cast

from msgspec.structs import replace

from servegate._apis.apis import encode
from servegate._apis.endpoint import Endpoint
from servegate._apis.table import endpoint_named
from servegate._checks import scrape
from servegate._checks.counting import Counting
from servegate._checks.needs import Subject
from servegate._checks.numbers import Numbers
from servegate._checks.outcomes import NotSupported, quote, unanswered, unsupported
from servegate._checks.scrape import Scrape
from servegate._checks.state import ServerState
from servegate._engines.profile import Engine
from servegate._models.model import Model
from servegate._plan.servers import Server
from servegate._records.exchange import Exchange
from servegate._records.request import Media, Message, RawRequest, Request
from servegate._records.snapshot import Snapshot
from servegate._servers.detect import read_value
from servegate._servers.live import LiveServer
from servegate._traffic.client.client import Reply

T = TypeVar("T")
Prompt = str | Sequence[Message]
# Ordinary words that lengthen a prompt without drawing the answer away from its question.
PADDING = "Take your time and look closely, because the answer will be checked with care. "
_ROOM_TO_THINK = 2000
# Requests beyond a server's slots. More would only take CPU time from those that it works on.
_QUEUED = 4


class Probe:
    """A check's way to the server. Its requests are untimed, and are saved with the results.

    No cache salt is ever added to them: it would hide a stale cache.
    """

    def __init__(
        self, state: ServerState, name: str, part: str | None = None, *, is_fixture: bool = False
    ) -> None:
        self._state = state
        # Which of the check's `each` this call is for.
        self.part = part or ""
        # The run's salt and the check's name seed it, so that it can run alone.
        self.salt = state.salt
        self.random = random.Random(f"{state.salt} {name} {self.part}")
        self.numbers = Numbers(self.random)
        # Whether answers need room to think first. What one probe learns of that stays with it.
        self.reasoning = state.reasoning
        sender = sender_name(name, part)
        self._sender = (None, sender) if is_fixture else (sender, None)
        self.client = copy.copy(state.client)
        self.client.record = self._record

    def _record(self, exchange: Exchange, body: bytes) -> None:
        exchange.check, exchange.fixture = self._sender
        if record := self._state.client.record:
            record(exchange, body)

    @property
    def engine(self) -> Engine:
        return self.client.target.engine

    @property
    def model(self) -> Model:
        return self.subject.model

    @property
    def spec(self) -> Server:
        """The server as the plan describes it."""
        return self.subject.spec

    @property
    def subject(self) -> Subject:
        """What is known of the server before it starts."""
        return self._state.subject

    @property
    def live(self) -> LiveServer:
        """The server as it runs: its release, its flags and its files."""
        return self._state.live

    @property
    def api(self) -> str:
        """The part of a check whose parts are APIs."""
        return self.part

    @property
    def least_budget(self) -> int:
        """The smallest budget that the server owes on this API. A gateway may follow its maker."""
        may_be_gateway = self.engine.generic or self.subject.spec.engines_behind
        return self.endpoint.least_budget if may_be_gateway else 1

    @property
    def endpoint(self) -> Endpoint:
        """What that API is called with, and what it answers."""
        return endpoint_named(self.part)

    @property
    def cases(self) -> Mapping[str, list[Exchange]]:
        """The first timed exchanges of each case that has been sent."""
        return self._state.cases

    @property
    def plain_cases(self) -> Sequence[str]:
        """The `cases` whose prompts are ordinary text, answered to their natural end."""
        return self._state.plain_cases

    @property
    def counting(self) -> Counting:
        """Reads how the server's counters grow over some requests."""
        return self._state.counting

    @property
    def replicas(self) -> int:
        """How many engines a request may reach, each with a cache of its own."""
        ranks = 2 if "data_parallel" in self.subject.features else 1
        return ranks * self.spec.replicas * max(1, len(self.spec.engines_behind))

    def request(self, *parts: str | Media | Message, tokens: int = 48, **fields: Any) -> Request:
        """A greedy unary request: one user turn of `parts`, or whole turns if they are messages.

        `tokens` is room for the answer, to which a model that reasons first gets more added. Fields
        that a `Request` lacks, such as `top_k`, go into the body as they are.
        """
        content = tuple(part for part in parts if not isinstance(part, Message))
        turns = [part for part in parts if isinstance(part, Message)]
        if content:
            turns.append(Message("user", content))
        has_media = any(isinstance(part, Media) for turn in turns for part in turn.parts)
        own: dict[str, Any] = {
            "max_tokens": tokens + (_ROOM_TO_THINK if self.reasoning else 0),
            "api": "chat" if has_media else self.subject.text_api or "chat",
            "stream": False,
            "allow_empty": not self.model.is_trained,
            "extra_body": {},
        }
        own |= {key: value for key, value in fields.items() if key in Request.__struct_fields__}
        own["extra_body"] = own["extra_body"] | {k: v for k, v in fields.items() if k not in own}
        stop = own.get("stop") or ()
        own["stop"] = (stop,) if isinstance(stop, str) else tuple(stop)
        return Request(messages=tuple(turns), **own)

    def send(self, request: Request | RawRequest, what: str = "a probe") -> Exchange:
        """Send a request, and give whatever reply comes. Getting none at all fails the check."""
        return self.send_together([request], what)[0]

    def send_together(
        self, requests: Sequence[Request | RawRequest], what: str = "a probe"
    ) -> list[Exchange]:
        """`send`, for requests that are all in flight at once, or enough to keep a queue."""
        at_once = len(requests)
        if at_once > _QUEUED and (slots := _slots(self)):
            at_once = min(at_once, slots + _QUEUED)
        replies = self.client.send_all(requests, concurrency=at_once)
        for reply in replies:
            if unreachable(reply):
                raise unanswered(what, reply)
        return replies

    def ask(self, request: Request | RawRequest, what: str = "a probe") -> Exchange:
        """Send a request that any healthy server answers. A refusal fails the check too."""
        return self.ask_together([request], what)[0]

    def ask_together(
        self, requests: Sequence[Request | RawRequest], what: str = "a probe"
    ) -> list[Exchange]:
        """`ask`, for requests that are all in flight at once."""
        replies = self.send_together(requests, what)
        for reply in replies:
            if not reply.ok:
                raise unanswered(what, reply)
        return replies

    def attempt(self, request: Request | RawRequest, what: str = "a probe") -> Exchange:
        """Send a request for a feature. A refusal is `n/a`, and any other failure fails."""
        reply = self.send(request, what)
        if unsupported(reply):
            raise NotSupported(f"not supported: {quote(reply)}", reply)
        if not reply.ok:
            raise unanswered(what, reply)
        return reply

    def chat(self, prompt: Prompt, **fields: Any) -> Exchange:
        """`attempt` a chat request. `fields` are those of `request`."""
        parts = [prompt] if isinstance(prompt, str) else prompt
        fields.setdefault("api", "chat")
        return self.attempt(self.request(*parts, **fields))

    def chat_both_ways(self, prompt: Prompt, **fields: Any) -> tuple[Exchange, Exchange]:
        """The unary reply and the streamed one."""
        return self.chat(prompt, stream=False, **fields), self.chat(prompt, stream=True, **fields)

    def ask_scored(self, request: Request, what: str = "a probe") -> Exchange:
        """`ask` with logprobs, or without them if the server has none to give."""
        if self.engine.dialect.logprobs and request.api != "transcription":
            reply = self.send(replace(request, top_logprobs=5), what)
            if reply.ok:
                return reply
            if reply.status not in (400, 422):
                raise unanswered(what, reply)
        return self.ask(request, what)

    def hang_up(self, request: Request) -> Exchange:
        """Send a streamed request, and close the connection at its first token."""
        return self.client.abandon(request)

    def get(self, path: str) -> Reply:
        """A page of the server, such as /v1/models."""
        return self.client.get(path)

    def raw(self, request: Request) -> RawRequest:
        """The path and the bytes that the request is sent as, for a check that alters them."""
        payload = encode(request, self.client.target.model, self.engine.dialect)
        return RawRequest(payload.path, payload.body, payload.content_type, request.allow_empty)

    def token_ids(self, text: str) -> list[int] | None:
        """What the server's own route makes of the text, with no special tokens, if it has one."""
        if route := self.engine.tokenize:
            model = self.client.target.model
            body = {"model": model, route.field: text, "add_special_tokens": False}
            match self.client.post(route.path, body).json():
                case {"tokens": [*tokens]} if all(isinstance(token, int) for token in tokens):
                    return cast(list[int], tokens)
        return None

    def metrics(
        self, until: Callable[[Scrape], bool] = lambda now: True, *, lags: float = 1
    ) -> Scrape:
        """A reading of /metrics: the first that fails or that `until` accepts, or else the last.

        It waits so many `lags`, each as long as an engine may take to publish a figure.
        """
        return scrape.scrape_until(self.client, until, lags * scrape.LAG_S)

    def kv_capacity(self) -> int | None:
        """How many tokens the KV cache holds, if the server says."""
        return self.live.kv_cache_tokens()

    def log(self) -> str:
        """The server's log so far. Empty for one that servegate did not start."""
        return self.live.log_text()

    def context_length(self) -> int | None:
        """The most tokens that one request may have, if the server or the plan says."""
        match self.get("/v1/models").json():
            case {"data": [{"max_model_len": int(limit)}, *_]}:
                return limit
        return self.spec.context_length or self.kv_capacity()

    def behaves(self, name: str, way: str) -> None:
        """Note which of several acceptable ways the server takes. A baseline gates a change."""
        self._state.behaviours[name] = way

    def keep_twin(self, name: str, alike: bool) -> None:
        """Note for baselines whether an odd medium was answered like its plain twin."""
        self._state.twins[name] = alike

    def keep_snapshot(self, name: str, snapshot: Snapshot) -> None:
        """Note for baselines the answer to a fixed prompt."""
        self._state.snapshots[name] = snapshot

    def keep_precision(self, precision: str | None) -> None:
        """Note for baselines how precise the server's arithmetic was seen to be."""
        self._state.precision = precision


@dataclass(frozen=True)
class Fixture(Generic[T]):
    """Traffic that checks share. See `fixture`."""

    name: str
    make: Callable[[Probe], T]
    # Whether a call that names no part is for the caller's own.
    per_part: bool = False

    def __call__(self, server: Probe, part: str | None = None) -> T:
        state, part = server._state, part or (server.part if self.per_part else "")
        return state.once(
            (self.make, part),
            sender_name(self.name, part),
            lambda: self.make(Probe(state, self.name, part, is_fixture=True)),
        )


def fixture(make: Callable[[Probe], T]) -> Fixture[T]:
    """Make a function of a `Probe` a fixture: evidence that is costly, and that checks share.

    Call it with a check's probe, and a part if it has parts. It runs once on a server for each
    part, with a probe of its own that its name seeds. Every check gets the same value or the same
    outcome, as it would have if it had been the only one.
    """
    return Fixture(make.__name__, make)


def sender_name(name: str, part: str | None) -> str:
    """How an `Exchange` names a check or a fixture."""
    return f"{name}.{part}" if part else name


@fixture
def _slots(server: Probe) -> int | None:
    reading = server.engine.slots
    said = reading and read_value(server.client, reading)
    return int(said) if said and said.isdecimal() else None


def unreachable(reply: Exchange) -> bool:
    """Whether further probes would only wait for a server that is gone or stuck."""
    return reply.error_kind in ("connect", "timeout", "cancelled")
