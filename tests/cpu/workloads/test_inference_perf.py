import json

import pytest
import yaml

from servegate._plan.cases import Audio, Dataset, Distribution, Images, Stage, Targets, Video
from servegate._plan.inference_perf import convert, is_inference_perf
from servegate._records.errors import UsageError
from support.cli import read_run, servegate
from support.mock_server import MockServer

LOAD = {"stages": [{"rate": 50, "duration": 1}]}
LENGTHS = {"input_distribution": {}, "output_distribution": {"type": "fixed", "mean": 2000}}


@pytest.fixture
def write(tmp_path):
    def write(**sections):
        config = {"load": LOAD, "server": {"base_url": "http://127.0.0.1:1"}} | sections
        (tmp_path / "my config.yml").write_text(yaml.safe_dump(config))
        return config, tmp_path / "my config.yml"

    return write


@pytest.fixture
def case_of(write):
    return lambda **sections: convert(*write(**sections))[0].cases[0]


def test_a_plan_is_not_mistaken_for_a_config():
    assert is_inference_perf({"load": {}})
    assert not is_inference_perf({"server": {}, "cases": [], "load": {}})
    assert not is_inference_perf({"server": {}})


def test_the_defaults_are_those_of_inference_perf(case_of):
    case = case_of(data={"type": "random", **LENGTHS})
    assert (case.name, case.api, case.stream, case.ignore_eos) == (
        "my_config",
        "completion",
        False,
        True,
    )
    assert case.input_tokens == Distribution(type="normal", min=10, max=1024, mean=512, std_dev=200)
    assert case.output_tokens == 2000
    case = case_of(data={"type": "shared_prefix", "shared_prefix": {}})
    assert (case.prefix.groups, case.prefix.tokens) == (10, 100)
    assert (case.input_tokens, case.output_tokens) == (50, 50)


def test_a_stated_engine_gets_ignore_eos(write, tmp_path):
    with MockServer() as server:
        load = {"stages": [{"rate": 3, "duration": 0.4}]}
        _, path = write(load=load, server={"type": "vllm", "base_url": server.url})
        result = servegate("run", path, "--out", tmp_path / "out")
    assert result.exit_code == 0, result.output
    assert [seen.json["max_tokens"] for seen in server.requests if "ignore_eos" in seen.json] == [
        30
    ]


def test_load(case_of):
    stages = [{"rate": 0.7, "duration": 4}, {"rate": 100, "duration": 2}]
    load = {"type": "poisson", "stages": stages, "num_workers": 2, "worker_max_concurrency": 8}
    case = case_of(load=load)
    assert case.load == [Stage(requests=2, rate=0.7), Stage(requests=200, rate=100, concurrency=16)]
    assert (case.arrival, case.stage_pause) == ("poisson", 1.0)
    stages = [{"num_requests": 900, "concurrency_level": 300}]
    case = case_of(load={"type": "concurrent", "stages": stages, "num_workers": 0})
    assert (case.load, case.workers) == ([Stage(requests=900, concurrency=300)], 1)


def test_media(write):
    one = {"type": "fixed", "mean": 1}
    resolutions = [{"resolution": "720p", "weight": 3}, {"resolution": {"width": 8, "height": 4}}]
    multimodal = {
        "image": {"count": one, "resolutions": resolutions, "representation": "webp"},
        "video": {"count": one, "insertion_point": 1, "representation": "jpeg_frames"},
        "audio": {"count": one, "insertion_point": 0.5, "durations": 2.5},
    }
    data = {"type": "synthetic", **LENGTHS, "multimodal": multimodal}
    plan, _ = convert(*write(api={"type": "chat"}, data=data))
    (case,) = plan.cases
    assert case.images == Images(sizes=["720p", "8x4"], weights=[3, 1], format="webp", at=None)
    assert case.video == Video(sizes=["512x512"], frames=[10], format="jpeg_frames", at=1.0)
    assert case.audio == Audio(seconds=[2.5], at=0.5)
    assert plan.servers["server"].modalities == ["audio", "image", "text"]
    del multimodal["audio"]["count"]
    assert convert(*write(api={"type": "chat"}, data=data))[0].cases[0].audio is None


def test_sharegpt_follows_the_api(case_of, tmp_path):
    data = {"type": "shareGPT", "path": "s.json", "input_distribution": {"max": 99}}
    same = {"kind": "sharegpt", "path": tmp_path / "s.json"}
    assert case_of(data=data).dataset == Dataset(**same, reply_lengths=True, prompt_range=[10, 99])
    assert case_of(data=data, api={"type": "chat"}).dataset == Dataset(**same, history=True)


