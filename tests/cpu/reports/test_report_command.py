import json

import pytest

from servegate._records.exchange import Exchange
from servegate._records.finding import Scope, Verdict
from servegate._records.run import CaseResult, ServerResult
from servegate._run.results.folder import Results, new_run
from servegate._system.store import load_run, read_body, read_exchanges
from support.cli import servegate
from support.sample_results import write_sample


def shard(folder, share, release, verdict=Verdict.PASS, commit="abc"):
    scope = Scope("llm", release, "chat")
    with Results(folder) as results:
        exchange = Exchange(phase="timed", ok=True)
        results.recorder(scope)(exchange, release.encode())
        (results.logs / f"{release}.log").write_text("ready")
        run = new_run(
            "run",
            [scope.finding("completion", verdict, "why", request_id=exchange.id)],
            shard=share,
            commit=commit,
            servers=[ServerResult(name="llm", release=release, engine="vllm")],
            cases=[CaseResult(name="chat", server="llm", release=release, planned=1, succeeded=1)],
        )
        results.finish(run)
    return folder


def test_reports_are_rendered_again_byte_for_byte(tmp_path):
    write_sample(tmp_path)
    reports = {n: (tmp_path / n).read_bytes() for n in ("report.html", "summary.md", "junit.xml")}
    for name in reports:
        (tmp_path / name).unlink()
    assert servegate("report", tmp_path).exit_code == 0
    assert {name: (tmp_path / name).read_bytes() for name in reports} == reports


def test_a_newer_format_is_refused(tmp_path):
    (tmp_path / "run.json").write_text(json.dumps({"format": 99}))
    result = servegate("report", tmp_path)
    assert result.exit_code == 2
    assert "upgrade servegate" in result.output


@pytest.mark.parametrize(("verdict", "status"), [(Verdict.PASS, 0), (Verdict.FAIL, 1)])
def test_shards_merge_into_one_run(tmp_path, verdict, status):
    shards = shard(tmp_path / "b", "2/2", "0.2", verdict), shard(tmp_path / "a", "1/2", "0.1")
    out = tmp_path / "all"
    assert servegate("report", *shards, "--out", out).exit_code == status
    run = load_run(out)
    assert (run.verdict, run.shard) == (verdict, None)
    assert [case.release for case in run.cases] == ["0.1", "0.2"]
    bodies = {exchange.id: read_body(out, exchange) for exchange in read_exchanges(out)}
    assert [bodies[finding.request_id] for finding in run.findings] == [b"0.1", b"0.2"]
    assert sorted(log.name for log in (out / "logs").iterdir()) == ["0.1.log", "0.2.log"]


def test_a_missing_shard_is_no_pass(tmp_path):
    result = servegate("report", shard(tmp_path / "a", "2/3", "0.1"), "--out", tmp_path / "all")
    assert result.exit_code == 3
    assert "no results from shard 1/3, 3/3" in (tmp_path / "all" / "summary.md").read_text()


@pytest.mark.parametrize(
    ("second", "cause"),
    [
        ({"share": "1/2"}, "are both shard 1/2"),
        ({"share": "2/3"}, "is shard 2/3, but"),
        ({"share": None}, "is not a shard"),
        ({"commit": "def"}, "different commits"),
        ({"release": "0.1"}, "different plans"),
    ],
)
def test_shards_that_do_not_belong_together_are_refused(tmp_path, second, cause):
    first = shard(tmp_path / "a", "1/2", "0.1")
    other = shard(tmp_path / "b", **{"share": "2/2", "release": "0.2"} | second)
    result = servegate("report", first, other, "--out", tmp_path / "all")
    assert result.exit_code == 2
    assert cause in result.output
    assert not (tmp_path / "all").exists()
