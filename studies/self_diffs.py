"""How often generated requests find a difference between a server and itself.

    python studies/self_diffs.py llama.cpp --out FOLDER
    python studies/self_diffs.py vllm --package vllm --out FOLDER

A repository holds a plan of five equal servers, and each round diffs them against its one commit.
A round starts its first server plainly and forks the others, and another comes first each time. The
head has one thread or two, and every third round has a busy process beside it. Prints a line for
each diff, and exits with 1 if any differed.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path

from servegate import load_run

BUSY = "import time\nend = time.time() + 600\nwhile time.time() < end: pass"
NAMES = "abcde"


def write_plan(given, number):
    threads = 1 + number % 2
    variables = {name: str(threads) for name in ("OMP_NUM_THREADS", "LLAMA_ARG_THREADS")}
    # Threads that spin while they wait are many times slower on a busy core.
    variables["OMP_WAIT_POLICY"] = "PASSIVE"
    source = {"source": {"package": given.package}} if given.package else {}
    server = {"engine": given.engine, "parrot": True, "env": variables, **source}
    names = NAMES[number % 5 :] + NAMES[: number % 5]
    plan = {"servers": dict.fromkeys(names, server), "checks": ["generated"]}
    (given.out / "servegate.yaml").write_text(json.dumps(plan))
    return threads


def commit(given):
    given.out.mkdir(parents=True)
    write_plan(given, 0)
    (given.out / ".gitignore").write_text("round-*\n")
    identity = ["-c", "user.name=servegate", "-c", "user.email=servegate@example.invalid"]
    for words in (["init"], ["add", "."], [*identity, "commit", "-m", "Add the plan"]):
        subprocess.run(["git", *words], cwd=given.out, check=True, capture_output=True)


def diff(given, number):
    command = [sys.executable, "-m", "servegate", "diff", "--base-ref", "HEAD", "--no-timing"]
    command += ["--out", f"round-{number}"]
    busy = subprocess.Popen([sys.executable, "-c", BUSY if number % 3 == 2 else ""])
    try:
        subprocess.run(command, cwd=given.out, capture_output=True, check=False)
    finally:
        busy.kill()
        busy.wait()
    return load_run(given.out / f"round-{number}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("engine")
    parser.add_argument("--package")
    parser.add_argument("--rounds", type=int, default=4)
    parser.add_argument("--out", type=Path, required=True, help="a folder that does not exist yet")
    given, differed = parser.parse_args(), 0
    commit(given)
    for number in range(given.rounds):
        threads, run = write_plan(given, number), diff(given, number)
        forked = {server.name: server.forked for server in run.servers}
        for one in run.diffs:
            own = [found for found in run.findings if found.server == one.head.server]
            found = [f.code or f.message for f in own if f.verdict in ("fail", "error")]
            found += [f.part for f in one.gained]
            differed += bool(found)
            starts = [("plain", "fork")[forked[side.server]] for side in (one.base, one.head)]
            print(number, *starts, f"{threads} threads", found or "same", flush=True)
    sys.exit(bool(differed))


if __name__ == "__main__":
    main()
