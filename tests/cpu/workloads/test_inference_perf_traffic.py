"""The traffic of inference-perf configs. tests/long compares it with that of its own client."""

import json
import statistics
from collections import Counter
from itertools import pairwise

import pytest
import yaml
from msgspec.structs import replace

from servegate._compare.changes import workload_changes
from servegate._plan.cases import Case, Distribution, Saturation, Stage, Sweep
from servegate._plan.dump import dump_plan
from servegate._records.errors import UsageError
from servegate._records.exchange import Exchange
from servegate._records.run import Fingerprint
from servegate._run.resolve.options import Options
from servegate._run.resolve.plans import resolve_plan
from servegate._system.store import read_exchanges
from servegate._traffic.load import send
from servegate._traffic.load.saturation import Burst, stages_up_to
from servegate._traffic.load.schedule import Batch, Share
from servegate._traffic.workloads.build import build_workload
from servegate._traffic.workloads.draws import draw
from servegate._traffic.workloads.sessions import SessionWorkload
from support.cli import findings, read_run, servegate
from support.mock_server import MockServer
from support.plans import mock_command, write_plan

OUT = "servegate-results"
NOWHERE = {"s": {"url": "http://127.0.0.1:9", "modalities": ["text", "image"]}}
TAILED = {"type": "lognormal", "min": 100, "max": 5000, "mean": 200, "std_dev": 200}


def fixed(value):
    return {"type": "fixed", "mean": value}


def at_once(*stages):
    listed = [{"num_requests": count, "concurrency_level": level} for count, level in stages]
    return {"type": "concurrent", "stages": listed, "interval": 0}


def config(path, **sections):
    path.parent.mkdir(parents=True, exist_ok=True)
    usual = {"load": at_once((2, 1)), "server": {"base_url": "http://127.0.0.1:9"}}
    path.write_text(yaml.safe_dump(usual | sections))
    return path


def case_of(folder, **sections):
    return resolve_plan(config(folder / "c.yml", **sections), Options()).plan.cases[0]


def workload_of(case):
    return build_workload(case, salt=0, count_tokens=None, allow_empty=False)


def due_times(case):
    share = Share(case, workload_of(case), (0, 1))
    return [due for _, due in share.requests(Batch("timed", 0, 0, case.load[0]))]


def sent_by(folder, server, **sections):
    result = servegate("run", config(folder / "c.yml", **sections), "--url", server.url)
    assert result.exit_code == 0, result.output
    return server.requests[1:-1]


def p99_latency(arrivals, service_s):
    """Of a server that works on one request at a time."""
    free, latencies = 0.0, []
    for at in arrivals:
        free = max(free, at) + service_s
        latencies.append(free - at)
    return statistics.quantiles(latencies, n=100)[-1]


def test_constant_load_has_random_gaps_and_takes_exactly_its_time(tmp_path):
    case = case_of(tmp_path, load={"stages": [{"rate": 80, "duration": 100}]})
    times = due_times(case)
    gaps = [b - a for a, b in pairwise([0, *times])]
    assert (len(times), times[-1]) == (8000, pytest.approx(100))
    assert statistics.stdev(gaps) / statistics.fmean(gaps) == pytest.approx(1, abs=0.05)
    # A plan's own `constant` stays even, and so meets no queue at 80% load.
    even = due_times(Case(name="own", requests=8000, rate=80))
    assert p99_latency(even, 0.01) == pytest.approx(0.01)
    assert p99_latency(times, 0.01) > 0.08
    few = case_of(tmp_path, load={"stages": [{"rate": 0.7, "duration": 4}]})
    assert due_times(few)[1:] == [pytest.approx(4)]


