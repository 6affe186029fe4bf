"""How often generated requests find a difference between a server and itself.

    python studies/self_diffs.py llama.cpp --diffs 20 --out FOLDER
    python studies/self_diffs.py vllm --package vllm --diffs 20 --out FOLDER

Each diff starts both sides afresh. They take turns at having one thread or two, and every other
diff has a busy process beside it. Prints a line for each diff, and exits with 1 if any differed.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path

from servegate import load_run

BUSY = "import time\nend = time.time() + 600\nwhile time.time() < end: pass"


def diff(given, number):
    def side(threads):
        variables = {name: str(threads) for name in ("OMP_NUM_THREADS", "LLAMA_ARG_THREADS")}
        source = {"source": {"package": given.package}} if given.package else {}
        return {"engine": given.engine, "parrot": True, "env": variables, **source}

    out = given.out / str(number)
    out.mkdir(parents=True, exist_ok=True)
    threads = [(1, 2), (2, 1), (1, 1)][number % 3]
    plan = {"servers": dict(zip("ab", map(side, threads), strict=True))}
    (out / "plan.yaml").write_text(json.dumps(plan))
    command = [sys.executable, "-m", "servegate", "diff", out / "plan.yaml", "--out", out]
    command += ["--server", "a", "--server", "b", "--checks", "generated", "--no-timing"]
    busy = subprocess.Popen([sys.executable, "-c", BUSY if number % 2 else ""])
    try:
        subprocess.run(command, capture_output=True, check=False)
    finally:
        busy.kill()
        busy.wait()
    return threads, load_run(out)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("engine")
    parser.add_argument("--package")
    parser.add_argument("--diffs", type=int, default=20)
    parser.add_argument("--out", type=Path, required=True)
    given, differed = parser.parse_args(), 0
    for number in range(given.diffs):
        threads, run = diff(given, number)
        found = [f.code or f.message for f in run.findings if f.verdict in ("fail", "error")]
        found += [f.part for f in run.diffs[0].gained]
        differed += bool(found)
        print(number, f"threads {threads}", f"{run.duration_s:.0f} s", found or "same", flush=True)
    sys.exit(bool(differed))


if __name__ == "__main__":
    main()
