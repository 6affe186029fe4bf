"""Reading a file of recorded traffic, and what a plan may say about it."""

import json
import pickle

import pytest

from servegate._plan.dump import dump_plan
from servegate._records.errors import UsageError
from servegate._run.resolve.options import Options
from servegate._run.resolve.plans import resolve_plan
from servegate._traffic.workloads import recorded
from servegate._traffic.workloads.recorded import Recording, recording_of
from support.cli import servegate
from support.plans import write_plan
from support.recordings import batch, chat, write

SERVER = {"s": {"url": "http://127.0.0.1:9"}}
TURNS = [{"role": "user", "content": "Hi"}]


def bodies(path):
    recording = Recording(path)
    return recording.digest, [recording.line(index).body for index in range(len(recording))]


@pytest.mark.parametrize(
    ("body", "path"),
    [
        ({"messages": TURNS}, "/v1/chat/completions"),
        ({"prompt": [1, 2]}, "/v1/completions"),
        ({"input": ["a", "b"], "dimensions": 8}, "/v1/embeddings"),
        ({"input": "a", "max_output_tokens": 8}, "/v1/responses"),
        ({"input": TURNS}, "/v1/responses"),
        ({"messages": TURNS, "system": "Be brief."}, "/v1/messages"),
        ({"messages": TURNS, "tools": [{"name": "f", "input_schema": {}}]}, "/v1/messages"),
        ({"messages": [{"role": "user", "content": [{"type": "tool_result"}]}]}, "/v1/messages"),
        (batch({"messages": TURNS}, "/v1/messages?beta=true"), "/v1/messages?beta=true"),
        (batch({"messages": TURNS}, "/chat/completions"), "/v1/chat/completions"),
        ({"custom_id": 7, "body": {"prompt": "a"}}, "/v1/completions"),
    ],
)
def test_a_line_goes_to_its_api(tmp_path, body, path):
    assert Recording(write(tmp_path / "a.jsonl", body)).line(0).path == path


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"messages": [}', "JSON is malformed"),
        ('{"messages": []', "truncated"),
        ('{"prompt": "a"},', "trailing characters"),
        ('[{"prompt": "a"}]', "expected a JSON object"),
        ('"a prompt"', "expected a JSON object"),
        ('{"prompt": ' + "[" * 100_000, "nested too deeply"),
        ({"question": "a"}, "this has question"),
        ({"custom_id": "a", "response": {}}, "has its request in `body`"),
        ({"prompt": "a", "servegate": {"at": 1}}, "`servegate` belongs to a Batch line"),
        (batch("text"), "`body` must be a JSON object"),
        (batch(chat("a")) | {"method": "DELETE"}, "only POST"),
        (batch(chat("a"), "http://127.0.0.1:9/sleep"), "the url is"),
        (batch(chat("a"), "/reset_prefix_cache"), "the url is"),
        (batch(chat("a"), "/v1/messages?a\r\nHost: b"), "the url is"),
        (batch({"file": "a.wav"}, "/v1/audio/transcriptions"), "data URL"),
        (batch(chat("a"), at=-1), "servegate.at"),
        (batch(chat("a"), when=1), "unknown field `when`"),
        (batch(chat("a"), expect={"txt": "a"}), "unknown field `txt`"),
        (batch(chat("a"), hang_up_after=2), '"stream": true'),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_line_is_refused_with_its_number_before_anything_starts(workdir, line, cause):
    write(workdir / "mine.jsonl", chat("fine"), "", line)
    result = servegate("run", "--command", "touch started {port}", "--recorded", "mine.jsonl")
    assert result.exit_code == 2
    assert "mine.jsonl:3: " in result.stderr
    assert cause in " ".join(result.stderr.split())
    assert [path.name for path in workdir.iterdir()] == ["mine.jsonl"]


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le"])
def test_files_from_windows_read_the_same(tmp_path, monkeypatch, encoding, streamed):
    lines = [json.dumps(chat(text), ensure_ascii=False) for text in ("Größe", "a\u2028b\x85 🙂")]
    clean = bodies(write(tmp_path / "clean.jsonl", *lines))
    assert clean[1] == [line.encode() for line in lines]
    if streamed:
        monkeypatch.setattr(recorded, "_WHOLE_FILE_BYTES", 0)
    (tmp_path / "a.jsonl").write_bytes("\r\n\r\n".join(lines).encode(encoding))
    assert bodies(tmp_path / "a.jsonl") == clean


