"""What `--families all` costs, and what each family does. Prints a Markdown table.

    python benchmarks/families.py [--engine vllm] [RESULTS]

RESULTS is where the run is written, for `studies/families.py`. A server's time is from its first
step to its last finding, while another runs beside it. Install the engine first, by any run, and
run nothing else meanwhile.
"""

import argparse
import json
import statistics
import tempfile
import time
from collections import Counter, defaultdict
from pathlib import Path

from servegate._records.events import Found, Step
from servegate._run.resolve.options import Options
from servegate._run.resolve.plans import resolve_plan
from servegate._run.runner.run import execute


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--engine", default="vllm")
    parser.add_argument("results", type=Path, nargs="?")
    given = parser.parse_args()
    source = None if given.engine == "llama.cpp" else {"package": given.engine}
    server = {"engine": given.engine, "source": source, "parrot": {"families": ["all"]}}
    moments = defaultdict(list)

    def note(event):
        if isinstance(event, Step | Found):
            name = event.scope.server if isinstance(event, Step) else event.finding.server
            moments[name].append(time.monotonic())

    with tempfile.TemporaryDirectory() as scratch:
        (plan := Path(scratch, "plan.yaml")).write_text(json.dumps({"servers": {"p": server}}))
        options = Options(out=given.results or Path(scratch, "out"))
        run = execute(resolve_plan(plan, options), options, note)
    seconds = Counter()
    # The first two wait for the engine's import.
    for one in run.servers[2:]:
        seconds[one.family] += moments[one.name][-1] - moments[one.name][0]
    ((slowest, most),) = seconds.most_common(1)
    print("| Engine | Verdict | Servers | All, s | The median family, s | The slowest, s |")
    print("|---|---|---:|---:|---:|---:|")
    print(
        f"| {given.engine} | {run.verdict.value} | {len(run.servers)} | {run.duration_s:.0f} "
        f"| {statistics.median(seconds.values()):.1f} | {most:.0f} (`{slowest}`) |"
    )


if __name__ == "__main__":
    main()
