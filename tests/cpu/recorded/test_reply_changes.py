"""Recorded replies against a baseline, and against a base whose texts are known."""

import json
import random
from pathlib import Path

import msgspec
import pytest
from msgspec.structs import replace

from servegate._compare.accepted_replies import accepted_replies
from servegate._compare.rates import FALSE_ALARMS
from servegate._compare.replies import compare_replies
from servegate._engines.openai import OPENAI
from servegate._plan.cases import Case
from servegate._records.request import RawRequest
from servegate._records.run import CaseResult
from servegate._run.results.reply_log import ReplyLog
from servegate._system.store import load_run
from servegate._traffic.client.client import Client
from servegate._traffic.client.target import Target
from support.cli import findings, servegate
from support.plans import write_plan
from support.recordings import WEATHER, Scripted, chat, sampled_verdicts, write

OUT = "servegate-results"
GREEDY = [chat(f"private {number}", tools=[WEATHER]) for number in range(12)]
SAMPLED = [chat(f"private {number}", temperature=0.8) for number in range(12)]
OSLO = {"calls": [("get_weather", '{"city": "Oslo", "days": 2}')]}
BERN = {"calls": [("get_weather", '{"city": "Bern", "days": 2}')]}
# It parts from the usual answer at its word 6.
PARTED = "you said private 3 and that was the end"


def only(number, said):
    return lambda prompt: said if prompt == f"private {number}" else {}


def every(said):
    return lambda prompt: said if "private" in prompt else {}


@pytest.fixture
def server(workdir):
    with Scripted() as scripted:
        yield scripted


def against_baseline(server, base, head, lines=GREEDY, **keys):
    """The findings about the replies. The base's results stay in the folder `base`."""
    write(Path("a.jsonl"), *lines)
    case = {"name": "mine", "recorded": "a.jsonl"} | keys
    plan = write_plan(Path(), {"s": {"url": server.url}}, [case])
    server.say = base
    assert servegate("run", plan, "--out", "base").exit_code == 0
    assert servegate("baseline", "accept", "base", "-o", "baseline.json").exit_code == 0
    server.say = head
    result = servegate("run", plan, "--baseline", "baseline.json")
    found = findings(OUT, check="baseline_replies")
    assert result.exit_code == any(one["verdict"] == "fail" for one in found), result.output
    return found


def compared(server, base, head, lines=GREEDY):
    """As `against_baseline`, with no run around it."""
    client = Client(Target(url=server.url, model="mock", engine=OPENAI))
    accepted = None
    for server.say in (base, head):
        log = ReplyLog(Case(name="mine", requests=len(lines)), accepted)
        for index, line in enumerate(lines):
            path = "/v1/embeddings" if "input" in line else "/v1/chat/completions"
            request = RawRequest(path, json.dumps(line).encode(), allow_empty=True)
            reply = replace(client.send(request), index=index)
            log.add(reply, request.body, index + 1, repeat=line in lines[:index])
        log.ask_again(client)
        result = CaseResult(name="mine", server="s", release=None, planned=0, replies=log.replies())
        accepted = accepted or accepted_replies([result])
    return msgspec.to_builtins(compare_replies(accepted, result, precision=None)[0])


def verdicts(found):
    return [(one["verdict"], (one["code"] or "").partition(".")[2]) for one in found]


PASS = [("pass", "")]


@pytest.mark.parametrize(
    ("base", "head", "wanted"),
    [
        ({}, {}, PASS),
        ({}, {"status": 400}, [("fail", "failed")]),
        ({"status": 400}, {"status": 500}, [("fail", "failed")]),
        ({"status": 400}, {}, PASS),
        ({}, {"prompt_tokens": 3}, [("fail", "prompt_tokens")]),
        ({}, {"finish": "length"}, [("fail", "finish_reason")]),
        ({}, {"text": PARTED}, [("fail", "text")]),
        ({}, {"text": "you said private 3 and"}, [("fail", "text")]),
        ({}, {"text": PARTED, "leads": {6: 0.01}}, PASS),
        ({}, {"text": PARTED, "leads": {6: 0.6}}, PASS),
        ({}, {"text": PARTED, "leads": None}, [("fail", "text")]),
        ({"text": ""}, {}, PASS),
        (OSLO, {"calls": [("get_weather", '{"days":2,"city":"Oslo"}')]}, PASS),
        (OSLO, BERN, [("fail", "tool_calls")]),
        (OSLO, BERN | {"leads": {0: 0.01}}, PASS),
        (OSLO, {}, [("fail", "tool_calls")]),
        (OSLO, OSLO | {"finish": "stop"}, [("fail", "finish_reason")]),
        (OSLO | {"finish": "stop"}, OSLO, PASS),
        (OSLO | {"output_tokens": 11}, {"leads": None}, [("fail", "tool_calls")]),
        ({}, OSLO, [("fail", "tool_calls")]),
        ({}, OSLO | {"leads": {0: 0.01}}, PASS),
        ({}, OSLO | {"output_tokens": 11}, PASS),
    ],
)
def test_one_greedy_reply_among_others(server, base, head, wanted):
    found = compared(server, only(3, base), only(3, head), GREEDY[2:5])
    assert verdicts(found) == wanted
    assert wanted == PASS or "line 2" in found[0]["message"]


def test_a_request_that_both_refuse_is_listed(server):
    [found] = against_baseline(server, only(3, {"status": 400}), only(3, {"status": 422}))
    assert found["verdict"] == "pass"
    assert found["message"].endswith("11 are the same; refused by both: line 4")


def test_a_head_that_refuses_everything_fails(server):
    [found] = against_baseline(server, every({}), every({"status": 400}))
    assert "12 of 12 requests" in found["message"]


