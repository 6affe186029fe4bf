"""What commit 1df2317 stored is frozen: its plan, results, baseline and diff keep opening."""

import json
import shutil
from pathlib import Path

import msgspec
import pytest

from servegate import load_plan, load_run
from servegate._compare.baseline import load_baseline
from servegate._run.resolve.plans import read_plan
from servegate._system.store import read_body, read_exchanges
from support.cli import findings, servegate
from support.samples import holds

SAMPLES = Path(__file__).with_name("release-1df2317")


def test_the_plan_opens_whole():
    assert load_plan(SAMPLES / "plan.yaml").servers == ["llm", "next"]
    llm = read_plan(SAMPLES / "plan.yaml").servers["llm"]
    assert llm.releases[0].known_failures == {"stream_form": "it sends no end marker"}
    assert (llm.require, [*llm.waive]) == (["usage"], ["choice_count"])


@pytest.mark.parametrize("name", ["results", "diff"])
def test_results_open_whole_and_render(name, tmp_path):
    folder = SAMPLES / name
    saved = json.loads((folder / "run.json").read_text())
    assert holds(json.loads(msgspec.json.encode(load_run(folder))), saved)
    lines = (folder / "requests.jsonl").read_text().splitlines()
    for exchange, line in zip(read_exchanges(folder), lines, strict=True):
        assert holds(json.loads(msgspec.json.encode(exchange)), json.loads(line))
        assert json.loads(read_body(folder, exchange))["model"] == "m"
    shutil.copytree(folder, tmp_path, dirs_exist_ok=True)
    assert servegate("report", tmp_path).exit_code == 0
    assert f"servegate: {saved['verdict']}" in (tmp_path / "summary.md").read_text()


def test_the_baseline_opens_whole_and_still_gates(tmp_path):
    baseline = SAMPLES / "baseline.json"
    assert json.loads(load_baseline(baseline).encode()) == json.loads(baseline.read_text())
    assert servegate("compare", baseline, SAMPLES / "results").exit_code == 0
    run = json.loads((SAMPLES / "results/run.json").read_text())
    run["cases"][0]["prompt_tokens"] *= 20
    (tmp_path / "run.json").write_text(json.dumps(run))
    out = tmp_path / "out"
    assert servegate("compare", baseline, tmp_path, "--out", out).exit_code == 1
    assert [found["check"] for found in findings(out, "fail")] == ["baseline_prompt_tokens"]


def test_its_failures_are_not_accepted_with_no_wrong_value(workdir):
    result = servegate("accept", SAMPLES / "diff", "--reason", "old")
    assert (result.exit_code, "run it again" in result.stderr) == (2, True)


def test_an_exchange_gets_the_api_of_its_path():
    apis = {one.path: one.api for one in read_exchanges(SAMPLES / "results")}
    assert apis == {
        "/v1/chat/completions": "chat",
        "/v1/completions": "completion",
        "/v1/responses": "responses",
        "/v1/messages": "messages",
    }
