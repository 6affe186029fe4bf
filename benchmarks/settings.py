"""What `--settings all` costs. Prints a Markdown table.

    python benchmarks/settings.py [--engine vllm] [RESULTS]

Install the engine first, by any run, and run nothing else meanwhile.
"""

import argparse
import tempfile
from collections import Counter
from pathlib import Path

from servegate._run.resolve.options import Options
from servegate._run.resolve.plans import resolve_plan
from servegate._run.runner.run import execute


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--engine", default="vllm")
    parser.add_argument("results", type=Path, nargs="?")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        options = Options(
            engine=given.engine,
            package=None if given.engine == "llama.cpp" else given.engine,
            settings=("all",),
            out=given.results or Path(scratch, "out"),
        )
        run = execute(resolve_plan(None, options), options)
    verdicts = Counter(found.verdict.value for found in run.findings)
    print("| Engine | Verdict | Settings that ran | Passed | Known | Seconds |")
    print("|---|---|---:|---:|---:|---:|")
    print(
        f"| {given.engine} | {run.verdict.value} | {sum(bool(one.probes) for one in run.servers)} "
        f"| {verdicts['pass']:,} | {verdicts['known']:,} | {run.duration_s:.0f} |"
    )


if __name__ == "__main__":
    main()
