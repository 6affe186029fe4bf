"""Which of a change's statements ran: on any server of the head, and for one finding's request."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial

from msgspec.structs import replace

from servegate._records.diff import ChangeResult
from servegate._records.exchange import Exchange
from servegate._records.finding import Finding, Scope, Verdict
from servegate._records.generated import FileLines, Focus, Share
from servegate._records.request import RawRequest
from servegate._run.resolve.change import ChangedFile
from servegate._servers.lines import is_named, lines_in, ranges_of
from servegate._servers.live import LiveServer
from servegate._traffic.client.client import Client
from servegate._traffic.generated.surface import is_allowed

_MOST_TRACED, _TRACE_S = 40, 10
# Files by their path from the top of their package, each with its lines as in `3,7-12`.
Ran = Mapping[str, str]


def focus_of(change: Sequence[ChangedFile]) -> Focus:
    words = {w for file in change for w in (*file.words, *file.path.with_suffix("").parts)}
    return Focus(
        words=frozenset(words),
        literals=tuple(dict.fromkeys(one for file in change for one in file.literals)),
        keys=tuple(dict.fromkeys(one for file in change for one in file.keys)),
        functions=tuple((file.path.as_posix(), own) for file in change for own in file.functions),
        is_local=all(file.is_local for file in change),
    )


def has_missed(change: Sequence[ChangedFile], ran: Sequence[Ran]) -> bool:
    """Whether a changed function has not run at all."""
    return any(
        own and _lines_of(file, ran).isdisjoint(own) for file in change for own in file.functions
    )


def change_result(
    change: Sequence[ChangedFile], chosen: list[str], ran: Iterable[Ran]
) -> ChangeResult:
    hits = dict(_hits(change, [*ran]))
    files = {
        str(file.path): FileLines(
            *(ranges_of(file.statements, hits[file.path.as_posix()], w) for w in (True, False))
        )
        for file in change
        if file.statements
    }
    every = [hit for own in hits.values() for hit in own]
    return ChangeResult(chosen=chosen, statements=Share(sum(every), len(every)), files=files)


def named_lines(change: Sequence[ChangedFile], ran: Ran) -> str:
    """The changed lines among those that ran."""
    files = change_result(change, [], [ran]).files
    return ", ".join(f"{path}:{one.ran}" for path, one in files.items() if one.ran) or "none"


def judge_share(result: ChangeResult, least: float) -> Iterator[Finding]:
    ran = result.statements
    if least and ran.of:
        verdict = Verdict.PASS if ran.reached >= least * ran.of else Verdict.FAIL
        text = f"{ran.reached:,} of {ran.of:,} changed statements ran, and {least:.0%} must"
        yield Scope().finding("changed_lines", verdict, text)


def _hits(change: Sequence[ChangedFile], ran: list[Ran]) -> Iterator[tuple[str, list[bool]]]:
    for file in change:
        lines = _lines_of(file, ran)
        yield file.path.as_posix(), [line in lines for line in file.statements]


def _lines_of(file: ChangedFile, ran: Sequence[Ran]) -> set[int]:
    path = file.path.as_posix()
    own = (lines for one in ran for name, lines in one.items() if is_named(path, name))
    return {line for ranges in own for line in lines_in(ranges)}


def as_sent(exchange: Exchange, body: bytes) -> RawRequest:
    return RawRequest(exchange.path, body, exchange.content_type, headers=exchange.headers)


def traced(live: LiveServer, requests: Mapping[str, RawRequest]) -> dict[str, dict[str, str]]:
    """Send some of these again, each alone. Gives the recorded lines that each runs, by its id."""
    if not (lines := live.lines):
        return {}
    client = Client(replace(live.target, timeout=_TRACE_S), watch=live.watch)
    harmless = [(name, one) for name, one in requests.items() if one.body and is_allowed(one.path)]
    return {
        name: lines.named(lines.during(lines.ran(), partial(client.send, request)))
        for name, request in harmless[:_MOST_TRACED]
    }
