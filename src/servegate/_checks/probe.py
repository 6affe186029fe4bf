"""What a check is given: a live server to ask, and a seed of its own."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar, cast

from msgspec.structs import replace

from servegate._checks.counting import Counting
from servegate._checks.needs import Subject
from servegate._checks.numbers import Numbers
from servegate._checks.outcomes import (
    NotSupported,
    Outcome,
    quote,
    unanswered,
    unsupported,
)
from servegate._engines.profile import Engine
from servegate._plan.servers import Server
from servegate._records.exchange import Exchange
from servegate._records.finding import Scope
from servegate._records.request import Media, Message, RawRequest, Request
from servegate._records.snapshot import Snapshot
from servegate._servers.detect import read_value
from servegate._servers.live import LiveServer
from servegate._traffic.client.client import Client, Reply

T = TypeVar("T")
Prompt = str | Sequence[Message]
# Ordinary words that lengthen a prompt without drawing the answer away from its question.
PADDING = "Take your time and look closely, because the answer will be checked with care. "
_ROOM_TO_THINK = 2000
# Requests beyond a server's slots. More would only take CPU time from those that it works on.
_QUEUED = 4


@dataclass(kw_only=True)
class Site:
    """One live server, and what the run has learned of it. All of its probes share this."""

    scope: Scope
    live: LiveServer
    client: Client
    subject: Subject
    salt: int
    counting: Counting
    reasoning: bool = False
    # Case name -> its first timed exchanges.
    cases: dict[str, list[Exchange]] = field(default_factory=dict)
    # Cases whose prompts are ordinary text, answered to their natural end.
    plain_cases: list[str] = field(default_factory=list)
    probes: list[Exchange] = field(default_factory=list)
    # Odd medium -> whether it was answered like its plain twin. Baselines keep these.
    twins: dict[str, bool] = field(default_factory=dict)
    behaviours: dict[str, str] = field(default_factory=dict)
    snapshots: dict[str, Snapshot] = field(default_factory=dict)
    precision: str | None = None
    gathered: dict[tuple[object, ...], object] = field(default_factory=dict)


class Probe:
    """A check's way to the server. Its requests are untimed, and are saved with the results.

    No cache salt is ever added to them: it would hide a stale cache.
    """

    def __init__(self, site: Site, name: str, part: str | None = None) -> None:
        self.site = site
        # Which of the check's `each` this call is for.
        self.part = part or ""
        # Seeded by the run's salt and the check's name, so that it can run alone.
        self.random = random.Random(f"{site.salt} {name} {self.part}")
        self.numbers = Numbers(self.random)
        # Whether answers need room to think first. What one probe learns of that stays with it.
        self.reasoning = site.reasoning

    @property
    def engine(self) -> Engine:
        return self.site.client.target.engine

    @property
    def spec(self) -> Server:
        """The server as the plan describes it."""
        return self.site.subject.spec

    @property
    def replicas(self) -> int:
        """How many engines a request may reach, each with a cache of its own."""
        return self.spec.replicas * max(1, len(self.spec.backends))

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
            "api": "chat" if has_media else self.site.subject.text_api or "chat",
            "stream": False,
            "allow_empty": self.site.subject.miniature or self.site.subject.parrot,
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
        if at_once > _QUEUED and (slots := self.gathered(_slots)):
            at_once = min(at_once, slots + _QUEUED)
        replies = self.site.client.send_all(requests, concurrency=at_once)
        self.site.probes += replies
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
        self.site.probes.append(reply := self.site.client.abandon(request))
        return reply

    def get(self, path: str) -> Reply:
        """A page of the server, such as /v1/models."""
        return self.site.client.get(path)

    def log(self) -> str:
        """The server's log so far. Empty for one that servegate did not start."""
        return self.site.live.log_text()

    def context_length(self) -> int | None:
        """The most tokens that one request may have, if the server or the plan says."""
        match self.get("/v1/models").json():
            case {"data": [{"max_model_len": int(limit)}, *_]}:
                return limit
        return self.spec.context_length or self.site.live.kv_cache_tokens()

    def behaves(self, name: str, way: str) -> None:
        """Note which of several acceptable ways the server takes. A baseline gates a change."""
        self.site.behaviours[name] = way

    def gathered(self, gather: Callable[["Probe"], T], part: str | None = None) -> T:
        """What `gather` gives, for evidence that is costly and that several checks judge.

        It runs once for each part, with a seed of its own. Every check that asks gets the same
        value or the same outcome, as it would have if it had been the only one.
        """
        key = (gather, part)
        if key not in self.site.gathered:
            try:
                self.site.gathered[key] = gather(Probe(self.site, gather.__name__, part))
            except Outcome as outcome:
                self.site.gathered[key] = outcome
        if isinstance(found := self.site.gathered[key], Outcome):
            raise _copied(found)
        return cast(T, found)


def _copied(outcome: Outcome) -> Outcome:
    """A check may add to the code or the message of an outcome that it catches."""
    copy = type(outcome).__new__(type(outcome), *outcome.args)
    vars(copy).update(vars(outcome))
    return copy


def _slots(server: Probe) -> int | None:
    reading = server.engine.slots
    said = reading and read_value(server.site.client, reading)
    return int(said) if said and said.isdecimal() else None


def unreachable(reply: Exchange) -> bool:
    """Whether further probes would only wait for a server that is gone or stuck."""
    return reply.error_kind in ("connect", "timeout", "cancelled")
