import json

import msgspec
import pytest
from msgspec.structs import replace

from servegate._apis.apis import encode, media_in_body, prompt_in_body
from servegate._apis.asked import Asked, read_request
from servegate._apis.table import BUILT_IN
from servegate._records.errors import UsageError
from servegate._records.exchange import ToolCall
from servegate._records.request import Dialect, Media, Message, Named, RawRequest, Request
from support.api_samples import TOOL, TURNS
from support.loads import ask

IMAGE = Media("image", "image/png", b"\x89PNG\xff")
CLIP = Media("video", "video/mp4", b"\0\0ftyp")
SOUND = Media("audio", "audio/wav", b"RIFF\r\n--\r\n\r\n")


def body(request, **dialect):
    return json.loads(encode(request, "m", Dialect(**dialect)).body)


@pytest.mark.parametrize("video_block", ["video_url", "input_video", None])
def test_text_beside_media_leaves_every_part_in_place(video_block):
    request = ask("before", IMAGE, IMAGE, "between", CLIP, SOUND, "after")
    payload = encode(request, "m", Dialect(video_block=video_block))
    kinds = [block["type"] for block in json.loads(payload.body)["messages"][0]["content"]]
    video = video_block or "video_url"
    assert kinds == ["text", "image_url", "image_url", "text", video, "input_audio", "text"]
    assert media_in_body(payload.content_type, payload.body) == [IMAGE, IMAGE, CLIP, SOUND]
    assert prompt_in_body(payload.content_type, payload.body) == "before\nbetween\nafter"


def test_fields_that_an_engine_refuses_are_left_out():
    request = ask(ignore_eos=True, top_logprobs=3)
    assert {"ignore_eos": True, "logprobs": True, "top_logprobs": 3}.items() <= body(
        request
    ).items()
    plain = {"model", "messages", "max_tokens", "temperature", "stream"}
    assert set(body(request, ignore_eos=False, logprobs=False)) == plain | {"stream_options"}
    assert set(body(ask(stream=False))) == plain


def test_a_completion_never_drops_media_silently():
    assert body(ask("a", "b", api="completion", extra_body={"seed": 1}))["prompt"] == "ab"
    with pytest.raises(UsageError, match="takes no media"):
        body(ask("a", IMAGE, api="completion"))


def test_a_transcriptions_file_is_read_back():
    payload = encode(ask(SOUND, api="transcription"), "m", Dialect())
    assert not payload.asked.stream
    assert media_in_body(payload.content_type, payload.body) == [SOUND]


@pytest.mark.parametrize("api", ["chat", "completion", "responses", "messages"])
@pytest.mark.parametrize("choice", ["auto", "none", "required", Named("add")])
def test_what_a_request_asks_is_read_back_on_every_api(api, choice):
    options = {"stop": ("a", "b"), "tools": (TOOL,), "tool_choice": choice, "n": 2}
    options |= {"json_mode": True} if choice == "auto" else {"schema": TOOL.parameters}
    options = {name: value for name, value in options.items() if BUILT_IN[api].accepts(name)}
    options |= {"api": api, "max_tokens": 7, "temperature": 0.5, "ignore_eos": True}
    payload = encode(ask(**options), "m", Dialect())
    asked = read_request(payload.path, payload.content_type, payload.body)
    assert replace(asked, sent={}) == payload.asked == Asked(stream=True, **options)
    assert (asked.field("model"), asked.field("absent")) == ("m", None)


@pytest.mark.parametrize("api", ["chat", "completion", "responses", "messages"])
def test_no_budget_is_left_out(api):
    assert not any("max_" in name for name in body(ask(api=api, max_tokens=None)))


@pytest.mark.parametrize(
    ("api", "extra", "expected"),
    [
        ("chat", {"max_tokens": 9, "n": 3}, (9, 3)),
        ("chat", {"max_completion_tokens": 2}, (2, 1)),
        ("chat", {"max_tokens": None}, (None, 1)),
        ("chat", {"max_tokens": -1, "n": True}, (None, 1)),
        ("completion", {"prompt": ["a", "b"], "n": 2}, (4, 4)),
        ("completion", {"prompt": [1, 2, 3]}, (4, 1)),
        ("responses", {"max_output_tokens": 8}, (8, 1)),
        ("embedding", {}, (None, 1)),
    ],
)
def test_the_budget_and_choices_are_those_of_the_body_as_sent(api, extra, expected):
    built = encode(ask(api=api, extra_body=extra), "m", Dialect())
    for payload in (built, encode(RawRequest(built.path, built.body), "m", Dialect())):
        assert (payload.asked.max_tokens, payload.asked.n) == expected


