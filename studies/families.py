"""Which family's parsers get which property right, and how real chat templates fare.

    servegate run --engine vllm --package vllm --families all --out RESULTS
    python studies/families.py page RESULTS... >> docs/engine-properties.md
    python studies/families.py templates llama.cpp FOLDER [--checks all] [NAME...]

`templates` downloads real models' templates, serves the parrot in each, and prints the failures.
Each is a fault of the engine's, or else a false failure: read it with the request that it names.
"""

import argparse
import json
import subprocess
import sys
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from servegate import load_run
from servegate._reports import families, figures
from support.real_templates import SOURCES, real_templates

WORDS = {"pass": "right", "known": "**wrong**", "fail": "**wrong**", "n/a": "", "error": "?"}


def page(given):
    print("\n## Families\n")
    print(
        "`studies/families.py` writes these tables from runs of [`--families all`](families.md). "
        "The columns\nare the checks of [`tools`](tools.md). A blank cell does not apply."
    )
    for run in map(load_run, given.results):
        server = run.servers[0]
        print(f"\n### {server.engine} {server.release or server.version}\n")
        for label, text in families.coverage(run):
            print(f"- {label}: {text}.")
        print(f"\n| Family | {' | '.join(families.COLUMNS)} |")
        print("|---" * (len(families.COLUMNS) + 1) + "|")
        for row in families.rows(run):
            print(f"| `{row.title}` | {' | '.join(WORDS[cell] for cell in row.cells)} |")
        print()
        for bug in sorted(figures.known_bugs(run), key=lambda bug: -len(bug.families)):
            print(f"- {bug.told.replace('<', '&lt;')}")


def templates(given):
    given.folder.mkdir(parents=True, exist_ok=True)
    source = {"source": {"package": given.package}} if given.package else {}
    servers = {}
    for name in given.names or dict.fromkeys(SOURCES.values()):
        (file := given.folder / f"{name}.jinja").write_text(real_templates()[name])
        servers[name] = {"engine": given.engine, "parrot": True, **source}
        servers[name]["chat_template"] = file.name
    (plan := given.folder / "plan.yaml").write_text(json.dumps({"servers": servers}))
    command = [sys.executable, "-m", "servegate", "run", plan, "--checks", given.checks]
    subprocess.run([*command, "--out", given.folder / "out"], capture_output=True, check=False)
    findings = load_run(given.folder / "out").findings
    for name in servers:
        own = [found for found in findings if found.server == name]
        counts = Counter(found.verdict.value for found in own)
        print(f"{name}: {', '.join(f'{n} {verdict}' for verdict, n in sorted(counts.items()))}")
        for found in (found for found in own if found.verdict in ("fail", "error")):
            print(f"  {found.verdict} {found.code or found.message}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    actions = parser.add_subparsers(required=True)
    of_page, of_templates = actions.add_parser("page"), actions.add_parser("templates")
    of_page.add_argument("results", type=Path, nargs="+")
    of_page.set_defaults(action=page)
    of_templates.add_argument("engine")
    of_templates.add_argument("folder", type=Path)
    of_templates.add_argument("names", nargs="*")
    of_templates.add_argument("--package")
    of_templates.add_argument("--checks", default="tools")
    of_templates.set_defaults(action=templates)
    given = parser.parse_args()
    given.action(given)


if __name__ == "__main__":
    main()