@pytest.mark.parametrize(
    ("data", "median"),
    [
        ({"type": "random", "input_distribution": TAILED, "output_distribution": TAILED}, 145),
        ({"type": "synthetic", "input_distribution": TAILED, "output_distribution": TAILED}, 145),
        ({"type": "shared_prefix", "shared_prefix": {"question_len": TAILED}}, 141),
    ],
)
def test_a_lognormal_begins_at_its_min_where_inference_perf_s_does(tmp_path, data, median):
    spec = case_of(tmp_path, data=data).input_tokens
    drawn = [draw(spec, str(key)) for key in range(3000)]
    assert statistics.median(drawn) == pytest.approx(median, rel=0.04)
    # Clipping a lognormal that begins at 0 heaps a third of it on the min.
    assert (drawn.count(100) < 30) == (data["type"] != "shared_prefix")


def test_a_baseline_of_traffic_that_has_changed_is_stale_with_that_reason(tmp_path):
    data = {"type": "random", "input_distribution": TAILED, "output_distribution": fixed(4)}
    now = case_of(tmp_path, data=data, load={"stages": [{"rate": 5, "duration": 1}]})
    before = replace(now, arrival="constant", input_tokens=Distribution(**TAILED))
    reason = workload_changes(*(Fingerprint.of(workload_of(c).fingerprint) for c in (before, now)))
    assert reason.startswith("the traffic is no longer evenly spaced")
    assert "its lognormal now begins at `min`" in reason


def test_keys_that_are_not_used_stay_out_of_a_fingerprint():
    fields = workload_of(Case(name="a", sweep=Sweep())).fingerprint
    assert not fields.keys() & {"models", "trace"}
    assert list(fields["sweep"]) == ["min_rate", "max_rate", "steps", "attainment"]


def conversations(**keys):
    replay = {
        "num_conversations": 2,
        "shared_system_prompt_len": 20,
        "dynamic_system_prompt_len": fixed(10),
        "turns_per_conversation": fixed(3),
        "input_tokens_per_turn": fixed(5),
        "output_tokens_per_turn": fixed(4),
    }
    return {"type": "conversation_replay", "conversation_replay": replay | keys}


def test_conversations_grow_and_begin_again(workdir):
    with MockServer(answer=" yes and no") as server:
        sent = sent_by(workdir, server, data=conversations(), load=at_once((8, 1), (2, 1)))
    prompts = [seen.json["prompt"] for seen in sent]
    assert [len(text.split()) for text in prompts] == [35, 35, 43, 43, 51, 51, 35, 35, 35, 35]
    assert prompts[2].startswith(prompts[0] + " yes and no ")
    assert prompts[6:8] == prompts[:2]
    shared, own = ([text.split()[a:b] for text in prompts] for a, b in ((0, 20), (20, 30)))
    assert shared[0] == shared[1] != shared[8] == shared[9]
    assert own[0] == own[8] != own[1]


def test_a_conversation_drops_its_oldest_turns_and_then_its_system_prompt(tmp_path):
    def lengths(context):
        data = conversations(num_conversations=1, max_model_len=context)
        case = case_of(tmp_path, data=data, load=at_once((3, 1)))
        workload, found = SessionWorkload(workload_of(case), case.sessions), []
        for index in range(3):
            [message] = workload.continued(index, workload.request(index)).messages
            found.append(len(message.parts[0].split()))
            workload.answered(index, Exchange(phase="timed", ok=True, text=" a b", output_tokens=2))
        return found

    assert [lengths(204 + room) for room in (49, 48, 25, 3)] == [
        [35, 42, 49],
        [35, 42, 42],
        [25, 25, 25],
        [3, 3, 3],
    ]
    with pytest.raises(UsageError, match="leaves no room for a prompt"):
        lengths(204)


def test_a_tool_s_work_delays_the_next_turn_of_its_conversation_alone(workdir):
    data = conversations(tool_call_latency_sec=fixed(1))
    with MockServer() as server:
        sent_by(workdir, server, data=data, load=at_once((3, 2)))
    timed = {one.index: one for one in read_exchanges(workdir / OUT) if one.case}
    assert timed[2].due_at >= timed[0].due_at + timed[0].e2e_ms / 1000 + 0.99
    assert timed[1].due_at < timed[2].due_at


TRACE = """TIMESTAMP,ContextTokens,GeneratedTokens\r
2023-11-16 18:15:46.6805900,12,3\r
2023-11-16 18:15:46.7305900,7,0\r
\r
2023-11-16T18:15:46.780590+00:00,13,5\r
"""


