"""A nightly of many models: its statistics, its baseline, and each server's own rules."""

import json
import re
from pathlib import Path

import pytest
from msgspec.structs import replace

from servegate._compare.baseline import load_baseline, make_baseline
from servegate._compare.judge import compare_run
from servegate._plan.plan import Margins
from servegate._records.finding import Scope, Verdict
from servegate._records.run import Policy, Rules
from servegate._system.store import read_exchanges
from support.cli import findings, read_run, servegate
from support.mock_server import MockServer
from support.plans import write_plan
from support.runs import case, run, save, suite

MODELS = [f"m{number:02}" for number in range(18)]
RIGHT = set(range(34))


def accuracy(old, new):
    found, _ = compare_run(make_baseline({"old": old}), new, Margins(), partial=False)
    return next(one for one in found if one.check == "baseline_accuracy")


def night(models, lost=0, **fields):
    """The first model loses `lost` answers."""
    rights = [set(range(lost, 34)), *[RIGHT] * (len(models) - 1)]
    return run(*(suite(r, server=name) for r, name in zip(rights, models, strict=True)), **fields)


@pytest.mark.parametrize(("lost", "verdict"), [(4, "pass"), (5, "fail"), (10, "fail")])
def test_a_model_is_judged_as_it_would_be_alone(lost, verdict):
    alone, among = (accuracy(night(names), night(names, lost)) for names in (MODELS[:1], MODELS))
    assert (among.verdict, among) == (verdict, alone)


def test_timings_take_no_share_of_accuracys_risk():
    baseline = make_baseline({str(n): run(suite(RIGHT, ms=1000 + n), case()) for n in range(3)})
    found, _ = compare_run(
        baseline, run(suite(set(range(5, 34))), case()), Margins(), partial=False
    )
    assert [one.check for one in found if one.verdict == "fail"] == ["baseline_accuracy"]


@pytest.mark.parametrize(("suites", "points"), [(1, 5), (2, 6), (4, 7)])
def test_the_stated_power_is_the_one_that_applies(suites, points):
    def judged(lost):
        others = [suite(RIGHT, name=f"z{number}") for number in range(1, suites)]
        return accuracy(run(suite(RIGHT), *others), run(suite(set(range(lost, 34))), *others))

    assert f"can detect is {points} points" in judged(0).message
    assert (judged(points).verdict, judged(points - 1).verdict == "fail") == ("fail", False)


@pytest.fixture
def quiz(workdir):
    """`quiz(wrong, ...)` runs 30 questions; `wrong(item, asked_before)` picks the wrong answers."""
    rows = ({"id": n, "question": f"item{n}", "options": "x|y", "answer": "A"} for n in range(30))
    (workdir / "quiz.jsonl").write_text("\n".join(map(json.dumps, rows)))

    def go(wrong=lambda item, again: False, *args, server=(), **keys):
        asked = []

        def answer(seen):
            if not (match := re.search(r"item(\d+)", seen.text)):
                return "ready"
            asked.append(item := int(match[1]))
            return "AB"[wrong(item, asked.count(item) > 1)]

        with MockServer(answer=answer) as go.mock:
            servers = {"llm": {"url": go.mock.url, **dict(server)}}
            write_plan(workdir, servers, [], suites=[{"source": "quiz.jsonl", **keys}])
            return servegate("run", "--out", "out", *args)

    return go


@pytest.mark.parametrize(
    ("wrong", "asked", "verdict", "said"),
    [
        (lambda item, again: item < 5, 60, "fail", "asked again, 5 lost and 0 gained"),
        (lambda item, again: item < 5 - 3 * again, 60, "inconclusive", "does not confirm it"),
        (lambda item, again: item // 5 == again, 60, "fail", "asked again, 5 lost"),
        (lambda item, again: item < 7 and not again, 30, "fail", "7 lost and 0 gained"),
    ],
    ids=["lasting", "chance", "wandering", "sure"],
)
def test_a_narrow_loss_is_asked_again(quiz, wrong, asked, verdict, said):
    quiz()
    servegate("baseline", "accept", "out", "-o", "baseline.json")
    status = quiz(wrong, "--baseline", "baseline.json").exit_code
    (found,) = findings("out", check="baseline_accuracy")[:1]
    assert (status, found["verdict"], said in found["message"]) == (
        verdict == "fail",
        verdict,
        True,
    )
    phases = [exchange.phase for exchange in read_exchanges(Path("out")) if exchange.item]
    assert (len(phases), phases.count("timed")) == (asked, 30)
    assert servegate("compare", "baseline.json", "out").exit_code == status


def test_a_suite_takes_workers_and_extra_body(quiz):
    body = {"chat_template_kwargs": {"enable_thinking": False}}
    assert quiz(workers=2, extra_body=body).exit_code == 0
    asked = [seen for seen in quiz.mock.requests if "item" in seen.text]
    assert [seen.json["chat_template_kwargs"] for seen in asked] == [
        {"enable_thinking": False}
    ] * 30
    (result,) = read_run("out")["cases"]
    assert (result["accuracy"], result["fingerprint"]["fields"]["extra_body"]) == (1, body)


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"extra_body": {"max_tokens": 1}}, "extra_body cannot set max_tokens"),
        ({"workers": 5}, "cannot share a concurrency of 4"),
        ({"server": {"limits": {"quizz": {"accuracy": 1}}}}, "did you mean 'quiz'"),
        ({"server": {"margins": {"accuracy": 10}}}, "below 1"),
    ],
)
def test_keys_that_cannot_work_are_refused(quiz, keys, said):
    result = quiz(**keys)
    assert (result.exit_code, said in result.stderr) == (2, True)


