"""How soon the verdict comes, beside an earlier commit.

    python benchmarks/verdict.py [FIGURE...] [--beside COMMIT]

`gate` runs scripts/gate in a fresh clone of each commit, with empty caches and then again.
`diff` times a diff of two vLLM releases on the parrot, beside one run. Both are installed first.
It prints Markdown tables. Run nothing else meanwhile.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

ROOT = Path(__file__).parents[1]
LAST_RELEASE = "1df2317"
RELEASES = ("0.35.0", "0.36.0")
# A phase lasts until a line of progress names another. Servers that run at once share them.
PHASES = {
    "Setup": r": (installing|downloading|preparing)",
    "Starting": r": starting",
    "Cases": r": sending",
    "Checks": r": checking",
}


def timed(name, command, folder, env, statuses=(0,)):
    """Run a gate, and print a row of the seconds that it spent in each phase."""
    spent, phase, since, said = Counter(), "Setup", time.monotonic(), []
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(command, cwd=folder, env=os.environ | env, **pipes) as process:
        for line in process.stdout:
            said.append(line)
            now = time.monotonic()
            spent[phase], since = spent[phase] + now - since, now
            begun = (name for name, words in PHASES.items() if re.match(rf"\[.*{words}", line))
            phase = next(begun, phase)
    spent[phase] += time.monotonic() - since
    if process.returncode not in statuses:
        sys.exit(f"{name} ended with status {process.returncode}:\n{''.join(said[-60:])}")
    cells = " | ".join(f"{spent[phase]:.0f}" for phase in PHASES)
    print(f"| {name} | {spent.total():.0f} | {cells} |", flush=True)


def gate(folder, commits):
    for commit in commits:
        clone, caches = folder / commit, folder / f"{commit}-caches"
        subprocess.run(["git", "clone", "--quiet", ROOT, clone], check=True)
        subprocess.run(["git", "checkout", "--quiet", commit], cwd=clone, check=True)
        names = ("SERVEGATE_CACHE", "HF_HOME", "UV_CACHE_DIR", "PIP_CACHE_DIR", "VLLM_CACHE_ROOT")
        env = {name: str(caches / name) for name in names}
        for state in ("empty caches", "warm"):
            timed(f"`scripts/gate` at {commit}, {state}", ["scripts/gate"], clone, env)
        shutil.rmtree(caches)


def diff(folder, commits):
    servegate = [sys.executable, "-m", "servegate"]
    parrot = ["--engine=vllm", "--package=vllm", "--parrot"]
    both = [f"--release={release}" for release in RELEASES]
    subprocess.run(
        [*servegate, "run", *parrot, *both, "--checks=parrot"], cwd=folder, check=True, stdout=2
    )
    timed("`run` on the parrot", [*servegate, "run", *parrot], folder, {})
    # The releases differ, so it ends with status 1.
    command = [*servegate, "diff", *parrot, *both, "--no-timing"]
    timed("`diff` of two releases", command, folder, {}, statuses=(0, 1))
    timed("The same with `--jobs 2`", [*command, "--jobs=2"], folder, {}, statuses=(0, 1))


FIGURES = {"diff": diff, "gate": gate}


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("figures", nargs="*", metavar="FIGURE", help=", ".join(FIGURES))
    parser.add_argument("--beside", default=LAST_RELEASE, help="a commit, or '' for none")
    given = parser.parse_args()
    if unknown := set(given.figures) - set(FIGURES):
        parser.error(f"unknown figure: {', '.join(unknown)}")
    print(f"| Run | Total, s | {' | '.join(PHASES)} |\n|---|{'---:|' * (1 + len(PHASES))}")
    for name in given.figures or FIGURES:
        with tempfile.TemporaryDirectory() as folder:
            FIGURES[name](Path(folder), [*filter(None, [given.beside]), "HEAD"])


if __name__ == "__main__":
    main()
