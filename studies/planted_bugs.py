"""Which bugs, planted inside real vLLM, the gate catches, and whether it fails a clean server.

Each result is saved in planted_bugs.json as it comes, and the tables of docs/planted-bugs.md are
written from that file. Bugs that have a result are passed over, unless they are named.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import uuid
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.planted import BUGS, is_live, planted_vllm
from support.planted.gate import Gate, without_baseline
from support.planted.tables import write_tables

ROOT = Path(__file__).parents[1]
RESULTS = Path(__file__).with_suffix(".json")
MODELS = ("parrot", "eyes", "vision", "smollm2")
# These groups run first. Only if they find nothing that needs no baseline do all run.
FIRST = {
    "numerics": "numerics",
    "caches": "numerics",
    "scheduling": "numerics",
    "prompts": "numerics",
    "sampling": "sampling",
    "detokenizing": "api",
    "parsers": "tools",
    "media": "media",
}


def save(kind, name, value):
    results = json.loads(RESULTS.read_text())
    results[kind][name] = value
    RESULTS.with_suffix(".new").write_text(json.dumps(results, indent=1, sort_keys=True) + "\n")
    RESULTS.with_suffix(".new").replace(RESULTS)
    print(kind, name, value, flush=True)


def source_of(commit, folder):
    archive = subprocess.check_output(["git", "archive", commit, "src"], cwd=ROOT)
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    return folder / "src"


def measure(server, gate, bug, kind):
    clean, planted = server.prove(bug)
    save("proofs", bug.name, {"clean": clean, "planted": planted, "live": is_live(clean, planted)})
    if not is_live(clean, planted):
        return
    codes = gate.run(bug.name, FIRST[bug.area])
    if not without_baseline(codes) and FIRST[bug.area] != "all":
        server.plant(bug.function)
        codes = gate.run(bug.name)
    # A slow machine is no catch.
    save(kind, bug.name, [code for code in codes if not code.startswith("baseline_timing")])


def study(model, bugs, options, source):
    kind = "before" if options.before else "after"
    with (
        tempfile.TemporaryDirectory() as folder,
        planted_vllm(Path(folder), model, threads=options.threads) as server,
    ):
        gate = Gate(server.url, model, options.out / kind / model, source)
        server.plant()
        if not gate.baseline.exists() and (failures := gate.accept()):
            sys.exit(f"the clean {model} fails {', '.join(failures)}: see {gate.folder}")
        for bug in bugs:
            measure(server, gate, bug, kind)
        server.plant()
        for _ in range(options.clean):
            name = f"{model}-{uuid.uuid4().hex[:6]}"
            start = {"model": model, "threads": options.threads, "start": server.folder.name}
            save("clean", name, start | {"failures": gate.run(name)})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bugs", nargs="*", help="of tests/support/planted/bugs.yaml")
    parser.add_argument("--model", choices=MODELS, help="only the bugs of this model")
    parser.add_argument("--before", metavar="COMMIT", help="measure that commit, as the first pass")
    parser.add_argument("--clean", type=int, default=0, help="add clean runs of each model")
    parser.add_argument("--only-clean", action="store_true", help="plant nothing")
    parser.add_argument("--threads", type=int, default=1, help="vLLM's threads")
    parser.add_argument(
        "--out",
        type=Path,
        default=Path("servegate-results/planted"),
        help="keeps the runs, and the baselines, which later calls use again",
    )
    options = parser.parse_args()
    if unknown := set(options.bugs) - set(BUGS):
        parser.error(f"unknown bug: {', '.join(unknown)}")
    done = json.loads(RESULTS.read_text())["before" if options.before else "after"]
    names = [] if options.only_clean else options.bugs or [n for n in BUGS if n not in done]
    with tempfile.TemporaryDirectory() as folder:
        source = source_of(options.before, Path(folder)) if options.before else None
        for model in [options.model] if options.model else MODELS:
            bugs = [BUGS[name] for name in names if BUGS[name].model == model]
            if bugs or options.clean:
                study(model, bugs, options, source)
    for page in ROOT.glob("docs/planted-bug*.md"):
        write_tables(json.loads(RESULTS.read_text()), page)


if __name__ == "__main__":
    main()