def traced(folder, text=TRACE):
    (folder / "trace.csv").write_text(text, encoding="utf-8-sig", newline="")
    trace = {"file": "trace.csv", "format": "AzurePublicDataset"}
    stages = [{"rate": 1, "duration": 1}] * 2
    return {
        "load": {"type": "trace_replay", "trace": trace, "stages": stages, "interval": 0},
        "data": {"type": "random", "trace": trace},
    }


def test_each_stage_replays_a_trace_s_times_and_lengths(workdir):
    with MockServer() as server:
        sent = sent_by(workdir, server, **traced(workdir))
    shapes = [(len(seen.text.split()), seen.json["max_tokens"]) for seen in sent]
    assert sorted(shapes) == sorted([(12, 3), (7, 30), (13, 5)] * 2)
    case = case_of(workdir, **traced(workdir))
    assert due_times(case) == pytest.approx([0, 0.05, 0.1])
    traced(workdir, TRACE.replace(",13,", ",14,"))
    assert (
        workload_of(case).fingerprint["trace"]
        != read_run(OUT)["cases"][0]["fingerprint"]["fields"]["trace"]
    )


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("16.11.2023 18:15,1,1", "Invalid isoformat"),
        ("2023-11-16 18:15:47;1;1", "fewer than three cells"),
        ("2023-11-16 18:15:47,-1,1", "a length must be from 0"),
    ],
)
def test_a_bad_row_of_a_trace_is_refused_with_its_line(tmp_path, row, cause):
    with pytest.raises(UsageError, match=rf"trace\.csv:6: .*{cause}"):
        case_of(tmp_path, **traced(tmp_path, TRACE + row))


def test_saturation_is_the_rate_at_which_a_burst_is_worked_off():
    def saturation(service_s):
        burst = Burst(Saturation())
        for number in range(200):
            took = max(0.001, (number + 1) * service_s - number / 40)
            burst.add(Exchange(phase="warmup", ok=True, due_at=number / 40, e2e_ms=took * 1000))
        return burst.saturation()

    assert saturation(1 / 8) == 8
    assert saturation(0) is None
    assert [s.rate for s in stages_up_to(9, Saturation(stages=3), None)] == [1, 5, 9]
    geometric = Saturation(stages=3, spacing="geometric", stage_s=2)
    assert stages_up_to(9, geometric, 4)[1] == Stage(requests=14, rate=7, concurrency=4)


@pytest.mark.parametrize("rate", [20.0, None])
def test_a_sweep_gives_up_its_burst_and_then_climbs(workdir, monkeypatch, rate):
    monkeypatch.setattr(send, "BURST_S", 0.02)
    monkeypatch.setattr(Burst, "saturation", lambda self: rate)
    monkeypatch.setattr(send, "stages_up_to", lambda *given: stages_up_to(*given)[1:])
    sweep = {"type": "linear", "num_requests": 6, "timeout": 0.3, "num_stages": 3}
    load = {"sweep": sweep | {"stage_duration": 0.2}, "interval": 0}
    with MockServer(fault=lambda seen: "hang" if seen.number == 2 else None) as server:
        result = servegate("run", config(workdir / "c.yml", load=load), "--url", server.url)
    [found] = findings(OUT, check="sweep")
    if rate is None:
        assert (result.exit_code, found["verdict"]) == (3, "error")
        return
    assert result.exit_code == 0, result.output
    assert found["message"] == "the burst was worked off at 20/s; the stages had 10.5, 20/s"
    assert [stage["succeeded"] for stage in read_run(OUT)["cases"][0]["stages"]] == [2, 4]


def test_a_lora_split_names_each_adapter_for_its_share(workdir):
    split = [{"name": "sql", "split": 0.8}, {"name": "poems", "split": 0.2}]
    load = at_once((20, 4)) | {"lora_traffic_split": split}
    with MockServer() as server:
        assert {s.json["model"] for s in sent_by(workdir, server, load=load)} == {"sql", "poems"}
    workload = workload_of(case_of(workdir, load=load))
    named = Counter(workload.extra_body(index)["model"] for index in range(2000))
    assert named["sql"] == pytest.approx(1600, abs=60)


