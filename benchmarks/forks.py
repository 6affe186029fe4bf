"""What a further server costs, forked and started plainly. Prints a Markdown table.

    python benchmarks/forks.py [--engine vllm|sglang] [--forks N]

One plain start, and then N forks that are all kept running. CPU time is that of the server's
processes up to its first answer. Memory is what each adds to the proportional set size of all
processes together. Run nothing else meanwhile.
"""

import argparse
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil

from servegate._plan.servers import Server, Source
from servegate._records.finding import Scope
from servegate._servers.earlier import EarlierStarts
from servegate._servers.forks import Templates
from servegate._servers.serve import serve


def usage():
    """The CPU seconds of each of our descendants, and the MiB of them all."""
    seconds, memory = {}, 0
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            seconds[process.pid] = sum(process.cpu_times()[:4])
            memory += process.memory_full_info().pss
    return seconds, memory / 2**20


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--engine", default="vllm")
    parser.add_argument("--forks", type=int, default=3)
    given = parser.parse_args()
    spec = Server(engine=given.engine, parrot=True, source=Source(package=given.engine))
    print("| Start | To the first answer, s | CPU, s | Memory, MiB |\n|---|---:|---:|---:|")
    with tempfile.TemporaryDirectory() as logs, Templates() as templates, ExitStack() as stack:
        earlier = EarlierStarts(templates=templates, may_fork=True)
        names = ["Plain", "The template and its first fork", *["A further fork"] * given.forks]
        for number, name in enumerate(names):
            (before, memory), began = usage(), time.monotonic()
            started = serve(Scope("s"), spec, logs=Path(logs), timeout=60, earlier=earlier)
            live = stack.enter_context(started)
            took, (after, now) = time.monotonic() - began, usage()
            assert live.result.forked == bool(number)
            cpu = sum(seconds for pid, seconds in after.items() if pid not in before)
            print(f"| {name} | {took:.1f} | {cpu:.1f} | {now - memory:,.0f} |", flush=True)
            if not number:
                stack.close()


if __name__ == "__main__":
    main()
