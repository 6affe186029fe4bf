"""Sends generated requests to one server, and keeps what it answers to each.

A request may kill the server, and then all others in flight fail with it. So after any failure a
plain request is sent. If that fails too, the server is started again, and the last requests go one
at a time until the one that kills it is found.
"""

import re
from collections import ChainMap, deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from servegate._apis.bodies import form_body, json_body
from servegate._apis.media import read_media
from servegate._apis.prometheus import MetricsError, parse_metrics
from servegate._apis.table import endpoint_at
from servegate._apis.values import read_object
from servegate._records.errors import RunnerError
from servegate._records.exchange import Exchange, Record
from servegate._records.generated import Scene
from servegate._traffic.client.client import Client, Fetch, Reply
from servegate._traffic.generated.media import MediaWords, mark_media, new_mark
from servegate._traffic.generated.normal import (
    DIED,
    ERROR,
    HUNG,
    METRICS,
    STATUS,
    VARIES,
    Flat,
    is_broken,
    merged,
    normalised,
    structure,
)
from servegate._traffic.generated.stored import Replies
from servegate._traffic.generated.variation import Variation

_MEDIA = MediaWords()
_FAILURES_IN_A_ROW = 24
_MOST_STREAMS = 8
_INSTANCE_LABELS = ("model_name", "engine", "pid", "le")


@dataclass(frozen=True, kw_only=True)
class Care:
    """What the sender needs of whoever runs the server."""

    # Whether a plain request is still answered.
    answers: Callable[[], bool]
    # Starts a dead server again and says what it died of, or raises if that cannot be.
    revive: Callable[[], str]
    # Raises if a request timed out for a reason that is not the server's.
    excuse_timeout: Callable[[], None]
    progress: Callable[[int], None]


class EnoughDeathsError(Exception):
    """The server has died as often as it was allowed to, and is up again."""


