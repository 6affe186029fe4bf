import sys

import pytest

from servegate._records.finding import Scope, Verdict
from servegate._run.runner import bisect, trails
from support import mock_server
from support.cli import findings, read_run, servegate
from support.runs import finding, run

RELEASES = [f"0.{minor}" for minor in range(1, 18)]


@pytest.mark.parametrize("oldest_is_good", [True, False])
@pytest.mark.parametrize("change", range(1, 17))
def test_the_search_finds_every_change_in_four_steps(change, oldest_is_good):
    tried = []

    def is_good(release):
        tried.append(release)
        return (RELEASES.index(release) < change) == oldest_is_good

    assert bisect.narrow(RELEASES, oldest_is_good, is_good) == RELEASES[change - 1 : change + 1]
    assert len(tried) == 4


@pytest.mark.parametrize(
    ("verdicts", "status", "words"),
    [
        ("pass error pass pass fail", 0, "the first bad release is 0.5"),
        ("pass fail error fail fail", 0, "the first bad release is 0.2"),
        ("pass pass error stale fail", 3, "one of 0.3, 0.4, 0.5"),
        ("pass pass inconclusive fail fail", 0, "the first bad release is 0.4"),
        ("pass pass pass pass pass", 3, "0.5 was given as bad"),
        ("error pass pass pass fail", 3, "0.1 was given as good"),
    ],
)
def test_releases_with_no_verdict_are_skipped(monkeypatch, tmp_path, verdicts, status, words):
    by_release = dict(zip(RELEASES, verdicts.split(), strict=False))

    def execute(resolved, options, emit):
        return run(findings=[finding("start", by_release[options.releases[0]])])

    monkeypatch.setattr(trails, "execute", execute)
    monkeypatch.setattr(trails, "available_releases", lambda spec: RELEASES)
    server = ["--command", "echo {release} {port}"]
    result = servegate("bisect", *server, "--good", "v0.1", "--bad", "0.5", "--out", tmp_path)
    assert result.exit_code == status
    assert words in findings(tmp_path)[0]["message"]
    assert words in " ".join(result.output.split())


def test_a_code_is_followed_whatever_else_fails(monkeypatch, tmp_path):
    def execute(resolved, options, emit):
        assert options.checks == ("batch",)
        minor = RELEASES.index(options.releases[0]) + 1
        verdict = "pass" if minor < 6 else "error" if minor == 9 else "known"
        sought = Scope("s").finding("batch", Verdict(verdict), "seen", code="text.differs")
        return run(findings=[finding("usage", "fail"), sought])

    monkeypatch.setattr(trails, "execute", execute)
    monkeypatch.setattr(trails, "available_releases", lambda spec: RELEASES)
    words = ["bisect", "--command", "echo {release} {port}", "--good", "0.1", "--bad", "0.17"]
    assert servegate(*words, "--code", "batch.text", "--out", tmp_path).exit_code == 0
    assert "the first bad release is 0.6" in findings(tmp_path)[0]["message"]
    assert servegate(*words, "--code", "batch.te", "--out", tmp_path).exit_code == 3


def test_a_fix_is_found_though_the_plan_marks_the_failure_as_known(tmp_path):
    start = tmp_path / "start.sh"
    start.write_text(
        'case "$1" in 0.8|0.9) fault="--fault crash";; esac\n'
        f'exec "{sys.executable}" "{mock_server.__file__}" --port "$2" $fault\n'
    )
    (tmp_path / "releases.txt").write_text("0.8 fails text: crashes\n0.9\n0.10\n")
    (tmp_path / "plan.yaml").write_text(
        f"servers:\n  s: {{command: 'sh {start} {{release}} {{port}}', releases: releases.txt}}\n"
        "cases: [text]\nprobes: false\n"
    )
    ends = ["--bad", "0.8", "--good", "0.10"]
    assert servegate("bisect", tmp_path / "plan.yaml", *ends, "--out", tmp_path).exit_code == 0
    assert "the first good release is 0.10" in findings(tmp_path)[0]["message"]
    assert read_run(tmp_path / "releases" / "0.9")["verdict"] == "fail"


@pytest.mark.parametrize(
    ("more", "words"),
    [
        (["--command", "echo {port}"], "{release}"),
        (["--command", "echo {release} {port}", "--code", "usge.missing"], "did you mean 'usage'"),
        (["--command", "echo {release} {port}"], "--release"),
        (["--command", "echo {release} {port}", "--release", "3"], "not between"),
        (["--command", "echo {release} {port}", "--bad", "v1"], "both 1"),
    ],
)
def test_bad_usage(tmp_path, more, words):
    result = servegate("bisect", "--good", "1", "--bad", "2", *more, "--out", tmp_path)
    assert result.exit_code == 2
    assert words in result.output