@pytest.mark.parametrize("streaming", [False, True])
def test_anthropic_messages(workdir, streaming):
    seen = []

    def script(request):
        seen.append(request.json)
        block = {"type": "text", "text": "Hi"}
        if not request.json["stream"]:
            return 200, {"type": "message", "content": [block], "stop_reason": "end_turn"}
        events = [
            {"type": "message_start", "message": {"content": []}},
            {"type": "content_block_start", "index": 0, "content_block": block},
            {"type": "message_delta", "delta": {"stop_reason": "end_turn"}},
            {"type": "message_stop"},
        ]
        return 200, "".join(f"event: {e['type']}\ndata: {json.dumps(e)}\n\n" for e in events)

    api = {"type": "anthropic_messages", "streaming": streaming, "response_format": {"name": "a"}}
    with MockServer(routes={"/v1/messages": script}) as server:
        sent_by(workdir, server, api=api)
    assert len(seen) == 2
    assert seen[0].keys() == {"model", "messages", "max_tokens", "temperature", "stream"}


def test_a_folder_of_configs_runs_on_each_release(workdir):
    image = {"image": {"count": fixed(1), "resolutions": {"width": 8, "height": 8}}}
    lengths = {"input_distribution": fixed(5), "output_distribution": fixed(2)}
    media = {"type": "synthetic", "multimodal": image} | lengths
    config(workdir / "configs/images.yaml", api={"type": "chat"}, data=media)
    config(workdir / "configs/agents/inference-perf.yaml", data=conversations())
    (workdir / "configs/compose.yml").write_text("services: {}")
    place = {"command": mock_command("--release {release}"), "releases": ["1.0", "2.0"]}
    place["modalities"] = ["text", "image"]
    result = servegate("run", write_plan(workdir, {"s": place}, ["configs/"]))
    assert result.exit_code == 0, result.output
    ran = [(case["release"], case["name"], case["succeeded"]) for case in read_run(OUT)["cases"]]
    assert ran == [
        (release, name, 2) for release in ("1.0", "2.0") for name in ("agents", "images")
    ]
    assert sum(one.media for one in read_exchanges(workdir / OUT)) == 4
    notes = "\n".join(read_run(OUT)["notes"])
    assert "passed over in configs: compose.yml" in notes
    assert "settings replace these: server.base_url" in notes


def test_a_config_is_a_case_to_start_from(tmp_path):
    config(tmp_path / "c.yml", **traced(tmp_path))
    config(tmp_path / "chat.yml", data=conversations())
    own = {"name": "mine", "config": "c.yml", "limits": {"e2e_ms": 500}}
    path = write_plan(tmp_path, NOWHERE, ["text", "chat.yml", own])
    plan = resolve_plan(path, Options()).plan
    assert [(case.name, case.planned) for case in plan.cases[1:]] == [("chat", 2), ("mine", 6)]
    assert (plan.cases[1].prefix, plan.cases[2].limits.e2e_ms) == (None, 500)
    path.write_text(dump_plan(plan))
    assert resolve_plan(path, Options()).plan.cases == plan.cases


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ("none.yml", "cannot read the config"),
        ("empty/", "holds no inference-perf config"),
        ("servegate.yaml", "is no inference-perf config"),
        ("bad.yml", r"bad\.yml:\d+: load\.request_retries: servegate does not support"),
        ({"config": "c.yml", "rate": 5}, "rate: would be ignored"),
    ],
)
def test_a_config_that_cannot_be_a_case_is_refused(tmp_path, entry, cause):
    (tmp_path / "empty").mkdir()
    config(tmp_path / "c.yml")
    config(tmp_path / "bad.yml", load=at_once((1, 1)) | {"request_retries": 1})
    with pytest.raises(UsageError, match=rf"servegate\.yaml:1: cases\[0\].*{cause}"):
        resolve_plan(write_plan(tmp_path, NOWHERE, [entry]), Options())
