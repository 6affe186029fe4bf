import base64
import io
import json

import pyarrow
import pyarrow.parquet
import pytest

from servegate._plan.cases import Case, Dataset
from servegate._records.errors import RunnerError, UsageError
from servegate._traffic.media.audio import spoken_number
from servegate._traffic.media.images import number_image
from servegate._traffic.workloads import records
from servegate._traffic.workloads.build import build_workload
from servegate._traffic.workloads.builtin import modalities_of, validate_case
from support.hub_server import HubServer
from support.visionarena import arena_row, arena_rows, write_visionarena

PNG = number_image("7", (8, 8)).data
CHATS = [
    {"conversations": [{"from": speaker, "value": text} for speaker, text in turns]}
    for turns in (
        [("Human ", "one"), ("gpt", "r" * 40), ("human", "two"), ("gpt", "end")],
        [("human", "lost"), ("narrator", "who?")],
        [("gpt", "cut off"), ("human", "three " * 20), ("gpt", "short")],
    )
]


def build(kind, path, *, fresh=False, salt=1, notes=None, **fields):
    case = Case(name="mine", dataset=Dataset(kind=kind, path=path, **fields), fresh=fresh)
    validate_case(case)
    emit = (notes if notes is not None else []).append
    return build_workload(case, salt=salt, count_tokens=None, allow_empty=False, emit=emit)


def said(request):
    return [(message.role, *message.parts) for message in request.messages]


def write_lines(path, *records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def test_own_prompts_and_messages(tmp_path):
    messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hi"}]
    lines = [{"prompt": "Größe?", "max_tokens": 5.0, "top_p": 1}, {"messages": messages}, "bare"]
    path, notes = write_lines(tmp_path / "p.jsonl", *lines), []
    requests = list(map(build("jsonl", path, notes=notes).request, range(4)))
    assert list(map(said, requests)) == [
        [("user", "Größe?")],
        [("system", "Be brief."), ("user", "Hi")],
        [("user", "bare")],
        [("user", "Größe?")],
    ]
    assert [request.max_tokens for request in requests] == [5, 8, 8, 5]
    assert [note.text for note in notes] == [f"{path}:1: not sent: top_p"]
    assert build("jsonl", path, reply_lengths=False).request(0).max_tokens == 8


def test_a_repeated_row_is_fresh_each_time_but_keeps_its_fingerprint(tmp_path):
    path = write_lines(tmp_path / "p.jsonl", "Hello")
    workloads = [build("jsonl", path, fresh=True, salt=salt) for salt in (1, 2)]
    prompts = {said(workload.request(i))[0][1] for workload in workloads for i in range(-1, 4)}
    assert len(prompts) == 10
    assert all(prompt.endswith(" Hello") for prompt in prompts)
    assert workloads[0].fingerprint == workloads[1].fingerprint
    edited = build("jsonl", write_lines(path, "Hullo"), fresh=True)
    assert edited.fingerprint != workloads[0].fingerprint


def test_own_media_by_path_and_inline(tmp_path):
    (tmp_path / "a.png").write_bytes(PNG)
    wav = spoken_number("1").data
    blocks = [
        {
            "type": "image_url",
            "image_url": {"url": f"data:x;base64,{base64.b64encode(PNG).decode()}"},
        },
        {"type": "text", "text": "And?"},
        {"type": "input_audio", "input_audio": {"data": base64.b64encode(wav).decode()}},
    ]
    lines = [
        {"prompt": "Hm?", "media": ["a.png"]},
        {"messages": [{"role": "user", "content": blocks}]},
    ]
    workload = build("jsonl", write_lines(tmp_path / "p.jsonl", *lines))
    assert [[m.data for m in workload.request(i).media] for i in (0, 1)] == [[PNG], [PNG, wav]]
    assert modalities_of(workload.case) == {"image", "audio"}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"prompt": "x"', "not valid JSON"),
        ('{"text": "x"}', "give either `prompt` or `messages`"),
        ('{"prompt": ""}', "the prompt is empty"),
        ('{"prompt": 3}', "Expected `str"),
        ('{"prompt": "x", "max_tokens": 0}', "max_tokens"),
        ('{"prompt": "\\ud800"}', "surrogate"),
        ('{"prompt": "x", "media": ["absent.png"]}', "cannot read the media file"),
        ('{"prompt": "x", "media": ["http://127.0.0.1:1/a.png"]}', "a file or a data URL"),
        ('{"messages": []}', "no user message"),
        ('{"messages": [{"role": "user", "content": [{"type": "x"}]}]}', "expected a text"),
        pytest.param("[" * 100_000, "nested too deeply", id="deep"),
    ],
)
def test_a_bad_line_is_named(tmp_path, line, message):
    (tmp_path / "p.jsonl").write_text(f'"good"\n\n{line}\n')
    with pytest.raises(UsageError, match=rf"p\.jsonl:3: .*{message}"):
        build("jsonl", tmp_path / "p.jsonl")