class Sender:
    """With `exact` it keeps whole replies, and otherwise their structure."""

    def __init__(
        self, client: Client, scenes: Mapping[str, Scene], care: Care, *, exact: bool, at_once: int
    ) -> None:
        self.scenes, self.exact = dict(scenes), exact
        self.replies: Replies = {}
        # The latest reply as it came, for the requests that were repeated or failed.
        self.raw: dict[Variation, Reply] = {}
        # For the second of two requests in turn: the first with its reply, and itself as it went.
        self._in_turn: dict[Variation, tuple[Fetch, Reply, Fetch]] = {}
        self.repeated: set[Variation] = set()
        # What the server died of where no single request would kill it again.
        self.unexplained: list[str] = []
        # `ROUTE.FIELD`, where an awkward value kills the server. No further one is sent.
        self.fatal: set[str] = set()
        # If it is set: how many more requests may kill the server.
        self.deaths_left: int | None = None
        # These go alone too. Under load deltas merge, which can hide a parser's fault.
        self.unhurried: set[Variation] = set()
        # The requests that failed only some of the times that they were sent, with a failure.
        self.failed_once: Replies = {}
        self.sent = 0
        # Called with each reply as it came.
        self.inspect: Callable[[Variation, Reply], None] = lambda variation, reply: None
        self._client, self._care, self._at_once = client, care, at_once
        self._timeout = min(client.target.timeout, 30) if exact else client.target.timeout

    def send(self, variations: Iterable[Variation]) -> list[Variation]:
        """Send those that have no reply yet, and give them."""
        new = [one for one in dict.fromkeys(variations) if one not in self.replies]
        new = [one for one in new if one.scene in self.scenes]
        found: Replies = {}
        try:
            self._fetch_into(found, new, self._at_once, keep_raw=False)
        finally:
            self.replies |= {one: found[one] for one in new if one in found}
        return [one for one in new if one in found]

    def repeat(self, variations: Iterable[Variation], *, alone: int) -> None:
        """Send them together once more, and so many times `alone`. What differs then `VARIES`."""
        todo = [one for one in dict.fromkeys(variations) if one not in self.repeated]
        self.repeated.update(todo)
        todo = [one for one in todo if self.replies[one][STATUS] not in (DIED, HUNG)]
        for at_once in (self._at_once, *[1] * alone):
            if at_once == 1 and self.exact:
                self.unhurried.update(one for one in todo if one.streams)
            for variation, flat in self.fetch(todo, at_once, keep_raw=True).items():
                earlier = self.replies[variation]
                if is_broken(earlier) != is_broken(flat) and earlier[STATUS] != VARIES:
                    self.failed_once[variation] = earlier if is_broken(earlier) else flat
                self.replies[variation] = merged(earlier, flat)

    def fetch(
        self, variations: Sequence[Variation], at_once: int | None = None, *, keep_raw: bool = False
    ) -> Replies:
        """The replies that these get now."""
        found: Replies = {}
        self._fetch_into(found, variations, at_once or self._at_once, keep_raw=keep_raw)
        return found

    def _fetch_into(
        self, found: Replies, variations: Sequence[Variation], at_once: int, *, keep_raw: bool
    ) -> None:
        alone = [one for one in variations if self._goes_alone(one)]
        together = [one for one in variations if not self._goes_alone(one)]
        for waiting, lanes in ((deque(together), at_once), (deque(alone), 1)):
            while waiting:
                self._send_some(waiting, lanes, found, keep_raw)

    def _is_fatal(self, variation: Variation) -> bool:
        named = (f"{variation.route}.{field}" for field in variation.fields)
        return variation.odd and not self.fatal.isdisjoint(named)

    def record(self, variation: Variation, write: Record) -> tuple[Exchange, bytes]:
        """Save the request and its latest reply for a report, after the request that it follows."""
        follows = None
        if variation in self._in_turn:
            first, reply, request = self._in_turn[variation]
            earlier = _exchange(first, reply, normalised(reply, self._client.target.model))
            write(earlier, first.body or b"")
            follows = earlier.id
        else:
            request = self._request(variation, "")
        exchange = _exchange(request, self.raw.get(variation, Reply(None)), self.replies[variation])
        exchange.follows = follows
        write(exchange, body := request.body or b"")
        return exchange, body

    def _goes_alone(self, variation: Variation) -> bool:
        scene = self.scenes[variation.scene]
        in_turn = variation.again or variation.earlier or scene.after
        return bool(in_turn or scene.alone or variation in self.unhurried)

    def _send_some(self, waiting: deque[Variation], lanes: int, found: Replies, keep: bool) -> None:
        """Send until all are answered, or the server seems to be gone."""
        ended: list[Variation] = []
        failed: list[Variation] = []
        in_a_row = 0

        def done(variation: Variation, reply: Reply) -> None:
            nonlocal in_a_row
            ended.append(variation)
            found[variation] = self._read(variation, reply, keep=keep, alone=lanes == 1)
            if _failed(reply) or (reply.status == 200 and ERROR in found[variation]):
                failed.append(variation)
                in_a_row += 1 if reply.status else _FAILURES_IN_A_ROW
            elif in_a_row < _FAILURES_IN_A_ROW:
                in_a_row = 0

        def fetches() -> Iterator[Fetch]:
            while waiting and in_a_row < _FAILURES_IN_A_ROW:
                if not self._is_fatal(variation := waiting.popleft()):
                    yield self._request(variation, "")._replace(done=partial(done, variation))

        if self._goes_alone(waiting[0]):
            variation = waiting.popleft()
            reply, grown = self._alone(variation)
            done(variation, reply)
            found[variation] |= grown
        else:
            self._client.fetch_each(fetches(), concurrency=lanes, timeout=self._timeout)
        if failed and not self._care.answers():
            # The last requests that were answered may have left it dying.
            answered = [place for place, one in enumerate(ended) if one not in failed]
            self._find_killers(ended[[0, *answered][-lanes:][0] :], found)
        else:
            for variation in (one for one in failed if lanes > 1 and not _has_status(found[one])):
                # It may only have waited behind a costly one.
                self._send_some(deque([variation]), 1, found, keep)

    def _find_killers(self, suspects: list[Variation], found: Replies) -> None:
        for variation in suspects:
            del found[variation]
        cause, explained = self._care.revive(), False
        for variation in suspects:
            if self._is_fatal(variation):
                continue
            reply, grown = self._alone(variation)
            flat = self._read(variation, reply, keep=False, alone=True) | grown
            if self._care.answers():
                found[variation] = flat
            else:
                found[variation], explained = {STATUS: DIED, ERROR: self._care.revive()}, True
                self.raw[variation] = Reply(None, error=f"{DIED}: {found[variation][ERROR]}")
                self.fatal.add(variation.trigger)
                if self.deaths_left is not None:
                    self.deaths_left -= 1
                    if self.deaths_left <= 0:
                        raise EnoughDeathsError
        self.unexplained += [] if explained else [cause]

    def _alone(self, variation: Variation) -> tuple[Reply, Flat]:
        """Its reply, and what it added to the metrics."""
        scene, before_it = self.scenes[variation.scene], variation.earlier
        if scene.after in self.scenes:
            answer = self._one(first := self._request(Variation(str(scene.after)), ""))
            request = self._request(variation, str(read_object(answer.json()).get("id")))
            self._in_turn[variation] = first, answer, request
        elif before_it and before_it.scene in self.scenes:
            first = self._request(before_it, "", mark := new_mark())
            request = self._request(variation, "", mark)
            self._in_turn[variation] = first, self._one(first), request
        else:
            request = self._request(variation, "")
        if not variation.again:
            return (self._least_merged if variation in self.unhurried else self._one)(request), {}
        self._in_turn[variation] = request, self._one(request), request
        before, reply, after = self._metrics(), self._one(request), self._metrics()
        grown = {name: value - before.get(name, 0) for name, value in after.items()}
        return reply, {f"{METRICS}/{name}": round(by, 4) for name, by in grown.items() if by}

    def _least_merged(self, request: Fetch) -> Reply:
        """The stream with the most events, once two have had as many. An idle server merges too."""
        replies = [self._one(request)]
        while len(replies) < _MOST_STREAMS and replies[-1].status == 200:
            replies.append(self._one(request))
            counts = [_event_count(reply) for reply in replies]
            if counts.count(max(counts)) > 1:
                break
        return replies[-1] if _failed(replies[-1]) else max(replies, key=_event_count)

    def _one(self, request: Fetch) -> Reply:
        return self._client.fetch(request, timeout=self._timeout)

    def _request(self, variation: Variation, earlier: str, mark: bytes = b"") -> Fetch:
        scene = self.scenes[variation.scene]
        words = ChainMap({"model": self._client.target.model, "id": earlier}, _MEDIA)  # type: ignore[arg-type]
        path = re.sub(r"\{\w+\}", re.sub(r"[^\w-]", "", earlier, flags=re.ASCII) or "a", scene.path)
        fields = variation.fields_sent(scene, words)
        if mark:
            mark_media(fields, mark)
        content_type, body = form_body(_as_form(fields)) if scene.form else json_body(fields)
        sent = None if scene.body is None else body
        return Fetch(path, sent, headers=variation.headers, content_type=content_type)

    def _read(self, variation: Variation, reply: Reply, *, keep: bool, alone: bool) -> Flat:
        if reply.busy or reply.error_kind == "client":
            why = f"the server kept answering HTTP {reply.status}" if reply.busy else reply.error
            raise RunnerError(f"generated requests were not judged, since {why}")
        # Among others, it may only have waited for its turn, and is sent again.
        if reply.error_kind == "timeout" and alone:
            self._care.excuse_timeout()
        self.sent += 1
        self._care.progress(self.sent)
        self.inspect(variation, reply)
        if keep or _failed(reply):
            self.raw[variation] = reply
        flat = normalised(reply, self._client.target.model, exact_cache=variation.again)
        if clocks := self._client.target.engine.generating.clocks:
            flat = {k: v for k, v in flat.items() if not (type(v) is float and re.match(clocks, k))}
        return flat if self.exact else structure(flat)

    def _metrics(self) -> dict[str, float]:
        """The samples that count requests and tokens, summed over all that tells engines apart."""
        pattern, totals = self._client.target.engine.generating.metrics, dict[str, float]()
        for target in self._client.target.engines() if pattern else ():
            page = Client(target, watch=self._client.watch).get("/metrics").text
            lines = (line[0] for line in re.finditer(rf"(?m)^(?:{pattern})[ {{].*", page))
            with suppress(MetricsError):
                for sample in parse_metrics("\n".join(lines)).samples:
                    labels = [v for k, v in sample.labels.items() if k not in _INSTANCE_LABELS]
                    name = " ".join([sample.name, *labels]).replace("/", " ")
                    totals[name] = totals.get(name, 0) + sample.value
        return totals


