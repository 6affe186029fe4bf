"""Refused lines, and changed greedy answers on servers that give no logprobs."""

from collections import Counter
from pathlib import Path

import pytest

from support.cli import findings, servegate
from support.plans import write_plan
from support.recordings import Scripted, chat, write

OUT = "servegate-results"
YES, NEVER, REFUSED = {"text": "Yes."}, {"text": "Never."}, {"status": 400}


def side(*answers, on=(), usually=YES):
    """The lines `on` get these answers in turn, and then the last one for ever."""
    asked = Counter()

    def say(prompt):
        if not (prompt.isdigit() and int(prompt) in on):
            return (usually if prompt.isdigit() else YES) | {"leads": None}
        asked[prompt] += 1
        return answers[min(asked[prompt], len(answers)) - 1] | {"leads": None}

    return say


def plan(server, lines=30, **keys):
    # With a penalty, no logprobs are asked for, so each turn of `side` is a plain request.
    bodies = (chat(str(number), frequency_penalty=0.1) for number in range(lines))
    write(Path("a.jsonl"), *bodies)
    write_plan(Path(), {"s": {"url": server.url}}, [{"name": "mine", "recorded": "a.jsonl"} | keys])


def diff(base, head, **keys):
    with Scripted(base) as old, Scripted(head) as new:
        plan(old, **keys)
        return servegate("diff", "--url", old.url, "--url", new.url, "--no-timing")


@pytest.mark.parametrize("concurrency", [1, 4])
@pytest.mark.parametrize(
    ("base", "head", "status"),
    [
        ([YES], [NEVER], 1),
        ([YES], [NEVER, {"text": "No."}], 1),
        ([YES], [NEVER, {"status": 500}], 3),
        ([NEVER, YES], [YES], 0),
        ([NEVER, YES], [{"text": "No."}, YES], 0),
    ],
    ids=["changed", "wanders", "not answered again", "the base moved", "both moved"],
)
def test_three_of_thirty_answers_differ(workdir, base, head, status, concurrency):
    result = diff(side(*base, on=(3, 4, 5)), side(*head, on=(3, 4, 5)), concurrency=concurrency)
    assert result.exit_code == status, result.output
    [found] = findings(OUT, check="baseline_replies")
    assert found["verdict"] == {0: "pass", 1: "fail", 3: "error"}[status]
    assert "lines 4, 5, 6" in found["message"]


@pytest.mark.parametrize(("moved", "concurrency", "status"), [(1, 1, 0), (3, 4, 0), (3, 1, 1)])
def test_a_head_that_returns_to_the_answer_of_the_base(workdir, moved, concurrency, status):
    result = diff(side(), side(NEVER, YES, on=range(moved)), concurrency=concurrency)
    assert result.exit_code == status, result.output


def test_one_near_tie_does_not_excuse_three_changes(workdir):
    result = diff(side(NEVER, YES, on=[0]), side(NEVER, on=(3, 4, 5)), concurrency=4)
    assert result.exit_code == 1
    assert "each side kept to its own answer" in findings(OUT, "fail")[0]["message"]


def test_a_call_that_came_as_text_is_a_gain(workdir):
    raw, call = {"text": '<call>{"name": "now"}</call>'}, {"calls": [("now", "{}")]}
    assert diff(side(raw, on=[3]), side(call, on=[3])).exit_code == 0
    assert diff(side({"text": "Not now."}, on=[3]), side(call, on=[3])).exit_code == 1


@pytest.mark.parametrize(("concurrency", "status"), [(1, 1), (4, 3)])
def test_against_a_baseline_which_cannot_be_asked_again(workdir, concurrency, status):
    with Scripted(side()) as server:
        plan(server, concurrency=concurrency)
        servegate("run", "--out", "base")
        servegate("baseline", "accept", "base", "-o", "b.json")
        server.say = side(NEVER, on=(3, 4, 5))
        assert servegate("run", "--baseline", "b.json").exit_code == status
        servegate("run", "--out", "head")
    assert servegate("compare", "b.json", "head").exit_code == 3


@pytest.mark.parametrize(("changed", "status"), [([NEVER, YES], 0), ([NEVER], 1)])
def test_the_first_changes_stand_for_the_rest(workdir, monkeypatch, changed, status):
    for module in ("_compare.repeats", "_run.results.reply_log"):
        monkeypatch.setattr(f"servegate.{module}.ASKED_AGAIN", 2)
    assert diff(side(), side(*changed, on=(0, 1, 9)), concurrency=4).exit_code == status


@pytest.mark.parametrize(
    ("refused", "keys", "status"),
    [(3, {}, 0), (4, {}, 3), (29, {}, 3), (15, {"allowed_error_rate": 0.5}, 0)],
)
def test_a_pass_bears_a_tenth_of_refusals(workdir, refused, keys, status):
    with Scripted(side(REFUSED, on=range(refused))) as server:
        plan(server, **keys)
        result = servegate("run")
    assert result.exit_code == status, result.output
    assert f"{refused} of 30 requests were refused" in result.output


@pytest.mark.parametrize(
    ("base", "head", "status"), [(29, 29, 3), (2, 2, 0), (2, 3, 1), (28, 29, 1), (29, 0, 0)]
)
def test_refusals_on_both_sides(workdir, base, head, status):
    result = diff(side(REFUSED, on=range(base)), side(REFUSED, on=range(head)))
    assert result.exit_code == status, result.output