def test_a_servers_own_limits_win_and_cover_the_total_time(quiz):
    own = {"limits": {"quiz": {"accuracy": 0.5, "duration_s": 1e-6}}}
    result = quiz(lambda item, _: item < 9, server=own, limits={"accuracy": 0.9, "e2e_ms": 1e9})
    judged = {found["part"]: found["verdict"] for found in findings("out", check="limits")}
    assert result.exit_code == 1
    assert judged.items() >= {"accuracy": "pass", "e2e_ms": "pass", "duration_s": "fail"}.items()
    assert "total time" in findings("out", "fail")[0]["message"]


def test_a_servers_margins_are_saved_with_the_run(quiz):
    quiz(server={"margins": {"timing": 0.5}})
    assert read_run("out")["policy"]["rules"][0]["margins"] == {"timing": 0.5}


def test_a_servers_own_margin_holds_for_it_alone_unless_an_option_wins(workdir):
    def fleet(tokens):
        rules = [Rules(server="a", release="1.0", margins={"kv_capacity": 0.5})]
        cases, setup = [case(server=name) for name in "ab"], {"kv_cache_tokens": tokens}
        return run(*cases, server=setup, policy=Policy(rules=rules))

    def failing(*words):
        servegate(*words, "--out", "out")
        return {found["server"] for found in findings("out", "fail")}

    for number in range(12):
        save(fleet(1000 if number < 6 else 700), workdir / "nights" / str(number))
    for command in (["compare", "nights/0", "nights/11"], ["history", "nights"]):
        assert failing(*command) == {"b"}
        assert failing(*command, "--margin", "kv_capacity=0.1") == {"a", "b"}


@pytest.fixture
def accept(workdir):
    def go(*runs, update=True):
        first = len(list(workdir.iterdir()))
        folders = [save(one, workdir / f"run{first + n}") for n, one in enumerate(runs)]
        return servegate("baseline", "accept", *folders, "-o", "b.json", *["--update"] * update)

    return go


def held():
    return {server.name: server for server in load_baseline("b.json").servers}


def test_update_replaces_one_model_and_keeps_the_others(accept):
    accept(night(MODELS))
    before = held()
    assert "loosens m00 1.0 / quiz: accuracy 0.34 -> 0.24" in accept(night(MODELS[:1], 10)).output
    assert held() == before | {"m00": held()["m00"]}
    assert held()["m00"].cases["quiz"].accuracy == 0.24
    assert "--update would keep them" in accept(night(MODELS[:1]), update=False).output


def test_the_stale_message_advises_what_keeps_the_others(accept, workdir):
    accept(night(MODELS))
    changed = run(suite(RIGHT, server="m00", workload={"max_tokens": 9}), partial=True)
    result = servegate("compare", "b.json", save(changed, workdir / "new"))
    assert result.exit_code == 3
    assert "baseline accept --update" in " ".join(result.output.split())


@pytest.mark.parametrize("sharded", [False, True])
def test_a_crashed_model_keeps_its_entry_and_blocks_no_other(accept, sharded):
    accept(run(*(suite(RIGHT, server=name) for name in "ab")))
    before = held()
    crash = [Scope("a", "1.0").finding("start", Verdict.FAIL, "it died")]
    dead, sound = case("quiz", server="a", succeeded=0, unsent=100), suite({1}, server="b")
    runs = (
        [run(dead, findings=crash), run(sound)] if sharded else [run(dead, sound, findings=crash)]
    )
    refused = accept(*runs, update=False)
    assert (refused.exit_code, "--update" in refused.output, held()) == (2, True, before)
    result = accept(*runs)
    assert (result.exit_code, "left out a 1.0" in result.output) == (0, True)
    assert (held()["a"], held()["b"].cases["quiz"].accuracy) == (before["a"], 0.01)
    assert accept(run(dead, findings=crash)).exit_code == 2


def test_an_interrupted_night_gives_the_models_that_had_ended(accept):
    ends = [
        Scope("a", "1.0").finding("alive", Verdict.PASS, "it answers"),
        Scope().finding("completion", Verdict.ERROR, "interrupted"),
    ]
    accept(run(case(server="a"), case(server="b"), findings=ends, interrupted="SIGTERM"))
    assert list(held()) == ["a"]


@pytest.mark.parametrize("narrowed", [True, False])
def test_what_options_left_out_stays_and_what_left_the_plan_goes(accept, narrowed):
    passed = [Scope("vlm", "1.0").finding("perception", Verdict.PASS, "it sees")]
    accept(run(case(), case("images"), findings=passed, server={"twins": {"exif": True}}))
    accept(run(case(ms=500), policy=Policy(fewer_cases=narrowed)))
    now = held()["vlm"]
    assert now.cases["chat"].timings["e2e_ms"] == [500]
    assert ["images" in now.cases, "perception" in now.passed, "exif" in now.twins] == [
        narrowed
    ] * 3


def test_the_shard_of_a_parrot_is_accepted(accept):
    parrot = Scope("parrot", "1.0")
    checks = [parrot.finding(name, Verdict.PASS, "fine") for name in ("start", "stop_strings")]
    shard = replace(run(case(server="parrot")), cases=[], findings=checks, policy=Policy())
    assert accept(run(), shard, update=False).exit_code == 0
    assert held()["parrot"].passed == ["stop_strings"]
