"""Undoes real fixes of an engine, one at a time, and runs `diff --base-ref` as a contributor would.

    python studies/undone/run.py undo FOLDER sealed            # or open, refactor, or places
    python studies/undone/run.py tally FOLDER
    python studies/undone/run.py list FOLDER                   # the changes that were drawn from

`--draw` names the engine and its releases. `DRAW/drawn.jsonl` has the first fixes and refactors of
its list. Their labels were given by a model that read each change and had seen no result. vLLM's
fixes are open and sealed in turn. Improve mechanisms from the open ones, and do not read the sealed
ones; any that was is marked `read`. Results go to FOLDER/results.jsonl, and what is there already
is not run again. `DRAW/results.jsonl` has the published ones. The sealed fixes in it have been
read since, and cannot give a rate again.
"""

import argparse
import json
import shutil
import statistics
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

from releases import DRAWS, Change, diff_of, old_and_new, shuffled_changes, source_of

from servegate import load_run

SEED = 1
SERVEGATE = [sys.executable, "-m", "servegate"]


def drawn(draw):
    return [*map(json.loads, (Path(__file__).parent / draw / "drawn.jsonl").open())]


def checkout(engine, folder):
    """A repository of the last release, with the plan that `init` writes."""
    root = folder / "checkout"
    if not root.exists():
        shutil.copytree(source_of(engine, engine.last, folder), root)
        subprocess.run(
            [*SERVEGATE, "init", "--only", "plan"], cwd=root, check=True, capture_output=True
        )
        identity = ["-c", "user.name=servegate", "-c", "user.email=servegate@example.invalid"]
        for words in (["init"], ["add", "."], [*identity, "commit", "-m", engine.last]):
            subprocess.run(["git", *words], cwd=root, check=True, capture_output=True)
    subprocess.run(["git", "checkout", "--quiet", "."], cwd=root, check=True)
    return root


def judged(engine, item, folder):
    root, out = checkout(engine, folder), folder / "runs" / str(item["place"])
    change = Change(item["release"], item["file"], item["function"])
    old, new = old_and_new(engine, change, folder)
    file = root / item["file"]
    file.write_text(file.read_text().replace(new, old))
    command, began = [*SERVEGATE, "diff", "--base-ref", "HEAD", "--no-timing"], time.monotonic()
    done = subprocess.run([*command, "--out", out], cwd=root, capture_output=True, text=True)
    seconds, run = round(time.monotonic() - began), load_run(out)
    (out / "output.txt").write_text(done.stdout + done.stderr)
    return {
        "place": item["place"],
        "status": done.returncode,
        "seconds": seconds,
        "cached": all(one.base.cached for one in run.diffs),
        "servers": [one.head.server for one in run.diffs],
        "ran": [run.change.statements.reached, run.change.statements.of],
        "codes": [
            one.code or one.message for one in run.findings if one.verdict in ("fail", "error")
        ][:5],
    }


def results_in(folder):
    file = folder / "results.jsonl"
    return {one["place"]: one for one in map(json.loads, file.open() if file.exists() else ())}


def undo(given):
    for name in given.names:
        for item in (one for one in drawn(given.draw) if name in (one["set"], str(one["place"]))):
            if item["place"] not in results_in(given.folder):
                line = json.dumps(judged(given.engine, item, given.folder))
                with (given.folder / "results.jsonl").open("a") as file:
                    print(line, file=file)
                print(line, flush=True)


def tally(given):
    results = results_in(given.folder)
    print("| Set | It takes | Run | Red | Exit 3 | Missed, though its lines ran |")
    print("|---|---|---:|---:|---:|---:|")
    groups = {}
    for item in (one for one in drawn(given.draw) if one["place"] in results):
        for needs in filter(
            None, ("anything", item.get("needs"), item.get("plain") and "a plain request")
        ):
            name = item["set"] + ", but read" * item.get("read", False)
            groups.setdefault((name, needs), []).append(results[item["place"]])
    for (name, needs), own in sorted(groups.items()):
        statuses = Counter(one["status"] for one in own)
        ran = sum(one["status"] == 0 and one["ran"][0] > 0 for one in own)
        print(f"| {name} | {needs} | {len(own)} | {statuses[1]} | {statuses[3]} | {ran} |")
    if seconds := [one["seconds"] for one in results.values() if one["cached"]]:
        median = statistics.median(seconds)
        print(f"\nWith the base cached, the median of {len(seconds)} took {median} s.")


def list_changes(given):
    for place, change in enumerate(shuffled_changes(given.engine, given.folder, SEED)):
        print(f"=== {place}", *change)
        print(*diff_of(given.engine, change, given.folder), sep="\n")


def main():
    actions = {"undo": undo, "tally": tally, "list": list_changes}
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("action", choices=actions)
    parser.add_argument("folder", type=lambda text: Path(text).absolute())
    parser.add_argument("names", nargs="*")
    parser.add_argument("--draw", choices=DRAWS, default="vllm")
    given = parser.parse_args()
    given.engine = DRAWS[given.draw]
    actions[given.action](given)


if __name__ == "__main__":
    main()
