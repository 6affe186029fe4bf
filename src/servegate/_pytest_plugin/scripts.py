"""Making a real server say a script, for the tests of clients and agents."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from servegate._apis.table import text_endpoints
from servegate._checks.parrot_driver import ParrotDriver
from servegate._checks.parrot_prompts import CannotScript
from servegate._models.model import model_of
from servegate._models.turns import Call, Turn, Unwritable
from servegate._records.errors import RunnerError, UsageError, suggest
from servegate._records.request import Tool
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
        label = self._live.result.scope.label
        if not model_of(self._live.spec).is_exact:
            raise UsageError(f"{label} cannot say a script: give it `parrot: true` in the plan")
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

    @cached_property
    def _parrot(self) -> ParrotDriver:
        return ParrotDriver.connect(self._live.spec, Client(self._live.target))
