"""What inference-perf's own client sends for a config, beside what servegate sends for it."""

import json
import os
import shutil
import subprocess
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import yaml
from filelock import FileLock
from scipy.stats import ks_2samp

from servegate._run.resolve.options import Options
from servegate._run.resolve.plans import resolve_plan
from servegate._system.files import cache_dir
from servegate._tiers.pythons import _make_environment
from servegate._traffic.load.schedule import Batch, Share
from servegate._traffic.workloads.build import build_workload
from support.cli import servegate
from support.mock_server import MockServer

REQUIREMENT = "inference-perf==0.7.0"
MODELS = (200, {"data": [{"id": name} for name in ("mock", "sql", "poems")]})
# Samples of one distribution differ this much once in 100,000 times.
LEVEL = 1e-5


@pytest.fixture(scope="module")
def client():
    """The programs of an environment that has inference-perf, made on first use."""
    env = cache_dir().with_name("servegate-builds") / REQUIREMENT.replace("==", "-")
    env.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{env}.lock"):
        if not (env / "installed").exists():
            shutil.rmtree(env, ignore_errors=True)
            _make_environment(env, "3.12", [REQUIREMENT], env.parent)
            (env / "installed").touch()
    return env / "bin"


def write_tokenizer(folder):
    """A word is a token, as it is for the mock."""
    words = {f"w{number}": number for number in range(500)} | {"?": 500}
    model = {"type": "WordLevel", "vocab": words, "unk_token": "?"}
    tokenizer = {"version": "1.0", "added_tokens": [], "model": model}
    folder.mkdir(exist_ok=True)
    tokenizer["pre_tokenizer"] = {"type": "WhitespaceSplit"}
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    settings = {"tokenizer_class": "PreTrainedTokenizerFast"}
    (folder / "tokenizer_config.json").write_text(json.dumps(settings))
    return str(folder)


@pytest.fixture
def both(client, workdir):
    """Runs a config with each client. Gives the requests that each sent, theirs first."""

    def run(routes=None, **sections):
        sent = []
        for theirs in (True, False):
            with MockServer(
                routes={"/v1/models": MODELS} | (routes or {}), tokenize=True
            ) as server:
                server.answer = lambda seen: " " + " ".join(["w1"] * seen.json["max_tokens"])
                config = sections | {
                    "server": {"type": "vllm", "model_name": "mock", "base_url": server.url},
                    "load": {"num_workers": 1, "interval": 0} | sections["load"],
                }
                if theirs:
                    words = write_tokenizer(workdir / "words")
                    config["tokenizer"] = {"pretrained_model_name_or_path": words}
                Path("config.yml").write_text(yaml.safe_dump(config))
                (run_theirs if theirs else run_ours)()
            posts = [s for s in server.everything if s.method == "POST" and s.path != "/tokenize"]
            # servegate opens and closes a run with a request of its own.
            sent.append(posts if theirs else posts[1:-1])
        return sent

    def run_theirs():
        env = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}
        command = [client / "inference-perf", "--config_file", "config.yml"]
        done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=600)
        assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-2000:]

    def run_ours():
        result = servegate("run", "config.yml")
        assert result.exit_code == 0, result.output

    return run


def fixed(value):
    return {"type": "fixed", "mean": value}


def words(seen):
    return len(seen.text.split())


def test_constant_load_has_the_gaps_of_its_timer(client, workdir):
    script = (
        "from inference_perf.loadgen.load_timer import ConstantLoadTimer as Timer;"
        "print([float(at) for at in Timer(40.5, 101).start_timer(0.0)])"
    )
    printed = subprocess.check_output([client / "python", "-c", script], text=True)
    theirs = json.loads(printed.splitlines()[-1])
    config = {"load": {"stages": [{"rate": 40.5, "duration": 101}]}}
    Path("config.yml").write_text(json.dumps(config))
    [case] = resolve_plan(Path("config.yml"), Options(url="http://127.0.0.1:9")).plan.cases
    workload = build_workload(case, salt=0, count_tokens=None, allow_empty=False)
    schedule = Share(case, workload, (0, 1)).requests(Batch("timed", 0, 0, case.load[0]))
    ours = [due for _, due in schedule]
    assert (len(ours), ours[-1]) == (len(theirs), pytest.approx(theirs[-1]))
    assert ks_2samp(np.diff(ours), np.diff(theirs)).pvalue > LEVEL


def test_lognormal_lengths_and_a_lora_split(both):
    tailed = {"type": "lognormal", "min": 20, "max": 300, "mean": 40, "std_dev": 40}
    split = [{"name": "sql", "split": 0.75}, {"name": "poems", "split": 0.25}]
    theirs, ours = both(
        data={"type": "random", "input_distribution": tailed, "output_distribution": tailed},
        load={"stages": [{"rate": 100, "duration": 6}], "lora_traffic_split": split},
    )
    assert len(theirs) == len(ours) == 600
    for measure in (words, lambda seen: seen.json["max_tokens"]):
        assert (
            ks_2samp(*([measure(seen) for seen in side] for side in (theirs, ours))).pvalue > LEVEL
        )
    for side in (theirs, ours):
        assert Counter(seen.json["model"] for seen in side)["sql"] == pytest.approx(450, abs=50)
        assert {(seen.path, seen.json["ignore_eos"]) for seen in side} == {
            ("/v1/completions", True)
        }


def test_conversation_replay(both):
    replay = {
        "num_conversations": 2,
        "shared_system_prompt_len": 30,
        "dynamic_system_prompt_len": fixed(10),
        "turns_per_conversation": fixed(5),
        "input_tokens_per_turn": fixed(7),
        "output_tokens_per_turn": fixed(4),
        "max_model_len": 280,
    }
    theirs, ours = both(
        data={"type": "conversation_replay", "conversation_replay": replay},
        load={"type": "concurrent", "stages": [{"num_requests": 14, "concurrency_level": 1}]},
    )
    assert list(map(words, theirs)) == list(map(words, ours))
    # The oldest turn was dropped, and each conversation began again with the same words.
    assert words(ours[4]) == words(ours[8]) > words(ours[2])
    for side in (theirs, ours):
        assert side[10].text == side[0].text != side[1].text
        assert side[0].text.split()[:30] == side[1].text.split()[:30]


def test_trace_replay(both):
    rows = (f"2024-05-10 00:00:0{n // 2}.{n % 2 * 5}00000,{5 + n},{9 - n}" for n in range(6))
    Path("trace.csv").write_text("\n".join(["TIMESTAMP,ContextTokens,GeneratedTokens", *rows]))
    trace = {"file": "trace.csv", "format": "AzurePublicDataset"}
    sides = both(
        data={"type": "random", "trace": trace},
        load={"type": "trace_replay", "trace": trace, "stages": [{"rate": 1, "duration": 1}] * 2},
    )
    theirs, ours = (sorted((words(s), s.json["max_tokens"]) for s in side) for side in sides)
    assert theirs == ours
    assert len(ours) == 12


def test_anthropic_messages(both):
    reply = {
        "type": "message",
        "content": [{"type": "text", "text": "w1"}],
        "stop_reason": "end_turn",
    }
    theirs, ours = both(
        routes={"/v1/messages": (200, reply)},
        api={"type": "anthropic_messages"},
        load={"stages": [{"rate": 2, "duration": 1}]},
    )
    assert len(theirs) == len(ours) == 2
    assert (theirs[0].path, theirs[0].headers["anthropic-version"]) == (
        ours[0].path,
        ours[0].headers["anthropic-version"],
    )
    assert ours[0].json == theirs[0].json | {"messages": ours[0].json["messages"], "temperature": 0}
