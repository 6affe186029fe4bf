"""A base comes from the cache only if running it again would give the same."""

import json
import sys

import pytest

from servegate._traffic.media.images import number_image
from support import mock_server
from support.cli import read_run
from support.mock_repository import plan

# One request of the case meets the fault in the file `luck`, on the first start alone.
UNLUCKY = """
import os, pathlib, sys, time
sys.path.insert(0, os.path.dirname(sys.argv[1]))
from mock_server import MockServer
luck = pathlib.Path(os.environ["LUCK"])
fault = luck.read_text() or None
luck.write_text("")
with MockServer(port=int(sys.argv[2]), fault=lambda seen: fault if seen.number == 3 else None):
    time.sleep(120)
"""


@pytest.fixture
def cached(diff, tmp_path):
    def run(*more):
        assert diff("HEAD", *more).exit_code != 2
        return read_run(tmp_path / "out")["diffs"][0]["base"]["cached"]

    return run


@pytest.mark.parametrize("name", ["day.jsonl", "made/day.jsonl", "../day.jsonl"])
def test_a_recording_with_a_relative_path(repo, cached, name):
    repo.write({name: '{"prompt": "one"}'})
    assert [cached("--recorded", name) for _ in range(2)] == [False, True]
    repo.write({name: '{"prompt": "two"}'})
    assert not cached("--recorded", name)


def test_a_file_that_another_input_names(repo, cached):
    written = json.loads(plan(modalities=["text", "image"]))
    case = {"name": "own", "requests": 1, "dataset": {"kind": "jsonl", "path": "made/p.jsonl"}}
    repo.commit("Prompts", {"servegate.yaml": json.dumps(written | {"cases": [case]})})
    repo.write({"made/p.jsonl": '{"prompt": "Read", "media": ["a.png"]}'})
    seen = []
    for text in ("1234", "1234", "5678"):
        (repo.root / "made/a.png").write_bytes(number_image(text, (64, 64), "png", 0).data)
        seen.append(cached())
    assert seen == [False, True, False]


def test_a_folder_that_the_server_gets_through_a_variable(repo, cached, tmp_path, monkeypatch):
    monkeypatch.setenv("SETTINGS", str(tmp_path / "etc"))
    repo.commit("Read", {"servegate.yaml": plan(command='ls "$SETTINGS"; sh serve.sh {port}')})
    seen = []
    for text in "aab":
        repo.write({"../etc/deep/file": text})
        seen.append(cached())
    assert seen == [False, True, False]


@pytest.mark.parametrize("luck", ["http_500", "reset", "hang"])
def test_a_base_that_met_bad_luck_is_not_kept(repo, cached, tmp_path, monkeypatch, luck):
    monkeypatch.setenv("LUCK", str(tmp_path / "luck"))
    (tmp_path / "luck").write_text(luck)
    command = f"{sys.executable} -S unlucky.py {mock_server.__file__} {{port}}"
    written = json.loads(plan(command=command)) | {"timeout": 2}
    repo.commit("Luck", {"unlucky.py": UNLUCKY, "servegate.yaml": json.dumps(written)})
    assert not cached()
    assert not [one for one in (tmp_path / "cache/bases").iterdir() if one.is_dir()]
    assert [cached() for _ in range(2)] == [False, True]


def test_a_damaged_base_is_made_again(repo, cached, tmp_path):
    assert not cached()
    [folder] = [one for one in (tmp_path / "cache/bases").iterdir() if one.is_dir()]
    for name in ("run.json", "requests.jsonl", "bodies.bin"):
        (folder / name).write_bytes((folder / name).read_bytes()[:-20])
        assert not cached()
    (folder / "logs/base.log").unlink()
    assert [cached(), cached()] == [False, True]
