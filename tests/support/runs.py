"""Saved runs with chosen numbers, for testing what is concluded from them."""

import itertools

import msgspec

from servegate._records.finding import Scope, Verdict, overall
from servegate._records.run import (
    CaseResult,
    Fingerprint,
    Item,
    Machine,
    Percentiles,
    Run,
    ServerResult,
)

MACHINE = Machine("Test CPU", 2)
_clock = itertools.count()


def case(name="chat", *, ms=1000.0, rate=100.0, workload=None, **fields):
    """`ms` is the median latency, and `rate` the output tokens a second."""
    defaults = {
        "server": "vlm",
        "release": "1.0",
        "planned": 100,
        "succeeded": 100,
        "output_tokens": 3000,
        "e2e_ms": Percentiles(ms, ms, 2 * ms, 3 * ms),
        "output_tokens_per_s": rate,
        "fingerprint": Fingerprint.of(workload or {"max_tokens": 30}),
    }
    return CaseResult(name=name, **defaults | fields)


def suite(right, *, size=100, name="quiz", **fields):
    """The items numbered in `right` are answered rightly. The four letters are equally common."""
    items = [
        Item(f"q{i:03}", i in right, "ABCD"[(i + (i not in right)) % 4], "ABCD"[i % 4], f"r{i}")
        for i in range(size)
    ]
    accuracy = sum(item.correct for item in items) / size
    counts = {"planned": size, "succeeded": size, "output_tokens": 30 * size}
    return case(name, items=items, accuracy=accuracy, unparsed=0, **counts | fields)


def run(*cases, server=None, findings=(), **fields):
    """A passing run that started after every earlier one. `server` sets fields of each server."""
    cases = list(cases or [case()])
    found = [
        one.scope.finding("completion", Verdict.PASS, "done") for one in cases if not one.failed
    ]
    found += findings
    servers = [
        ServerResult(
            name=name, release=release, **{"engine": "vllm", "model": "m"} | (server or {})
        )
        for name, release in dict.fromkeys((one.server, one.release) for one in cases)
    ]
    defaults = {
        "verdict": overall(found),
        "started": f"2026-01-01T00:00:00.{next(_clock):06}+00:00",
        "machine": MACHINE,
        "servers": servers,
    }
    return Run(cases=cases, findings=found, **defaults | fields)


def finding(check, verdict, name="chat"):
    return Scope("vlm", "1.0", name).finding(check, Verdict(verdict), "it went wrong")


def save(one, folder):
    folder.mkdir(parents=True)
    (folder / "run.json").write_bytes(msgspec.json.encode(one))
    return folder
