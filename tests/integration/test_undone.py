"""Real fixes of vLLM turn `diff --base-ref` red when they are undone, and a refactor does not."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

STUDY = Path(__file__).parents[2] / "studies/undone/run.py"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("undone")


@pytest.mark.parametrize(
    ("place", "status", "server", "code"),
    [
        (6, 1, "head:parrot+transcription", "file.status"),
        (650, 1, "head:parrot+image", "media_io_kwargs.video.fps"),
        (172, 0, "head:parrot+embedding", ""),
    ],
    ids=["samples that are no numbers", "a video loader with no frame rate", "a refactor"],
)
def test_an_undone_change(folder, place, status, server, code):
    command = [sys.executable, STUDY, "undo", folder, str(place)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    result = json.loads(done.stdout)
    said = (folder / f"runs/{place}/output.txt").read_text()
    assert (result["status"], result["servers"][0]) == (status, server), said
    assert code in " ".join(result["codes"])
    assert result["ran"][0] > 0
