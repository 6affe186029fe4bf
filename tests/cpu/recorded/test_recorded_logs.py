"""Recorded traffic as gateways, clients and browsers write it."""

import gzip
import json

import pytest

from servegate._plan.cases import RecordedFields
from servegate._records.errors import UsageError
from servegate._traffic.workloads.recorded import case_for, recording_of

CHAT = {"model": "m", "messages": [{"role": "user", "content": "Zoë"}], "top_p": 0.5}
RESPONSE = {"model": "m", "input": "Hi"}
CHAT_PATH, URL = "/v1/chat/completions", "https://api.example.invalid"


def har(*requests):
    return {"log": {"version": "1.2", "entries": [{"request": one} for one in requests]}}


def posted(path, body):
    return {"method": "POST", "url": URL + path, "postData": {"text": json.dumps(body)}}


HAR = har({"method": "GET", "url": URL + CHAT_PATH}, posted("/events", {}), posted(CHAT_PATH, CHAT))


def read(tmp_path, data, **fields):
    (file := tmp_path / "log").write_bytes(data if isinstance(data, bytes) else data.encode())
    recording = recording_of(file, RecordedFields(**fields))
    lines = map(recording.line, range(len(recording)))
    return [(line.path, json.loads(line.body)) for line in lines]


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize(
    "text",
    [
        json.dumps([CHAT]),
        "# a note\r\n" + json.dumps([CHAT], indent=2).replace("\n", "\r\n"),
        json.dumps(CHAT, indent=2),
        json.dumps(HAR),
        "\ufeff" + json.dumps(HAR, indent=1),
        json.dumps({"time": 1, "request": CHAT, "response": {}}),
        json.dumps({"request": json.dumps(CHAT)}),
        json.dumps({"body": json.dumps(CHAT)}),
        json.dumps({"request": {"url": URL + CHAT_PATH, "body": CHAT}}),
        json.dumps({"url": f"{URL}/openai/deployments/m/chat/completions?api-key=a", "body": CHAT}),
        json.dumps({"proxy_server_request": CHAT, "messages": {}}),
        json.dumps({**CHAT, "top_p": None, "cost": 1, "model_parameters": {"top_p": 0.5}}),
    ],
)
def test_each_form_gives_the_same_request(tmp_path, text, packed):
    data = gzip.compress(text.encode()) if packed else text
    assert read(tmp_path, data) == [(CHAT_PATH, CHAT)]


@pytest.mark.parametrize(
    "row",
    [
        {"path": "/v1/responses", "body": RESPONSE},
        {"path": "/v1/responses", **RESPONSE},
        {"call_type": "aresponses", "model": "m", "messages": "Hi", "model_parameters": {}},
    ],
)
def test_a_row_that_names_its_api_goes_there(tmp_path, row):
    assert read(tmp_path, json.dumps(row)) == [("/v1/responses", RESPONSE)]


def test_a_body_that_fits_two_apis_is_refused_until_the_plan_chooses(tmp_path):
    body = CHAT | {"max_tokens": 1, "metadata": {"user_id": "a"}}
    with pytest.raises(UsageError, match="log:1: it may be for chat or for Anthropic's Messages"):
        read(tmp_path, json.dumps(body))
    assert read(tmp_path, json.dumps(body), api="messages") == [("/v1/messages", body)]


def test_a_plan_names_the_fields_of_an_unknown_form(tmp_path):
    row = json.dumps({"http": {"route": "/v1/responses", "sent": json.dumps(RESPONSE)}})
    with pytest.raises(UsageError, match="recorded_fields"):
        read(tmp_path, row)
    assert read(tmp_path, row, body="http.sent", path="http.route") == [("/v1/responses", RESPONSE)]
    with pytest.raises(UsageError, match=r"no request under `http\.send`"):
        read(tmp_path, row, body="http.send")


def test_half_a_character_is_replaced_and_nothing_else_is(tmp_path):
    prompt = "cut \ud83d, whole \U0001f99c, and \\ud83d"
    ((_, body),) = read(tmp_path, json.dumps({"prompt": prompt}))
    assert body["prompt"] == prompt.replace("\ud83d", "\ufffd")


def test_a_damaged_gzip_file_is_named(tmp_path):
    with pytest.raises(UsageError, match="is a damaged gzip file"):
        read(tmp_path, gzip.compress(json.dumps(CHAT).encode())[:-9])


def test_a_row_of_an_array_has_its_own_line_in_errors(tmp_path):
    with pytest.raises(UsageError, match="log:4: expected a request"):
        read(tmp_path, f"\n[\n{json.dumps(CHAT)},\n{{}}\n]")


def test_a_packed_file_names_its_case_as_the_plain_one_does(tmp_path):
    (file := tmp_path / "traffic.jsonl.gz").touch()
    assert case_for(file).name == "traffic"
