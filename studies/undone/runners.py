"""Runs every family and setting of vLLM with `--coverage`, and writes which of them run what.

    python studies/undone/runners.py FOLDER

The table is the engine's `runners.json`, by which a change chooses its servers. It also prints the
share of the serving code that ran. A sweep that is in FOLDER already is not run again.
"""

import argparse
import ast
import json
import subprocess
import sys
from collections import Counter, defaultdict
from functools import partial
from pathlib import Path

from releases import VLLM, source_of

from servegate import load_run
from servegate._engines.table import ENGINES
from servegate._models.family import DEFAULT_FAMILY
from servegate._run.resolve.change import functions_of
from servegate._run.resolve.families import TOOLS_ONLY
from servegate._servers.hooks.servegate_hooks.lines import statements_in
from servegate._servers.lines import lines_in

PLAIN = "plain"
SWEEPS = {
    PLAIN: ["--checks", "all"],
    "settings": ["--settings", "all"],
    "families": ["--families", "all"],
}
# More would only make the table long.
MOST_SERVERS = 8
GENERAL = ("more_routes", "image", "audio", "embedding")


def name_of(server):
    if server.name.endswith(TOOLS_ONLY):
        return TOOLS_ONLY
    family = PLAIN if server.family in (None, DEFAULT_FAMILY) else server.family
    return next(iter(server.settings), family)


def lines_by_server(folder):
    """A file -> a server's family or setting -> the lines that it ran there."""
    ran = defaultdict(lambda: defaultdict(set))
    for sweep, flags in SWEEPS.items():
        if not (out := folder / sweep).exists():
            engine = ["--engine", "vllm", "--package", "vllm", "--release", VLLM.last]
            command = [sys.executable, "-m", "servegate", "run", *engine, "--parrot", *flags]
            subprocess.run([*command, "--coverage", "--out", out])
        for server in (one for one in load_run(out).servers if one.coverage):
            name = name_of(server)
            for file, lines in server.coverage.files.items():
                ran[file][name] |= lines_in(lines.ran)
    return ran


def rank(counts, server):
    """Those that ran much of a function go first, and of those the most general."""
    is_much = 3 * counts[server] >= 2 * max(counts.values())
    place = GENERAL.index(server) if server in GENERAL else len(GENERAL)
    return not is_much, place, -counts[server], len(server), server


def runners_in(tree, ran):
    """The servers of each function that the plain parrot did not run -> those functions."""
    found, recorded = defaultdict(list), {one.lineno for one in statements_in(tree)}
    for name, node in functions_of(tree):
        own = recorded & {*range(node.lineno, node.end_lineno + 1)}
        counts = {server: len(own & lines) for server, lines in ran.items() if own & lines}
        # A change chooses no such server.
        counts.pop(TOOLS_ONLY, None)
        if counts and PLAIN not in counts:
            best = sorted(counts, key=partial(rank, counts))
            found[" ".join(best[:MOST_SERVERS])].append(name)
    return {servers: " ".join(names) for servers, names in sorted(found.items())}


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=lambda text: Path(text).absolute())
    folder = parser.parse_args().folder
    root, ran = source_of(VLLM, VLLM.last, folder), lines_by_server(folder)
    table, total, plain, any_server = {}, Counter(), Counter(), Counter()
    for file in sorted(root.rglob("*.py")):
        name = file.relative_to(root).as_posix()
        if not (name in ran or VLLM.serving.match(name)):
            continue
        tree = ast.parse(file.read_bytes())
        if found := runners_in(tree, ran[name]):
            table[name] = found
        own = {one.lineno for one in statements_in(tree)}
        for part in (name.split("/")[1] if name.count("/") > 1 else "vllm", "all"):
            if VLLM.serving.match(name):
                total[part] += len(own)
                plain[part] += len(own & ran[name][PLAIN])
                any_server[part] += len(own & set().union(*ran[name].values()))
    checkout = ENGINES["vllm"].launch.package.checkout
    checkout.runners.write_text(json.dumps(table, indent=1) + "\n")
    print("| Serving code | Statements | The plain parrot | All families and settings |")
    print("|---|---:|---:|---:|")
    for part, count in total.most_common():
        shares = " | ".join(f"{one[part] / count:.0%}" for one in (plain, any_server))
        print(f"| {part} | {count:,} | {shares} |")


if __name__ == "__main__":
    main()
