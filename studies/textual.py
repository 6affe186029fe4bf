"""Whether the built-in textual suite passes against its own baseline and fails on a real fault.

SmolLM2-135M runs on llama.cpp three times: for the baseline, unchanged, and with a tenth of the
model's RoPE base. Needs llama-server on PATH. About 5 minutes on one core.
"""

import json
import sys
import tempfile
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from servegate._system.store import load_run
from support.cli import servegate
from support.llama import llama_files


def ask(label, folder, args, *flags):
    """Print a row, and return the verdict on accuracy."""
    server = {"engine": "llama.cpp", "model": str(llama_files()[1]), "args": args}
    plan = folder / "plan.yaml"
    plan.write_text(
        json.dumps({"servers": {"llm": server}, "suites": ["textual"], "probes": False})
    )
    result = servegate("run", plan, "--out", folder / label, *flags)
    run = load_run(folder / label)
    [case] = run.cases
    if case.succeeded < case.planned:
        sys.exit(result.output)
    kinds = Counter()
    for item in case.items:
        kinds[item.id.partition("-")[0]] += item.correct
    change = next((d for d in run.differences if d.metric == "accuracy"), None)
    cells = (
        label,
        f"{case.accuracy:.0%}",
        ", ".join(f"{kind} {right}" for kind, right in kinds.items()),
        case.unparsed,
        f"{len(change.lost)} / {len(change.gained)}" if change else "",
        change.verdict if change else "",
    )
    print("|", " | ".join(map(str, cells)), "|", flush=True)
    return change and change.verdict


def main():
    print(
        "| Run | Accuracy | Right of 20 | Unparsed | Lost / gained | Verdict |\n" + "|---" * 6 + "|"
    )
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        ask("baseline", folder, [])
        against = ("--baseline", folder / "baseline")
        again = ask("unchanged", folder, [], *against)
        bent = ask("bent", folder, ["--rope-freq-base", "10000"], *against)
    sys.exit((again, bent) != ("pass", "fail"))


if __name__ == "__main__":
    main()