def test_each_section_without_effect_gets_one_note(write):
    report = {"prometheus": {"summary": True}, "goodput": {"constraints": {"ttft": 0.2, "itl": 1}}}
    plan, notes = convert(*write(report=report, storage={"local_storage": {"path": "x"}}))
    assert [note.rpartition(": ")[2] for note in notes] == [
        "storage",
        "report.prometheus, report.goodput.constraints.itl",
    ]
    assert plan.cases[0].targets == Targets(ttft_ms=200)
    assert convert(*write())[1] == []


@pytest.mark.parametrize(
    ("sections", "message"),
    [
        ({"api": {"session_id_header_key": "x"}}, "api.session_id_header_key: servegate does not"),
        ({"api": {"streming": True}}, "api.streming: unknown key; did you mean 'streaming'"),
        ({"api": ["chat"]}, "api: expected keys with values, got a list"),
        ({"load": LOAD | {"type": "trace_session_replay"}}, "load.type: servegate does not"),
        ({"load": LOAD | {"type": "trace_replay"}}, "load.trace.file: is required"),
        ({"load": {"type": "concurrent", "sweep": {"type": "linear"}}}, "load.sweep: needs"),
        ({"load": LOAD | {"request_retries": 2}}, "load.request_retries: servegate does not"),
        ({"load": LOAD | {"circuit_breakers": ["a"]}}, "load.circuit_breakers: servegate does"),
        ({"load": LOAD | {"lora_traffic_split": [{"name": "a", "split": 0.5}]}}, "add up to 0.5"),
        ({"load": {}}, "load.stages: at least one"),
        ({"load": {"stages": [{"rate": 0.1, "duration": 1}]}}, "load.stages[0]: rate times"),
        ({"load": {"stages": [{"rate": "fast", "duration": 1}]}}, "load.stages[0].rate: expected"),
        ({"load": LOAD | {"type": "concurrent"}}, "concurrency_level: is required"),
        (
            {"data": {"type": "cnn_dailymail"}},
            "data.type: servegate does not support cnn_dailymail",
        ),
        ({"data": {"type": "sharegpt"}}, "data.type: unknown value 'sharegpt'; did you mean"),
        ({"data": {"type": "random", "trace": {"file": "x"}}}, "cannot read the trace"),
        ({"data": {"type": "synthetic", "trace": {"file": "x"}}}, "only by data.type: random"),
        ({"data": {"type": "conversation_replay"}}, "data.conversation_replay: is required"),
        (
            {"api": {"type": "chat"}, "data": {"type": "conversation_replay"}},
            "needs api.type: completion",
        ),
        ({"data": {"type": "random", "use_chat_template": True}}, "data.use_chat_template: "),
        ({"data": {"type": "synthetic", "corpus_file_path": "x"}}, "data.corpus_file_path: "),
        ({"data": {"type": "synthetic"}}, "data.input_distribution: is required"),
        ({"data": {"type": "random", "input_distribution": {"max": 5}}}, "min (10) is above max"),
        ({"data": {"type": "visionarena"}}, "data.type: media needs api.type: chat"),
        ({"server": {"type": "mock"}}, "server.type: mock sends no requests"),
    ],
)
def test_what_would_change_the_traffic_is_refused_by_name(write, sections, message):
    with pytest.raises(UsageError, match=r"my config\.yml:\d+: ") as refusal:
        convert(*write(**sections))
    assert message in str(refusal.value)


@pytest.mark.parametrize("api", ["chat", "completion"])
def test_a_multi_turn_config_runs(write, tmp_path, api):
    shared = {
        "num_unique_system_prompts": 2,
        "num_users_per_system_prompt": 2,
        "system_prompt_len": 20,
        "question_len": 5,
        "output_len": 3,
        "enable_multi_turn_chat": True,
    }
    _, path = write(
        api={"type": api, "headers": {"x-team": 7}, "response_format": {"type": "json_object"}},
        data={"type": "shared_prefix", "shared_prefix": shared},
        load={"type": "concurrent", "stages": [{"num_requests": 8, "concurrency_level": 3}]},
        server={"base_url": "http://127.0.0.1:1", "api_key": "sk-from-the-config"},
    )
    with MockServer(api_key="sk-from-the-config") as server:
        result = servegate("run", path, "--url", server.url, "--out", tmp_path / "out")
    assert result.exit_code == 0, result.output
    assert read_run(tmp_path / "out")["cases"][0]["succeeded"] == 8
    assert "sk-from" not in json.dumps(read_run(tmp_path / "out")) + result.output
    sent = [seen for seen in server.requests if "response_format" in seen.json]
    assert {seen.headers["x-team"] for seen in sent} == {"7"}
    # A second turn holds the prefix, the first question, its reply and a new question.
    # In a completion the mock's reply runs on from the question, with no space.
    second = {"chat": 33, "completion": 32}[api]
    assert sorted(len(seen.text.split()) for seen in sent) == [25] * 4 + [second] * 4
    assert len({" ".join(seen.text.split()[:20]) for seen in sent}) == 2
