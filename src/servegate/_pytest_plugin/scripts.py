"""Making a real server say a script, for the tests of clients and agents."""

import json
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from servegate._apis.apis import encode
from servegate._apis.endpoint import Endpoint
from servegate._apis.table import endpoint_named, text_endpoints
from servegate._checks.parrot_driver import ParrotDriver
from servegate._checks.parrot_prompts import SHAPING, CannotScript
from servegate._models.model import model_of
from servegate._models.turns import Call, Turn, Unwritable
from servegate._pytest_plugin.conversation import Conversation, conversation
from servegate._records.errors import RunnerError, UsageError, suggest
from servegate._records.exchange import Exchange
from servegate._records.request import Request, Tool
from servegate._servers.live import LiveServer
from servegate._traffic.client.client import Client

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


@dataclass(frozen=True)
class Showing:
    """Send the texts `before` and `after` around the medium, as the last user message.

    A transcription takes the file alone. `answer` is what the parrot says of it, after some `=`.
    """

    data: bytes = field(repr=False)
    mime: str
    before: str
    after: str = field(repr=False)
    answer: str
    # That turn as the API has it: chat's or Messages' `messages`, or the `input` of Responses.
    messages: list[dict[str, Any]] = field(repr=False)
    extra_body: dict[str, Any]
    _is_right: Callable[[str], bool] = field(repr=False, compare=False)

    def is_in(self, text: str) -> bool:
        """Whether this text of a reply is the right answer."""
        return self._is_right(text)


def _turn(given: str | Mapping[str, Any]) -> Turn:
    fields = {"text": given} if isinstance(given, str) else given
    for key in fields.keys() - (known := {"text", "calls", "reasoning"}):
        raise UsageError(f"unknown key '{key}' in a turn; {suggest(key, known)}")
    calls = [Call(*call) for call in fields.get("calls", ())]
    return Turn(fields.get("text", ""), calls, fields.get("reasoning", ""))


class Prompter:
    """Writes the scripts for one server. It measures the parrot when it is first asked."""

    def __init__(self, live: LiveServer) -> None:
        self._live = live

    def say(
        self,
        text: str,
        calls: Sequence[tuple[str, Mapping[str, Any]]],
        reasoning: str,
        api: str,
        *,
        tools: bool,
    ) -> Script:
        label = self._label_of_a_parrot()
        endpoints = {endpoint.name: endpoint for endpoint in text_endpoints()}
        if api not in endpoints:
            raise UsageError(f"unknown api '{api}'; {suggest(str(api), endpoints)}")
        if (tools or calls) and not endpoints[api].accepts("tools"):
            raise UsageError(f"the {api} API has no tools")
        turn = Turn(text, [Call(*call) for call in calls], reasoning)
        offered = (_ANY_TOOL,) if tools or calls else ()
        try:
            said = self._parrot.say(turn if calls or reasoning else text, api, tools=offered)
        except Unwritable as problem:
            raise UsageError(f"{label} cannot say that: {problem}") from None
        except CannotScript as problem:
            raise RunnerError(f"{label}: {problem}") from None
        return Script(str(said.request.messages[-1].parts[0]), dict(said.request.extra_body))

    def converse(
        self, turns: Sequence[str | Mapping[str, Any]]
    ) -> AbstractContextManager[Conversation]:
        self._label_of_a_parrot()
        if not turns:
            raise UsageError("a conversation needs at least one turn")
        return conversation(self._live.target, [*map(_turn, turns)], self._aimed)

    def _aimed(self, turn: Turn, endpoint: Endpoint, body: Mapping[str, Any]) -> dict[str, Any]:
        target, key = self._live.target, endpoint.fields.prompt
        shaping = {name: value for name, value in body.items() if name in SHAPING}
        tools = (_ANY_TOOL,) if body.get("tools") else ()
        request = self._parrot.say(turn, endpoint.name, tools=tools, extra_body=shaping).request
        own = json.loads(encode(request, target.model, target.engine.dialect).body)[key]
        given = body.get(key) or []
        earlier = [{"role": "user", "content": given}] if isinstance(given, str) else given
        return request.extra_body | {key: [*earlier, *own]}

    def _label_of_a_parrot(self) -> str:
        label = self._live.result.scope.label
        if not model_of(self._live.spec).recites:
            raise UsageError(f"{label} cannot say a script: give it `parrot: true` in the plan")
        return label

    def show(self, kind: str, seed: int, api: str) -> Showing:
        from servegate._checks.showing import shown, specimens

        label, model, target = (
            self._live.result.scope.label,
            model_of(self._live.spec),
            self._live.target,
        )
        if not (model.sense and kind in model.media):
            advice = f"give it `parrot: true` and `modalities: [{kind}]` in the plan"
            raise UsageError(f"{label} is no parrot for {kind}: {advice}")
        media, turns = specimens.medium(kind, seed), []
        like = Request(messages=(), max_tokens=None, api=api, stream=False)
        if kind == "transcription":
            scene, texts = shown.transcribed(kind, media, like), ["", ""]
        else:
            if api not in (able := [endpoint.name for endpoint in text_endpoints(kind)]):
                raise UsageError(f"the {api} API takes no {kind}; {suggest(str(api), able)}")
            try:
                scene = shown.shown_by(self._parrot, target.engine.media, kind, [media], like)
            except CannotScript as problem:
                raise RunnerError(f"{label}: {problem}") from None
            body = json.loads(encode(scene.request, target.model, target.engine.dialect).body)
            turns = body[endpoint_named(api).fields.prompt]
            texts = [part for part in scene.request.messages[-1].parts if isinstance(part, str)]

        def is_right(text: str) -> bool:
            return scene.is_right(Exchange(phase="probe", ok=True, text=text))

        extra = dict(scene.request.extra_body)
        if scene.is_padded:
            # The silence that pads the sound would otherwise be read out too.
            extra["max_tokens"] = scene.request.max_tokens
        return Showing(
            media.data, media.mime, texts[0], texts[1], scene.said, turns, extra, is_right
        )

    @cached_property
    def _parrot(self) -> ParrotDriver:
        return ParrotDriver.connect(self._live.spec, Client(self._live.target))
