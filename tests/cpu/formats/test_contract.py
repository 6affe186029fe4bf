"""contract-1.json is what the manual of 1df2317 offered. Later releases only add to it."""

import json
from pathlib import Path

import pytest

from servegate._records.run import Fingerprint
from support import cli, contract
from support.mock_server import MockServer

FROZEN = json.loads(Path(__file__).with_name("contract-1.json").read_text())


@pytest.mark.parametrize(
    ("part", "describe"),
    [
        ("commands", contract.commands),
        ("names", contract.public_names),
        ("plan", contract.plan_keys),
    ],
)
def test_nothing_is_removed_or_newly_required(part, describe):
    today, broken = describe(), []
    for name, then in FROZEN[part].items():
        now = today.get(name)
        if now is None:
            broken.append(f"{name} is gone")
            continue
        broken += [f"{name} lost {item}" for item in then["offers"] if item not in now["offers"]]
        broken += [f"{name} needs {key}" for key in now["requires"] if key not in then["requires"]]
    assert broken == []


def test_every_check_keeps_its_name():
    assert set(FROZEN["checks"]) - set(contract.check_names()) == set()


@pytest.mark.parametrize(
    ("name", "size"), [(name, size) for size, cases in FROZEN["cases"].items() for name in cases]
)
def test_a_built_in_case_keeps_its_fingerprint(name, size):
    assert contract.case_fingerprint(name, size) == FROZEN["cases"][size][name]


@pytest.mark.parametrize("name", FROZEN["suites"])
def test_a_built_in_suite_keeps_its_fingerprint(name):
    assert contract.suite_fingerprint(name) == FROZEN["suites"][name]


def test_a_run_adds_only_the_model_to_a_fingerprint(workdir):
    with MockServer() as server:
        cli.servegate("run", "--url", server.url, "--case", "text", "--no-probes", "--out", "out")
    fields = FROZEN["cases"]["cpu"]["text"]["fields"] | {"model": "mock", "model_revision": None}
    (case,) = cli.read_run("out")["cases"]
    assert case["fingerprint"]["fields"] == fields
    assert case["fingerprint"]["hash"] == Fingerprint.of(fields).hash
