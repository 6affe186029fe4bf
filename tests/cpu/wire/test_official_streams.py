"""A stream that keeps our rules is one that the makers' own clients can read.

A good stream is damaged in every small way. Whatever the rules let pass is given to the client.
"""

import anthropic
import openai
import pytest

from servegate._apis.table import BUILT_IN
from servegate.extend import read_events
from support import api_samples as samples
from support.mock_server import MockServer
from support.wire_properties import data

ASKED = [{"role": "user", "content": "Add"}]


def response_events():
    thought, message, *calls = samples.RESPONSE["output"]
    (part,) = message["content"]
    begun = samples.RESPONSE | {"status": "in_progress", "output": []}
    inside = [
        (thought, {"content": []}, [("reasoning_text.delta", {"delta": "hm"})]),
        (
            message,
            {"content": []},
            [
                ("content_part.added", {"part": part | {"text": ""}}),
                ("output_text.delta", {"delta": part["text"], "logprobs": []}),
                ("output_text.done", {"text": part["text"], "logprobs": []}),
                ("content_part.done", {"part": part}),
            ],
        ),
        *(
            (
                one,
                {"arguments": ""},
                [("function_call_arguments.delta", {"delta": one["arguments"]})],
            )
            for one in calls
        ),
    ]
    events = [("created", {"response": begun})]
    for place, (item, empty, middle) in enumerate(inside):
        at = {"output_index": place}
        events.append(("output_item.added", at | {"item": item | empty}))
        events += [(k, at | {"item_id": item["id"], "content_index": 0} | v) for k, v in middle]
        events.append(("output_item.done", at | {"item": item}))
    events.append(("completed", {"response": samples.RESPONSE}))
    return [{"type": f"response.{kind}", **fields} for kind, fields in events]


def message_events():
    *opening, _, last, stop = samples.MESSAGE_EVENTS
    ends = [{"type": "content_block_stop", "index": index} for index in (1, 2)]
    return [*opening[:8], ends[0], *opening[8:], ends[1], last, stop]


def damaged(events):
    for n, event in enumerate(events):
        before, after = events[:n], events[n + 1 :]
        yield before + after
        yield [*before, event, event, *after]
        yield [*before, *after[:1], event, *after[1:]]
        for other in misnumbered(event):
            yield [*before, other, *after]


def misnumbered(value):
    if isinstance(value, list):
        for n, item in enumerate(value):
            yield from ([*value[:n], other, *value[n + 1 :]] for other in misnumbered(item))
    for key, item in value.items() if isinstance(value, dict) else ():
        others = (item - 1, item + 1) if key.endswith("index") else misnumbered(item)
        yield from (value | {key: other} for other in others)


def read_chat(url):
    client = openai.OpenAI(base_url=f"{url}/v1", api_key="none")
    with client, client.chat.completions.stream(model="m", messages=ASKED) as stream:
        return stream.get_final_completion().choices[0].message.content


def read_response(url):
    client = openai.OpenAI(base_url=f"{url}/v1", api_key="none")
    with client, client.responses.stream(model="m", input="Add") as stream:
        return stream.get_final_response().output_text


def read_message(url):
    client = anthropic.Anthropic(base_url=url, api_key="none")
    with client, client.messages.stream(model="m", max_tokens=9, messages=ASKED) as stream:
        return "".join(
            block.text for block in stream.get_final_message().content if block.type == "text"
        )


def as_text(api, events):
    if api == "chat":
        return b"".join(map(data, events)).decode() + "data: [DONE]\n\n"
    return b"".join(samples.named(events)).decode()


def text_in(api, events):
    if api == "responses":
        return "héllo you"
    if api == "chat":
        choices = (one for event in events for one in event["choices"] if one["index"] == 0)
        return "".join(one["delta"].get("content", "") for one in choices)
    return "".join(event.get("delta", {}).get("text", "") for event in events)


@pytest.mark.parametrize(
    ("api", "good", "read"),
    [
        ("chat", samples.CHAT_EVENTS, read_chat),
        ("responses", response_events(), read_response),
        ("messages", message_events(), read_message),
    ],
    ids=["chat", "responses", "messages"],
)
def test_what_keeps_the_rules_is_read_by_the_official_client(api, good, read):
    endpoint, streams = BUILT_IN[api], [good, *damaged(good)]
    passed = [
        events
        for events in streams
        if not any(endpoint.stream_rules(read_events(as_text(api, events)), True))
    ]
    assert passed[0] == good
    # Chat has no events that open and close, so more of its damaged streams are still well formed.
    assert len(streams) - len(passed) > len(passed) / (2 if api == "chat" else 1) > 1
    with MockServer() as mock:
        for events in passed:
            mock.routes[endpoint.path] = (200, as_text(api, events))
            assert read(mock.url) == text_in(api, events), events


NESTED = '{"error": {"message": "lost"}}'
ERRORS = [
    f"data: {NESTED}\n\n",
    f"event: error\ndata: {NESTED}\n\n",
    f"event: failure\ndata: {NESTED}\n\n",
    f"data: [DONE]\n\nevent: error\ndata: {NESTED}\n\n",
    f"{NESTED}\n\n",
    f"error: {NESTED}\n\n",
    'data: {"object": "error", "message": "lost"}\n\n',
    'event: error\ndata: {"type": "error", "message": "lost"}\n\n',
    'event: response.failed\ndata: {"type": "response.failed", "response": {}}\n\n',
]


def notices(api, url):
    try:
        if api == "messages":
            with anthropic.Anthropic(base_url=url, api_key="none") as client:
                list(client.messages.create(model="m", max_tokens=9, messages=ASKED, stream=True))
            return False
        with openai.OpenAI(base_url=f"{url}/v1", api_key="none") as client:
            if api == "chat":
                list(client.chat.completions.create(model="m", messages=ASKED, stream=True))
                return False
            events = list(client.responses.create(model="m", input="Add", stream=True))
            return any(event.type in ("error", "response.failed") for event in events)
    except (openai.APIError, anthropic.APIError):
        return True


@pytest.mark.parametrize("api", ["chat", "responses", "messages"])
def test_an_error_counts_as_told_if_the_official_client_notices_it(api):
    endpoint, noticed = BUILT_IN[api], {}
    with MockServer() as mock:
        for text in ERRORS:
            mock.routes[endpoint.path] = (200, text)
            noticed[text] = notices(api, mock.url)
    told = {text: endpoint.tells_error(read_events(text, strict=True)) for text in ERRORS}
    assert told == noticed
    assert set(noticed.values()) == {True, False}
