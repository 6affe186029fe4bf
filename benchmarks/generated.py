"""What the group `generated` costs on a parrot, in a run and on a side of a diff.

    python benchmarks/generated.py [--engine vllm] [--package vllm]

Prints a Markdown table. Each row is a fresh server. Run nothing else meanwhile.
"""

import argparse
import tempfile
import time
from pathlib import Path

import psutil

from servegate._checks.driver import Driver
from servegate._checks.state import Generation
from servegate._checks.table import named
from servegate._plan.servers import Server, Source
from servegate._records.finding import Scope
from servegate._run.resolve.matrix import Slot
from servegate._servers.serve import serve


def server_seconds():
    return sum(sum(one.cpu_times()[:2]) for one in psutil.Process().children(recursive=True))


def measure(spec, side, logs):
    scope, how = Scope("s"), Generation(side=side)
    with serve(scope, spec, logs=logs, timeout=60) as live:
        subject, checks = Slot(scope, live.spec, []).subject, named(["generated"])
        driver = Driver(scope, live, subject, checks, lambda *_: None, salt=1, generation=how)
        before = time.monotonic(), server_seconds(), time.process_time()
        for item in driver.items:
            driver.probe([item], {})
        count = len(driver.state.generated.record().replies)
        after = time.monotonic(), server_seconds(), time.process_time()
    return count, *(end - start for start, end in zip(before, after, strict=True))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--engine", default="vllm")
    parser.add_argument("--package")
    given = parser.parse_args()
    source = Source(package=given.package) if given.package else None
    spec = Server(engine=given.engine, parrot=True, source=source)
    print(
        "| In | Requests | Time, s | Server's CPU, s | Client's CPU, s |\n|---|---:|---:|---:|---:|"
    )
    with tempfile.TemporaryDirectory() as logs:
        for name, side in (("`run`", None), ("A side of `diff`", "base")):
            count, *seconds = measure(spec, side, Path(logs))
            print(f"| {name} | {count:,} | {' | '.join(f'{s:.1f}' for s in seconds)} |", flush=True)


if __name__ == "__main__":
    main()
