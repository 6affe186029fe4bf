"""How one engine's parsers read the calls of each family. It starts one parrot at a time.

python studies/call_formats.py ENGINE [FORMAT...] [--package NAME] [--url URL]
"""

import argparse
import json
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from servegate._models.family import families


def findings(server):
    with tempfile.TemporaryDirectory() as folder:
        plan = Path(folder, "plan.yaml")
        plan.write_text(json.dumps({"servers": {"parrot": server}, "checks": ["tools"]}))
        command = [sys.executable, "-m", "servegate", "run", plan, "--out", Path(folder, "out")]
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode > 1:
            sys.exit(done.stdout + done.stderr)
        return json.loads(Path(folder, "out", "run.json").read_text())["findings"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("engine")
    parser.add_argument("formats", nargs="*", default=[*families()])
    parser.add_argument("--package", help="install the engine from this package")
    parser.add_argument("--url", help="a parrot that is running already, in the one format given")
    options = parser.parse_args()
    where = {"engine": options.engine}
    if options.url:
        where["url"] = options.url
    elif options.package:
        where["source"] = {"package": options.package}
    failed = False
    for name in options.formats:
        found = findings({**where, "parrot": {"calls": name}})
        counts = Counter(finding["verdict"] for finding in found)
        print(f"{name}: {', '.join(f'{n} {verdict}' for verdict, n in sorted(counts.items()))}")
        for finding in found:
            if finding["verdict"] in ("known", "fail"):
                print(f"  {finding['verdict']:5} {finding['code']}", flush=True)
        failed |= "fail" in counts
    sys.exit(int(failed))


if __name__ == "__main__":
    main()