def test_a_bad_line_beyond_those_sent_is_found_too(tmp_path):
    with pytest.raises(UsageError, match=r"p\.jsonl:11: "):
        build("jsonl", write_lines(tmp_path / "p.jsonl", *["good"] * 10, {}))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_any_encoding_and_line_ends(tmp_path, encoding):
    (tmp_path / "p.jsonl").write_bytes('"café"\r\n"b"'.encode(encoding))
    assert said(build("jsonl", tmp_path / "p.jsonl").request(0)) == [("user", "café")]


def test_streaming_gives_the_same_records_wherever_chunks_end(monkeypatch):
    data = b"// A comment, with [brackets]\n" + json.dumps(CHATS, indent=1).encode()
    whole = list(records.stream_records(io.BytesIO(data), "f"))
    assert [record for _, record in whole] == CHATS
    for size in range(1, 40):
        monkeypatch.setattr(records, "_CHUNK", size)
        assert list(records.stream_records(io.BytesIO(data), "f")) == whole
    with pytest.raises(UsageError, match="ends before its array"):
        list(records.stream_records(io.BytesIO(data[:-1]), "f"))


def test_sharegpt(tmp_path):
    path, notes = tmp_path / "s.json", []
    path.write_text(json.dumps(CHATS))
    first_turns = build("sharegpt", path, reply_lengths=True, notes=notes)
    assert [(said(r), r.max_tokens) for r in map(first_turns.request, (0, 1))] == [
        ([("user", "one")], 10),
        ([("user", "three " * 20)], 2),
    ]
    assert "unknown speaker 'narrator'" in notes[0].text
    whole = build("sharegpt", tmp_path, history=True).request(0)
    assert said(whole) == [("user", "one"), ("assistant", "r" * 40), ("user", "two")]
    assert build("sharegpt", path, prompt_range=[20, 40]).rows[0].parts == ("three " * 20,)
    with pytest.raises(UsageError, match="no usable row; 3 were passed over"):
        build("sharegpt", path, reply_range=[500, 600])


def test_visionarena_sends_the_first_user_turn_with_its_images(tmp_path):
    good, notes = arena_rows(), []
    bad = [arena_row("No image", []), arena_row("Damaged", [PNG[:40]]), arena_row("", [PNG])]
    path = write_visionarena(tmp_path / "v.parquet", bad + good)
    workload = build("visionarena", path, max_images=2, notes=notes)
    assert len(workload.rows) == 4
    *images, question = workload.request(1).messages[0].parts
    assert [image.data for image in images] == [image["bytes"] for image in good[1]["images"]]
    assert question == "What number is in picture 1?"
    assert "3 were passed over" in notes[0].text
    last = build("visionarena", path, at=1.0).request(1).messages[0].parts
    assert last == (question, images[0])


def test_a_file_that_is_not_visionarena(tmp_path):
    path = tmp_path / "v.parquet"
    with pytest.raises(UsageError, match="No such file"):
        build("visionarena", path)
    path.write_text("version https://git-lfs\n")
    with pytest.raises(UsageError, match="cannot read the Parquet file"):
        build("visionarena", path)
    pyarrow.parquet.write_table(pyarrow.table({"images": [1]}), path)
    with pytest.raises(UsageError, match="no column conversation"):
        build("visionarena", path)


def test_visionarena_from_a_hub_reads_only_what_it_sends(tmp_path):
    rows = [arena_row(f"Q{n}", [number_image("1", (128, 128), "jpeg", n).data]) for n in range(400)]
    data = write_visionarena(tmp_path / "v.parquet", rows).read_bytes()
    files = {"data/train-0.parquet": data, "data/train-1.parquet": data}
    with HubServer("lmarena-ai/VisionArena-Chat", files) as hub:
        assert build("visionarena", None).request(3).messages[0].parts[1] == "Q3"
        assert hub.served.keys() == {"data/train-0.parquet"}
        assert hub.served["data/train-0.parquet"] < len(data) / 2
        hub.refused.add("data/train-0.parquet")
        with pytest.raises(RunnerError, match="model hub"):
            build("visionarena", None)


def test_sharegpt_from_a_hub():
    files = {"ShareGPT_V3_unfiltered_cleaned_split.json": json.dumps(CHATS).encode()}
    with HubServer("someone/copy", files):
        assert said(build("sharegpt", None, repo="someone/copy").request(0)) == [("user", "one")]
        with pytest.raises(RunnerError, match="model hub"):
            build("sharegpt", None)
