"""Prompt shapes, long answers and a full cache, on a mock parrot."""

import json
import math
from dataclasses import dataclass

import pytest

from servegate._checks.numerics.kv_cache import crowd
from servegate._models.family_template import template_of
from servegate._models.parrot.build import family_of
from servegate._models.parrot.script import END, LAG
from servegate._plan.servers import Server
from support.inspecting import inspect
from support.mock_parrot import MockParrot

TEMPLATE = template_of(family_of(Server(parrot=True)))


def judge(parrot, check, ours=True, **settings):
    with parrot:
        found = inspect(parrot.url, only=[check], parrot=True, ours=ours, **settings).of(check)
    return [finding.code or finding.verdict for finding in found]


@dataclass(kw_only=True)
class Rewriting(MockParrot):
    """`rewrite(body)` changes a request before it is rendered, and may give a status instead."""

    rewrite: object = lambda body: None

    def _say(self, seen, wire):
        if status := self.rewrite(seen.json):
            return wire.reply(status, {"error": {"message": "no"}})
        seen.text = seen.json.get("prompt", seen.text)
        return super()._say(seen, wire)


def each_turn(change):
    return lambda body: max((change(turn) or 0 for turn in body.get("messages", ())), default=0)


def last_part(turn):
    if isinstance(turn["content"], list):
        turn["content"] = turn["content"][-1:]


def parts_on_lines(turn):
    if isinstance(turn["content"], list):
        turn["content"] = "\n".join(part["text"] for part in turn["content"])


def ascii_arguments(turn):
    for call in turn.get("tool_calls", ()):
        call["function"]["arguments"] = json.dumps(json.loads(call["function"]["arguments"]))


def trimmed(body):
    if body.get("prompt", "").startswith("\n"):
        body["prompt"] = body["prompt"].strip()


@pytest.mark.parametrize(
    ("rewrite", "chat", "completion"),
    [
        (each_turn(parts_on_lines), None, None),
        (each_turn(last_part), "text_parts.length", None),
        (each_turn(ascii_arguments), "earlier_call.length", None),
        (each_turn(lambda t: 400 * (t["content"] is None)), "call_without_text.http_400", None),
        (trimmed, None, "outer_spaces.length"),
    ],
)
def test_each_shape_of_prompt_has_its_length(rewrite, chat, completion):
    parts = {"chat": chat, "completion": completion}
    codes = [f"prompt_shapes.{part}.{code}" if code else "pass" for part, code in parts.items()]
    assert judge(Rewriting(rewrite=rewrite), "prompt_shapes") == codes


def test_a_token_too_many_in_every_prompt_fails_once():
    doubled = MockParrot(template="<|im_start|>" + TEMPLATE)
    found = judge(doubled, "prompt_shapes", ours=False)
    assert found == ["prompt_shapes.chat.one_message.length", "pass"]


def test_another_template_is_not_held_to_ours():
    other = TEMPLATE.replace("You can call these tools", "Tools").replace("<tool_response>", "")
    assert judge(MockParrot(template=other), "prompt_shapes") == ["n/a", "pass"]


@dataclass(kw_only=True)
class Looping(MockParrot):
    """Says a ring of letters on and on, and passes for a vLLM with a small KV cache."""

    owned_by: str = "vllm"
    capacity: int = 4096
    # From the number of rings so far to the first token that goes wrong.
    slips: object = lambda rings: None
    rings: int = 0

    def __post_init__(self):
        super().__post_init__()
        self.routes["/metrics"] = lambda seen: (
            200,
            f'vllm:cache_config_info{{kv_cache_size_tokens="{self.capacity}"}} 1\n'
            f"vllm:num_preemptions_total {self.rings}\n",
        )

    def _say(self, seen, wire):
        if "prompt" not in seen.json or END in seen.text:
            return super()._say(seen, wire)
        self.rings += 1
        letters = (seen.text.split()[-LAG:] * 2)[: seen.json["max_tokens"]][
            : self.slips(self.rings)
        ]
        choice = {"index": 0, "text": " " + " ".join(letters), "finish_reason": "length"}
        return wire.reply(200, {"choices": [choice]})


@pytest.mark.parametrize(("at", "code"), [(None, "pass"), (LAG + 100, "own_output.text")])
def test_a_long_answer_is_read_back(at, code):
    assert judge(Looping(slips=lambda rings: at), "own_output") == [code]


@pytest.mark.parametrize(
    ("settings", "codes"),
    [
        ({}, ["pass"]),
        ({"slips": lambda rings: LAG if rings > 1 else None}, ["full_cache.crowded"]),
        ({"slips": lambda rings: 1 if rings == 4 else None}, ["full_cache.evicted"]),
        (
            {"slips": lambda rings: 1 if rings > 1 else None},
            ["full_cache.crowded", "full_cache.evicted"],
        ),
        ({"capacity": 10**6}, ["n/a"]),
    ],
)
def test_a_full_cache_loses_nothing(settings, codes):
    assert judge(Looping(**settings), "full_cache", context_length=4096) == codes


@pytest.mark.parametrize(
    ("slips", "rings", "codes"),
    [
        (lambda rings: None, 5, ["pass", "pass"]),
        (lambda rings: LAG if rings in (2, 3) else None, 5, ["full_cache.crowded", "pass"]),
        (lambda rings: LAG + 100, 5, ["full_cache.crowded", "own_output.text"]),
    ],
    ids=["exact", "wrong in the crowd", "wrong alone too"],
)
def test_a_fault_of_the_crowd_is_told_from_one_of_a_long_answer(slips, rings, codes):
    checks = ["full_cache", "own_output"]
    with Looping(slips=slips) as parrot:
        found = inspect(parrot.url, only=checks, parrot=True, ours=True, context_length=4096)
    assert [f.code or f.verdict for check in checks for f in found.of(check)] == codes
    assert parrot.rings == rings


@pytest.mark.parametrize("block", [16, 32, 128])
@pytest.mark.parametrize("context", [1024, 2048, 4096, 32768])
@pytest.mark.parametrize("capacity", [1280, 2176, 4096, 16256, 16384, 32640, 69888])
def test_the_crowd_fits_the_cache_and_then_overflows_it(capacity, context, block):
    length, budgets = crowd(capacity, context)

    def held(tokens):
        return sum(
            math.ceil((length + tokens) / block) * block for most in budgets if most >= tokens
        )

    # The newest has written what it will read back, before any request must make room.
    assert held(budgets[-1] - LAG) <= capacity - block
    assert max(map(held, range(max(budgets)))) > capacity
    assert length + max(budgets) <= context
    assert budgets[0] >= LAG + block


@pytest.mark.parametrize(("capacity", "context"), [(1024, 4096), (16256, 900)])
def test_a_cache_or_context_too_small_for_two_long_answers_is_no_failure(capacity, context):
    assert judge(Looping(capacity=capacity), "full_cache", context_length=context) == ["n/a"]
