"""A stream that keeps our rules is one that the makers' own clients can read.

A good stream is damaged in every small way. Whatever the rules let pass is given to the client.
"""

import json

import anthropic
import openai
import pytest

from servegate._apis.table import BUILT_IN
from servegate.extend import read_events
from support import api_samples as samples
from support.mock_server import MockServer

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
        for key in event.keys() & {"index", "output_index", "content_index"}:
            for step in (-1, 1):
                yield [*before, event | {key: event[key] + step}, *after]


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


@pytest.mark.parametrize(
    ("api", "good", "read"),
    [("responses", response_events(), read_response), ("messages", message_events(), read_message)],
    ids=["responses", "messages"],
)
def test_what_keeps_the_rules_is_read_by_the_official_client(api, good, read):
    endpoint, passed, refused = BUILT_IN[api], [], []
    for events in (good, *damaged(good)):
        text = b"".join(samples.named(events)).decode()
        (refused if any(endpoint.stream_rules(read_events(text), True)) else passed).append(text)
    assert passed[0] == b"".join(samples.named(good)).decode()
    assert len(refused) > len(passed) > 1
    with MockServer() as mock:
        for text in passed:
            mock.routes[endpoint.path] = (200, text)
            events = [json.loads(line[5:]) for line in text.split("\n") if line.startswith("data:")]
            deltas = (e["delta"] for e in events if "delta" in e)
            sent = (
                "héllo you"
                if api == "responses"
                else "".join(one["text"] for one in deltas if "text" in one)
            )
            assert read(mock.url) == sent, text
