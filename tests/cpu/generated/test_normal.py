"""What two healthy replies may differ in, and what they may not."""

import json

import pytest

from servegate._records.generated import Generated, Scene
from servegate._system.secrets import remember
from servegate._traffic.client.client import Reply
from servegate._traffic.generated.normal import differing, normalised
from servegate._traffic.generated.stored import packed, unpacked
from servegate._traffic.generated.variation import Variation


def flat(document, status=200, **how):
    if isinstance(document, list):
        text = "".join(f"event: {one['type']}\ndata: {json.dumps(one)}\n\n" for one in document)
        return normalised(Reply(200, text.encode(), content_type="text/event-stream"), "m", **how)
    return normalised(Reply(status, json.dumps(document).encode()), "m", **how)


def call(*pieces):
    deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in pieces]
    return [
        {"type": "message_start", "message": {"content": []}},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "tool_use"}},
        *({"type": "content_block_delta", "index": 0, "delta": one} for one in deltas),
        {"type": "message_stop"},
    ]


def rivals(*pairs):
    return {"top_logprobs": [{"token": token, "logprob": score} for token, score in pairs]}


A, B = "0123456789abcdef" * 2, "fedcba9876543210" * 2


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ({"id": f"msg_{A}", "created": 1}, {"id": f"msg_{B}", "created": 2}),
        ({"id_slot": 0, "queue_ms": 0.0}, {"id_slot": 3, "queue_ms": 0.4}),
        ({"logprob": -1.0}, {"logprob": -1.01}),
        (rivals(("a", -0.1), ("b", -33.0)), rivals(("a", -0.1), ("c", -33.1))),
        ({"input_tokens": 9}, {"input_tokens": 1, "cache_read_input_tokens": 8}),
        ({"prompt_tokens_details": None}, {"prompt_tokens_details": {"cached_tokens": 4}}),
        ({"error": "one of {'a', 'b'}"}, {"error": "one of {'b', 'a'}"}),
        ({"error": "[15:05:29] no root rule"}, {"error": "[15:06:18] no root rule"}),
        ({"error": "at 2027-01-04T23:59:59.120"}, {"error": "at 2027-01-05T00:00:01.7"}),
        ({"error": "(pid=41) gave up after 0.52s"}, {"error": "(pid=907) gave up after 1.03s"}),
        ({"error": 'File "/a/b/c/x.py", line 7'}, {"error": 'File "/d/e/f/x.py", line 9'}),
        (call('{"a"', ": 1}"), call('{"a": 1}')),
    ],
)
def test_alike(one, other):
    assert differing(flat(one), flat(other)) == []


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ({"id": f"msg_{A}"}, {"id": f"resp_{A}"}),
        ({"id": A, "item_id": A}, {"id": A, "item_id": B}),
        ({"created": 1}, {"created": 1.5}),
        ({"created": 1}, {}),
        ({"created": 1}, {"created": 0}),
        ({"done": 0}, {"done": False}),
        ({"calls": []}, {"calls": None}),
        ({"logprob": -1.0}, {"logprob": -1.1}),
        ({"temperature": 0.5}, {"temperature": 0.51}),
        (rivals(("a", -0.1)), rivals(("b", -0.1))),
        ({"ids": [*range(99)]}, {"ids": [*range(50), 0, *range(51, 99)]}),
        ({"text": "a" * 999}, {"text": "a" * 998 + "b"}),
        ({"error": "word " * 200 + "one"}, {"error": "word " * 200 + "two"}),
        (call('{"a": 1}'), call('{"a": 2}')),
        (call('{"a": 1}'), call('{"a": 1}')[:-1]),
    ],
)
def test_different(one, other):
    assert differing(flat(one), flat(other))


def test_no_part_of_a_key_is_left_in_a_long_error():
    remember("sk-sesame-open-up")
    said = flat({"error": "no " * 62 + "sk-sesame-open-up" + " no" * 200}, 401)["@error"]
    assert "sesame" not in said


def test_cache_counts_count_where_they_are_exact():
    replies = (flat({"cached_tokens": count}, exact_cache=True) for count in (0, 16))
    assert differing(*replies) == ["cached_tokens"]


def test_replies_come_back_as_they_were_stored():
    text = Variation("chat.text")
    replies = {
        text: flat({"a": 1, "b": [0]}),
        text.plus({"/n": 2}, odd=True): flat({"a": True, "c": None}),
        text.plus({"/stream": True}): flat(call("{}")),
        text.on("call"): flat({"error": "no"}, 400),
        text.on("call").plus({"-/tools": 0}): flat({"a": 1, "b": [0]}),
    }
    scenes = dict.fromkeys(("chat.text", "chat.call"), Scene(path="/"))
    again = unpacked(Generated(form=1, scenes=scenes, replies=packed(replies)))
    assert [(one.key, json.dumps(its, sort_keys=True)) for one, its in again.items()] == [
        (one.key, json.dumps(its, sort_keys=True)) for one, its in replies.items()
    ]