def test_allowed_failures_are_no_regression(server):
    found = against_baseline(server, every({}), only(3, {"status": 502}), allowed_error_rate=0.1)
    assert verdicts(found) == PASS


@pytest.mark.parametrize(
    ("lines", "head", "wanted"),
    [
        (GREEDY, {"text": "other words", "leads": None}, [("fail", "text")]),
        (GREEDY, {"text": "other words", "leads": {0: 0.01}}, PASS),
        # A broken model is unsure of everything.
        (GREEDY, {"text": "other words", "leads": {0: 0.6}}, [("fail", "text")]),
        # One near-tie, met twelve times, is one near-tie.
        (GREEDY[:1] * 12, {"text": "o", "leads": {0: 0.6}}, PASS),
        (GREEDY[:1] * 12, {"text": "o", "leads": None}, [("fail", "text")]),
        (SAMPLED, {"text": "a b c d e f g h i j"}, PASS),
        (SAMPLED, {"text": "short"}, [("fail", "sampled")]),
        (SAMPLED, {"finish": "length"}, [("fail", "sampled")]),
        (SAMPLED, {"text": "\ufffd\ufffd " * 9 + "a"}, [("fail", "sampled")]),
        (SAMPLED[:10], {"text": "short"}, PASS),
        (SAMPLED[:1], {"prompt_tokens": 3}, [("fail", "prompt_tokens")]),
    ],
)
def test_every_reply_changes(server, lines, head, wanted):
    assert verdicts(compared(server, every({}), every(head), lines)) == wanted


def test_only_the_changed_answer_is_asked_for_again(server):
    against_baseline(server, every({}), only(3, {"text": PARTED}))
    assert [seen.text for seen in server.requests if seen.json.get("logprobs")] == ["private 3"]


def test_a_baseline_holds_no_text_unless_asked(server):
    # A near-tie before the place where they part explains nothing, which only the text can show.
    head = only(3, {"text": PARTED, "leads": {3: 0.01}})
    assert verdicts(against_baseline(server, every({}), head)) == PASS
    stored = Path("baseline.json").read_text()
    assert "private" not in stored
    [digests] = [
        c["replies"]["digests"] for c in json.loads(stored)["servers"][0]["cases"].values()
    ]
    assert max(map(len, digests)) < 60

    [found] = against_baseline(server, every({}), head, keep_text=True)
    assert (found["expected"], found["received"]) == (
        "you said private 3 and that is all of it",
        PARTED,
    )
    assert "from character 29" in found["message"]


def test_changes_are_grouped_by_kind_with_both_texts(server):
    changes = {"private 1": {"status": 400}, "private 3": {"text": PARTED}, "private 5": BERN}
    against_baseline(server, only(5, OSLO), lambda prompt: changes.get(prompt, {}))
    base, head = (load_run(folder).cases[0] for folder in ("base", OUT))
    _, groups = compare_replies(base.replies, head, precision=None)
    assert [(g.kind, g.count, g.examples[0].line, g.examples[0].after) for g in groups] == [
        ("failed", 1, 2, "HTTP 400: not today"),
        ("tool_calls", 1, 6, '[call] get_weather {"city": "Bern", "days": 2}'),
        ("text", 1, 4, PARTED),
    ]
    assert groups[2].examples[0].before == "you said private 3 and that is all of it"
    accepted = servegate("baseline", "accept", OUT, "-o", "baseline.json")
    assert "loosens s / mine: now refused or failing: 1 of the recorded" in accepted.output


def test_an_answer_on_which_the_accepted_runs_disagree_is_not_held_to_its_text(server):
    against_baseline(server, every({}), only(3, {"text": PARTED}))
    servegate("baseline", "accept", "base", OUT, "-o", "baseline.json")
    for number, verdict in ((3, "pass"), (4, "fail")):
        server.say = only(number, {"text": "a third"})
        servegate("run", "--baseline", "baseline.json")
        assert findings(OUT, check="baseline_replies")[0]["verdict"] == verdict


def test_another_file_is_stale(server):
    against_baseline(server, every({}), every({}))
    write(Path("a.jsonl"), *GREEDY[:-1], chat("new"))
    assert servegate("run", "--baseline", "baseline.json").exit_code == 3
    assert "another workload (recorded: " in findings(OUT, "stale")[0]["message"]


def vectors(noise=0.0, size=384, scale=1.0):
    dice, shake = random.Random(0), random.Random(1)
    return [
        [scale * (dice.gauss(0, 1) + shake.gauss(0, noise)) for _ in range(size)] for _ in range(2)
    ]


@pytest.mark.parametrize(
    ("after", "verdict"),
    [
        (vectors(0.02), "pass"),
        (vectors(0.12), "fail"),
        (vectors()[::-1], "fail"),
        (vectors(scale=2), "fail"),
        (vectors(size=128), "fail"),
    ],
)
def test_embeddings(server, after, verdict):
    replies = [vectors(), after]
    server.routes["/v1/embeddings"] = lambda seen: (
        200,
        {"data": [{"embedding": vector} for vector in replies.pop(0)]},
    )
    [found] = compared(server, every({}), every({}), [{"input": ["a", "b"]}])
    assert found["verdict"] == verdict


def test_the_stated_rates_of_the_sampled_comparison():
    assert 1 - sampled_verdicts(40, 400)["pass"] <= FALSE_ALARMS
    assert sampled_verdicts(100, 40, longer=1.6)["fail"] >= 0.85
    assert sampled_verdicts(100, 40, calls_lost=1)["fail"] >= 0.95
