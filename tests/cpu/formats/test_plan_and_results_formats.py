"""plan-1.yaml and results-1/ are frozen. Later formats add samples, and these keep opening."""

import json
import shutil
from pathlib import Path

import msgspec

from servegate import load_plan, load_run
from servegate._run.resolve.plans import read_plan
from servegate._system.store import read_body, read_exchanges
from support.cli import servegate
from support.samples import holds

HERE = Path(__file__).parent
RESULTS = HERE / "results-1"


def test_plan_1_opens_whole():
    plan = load_plan(HERE / "plan-1.yaml")
    assert plan.servers == ["vlm", "remote", "pd"]
    assert plan.cases == ["images", "prefill_decode", "big", "load", "visual", "mmmu"]
    written = read_plan(HERE / "plan-1.yaml")
    assert [release.release for release in written.servers["vlm"].releases] == ["0.27.1", "0.30"]
    assert [case.planned for case in written.cases] == [4, 4, 10, 13]


def test_results_1_open_whole():
    saved = json.loads((RESULTS / "run.json").read_text())
    assert holds(json.loads(msgspec.json.encode(load_run(RESULTS))), saved)
    lines = (RESULTS / "requests.jsonl").read_text().splitlines()
    for exchange, line in zip(read_exchanges(RESULTS), lines, strict=True):
        assert holds(json.loads(msgspec.json.encode(exchange)), json.loads(line))
        assert json.loads(read_body(RESULTS, exchange))["model"] == "mock"


def test_results_1_still_render(tmp_path):
    shutil.copytree(RESULTS, tmp_path, dirs_exist_ok=True)
    assert servegate("report", tmp_path).exit_code == 0
    assert "the mock engine failed" in (tmp_path / "report.html").read_text()


def test_newer_results_are_refused(tmp_path):
    (tmp_path / "run.json").write_text('{"format": 2}')
    result = servegate("report", tmp_path)
    assert result.exit_code == 2
    assert "upgrade servegate" in result.stderr
