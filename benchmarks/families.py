"""What `--families all` costs, and what one family does. Prints a Markdown table.

    python benchmarks/families.py [--engine vllm] [RESULTS]

RESULTS is where the whole run is written, for `studies/families.py`. Single families are timed in a
second run, one at a time, from a family's first step to that of the next. Install the engine first,
by any run, and run nothing else meanwhile.
"""

import argparse
import json
import random
import statistics
import tempfile
import time
from itertools import pairwise
from pathlib import Path

from servegate._records.events import Step
from servegate._run.resolve.families import TOOLS_ONLY
from servegate._run.resolve.options import Options
from servegate._run.resolve.plans import resolve_plan
from servegate._run.runner.run import execute

# The first two start plainly and import the engine, and the last has no next.
_SAMPLE = 11


def run(engine, families, out, jobs=None):
    """The run, and when each family began."""
    source = None if engine == "llama.cpp" else {"package": engine}
    server = {"engine": engine, "source": source, "parrot": {"families": families}}
    began = {}

    def note(event):
        if isinstance(event, Step):
            began.setdefault(event.scope.server.removesuffix(TOOLS_ONLY), time.monotonic())

    with tempfile.TemporaryDirectory() as scratch:
        (plan := Path(scratch, "plan.yaml")).write_text(json.dumps({"servers": {"p": server}}))
        options = Options(out=out or Path(scratch, "out"), jobs=jobs)
        return execute(resolve_plan(plan, options), options, note), [*began.values()]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--engine", default="vllm")
    parser.add_argument("results", type=Path, nargs="?")
    given = parser.parse_args()
    whole, _ = run(given.engine, ["all"], given.results)
    ran = sorted({one.family for one in whole.servers if one.probes})
    _, began = run(given.engine, random.Random(0).sample(ran, _SAMPLE), None, jobs=1)
    seconds = [end - start for start, end in pairwise(began[2:])]
    print("| Engine | Verdict | Families | Servers | Requests | All, s | One family, s |")
    print("|---|---|---:|---:|---:|---:|---:|")
    print(
        f"| {given.engine} | {whole.verdict.value} | {len(ran)} | {len(whole.servers)} "
        f"| {sum(one.probes for one in whole.servers):,} | {whole.duration_s:.0f} "
        f"| {statistics.median(seconds):.1f} ({min(seconds):.1f} to {max(seconds):.1f}) |"
    )


if __name__ == "__main__":
    main()
