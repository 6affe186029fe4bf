"""Making a real server say a script, for the tests of clients and agents."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from servegate._checks.aiming import Aimer, CannotAim
from servegate._models.parrot.build import format_of, tokenizer_of
from servegate._models.turns import Call, Unwritable, learn
from servegate._records.errors import RunnerError, UsageError, suggest
from servegate._records.exchange import Exchange
from servegate._records.request import Request, Tool
from servegate._servers.live import LiveServer
from servegate._traffic.client.client import Client

_APIS = ("chat", "completion", "responses", "messages")
_ANY_TOOL = Tool("any_tool", "", {"type": "object", "properties": {}})


@dataclass(frozen=True)
class Script:
    """Send `prompt` as the last user message, with `extra_body` added to the request."""

    prompt: str
    extra_body: dict[str, Any]

    @property
    def messages(self) -> list[dict[str, str]]:
        """The prompt as a conversation of one turn. Put any earlier turns before it."""
        return [{"role": "user", "content": self.prompt}]


class Prompter:
    """Aims at one parrot. It measures the server when it is first asked."""

    def __init__(self, live: LiveServer) -> None:
        self._live, self._client = live, Client(live.target)
        self._aimer: Aimer | None = None

    def say(
        self,
        text: str,
        calls: Sequence[tuple[str, Mapping[str, Any]]],
        reasoning: str,
        api: Any,
        *,
        tools: bool,
    ) -> Script:
        spec, label = self._live.spec, self._live.result.scope.label
        if not spec.parrot:
            raise UsageError(f"{label} cannot say a script: give it `parrot: true` in the plan")
        if api not in _APIS:
            raise UsageError(f"unknown api '{api}'; {suggest(str(api), _APIS)}")
        if api == "completion" and (tools or calls):
            raise UsageError("the completion API has no tools")
        offered = (_ANY_TOOL,) if tools or calls else ()
        like = Request(messages=(), max_tokens=None, api=api, tools=offered)
        try:
            if calls or reasoning:
                named = None if isinstance(spec.parrot, bool) else spec.parrot.calls
                style = learn(tokenizer_of(spec).template, named)
                text = style.write(text, [Call(*call) for call in calls], reasoning)
            (request,) = self._met().aim([text], like)
        except Unwritable as problem:
            raise UsageError(f"{label} cannot say that: {problem}") from None
        except CannotAim as problem:
            raise RunnerError(f"{label} cannot be aimed as a parrot: {problem}") from None
        return Script(str(request.messages[-1].parts[0]), dict(request.extra_body))

    def _met(self) -> Aimer:
        if self._aimer is None:
            aimer = Aimer(self._client, self._send, format_of(self._live.spec).markers)
            aimer.meet()
            self._aimer = aimer
        return self._aimer

    def _send(self, requests: Sequence[Request]) -> list[Exchange]:
        return self._client.send_all(requests, concurrency=len(requests))
