"""The requests that a head gets about its change. Those that reach new lines of it are varied."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from servegate._apis.table import endpoint_named
from servegate._checks.generating.care import cost_of, may_hurt
from servegate._checks.generating.focus import about, around
from servegate._checks.generating.reach import Reach
from servegate._checks.generating.scenes import strayed_scenes
from servegate._checks.generating.search import add_to_corpus, read_corpus
from servegate._checks.parts import apis_taking
from servegate._checks.probe import Probe
from servegate._traffic.generated.generator import Generator
from servegate._traffic.generated.normal import is_broken
from servegate._traffic.generated.sender import EnoughDeathsError
from servegate._traffic.generated.variation import Variation

# So many are about the change's words, and these shares of that around those that have reached it.
_MOST, _ROUNDS = 900, (0.6, 0.3)
_MOST_STRAYED, _MOST_DEATHS = 1700, 2
_PARSED = re.compile("parser|tool_call")


@dataclass(frozen=True)
class ChangeSearch:
    server: Probe
    reach: Reach
    generator: Generator
    wanted: Callable[[Variation], bool]

    def run(self, corpus: str) -> None:
        """The requests that have reached a change are kept in `corpus`, and sent for later ones."""
        reach, sender = self.reach, self.reach.sender
        before, sender.deaths_left = {*sender.replies}, _MOST_DEATHS
        try:
            # Each death takes a restart, and the base must be asked about it anyway.
            with suppress(EnoughDeathsError):
                self._search(corpus)
        finally:
            sender.deaths_left = None
        # The base need not be asked these.
        for one in {*reach.unrelated()} - before:
            if not is_broken(sender.replies[one]):
                del sender.replies[one]

    def _search(self, corpus: str) -> None:
        reach, focus, sender = self.reach, self.reach.focus, self.reach.sender
        # A family's parser is asked more in its own format.
        most = _MOST // (3 if self.server.subject.is_of_families else 1) // cost_of(self.server)
        headers = self.server.engine.generating.headers
        reach.send(filter(self.wanted, read_corpus(corpus)))
        reach.send(about(focus, self.generator, sender.replies, self.wanted, headers, most))
        self._send_strayed()
        generator, done = self.generator.with_scenes(sender.scenes), 0
        for share in _ROUNDS:
            new, done = reach.firsts[done:], len(reach.firsts)
            count = int(most * share)
            reach.send(around(new, focus, generator, sender.replies, self.wanted, count))
        add_to_corpus(corpus, (o for o in reach.firsts if o.edits and o.scene in generator.varied))

    def _send_strayed(self) -> None:
        server, focus = self.server, self.reach.focus
        is_parsed = server.subject.is_of_families or any(map(_PARSED.search, focus.words))
        if server.model.recites and is_parsed and may_hurt(server.live):
            apis = [api for api in apis_taking()(server.subject) if endpoint_named(api).templated]
            api = next(filter(self.reach.runs_on, apis), "chat")
            self.reach.sender.scenes |= (scenes := strayed_scenes(server, api, focus.literals))
            both_ways = self.generator.with_scenes(scenes).bare(scenes)
            self.reach.send_if_related(both_ways, _kind, _MOST_STRAYED // cost_of(server))


def _kind(strayed: Variation) -> tuple[str, bool]:
    return strayed.scene.partition("_")[0], strayed.streams
