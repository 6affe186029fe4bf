"""Reads /metrics, and waits for figures that lag."""

import time
from collections.abc import Callable, Mapping

from msgspec import Struct

from servegate._apis.prometheus import Metrics, MetricsError, parse_metrics
from servegate._engines.profile import Engine
from servegate._system.text import shorten
from servegate._traffic.client.client import Client

# Engines publish their figures on a timer; vLLM's has run every 10 seconds.
LAG_S = 12.0


class Scrape(Struct, frozen=True):
    """One reading of /metrics: the figures by their names in `Engine.counters`, or a problem."""

    status: int | None
    metrics: Metrics | None = None
    figures: dict[str, float] = {}
    problem: str = ""
    # Whether a body that did not parse was meant as metrics, unlike a catch-all page.
    mangled: bool = False

    def growth(self, before: "Scrape") -> dict[str, float]:
        """Some families appear only with their first use, so an absent one was at 0."""
        grown = {role: value - before.figures.get(role, 0) for role, value in self.figures.items()}
        return {role: value for role, value in grown.items() if role != "running"}

    def grown(self, before: "Scrape", counter: str) -> float:
        """The growth of any counter, by its name in /metrics."""
        first, last = ((one.metrics and one.metrics.total(counter)) or 0 for one in (before, self))
        return last - first


def scrape(client: Client) -> Scrape:
    """Behind a gateway, the samples of all its backends."""
    metrics = Metrics({}, [])
    for target in client.target.engines():
        own = target is client.target
        reply = (client if own else Client(target, watch=client.watch)).get("/metrics")
        page = "/metrics" if own else f"{target.url}/metrics"
        if reply.status != 200:
            outcome = f"HTTP {reply.status}" if reply.status else shorten(reply.error or "no reply")
            return Scrape(reply.status, problem=f"{page} gave {outcome}")
        try:
            one = parse_metrics(reply.body)
        except MetricsError as error:
            problem = f"cannot parse {page}: {error}"
            return Scrape(200, problem=problem, mangled=b"# TYPE " in reply.body)
        metrics = Metrics(metrics.families | one.families, metrics.samples + one.samples)
    names = counter_names(client.target.engine, metrics.families)
    totals = {role: metrics.total(name) for role, name in names.items()}
    # NaN equals nothing, and is no count.
    return Scrape(200, metrics, {r: v for r, v in totals.items() if v is not None and v - v == 0})


def scrape_until(client: Client, done: Callable[[Scrape], bool], seconds: float) -> Scrape:
    """The first scrape that satisfies `done` or fails, or else the last within `seconds`."""
    deadline, pause = time.monotonic() + seconds, 0.01
    while True:
        latest = scrape(client)
        if latest.metrics is None or done(latest) or time.monotonic() >= deadline:
            return latest
        time.sleep(pause)
        pause = pause * 2 if pause < 0.1 else client.target.engine.scrape_pause_s


def counter_names(engine: Engine, families: Mapping[str, str]) -> dict[str, str]:
    """The engine's counters, under whichever of its two prefixes this server uses."""
    usual, other = engine.metric_prefixes or ("", "")
    if any(name.startswith(usual) for name in families):
        other = usual
    return {role: other + name.removeprefix(usual) for role, name in engine.counters.items()}
