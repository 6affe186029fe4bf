"""The servers of one pytest run: each starts when first needed, and at most once."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pytest
from msgspec.structs import replace

from servegate._pytest_plugin.conversation import Conversation
from servegate._pytest_plugin.scripts import Prompter, Script, Showing
from servegate._records.errors import ServegateError, UsageError
from servegate._records.events import Event, Step
from servegate._records.finding import Scope
from servegate._run.resolve.matrix import Slot, matrix
from servegate._run.resolve.options import Options
from servegate._run.resolve.plans import resolve_plan
from servegate._run.runner.hold import hold
from servegate._servers.live import LiveServer
from servegate._system.secrets import remember_environment
from servegate._system.text import for_terminal


@dataclass(frozen=True)
class RunningServer:
    """What a test is told about a server. `url` has no `/v1` and no trailing slash."""

    name: str
    release: str | None
    url: str
    model: str
    modalities: frozenset[str]
    api_key: str | None = field(repr=False)
    log: Callable[[], str] = field(repr=False)
    _prompter: Prompter = field(repr=False, compare=False)

    def say(
        self,
        text: str = "",
        *,
        calls: Sequence[tuple[str, Mapping[str, Any]]] = (),
        reasoning: str = "",
        api: str = "chat",
        tools: bool = False,
    ) -> Script:
        """The prompt on which this parrot reasons, says `text` and makes `calls`, in that order.

        A call is a tool's name and its arguments. `tools` says that the request will offer tools,
        which `calls` implies.
        """
        with failing_plainly():
            return self._prompter.say(text, calls, reasoning, api, tools=tools)

    def converse(self, *turns: str | Mapping[str, Any]) -> AbstractContextManager[Conversation]:
        """Within the block, a URL at which this parrot says these turns, one for each request.

        A turn is a text, or a mapping with the `text`, `calls` and `reasoning` that `say` takes.
        """
        with failing_plainly():
            return self._prompter.converse(turns)

    def show(self, kind: str, *, seed: int = 0, api: str = "chat") -> Showing:
        """A new `image`, `video`, `audio` or `transcription`, with what this parrot says of it."""
        with failing_plainly():
            return self._prompter.show(kind, seed, api)


@dataclass(frozen=True)
class Place:
    """One release of one server of one plan. `rank` orders the tests that use it."""

    plan: Path | None
    scope: Scope
    url: str | None
    slot: Slot = field(compare=False, repr=False)
    timeout: float = field(compare=False, repr=False)
    rank: int = field(compare=False, repr=False)

    @property
    def id(self) -> str:
        return self.scope.label.replace(" ", "-")


@contextmanager
def failing_plainly() -> Iterator[None]:
    """Our errors say all there is to say, so pytest shows them without a traceback."""
    try:
        yield
    except ServegateError as error:
        message = for_terminal(f"{error}\n{getattr(error, 'log', '')}".strip())
        raise pytest.fail.Exception(message, pytrace=False) from None


def show_steps(event: Event) -> None:
    if isinstance(event, Step):
        print(for_terminal(f"{event.scope.label}: {event.text}"), flush=True)


class Servers:
    """Starting a server stops the one before it, unless that one is kept."""

    def __init__(self, config: pytest.Config, plan: Path | None, options: Options) -> None:
        self.plan, self.options = plan, options
        self.up: dict[Place, LiveServer] = {}
        self.kept: set[Place] = set()
        self._config = config
        self._stacks: dict[Place, ExitStack] = {}
        self._failed: dict[Place, ServegateError] = {}
        self._ranks: dict[tuple[Path | None, Scope], int] = {}
        self._everything = ExitStack()
        config.add_cleanup(self._everything.close)
        remember_environment()

    def places(self, plan: Path | None, options: Options, *, with_cases: bool) -> list[Place]:
        resolved = resolve_plan(plan, options, servers_only=not with_cases, trained=True).plan
        if not with_cases:
            resolved = replace(resolved, cases=[], suites=[])
        slots = matrix(resolved, options, idle=True)
        return [self.place(plan, slot, resolved.timeout) for slot in slots]

    def place(self, plan: Path | None, slot: Slot, timeout: float) -> Place:
        rank = self._ranks.setdefault((plan, slot.scope), len(self._ranks))
        return Place(plan, slot.scope, slot.spec.url, slot, timeout, rank)

    def live(self, place: Place) -> LiveServer:
        """A start that failed is not tried again."""
        if place in self._failed:
            raise self._failed[place]
        if place not in self.up:
            self._refuse_a_start_per_worker(place)
            for other in set(self.up) - self.kept:
                del self.up[other]
                self._stacks.pop(other).close()
            stack = self._stacks[place] = self._everything.enter_context(ExitStack())
            logs = self.options.out / "logs"
            try:
                logs.mkdir(parents=True, exist_ok=True)
            except OSError as error:
                raise UsageError(f"cannot write logs to {logs}: {error.strerror}") from None
            try:
                self.up[place] = stack.enter_context(
                    hold(place.slot, logs, place.timeout, show_steps)
                )
            except ServegateError as error:
                self._failed[place] = error
                raise
        return self.up[place]

    def _refuse_a_start_per_worker(self, place: Place) -> None:
        workers = getattr(self._config, "workerinput", {}).get("workercount", 1)
        if (
            place.slot.spec.managed
            and workers > 1
            and not self._config.getoption("loadgroup", False)
        ):
            raise UsageError(
                f"every xdist worker would start its own {place.scope.label}: "
                "add --dist loadgroup, which sends the tests that use servers to one worker"
            )

    def running(self, place: Place) -> RunningServer:
        live = self.live(place)
        return RunningServer(
            name=str(place.scope.server),
            release=place.scope.release,
            url=live.target.url,
            model=live.target.model,
            modalities=frozenset(place.slot.spec.modalities),
            api_key=live.target.api_key,
            log=live.log_text,
            _prompter=Prompter(live),
        )

    def named(
        self,
        name: str,
        *,
        plan: str | Path | None = None,
        release: str | None = None,
        url: str | None = None,
    ) -> RunningServer:
        """Start a server of a plan and keep it. `url` names a running one to use in its place."""
        # The command line's options describe the run's own plan, not this one.
        given = self.options if plan is None else Options()
        options = replace(given, servers=(name,), url=url or given.url, modalities=())
        options = replace(options, releases=(release,)) if release else options
        path = self.plan if plan is None else self._config.rootpath / plan
        with failing_plainly():
            places = self.places(path, options, with_cases=False)
            if len(places) > 1:
                raise UsageError(
                    f"'{name}' stands for {', '.join(place.scope.label for place in places)}: "
                    "name one variant, and one release with release="
                )
            self.kept.add(places[0])
            return self.running(places[0])
