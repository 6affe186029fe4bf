"""Whether the built-in visual suite passes against its own baseline and fails on blurred images.

    python studies/suite.py URL [--sample 100] [--blur 0.01] [--out DIR]

URL is a running server with a vision model. The exit status is 1 if a verdict is not as expected.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from servegate._system.store import load_run
from support.fault_proxy import FaultProxy


def servegate(*args):
    command = [sys.executable, "-c", "from servegate._cli.main import main; main()"]
    return subprocess.run([*command, *map(str, args)], stdout=sys.stderr, timeout=3600).returncode


def ask(label, url, plan, out, *flags):
    """Print a row, and return the verdict on accuracy. Timing may be noisy, and is left aside."""
    servegate("run", plan, "--url", url, "--out", out, *flags)
    run = load_run(out)
    [case] = run.cases
    if case.succeeded < case.planned or case.accuracy is None:
        sys.exit(f"{label}: only {case.succeeded} of {case.planned} requests completed")
    kinds = Counter()
    for item in case.items:
        kinds[item.id.partition("-")[0]] += item.correct
    change = next((d for d in run.differences if d.metric == "accuracy"), None)
    constant = max(Counter(item.expected for item in case.items).values()) / len(case.items)
    cells = (
        label,
        f"{case.accuracy:.0%}",
        f"{constant:.0%}",
        ", ".join(f"{kind} {right}" for kind, right in kinds.items()),
        case.unparsed,
        f"{len(change.lost)} / {len(change.gained)}" if change else "",
        change.verdict if change else "",
        run.verdict,
        f"{case.duration_s:.0f}",
    )
    print("|", " | ".join(map(str, cells)), "|", flush=True)
    return change and change.verdict


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("url")
    parser.add_argument("--sample", type=int, default=100)
    parser.add_argument("--blur", type=float, default=0.01, help="radius, as a share of the side")
    parser.add_argument("--out", type=Path, help="keep the results here")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        out = args.out or Path(scratch)
        out.mkdir(parents=True, exist_ok=True)
        plan, baseline = out / "plan.yaml", out / "baseline.json"
        server = {"url": args.url, "modalities": ["text", "image"]}
        suite = {"source": "visual", "sample": args.sample}
        document = {"servers": {"vlm": server}, "suites": [suite], "probes": False}
        plan.write_text(json.dumps(document))
        print(
            "| Run | Accuracy | Best constant answer | Right, by kind | Unparsed | Lost / gained "
            "| Accuracy verdict | Run verdict | Seconds |\n" + "|---" * 9 + "|"
        )
        ask("baseline", args.url, plan, out / "first")
        if servegate("baseline", "accept", out / "first", "-o", baseline):
            sys.exit("the baseline was refused")
        again = ask("the same server", args.url, plan, out / "again", "--baseline", baseline)
        with FaultProxy(args.url, "degrade_images", blur=args.blur) as proxy:
            label = f"blurred by {args.blur:.0%} of the side"
            blurred = ask(label, proxy.url, plan, out / "blurred", "--baseline", baseline)
    sys.exit((again, blurred) != ("pass", "fail"))


if __name__ == "__main__":
    main()