def _exchange(request: Fetch, reply: Reply, flat: Flat) -> Exchange:
    exchange = Exchange(
        phase="probe",
        ok=reply.status == 200 and ERROR not in flat,
        path=request.path,
        api=endpoint_at(request.path).name,
        status=reply.status,
        content_type=request.content_type,
        headers=dict(request.headers),
        raw_reply=reply.text[: 1 << 16],
    )
    if not exchange.ok:
        kind = {None: "truncated", 200: "server"}.get(reply.status, "http")
        exchange.error_kind = reply.error_kind or kind  # type: ignore[assignment]
        exchange.error = f"HTTP {reply.status}: {flat.get(ERROR)}" if reply.status else None
        exchange.error = exchange.error or reply.error or str(flat[STATUS])
    return exchange


def _as_form(fields: Mapping[str, Any]) -> dict[str, Any]:
    """A form has no null."""
    return {
        name: (str(value).startswith("data:") and read_media("audio", value, "audio/wav")) or value
        for name, value in fields.items()
        if value is not None
    }


def _failed(reply: Reply) -> bool:
    return reply.status is None or reply.status >= 500


def _event_count(reply: Reply) -> int:
    return reply.body.count(b"data:")


def _has_status(flat: Flat) -> bool:
    return isinstance(flat[STATUS], int)
