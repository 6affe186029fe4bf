"""A package named vllm that serves the mock's embeddings, and writes down what happens to it."""

import sys
from pathlib import Path

_MAIN = """
import multiprocessing, os, sys, time
from support.api_server import ApiServer
from vllm import core, note

def main():
    worker = multiprocessing.get_context("spawn").Process(target=core.work, args=("spawned",))
    worker.start()
    worker.join()
    forked = os.getpid() != core.IMPORTED_BY
    note(f"serves {'forked' if forked else 'plainly'}, worker {worker.exitcode}, {os.getpid()}")
    if forked and "--no-forks" in sys.argv:
        raise RuntimeError("it cannot be a fork")
    is_bad = "--bad" in sys.argv or (forked and "--bad-fork" in sys.argv)
    port = int(sys.argv[sys.argv.index("--port") + 1])
    with ApiServer(core.BUGS + ["padding"] * is_bad, generates=False, port=port):
        time.sleep(600)

if __name__ == "__main__":
    main()
"""
FILES = {
    "vllm/__init__.py": """
import os
def note(text):
    with open(os.environ["NOTES"], "a") as notes:
        print(text, file=notes)
""",
    "vllm/sampling_params.py": "",
    "vllm/core.py": """
import os, sys
from vllm import note
IMPORTED_BY, BUGS = os.getpid(), []
note("imported")
def work(word):
    sys.exit(7 if word == "spawned" else 1)
""",
    "vllm/entrypoints/__init__.py": "",
    "vllm/entrypoints/cli/__init__.py": "",
    "vllm/entrypoints/cli/main.py": _MAIN,
}


def toy_server(folder, more=None, **keys):
    """A plan's server whose release is the toy, with `more` files. It writes to `folder`/notes."""
    for name, text in (FILES | (more or {})).items():
        (folder / "release" / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / "release" / name).write_text(text)
    env = {
        "PYTHONPATH": f"{folder / 'release'}:{Path(__file__).parents[1]}",
        "NOTES": str(folder / "notes"),
    }
    source = {"python": sys.executable} | keys.pop("source", {})
    server = {"engine": "vllm", "model": str(folder), "source": source}
    server |= {"modalities": ["embedding"], "args": ["--served-model-name", "m"]}
    server |= {"checks": ["embeddings"]}
    return server | {"env": env | keys.pop("env", {})} | keys


def notes(folder):
    return (folder / "notes").read_text().splitlines()


def starts(folder):
    """How each server was started, and how its worker ended."""
    return [line.rpartition(",")[0] for line in notes(folder) if line.startswith("serves")]
