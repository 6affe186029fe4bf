"""A head may not refuse what its base, or the baseline, served."""

import pytest

from support.cli import findings, servegate
from support.mock_server import MockServer
from support.plans import write_plan

CHECKS = ["--checks", "stop_strings,budgets,mistakes"]


def refusing(*fields):
    def script(seen, wire):
        return all(seen.json.get(name) for name in fields) and wire.reply(400, "not supported")

    return script


def server(**more):
    return MockServer(answer="The capital of France is Paris, surely.", **more)


def codes():
    return {found["code"] for found in findings("out", "fail")}


def against_base(workdir, base, head):
    write_plan(workdir, {"llm": {"url": base.url}}, probes=True)
    sides = ["--url", base.url, "--url", head.url]
    return servegate("diff", *sides, *CHECKS, "--no-timing", "--out", "out").exit_code


def against_baseline(workdir, base, head):
    write_plan(workdir, {"llm": {"url": base.url}}, probes=True)
    servegate("run", *CHECKS, "--out", "out")
    servegate("accept", "out", "--reason", "the mock ignores stop strings")
    assert servegate("run", *CHECKS, "--out", "out").exit_code == 0
    assert servegate("baseline", "accept", "out", "-o", "base.json").exit_code == 0
    again = ["--url", head.url, "--baseline", "base.json", "--out", "out"]
    return servegate("run", *CHECKS, *again).exit_code


@pytest.mark.parametrize("judge", [against_base, against_baseline])
def test_a_refused_feature_fails_though_its_check_failed_before(workdir, judge):
    with server() as base, server(script=refusing("stop")) as head:
        assert judge(workdir, base, head) == 1
    assert {"stop_strings.chat.no_longer_served", "baseline_requests.chat.stop"} <= codes()
    assert "baseline_requests.chat.stop.stream" not in codes()


@pytest.mark.parametrize("judge", [against_base, against_baseline])
def test_so_does_one_refused_scenario_of_a_check_that_goes_on(workdir, judge):
    with server() as base, server(script=refusing("stop", "stream")) as head:
        assert judge(workdir, base, head) == 1
    assert codes() == {f"baseline_requests.{api}.stop.stream" for api in ("chat", "completion")}


def test_what_both_sides_refuse_is_no_loss(workdir):
    with (
        server(script=refusing("stop", "stream")) as base,
        server(script=refusing("stop", "stream")) as same,
    ):
        assert against_base(workdir, base, same) == 0
    assert findings("out", "pass", "baseline_requests")