@pytest.mark.parametrize("api", BUILT_IN)
@pytest.mark.parametrize("odd", [None, True, -1, 1e99, 10**400, "", [], [[]], [{}], {"type": []}])
def test_fields_of_the_wrong_type_never_raise(api, odd):
    names = (
        "messages prompt input system max_tokens max_completion_tokens max_output_tokens n stop "
        "stop_sequences tools tool_choice response_format text output_config temperature "
        "stream_options"
    )
    raw, path = json.dumps(dict.fromkeys(names.split(), odd)).encode(), BUILT_IN[api].path
    asked = read_request(path, "application/json", raw)
    assert (asked.max_tokens, asked.tools, asked.stop, asked.schema) == (None, (), (), None)
    assert prompt_in_body("application/json", raw, path) == ""


def test_a_stream_wants_usage_only_if_it_says_so():
    def wants(raw):
        return read_request("/v1/chat/completions", "application/json", raw).wants_usage

    assert (wants(b"{}"), wants(b'{"stream": true}')) == (True, False)


@pytest.mark.parametrize("api", ["chat", "responses", "messages"])
def test_a_conversation_with_tool_turns_is_read_back_with_or_without_its_path(api):
    payload = encode(Request(messages=TURNS, max_tokens=4, api=api), "m", Dialect())
    for path in (payload.path, None):
        assert prompt_in_body(payload.content_type, payload.body, path) == "Be brief\nAdd\n3\nnoon"
        assert [m.data for m in media_in_body(payload.content_type, payload.body, path)] == [b"PNG"]


def test_messages_puts_the_results_of_one_turn_together():
    sent = body(Request(messages=TURNS, max_tokens=4, api="messages"))
    assert [turn["role"] for turn in sent["messages"]] == ["user", "assistant", "user"]
    assert sent["messages"][1]["content"][0]["input"] == {"a": "é"}
    assert [block["tool_use_id"] for block in sent["messages"][2]["content"]] == ["c1", "c2"]


def turn(api, *message, **fields):
    return Request(messages=(Message(*message, **fields),), max_tokens=4, api=api)


@pytest.mark.parametrize(
    ("request_", "words"),
    [
        (ask(api="messages", seed=0), "the messages API has no `seed`"),
        (ask(api="responses", n=2), "has no `n`"),
        (ask(api="completion", tools=(TOOL,)), "has no `tools`"),
        (ask(CLIP, api="responses"), "takes no video"),
        (ask(SOUND, api="messages"), "takes no audio"),
        (ask(IMAGE, api="embedding"), "takes no media"),
        (turn("chat", "tool", ("3",)), "needs the `tool_call_id`"),
        (turn("completion", "tool", ("3",), tool_call_id="c"), "takes no tool turns"),
        (turn("messages", "assistant", (), (ToolCall("c", "f", "{"),)), "arguments of f"),
        (RawRequest("/v1/messages HTTP/1.1\r\nX: y", b"{}"), "the path"),
        (RawRequest("/v1/messages", b"{}", "a\r\nX: y"), "the content type"),
    ],
)
def test_what_an_api_cannot_say_is_refused_and_never_dropped(request_, words):
    with pytest.raises(UsageError, match=words):
        encode(request_, "m", Dialect())


def test_a_plain_message_has_the_bytes_that_fingerprints_were_made_from():
    plain = msgspec.msgpack.encode({"role": "user", "parts": ["a"]})
    assert msgspec.msgpack.encode(Message("user", ("a",))) == plain


@pytest.mark.parametrize(
    ("path", "api"),
    [
        ("/v1/chat/completions/?key=1", "chat"),
        ("/openai/deployments/m/chat/completions?api-version=1", "chat"),
        ("/team/v1/completions", "completion"),
        ("/anthropic/v1/messages", "messages"),
        ("/v1/messages/count_tokens", "raw"),
        ("/v1/autocompletions", "raw"),
        ("/tokenize", "raw"),
    ],
)
def test_a_path_is_known_whatever_its_prefix_or_query_and_any_other_is_raw(path, api):
    assert read_request(path, "application/json", b"{}").api == api
