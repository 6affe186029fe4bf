"""Drawing, crossing, shrinking and judging, with no server."""

import random
from itertools import combinations

import pytest

from servegate._records.exchange import Exchange, TokenChoice, ToolCall
from servegate._records.finding import Scope
from servegate._records.request import RawRequest
from servegate._run.explore import shrink
from servegate._run.explore.features import FEATURES, Ask, clash, draw_burst
from servegate._run.explore.judge import faults_in
from servegate._run.explore.pairwise import Crossing
from servegate._run.explore.writer import Line
from servegate._traffic.workloads.recorded_lines import Expected


def test_bursts_have_every_feature_and_no_request_that_is_invalid_or_avoided():
    avoided = frozenset({"schema", "seed"})
    asks = [
        ask
        for seed in range(100)
        for ask in draw_burst(random.Random(seed), FEATURES, [avoided], most=12, pace=1)
    ]
    assert {name for ask in asks for name in ask.features} == set(FEATURES)
    assert not any(clash(ask.features) or avoided <= ask.features for ask in asks)


def crossed(names, starts):
    crossing, rows, row = Crossing(names, random.Random(0)), [], ()
    while row is not None:
        if starts(row):
            rows.append(row)
            crossing.covered(row, row)
        else:
            crossing.did_not_start(row)
        row = crossing.next_row()
    return rows


def test_few_starts_show_every_two_settings_in_all_four_ways():
    rows = crossed("abcde", lambda row: True)
    assert len(rows) <= 7
    for a, b in combinations("abcde", 2):
        assert len({(a in row, b in row) for row in rows}) == 4


def test_a_setting_that_does_not_start_costs_the_others_nothing():
    rows = crossed("abcde", lambda row: "e" not in row)
    for a, b in combinations("abcd", 2):
        assert len({(a in row, b in row) for row in rows}) == 4


def test_a_setting_that_is_not_proven_is_not_covered():
    crossing = Crossing("ab", random.Random(0))
    crossing.covered(("a", "b"), ["a"])
    assert not crossing.seen


@pytest.mark.parametrize("needed", [set(), {7}, {2, 9}, {1, 5, 6, 11}])
def test_the_least_subset_is_found_and_a_small_one_with_one_failing_trial(needed):
    failing = []

    def fails(subset):
        failing.extend([subset] * (needed <= set(subset)))
        return needed <= set(subset)

    assert set(shrink.least(range(12), fails)) == needed
    assert len(failing) == 1 or len(needed) > 2


RIGHT = Expected(
    text="The cat red", tool_calls=[], finish_reason="stop", prompt_tokens=400, output_tokens=4
)
TOKENS = [TokenChoice("The", 0), TokenChoice(" cat", 0), TokenChoice(" red", -0.69)]
CUT_OFF = {"ok": False, "hung_up": True, "error_kind": "cancelled", "finish_reason": None}


@pytest.mark.parametrize(
    ("changes", "code"),
    [
        ({}, None),
        ({"text": " The cat red\n", "output_tokens": 3}, None),
        ({"text": "The c", **CUT_OFF}, None),
        ({"ok": False, "status": 429, "error_kind": "busy"}, "busy"),
        ({"text": "The d", **CUT_OFF}, "text"),
        ({"text": "The cat blue"}, "text"),
        ({"finish_reason": "length"}, "finish_reason"),
        ({"tool_calls": [ToolCall("1", "note", "{}")]}, "tool_calls"),
        ({"output_tokens": 5}, "output_tokens"),
        ({"prompt_tokens": 399}, "prompt_tokens"),
        ({"logprobs": None}, "no_logprobs"),
        ({"logprobs": TOKENS[1:]}, "logprob_tokens"),
        ({"logprobs": [TokenChoice("The", -3), *TOKENS[1:]]}, "logprob"),
        ({"ok": False, "status": 500, "error_kind": "http"}, "http_500"),
    ],
)
def test_a_reply_is_held_to_its_known_answer(changes, code):
    fields = {"ok": True, "text": "The cat red", "finish_reason": "stop", "logprobs": TOKENS}
    fields |= {"prompt_tokens": 400, "output_tokens": 4}
    line = Line(Ask(frozenset({"logprobs"})), RawRequest("/v1/chat/completions", b"{}"), RIGHT)
    faults = faults_in(Scope("s"), [], 0, line, Exchange(phase="probe", **fields | changes))
    assert [fault.finding.code for fault in faults] == [f"explore.{code}"] * bool(code)
