"""Jobs that were written for the root of a repository, made to work in one of its folders."""

import json
import re
from pathlib import Path

# From a job's `steps` to the next job, which is indented by two.
_STEPS = re.compile(r"(?m)^    steps:\n(?:(?:     .*)?\n)*")
_PATHS = re.compile(r"(?m)^( +)path: (?:\|\n(?:\1 +.*\n)+|.*\n)")
_HASHED = re.compile(r"hashFiles\((?:'(?:[^']|'')*'(?:, *)?)+\)")


def working_in(folder: Path, jobs: str) -> str:
    """`working-directory` moves only `run`. Actions and `hashFiles` take paths from the root."""
    if not folder.parts:
        return jobs

    def quoted(text: object) -> str:
        return json.dumps(str(text), ensure_ascii=False)

    def moved(path: str) -> str:
        sign, path = ("!", path[1:]) if path.startswith("!") else ("", path)
        return sign + (path if path.startswith(("~", "/", "$")) else f"{folder}/{path}")

    def steps(found: re.Match[str]) -> str:
        # Without a checkout, the folder does not exist.
        default = f"    defaults:\n      run:\n        working-directory: {quoted(folder)}\n"
        return default * ("actions/checkout@" in found[0]) + found[0]

    def paths(found: re.Match[str]) -> str:
        first, *lines = found[0].splitlines()
        if not lines:
            path = first.partition("path: ")[2].strip("\"'")
            return f"{found[1]}path: {quoted(moved(path))}\n"
        return "\n".join([first, *(f"{found[1]}  {moved(line.strip())}" for line in lines), ""])

    def hashed(found: re.Match[str]) -> str:
        start = str(folder).replace("'", "''")
        return re.sub(r"'((?:[^']|'')*)'", lambda name: f"'{start}/{name[1]}'", found[0])

    return _HASHED.sub(hashed, _PATHS.sub(paths, _STEPS.sub(steps, jobs)))
