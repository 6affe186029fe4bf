"""The CPU time of each command that users call, on few servers and on many.

    python benchmarks/scale.py [--servers 10 100]

`run` is sent to a mock, and `history` reads its results. The other commands get results in which
every server has the findings and the generated replies of one run on a mock parrot.
"""

import argparse
import json
import resource
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.mock_server import MockServer
from support.schema_server import SchemaServer

NIGHTS = 12
IN_PYTHON = "import servegate as s; s.run_plan(s.load_plan('plan.yaml'), out='python')"


def seconds(folder, *words):
    def spent():
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    before = spent()
    done = subprocess.run([sys.executable, *words], cwd=folder, capture_output=True, text=True)
    assert done.returncode in (0, 1), done.stdout + done.stderr
    return spent() - before


def servegate(folder, line):
    return seconds(folder, "-m", "servegate", *line.split())


def parrot_run(folder, out, *bugs):
    with SchemaServer(*bugs) as server:
        spec = {"url": server.url, "engine": "openai", "parrot": True, "allow_harm": True}
        (folder / "one.yaml").write_text(json.dumps({"servers": {"s": spec}}))
        servegate(folder, f"run one.yaml --checks generated --out {out}")
    return folder / out


def multiplied(one, out, count):
    shutil.copytree(one, out)
    run, names = json.loads((one / "run.json").read_text()), [f"s{n}" for n in range(count)]
    run["servers"] = [run["servers"][0] | {"name": name} for name in names]
    run["findings"] = [found | {"server": name} for name in names for found in run["findings"]]
    run["policy"]["servers"] = names
    (out / "run.json").write_text(json.dumps(run))


def figures(folder, good, bad, count):
    with MockServer() as mock:
        servers = {f"s{n}": {"url": mock.url} for n in range(count)}
        (folder / "plan.yaml").write_text(json.dumps({"servers": servers, "cases": ["text"]}))
        yield "run --check-only", servegate(folder, "run plan.yaml --check-only")
        yield "run", servegate(folder, "run plan.yaml --out ran")
        yield "run_plan, in Python", seconds(folder, "-c", IN_PYTHON)
        cases = ["--servegate-cases", "--servegate-plan", "plan.yaml"]
        yield "pytest --servegate-cases", seconds(folder, "-m", "pytest", *cases)
    multiplied(bad, folder / "bad", count)
    multiplied(good, folder / "good", count)
    for night in range(1, NIGHTS + 1):
        file = shutil.copytree(folder / "ran", folder / "nights" / str(night)) / "run.json"
        started = {"started": f"2026-01-{night:02}T00:00:00+00:00"}
        file.write_text(json.dumps(json.loads(file.read_text()) | started))
    yield "report", servegate(folder, "report bad")
    yield "baseline accept", servegate(folder, "baseline accept good -o baseline.json")
    yield "compare", servegate(folder, "compare baseline.json bad")
    yield f"history of {NIGHTS} nights", servegate(folder, "history nights")
    yield "accept", servegate(folder, "accept bad --reason measured")


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--servers", type=int, nargs="+", default=[10, 100])
    counts, rows = parser.parse_args().servers, {}
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        good, bad = parrot_run(root, "good"), parrot_run(root, "bad", "crash", "total", "stream")
        for count in counts:
            (folder := root / str(count)).mkdir()
            for name, spent in figures(folder, good, bad, count):
                rows.setdefault(name, []).append(f"{spent:.1f}")
    print("| CPU seconds |", " | ".join(f"{count} servers" for count in counts), "|")
    print("|---|" + "---:|" * len(counts))
    for name, cells in rows.items():
        print(f"| `{name}` |", " | ".join(cells), "|")


if __name__ == "__main__":
    main()
