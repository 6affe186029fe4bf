"""How often `diff` is green for a head that is bent at random, on the parrot of a running server.

servegate up --engine llama.cpp --parrot -- python studies/bent_heads.py llama.cpp --heads 24
"""

import argparse
import os
import sys
import tempfile
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.bends import ON_A_PARROT, diff_of, drawn


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("engine", help="with `openai`, the server has no known defects")
    parser.add_argument("--heads", type=int, default=24)
    parser.add_argument("--first-seed", type=int, default=0)
    given, tally = parser.parse_args(), Counter()
    for seed in range(given.first_seed, given.first_seed + given.heads):
        bend = drawn(seed, *ON_A_PARROT)
        with tempfile.TemporaryDirectory() as folder:
            url = os.environ["SERVEGATE_URL"]
            result, was_worse = diff_of(folder, url, bend, engine=given.engine, parrot=True)
        outcome = f"{'worse' if was_worse else 'the same'}, exit {result.exit_code}"
        tally[outcome] += 1
        print(f"{seed}: {bend}: {outcome}", flush=True)
    print(dict(tally))


if __name__ == "__main__":
    main()
