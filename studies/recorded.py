"""How the comparison of recorded replies behaves.

python studies/recorded.py sampled    # seeded simulation; a few minutes
python studies/recorded.py greedy     # SmolLM2 on llama.cpp; llama-server must be on PATH
"""

import argparse
import json
import subprocess
import sys
import tempfile
from itertools import product
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from servegate._compare.partings import least_lead, parting, tokens_in
from servegate._compare.replies import compare_replies
from servegate._records.replies import Digest
from servegate._system.store import load_run
from support.cli import servegate
from support.llama import llama_files
from support.recordings import chat, sampled_verdicts, write

FORMS = (
    "Explain {} to a child.",
    "Write a poem about {}.",
    "Give three facts about {}.",
    "Why {}?",
)
TOPICS = ("the tides", "inflation", "bees", "chess", "volcanoes", "sleep", "bridges", "coffee")


def sampled():
    print("| Sampled lines | Same: false alarm | 25% longer | 60% longer | Half the calls lost |")
    print("|---:|---:|---:|---:|---:|")
    for lines, trials in ((30, 6000), (100, 4000), (1000, 1000)):
        false = 1 - sampled_verdicts(lines, trials)["pass"]
        changes = ({"longer": 1.25}, {"longer": 1.6}, {"calls_lost": 0.5})
        caught = (sampled_verdicts(lines, 20_000 // lines, **way)["fail"] for way in changes)
        cells = " | ".join(f"{share:.0%}" for share in caught)
        print(f"| {lines:,} | {false * trials:.0f} of {trials:,} | {cells} |", flush=True)


def greedy():
    binary, model = llama_files()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        small = folder / model.name
        quantize = [binary.with_name("llama-quantize"), model, small, "Q8_0", "1"]
        subprocess.run(quantize, check=True, capture_output=True)
        prompts = (form.format(topic) for form, topic in product(FORMS, TOPICS))
        write(folder / "a.jsonl", *(chat(prompt, max_tokens=32) for prompt in prompts))

        def run(file, args, *flags):
            server = {"engine": "llama.cpp", "model": str(file), "args": f"--threads 1 {args}"}
            case = {"name": "a", "recorded": "a.jsonl", "concurrency": 4, "keep_text": True}
            plan = {"servers": {"s": server}, "cases": [case], "probes": False}
            (folder / "plan.yaml").write_text(json.dumps(plan))
            servegate("run", folder / "plan.yaml", "--out", folder / "out", *flags)
            return load_run(folder / "out").cases[0]

        base = run(model, "").replies
        servegate("baseline", "accept", folder / "out", "-o", folder / "baseline.json")
        print(
            "| Head | Parted | Of the tokens | Largest lead there | Unknown precision | `mixed` |"
        )
        print("|---|---:|---:|---:|---|---|")
        for title, (file, args) in {
            "No flash attention": (model, "--flash-attn off"),
            "Q8_0 weights": (small, ""),
            "RoPE base 10,000 for 100,000": (model, "--rope-freq-base 10000"),
        }.items():
            head = run(file, args, "--baseline", folder / "baseline.json")
            verdicts = (
                compare_replies(base, head, precision=precision)[0][0].verdict
                for precision in (None, "mixed")
            )
            print(
                f"| {title} | {_partings(base, head.replies)} | {' | '.join(verdicts)} |",
                flush=True,
            )


def _partings(base, head):
    parted, tokens, leads = 0, 0, [0]
    for place, lines in enumerate(zip(base.digests, head.digests, strict=True)):
        old, new = map(Digest.decode, lines)
        where = parting(old, new, base.texts[str(place)], head.texts[str(place)])
        parted += old.text != new.text
        tokens += tokens_in(new, where.last)
        if known := head.leads.get(str(place)):
            leads.append(least_lead(known, where)[0] or 0)
    return f"{parted} of {len(base.digests)} | {parted / tokens:.1%} | {max(leads):.2g}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=["sampled", "greedy"])
    {"sampled": sampled, "greedy": greedy}[parser.parse_args().study]()