def test_a_large_file_names_the_line_that_is_not_unicode(tmp_path, monkeypatch):
    monkeypatch.setattr(recorded, "_WHOLE_FILE_BYTES", 0)
    (tmp_path / "a.jsonl").write_bytes(b'{"prompt": "a"}\n{"prompt": "Gr\xf6\xdfe"}\n')
    with pytest.raises(UsageError, match=r"a\.jsonl:2: it is not text in UTF-8"):
        Recording(tmp_path / "a.jsonl")


@pytest.mark.parametrize(
    ("name", "cause"), [("none", "No such file"), (".", "directory"), ("empty", "holds no request")]
)
def test_a_file_with_nothing_to_send(workdir, name, cause):
    write(workdir / "empty", "", "# nothing")
    result = servegate("run", "--url", "http://127.0.0.1:9", "--recorded", name)
    assert (result.exit_code, cause in result.stderr) == (2, True)


def test_lines_go_in_the_order_of_their_times(tmp_path):
    lines = [chat("a"), batch(chat("b"), at=2), chat("c"), batch(chat("d"), at=0.5)]
    recording = pickle.loads(pickle.dumps(recording_of(write(tmp_path / "a.jsonl", *lines))))
    assert [recording.line(index).number for index in range(4)] == [1, 4, 2, 3]
    assert list(recording.due) == [0, 0.5, 2, 2]


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"requests": 9}, "all 2 of the file are sent"),
        ({"rate": 5}, "the lines of the file say when"),
        ({"output_tokens": 5}, "output_tokens would be ignored"),
        ({"warmup": 1}, "warmup would be ignored"),
        ({"api": "transcription"}, "api would be ignored"),
        ({"recorded": None, "keep_text": True}, "it is for `recorded`"),
    ],
)
def test_a_key_that_would_be_ignored_is_refused(tmp_path, keys, cause):
    write(tmp_path / "a.jsonl", chat("a"), batch(chat("b"), at=2))
    plan = write_plan(tmp_path, SERVER, [{"name": "mine", "recorded": "a.jsonl"} | keys])
    with pytest.raises(UsageError, match=rf"servegate\.yaml:1.*{cause}"):
        resolve_plan(plan, Options())


def test_the_option_adds_to_a_plan_and_replaces_the_built_in_cases(workdir):
    files = [write(workdir / name, chat("a")) for name in ("a.jsonl", "chat.jsonl", "my day.jsonl")]

    def names(plan, **options):
        cases = resolve_plan(plan, Options(recorded=tuple(files), **options)).plan.cases
        return [case.name for case in cases]

    assert names(None, url="http://127.0.0.1:9") == ["a", "chat.recorded", "my_day"]
    plan = write_plan(workdir, SERVER, ["text", {"name": "mine", "recorded": "a.jsonl"}])
    assert names(plan) == ["text", "mine", "chat.recorded", "my_day"]
    assert names(plan, cases=("my_day",)) == ["my_day", "mine", "chat.recorded"]


def test_a_resolved_case_reads_back_as_a_pod_reads_it(tmp_path):
    write(tmp_path / "a.jsonl", {"prompt": "a"}, batch({"prompt": "b"}, "/v1/completions", at=3))
    plan = write_plan(tmp_path, SERVER, [{"name": "chat", "recorded": "a.jsonl"}])
    first = resolve_plan(plan, Options()).plan
    assert (first.cases[0].planned, first.cases[0].prefix) == (2, None)
    plan.write_text(dump_plan(first))
    assert resolve_plan(plan, Options()).plan.cases == first.cases


@pytest.mark.parametrize(
    ("lines", "loss"),
    [
        ([chat("a", tools=[])], "drops model, temperature, tools"),
        ([{"messages": [{"role": "user", "content": "a", "name": "b"}]}], "drops name"),
        ([{"prompt": "a"}] * 9, "sends only 4 of its 9 lines"),
        ([{"prompt": "a"}] * 8, None),
    ],
)
def test_the_jsonl_data_set_points_here_when_it_drops_something(tmp_path, lines, loss):
    write(tmp_path / "a.jsonl", *lines)
    case = {"name": "mine", "dataset": {"kind": "jsonl", "path": "a.jsonl"}}
    notes = resolve_plan(write_plan(tmp_path, SERVER, [case]), Options()).notes
    pointer = "`recorded: FILE` in a case, or --recorded FILE, sends every request as it is"
    assert notes == ([f"mine: the data set a.jsonl {loss}. {pointer}"] if loss else [])


def test_the_jsonl_data_set_points_here_when_it_cannot_read_a_request(tmp_path):
    write(tmp_path / "a.jsonl", batch(chat("a")))
    case = {"name": "mine", "dataset": {"kind": "jsonl", "path": "a.jsonl"}}
    with pytest.raises(UsageError, match="--recorded FILE"):
        resolve_plan(write_plan(tmp_path, SERVER, [case]), Options())
