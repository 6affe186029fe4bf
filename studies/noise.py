"""How often `servegate ab` is wrong about a real llama.cpp server.

Three servers start once: two alike, and one with half the threads. Needs llama-server on PATH and
a quiet machine. About 8 minutes on two cores.
"""

import argparse
import contextlib
import json
import sys
import tempfile
from collections import Counter
from pathlib import Path
from statistics import median

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from servegate._run.resolve.matrix import matrix
from servegate._run.resolve.options import Options
from servegate._run.resolve.plans import resolve_plan
from servegate._run.runner.hold import hold
from servegate._system.machine import this_machine
from servegate._system.store import load_run
from support.cli import servegate
from support.llama import llama_files

CASE = {"name": "unary", "requests": 1, "input_tokens": 8, "output_tokens": 6, "stream": False}
# On a shared machine, many short pairs cancel its drift better than a few long ones.
PAIRS = 10


def write_plan(path):
    binary, model = llama_files()
    threads = min(this_machine().cores, 4)
    counts = {"first": threads, "second": threads, "slow": max(1, threads // 2)}
    common = {"engine": "llama.cpp", "model": str(model), "source": {"binary": str(binary)}}
    servers = {name: common | {"args": ["--threads", str(n)]} for name, n in counts.items()}
    path.write_text(json.dumps({"servers": servers, "cases": [CASE]}))


def compare(folder, title, first, second, count):
    verdicts, changes = Counter(), []
    for number in range(count):
        out = folder / f"{title}-{number}"
        urls = ["--url", first, "--url", second, "--pairs", PAIRS]
        result = servegate("ab", folder / "plan.yaml", "--server", "first", *urls, "--out", out)
        if result.exit_code not in (0, 1):
            sys.exit(result.output)
        run = load_run(out)
        verdicts[run.verdict] += 1
        changes += [found.change for found in run.differences if found.metric == "e2e_ms"]
        why = [f.message for f in run.findings if f.check == "ab_timing" or f.verdict != "pass"]
        print(f"{title} {number + 1}: {run.verdict}, {'; '.join(why)}", file=sys.stderr)
    counts = " | ".join(str(verdicts[name]) for name in ("pass", "inconclusive", "fail"))
    spread = "not measured"
    if changes:
        spread = f"{median(changes):+.1%} ({min(changes):+.1%} to {max(changes):+.1%})"
    return f"| {title} | {count} | {counts} | {spread} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--same", type=int, default=20, help="comparisons of like servers")
    parser.add_argument("--slowed", type=int, default=10, help="comparisons with the slow one")
    counts = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary, contextlib.ExitStack() as stack:
        folder = Path(temporary)
        write_plan(folder / "plan.yaml")
        plan = resolve_plan(folder / "plan.yaml", Options()).plan
        first, second, slow = (
            stack.enter_context(hold(slot, folder, 60)).target.url
            for slot in matrix(plan, Options())
        )
        rows = [
            compare(folder, "Same flags", first, second, counts.same),
            compare(folder, "Half the threads", first, slow, counts.slowed),
        ]
    print("| B | Comparisons | `pass` | `inconclusive` | `fail` | Latency change, median (range) |")
    print("|---|---|---|---|---|---|", *rows, sep="\n")


if __name__ == "__main__":
    main()
