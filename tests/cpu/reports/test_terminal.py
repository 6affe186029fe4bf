"""What the terminal says of checks that run on several APIs."""

from servegate._records.finding import Scope, Verdict
from servegate._records.run import ServerResult
from servegate._reports.terminal import render_terminal
from support import runs

SCOPE = Scope("vlm", "1.0")


def finding(check, part, verdict, text, code=None, scope=SCOPE):
    return scope.finding(check, verdict, f"{part}: {text}", part=part, code=code)


def shown(run):
    return render_terminal(run, lambda word, verdict: word)


def test_a_check_that_fails_on_several_apis_is_told_once_with_every_code():
    apis = ("chat", "completion", "messages")
    failures = [finding("budgets", api, Verdict.FAIL, "too long", "overrun") for api in apis]
    kinds = [finding("perception", kind, Verdict.FAIL, "misread") for kind in ("image", "video")]
    text = shown(runs.run(findings=failures + kinds))
    assert text.count("fail  vlm 1.0: budgets") == 1
    assert "also: budgets.completion.overrun, budgets.messages.overrun" in text
    assert text.count("fail  vlm 1.0: perception") == 2


def test_an_api_is_named_as_a_gap_only_if_nothing_of_it_was_judged():
    lacking = [
        finding(check, api, Verdict.NOT_APPLICABLE, "not supported: HTTP 404")
        for check in ("budgets", "seeds")
        for api in ("messages", "responses")
    ]
    text = shown(runs.run(findings=[*lacking, finding("dice", "responses", Verdict.PASS, "held")]))
    assert "Not proved: the Messages API of vlm 1.0: not supported: HTTP 404\n" in text
    assert "Responses API" not in text
    assert "Not proved: seeds: responses: not supported" in text
    assert "messages:" not in text


def test_a_server_with_no_cases_has_a_row_beside_the_others():
    parrot = Scope("parrot", "1.0")
    run = runs.run(findings=[finding("dice", "chat", Verdict.FAIL, "unfair", scope=parrot)])
    run.servers.append(ServerResult(name="parrot", release="1.0", engine="vllm"))
    rows = [line.split() for line in shown(run).splitlines()]
    assert ["parrot", "1.0", "(server", "checks)", "fail"] in rows
