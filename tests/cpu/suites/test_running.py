import json
import re

import pytest

from servegate._system.store import read_body, read_exchanges
from support.cli import findings, read_run, servegate
from support.mock_server import MockServer


def asked(seen):
    match = re.search(r"item (\d+)", seen.text)
    return int(match[1]) if match else None


def write_suite(path, key="B", question="item"):
    rows = (
        {"id": f"q{n}", "question": f"{question} {n}", "options": ["x", "y"], "answer": key}
        for n in range(10)
    )
    path.write_text("\n".join(map(json.dumps, rows)))
    return path


@pytest.fixture
def server():
    replies = {0: "Answer: A", 1: "Answer: A", 2: "Sorry, I can't see that."}
    with MockServer(answer=lambda seen: replies.get(asked(seen), "Answer: B")) as mock:
        yield mock


@pytest.fixture
def run(server, tmp_path):
    suite = write_suite(tmp_path / "quiz.jsonl")

    def go(*more, out=tmp_path / "out"):
        flags = ("--url", server.url, "--suite", suite, "--no-probes", "--out", out)
        result = servegate("run", *flags, *more)
        [case] = read_run(out)["cases"]
        return result.exit_code, case

    return go


def test_a_suite_is_a_case_with_accuracy_and_timings(run, server):
    server.ttft = 0.05
    status, case = run()
    assert (status, case["name"], case["accuracy"], case["unparsed"]) == (0, "quiz", 0.7, 1)
    assert case["ttft_ms"]["p50"] >= 50
    assert case["requests_per_s"] > 0
    assert case["peak_concurrency"] == 4


def test_a_failed_request_is_no_wrong_answer(run, server):
    server.fault = lambda seen: "http_500" if asked(seen) in (8, 9) else None
    status, case = run()
    assert (status, case["failed"], case["accuracy"], len(case["items"])) == (1, 2, 5 / 8, 8)


def test_without_a_reply_accuracy_is_not_measured(run, server):
    server.fault = lambda seen: None if asked(seen) is None else "http_500"
    status, case = run()
    assert (status, case["accuracy"]) == (1, None)


def test_resuming_asks_only_what_is_unanswered(run, server, tmp_path):
    server.fault = lambda seen: "http_500" if asked(seen) in (8, 9) else None
    run()
    server.fault = None
    for unanswered in ([8, 9], []):
        server.requests.clear()
        status, case = run("--resume")
        assert sorted(n for n in map(asked, server.requests) if n is not None) == unanswered
        assert (status, case["planned"], case["succeeded"], case["accuracy"]) == (0, 10, 10, 0.7)
    saved = {exchange.id: exchange for exchange in read_exchanges(tmp_path / "out")}
    for n, item in enumerate(case["items"]):
        assert b"item %d" % n in read_body(tmp_path / "out", saved[item["request_id"]])


def test_saved_replies_are_regraded_without_a_server(run, server, tmp_path):
    _, before = run()
    server.requests.clear()
    corrected = write_suite(tmp_path / "corrected.jsonl", key="A")
    assert servegate("report", tmp_path / "out", "--regrade", corrected).exit_code == 0
    [after] = read_run(tmp_path / "out")["cases"]
    assert (after["accuracy"], server.requests) == (0.2, [])
    assert after["fingerprint"]["hash"] != before["fingerprint"]["hash"]

    other = write_suite(tmp_path / "other.jsonl", question="another")
    refused = servegate("report", tmp_path / "out", "--regrade", other)
    assert refused.exit_code == 2
    assert "no replies to the questions" in refused.output


def test_lost_answers_fail_against_a_baseline_until_regraded(run, server, tmp_path):
    run()
    baseline = tmp_path / "baseline.json"
    assert servegate("baseline", "accept", tmp_path / "out", "-o", baseline).exit_code == 0
    server.answer = "Answer: A"
    assert run("--baseline", baseline)[0] == 1
    assert "Answers that flipped" in (tmp_path / "out" / "report.html").read_text()
    corrected = write_suite(tmp_path / "corrected.jsonl", key="A")
    assert servegate("report", tmp_path / "out", "--regrade", corrected).exit_code == 3
    assert [f["check"] for f in findings(tmp_path / "out", "stale")] == ["baseline_accuracy"]
