"""Reads the server's counters before and after some requests, waiting for those that lag."""

from msgspec import Struct

from servegate._checks import scrape
from servegate._checks.scrape import Scrape, scrape_until
from servegate._plan.cases import Case
from servegate._plan.servers import Server
from servegate._records.exchange import Exchange
from servegate._traffic.client.client import Client
from servegate._traffic.load.outcome import LoadOutcome


class Spent(Struct, frozen=True):
    """The client's totals of tokens."""

    prompt: int
    output: int
    cached: int | None


class Counted(Struct, frozen=True):
    """Two readings, and the growth of each counter that the client's totals call for."""

    before: Scrape
    after: Scrape
    owed: dict[str, int] = {}

    @property
    def grew(self) -> dict[str, float]:
        return self.after.growth(self.before)


class SentCase(Struct, frozen=True):
    """What a `case_check` is given."""

    case: Case
    outcome: LoadOutcome
    counted: Counted


def spent_on(replies: list[Exchange]) -> Spent:
    """The totals of a few replies. A count that is missing adds nothing to wait for."""
    return Spent(
        sum(reply.prompt_tokens or 0 for reply in replies),
        sum(reply.output_tokens or 0 for reply in replies),
        sum(reply.cached_tokens or 0 for reply in replies),
    )


def spent_in(outcome: LoadOutcome) -> Spent | None:
    """The totals of a case, warm-up included. None if any reply failed or had no usage."""
    if outcome.failures or outcome.spent_prompt is None or outcome.spent_output is None:
        return None
    return Spent(outcome.spent_prompt, outcome.spent_output, outcome.spent_cached)


class Counting:
    """Call `open` before the requests, and `close` after them."""

    def __init__(self, client: Client, spec: Server) -> None:
        self._client, self._spec, self._engine = client, spec, client.target.engine
        self._before = Scrape(None)
        self._patience = scrape.LAG_S
        self._opened = False

    def open(self) -> None:
        if not self._engine.counters:
            return
        # A server of ours has answered one request, to show that it is ready. Until that is
        # counted, it would be taken for part of the case.
        wait = (
            self._patience
            if (self._spec.managed or self._spec.engines_behind) and not self._opened
            else 0
        )
        self._opened = True
        self._before = scrape_until(
            self._client, lambda now: now.figures.get("prompt_tokens") != 0, wait
        )

    def close(self, spent: Spent | None) -> Counted:
        before = self._before
        if before.metrics is None:
            return Counted(before, before)
        owed = self._owed(spent) if spent else {}

        def caught_up(now: Scrape) -> bool:
            grew = now.growth(before)
            return all(grew.get(role, total) >= total for role, total in owed.items())

        patience = self._patience if self._spec.replicas == 1 else 0
        after = scrape_until(self._client, caught_up, patience)
        if not caught_up(after):
            # The counters are wrong, so the later cases need not wait as long to agree.
            self._patience = scrape.LAG_S / 12
        return Counted(before, after, owed)

    def _owed(self, spent: Spent) -> dict[str, int]:
        owed = {"output_tokens": spent.output}
        if self._engine.counts_cached_tokens:
            owed["prompt_tokens"] = spent.prompt
        elif spent.cached is not None:
            owed["prompt_tokens"] = spent.prompt - spent.cached
        return owed
