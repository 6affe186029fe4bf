"""Miniatures and precision, through the command line, with a stand-in for the engine's Python."""

import json

import pytest

from servegate._servers import configure
from servegate._servers.launch import precision
from support.cli import findings, read_run, servegate
from support.launching import executable
from support.plans import write_plan

# It lists its packages, builds a miniature whose config is $CONFIG, or runs $START and serves.
ENGINE = """#!/bin/sh
case "$2" in
-c) echo '{"transformers": "5.0", "vllm": "0.32.0"}'; exit ;;
-u) echo "$7" >"$6/settings"; echo "${CONFIG:-{\\}}" >"$6/config.json"; eval "$BUILD"; exit ;;
esac
eval "$START"
while [ "$1" != --port ]; do shift; done
exec PYTHON -S MOCK --port "$2"
"""
CRASH = "echo \"AttributeError: 'Config' object has no attribute 'block_dim'\"; exit 1"
SMALL = {"hidden_size": 576, "num_hidden_layers": 30, "num_attention_heads": 9}


@pytest.fixture
def python(workdir):
    return executable(workdir / "python", ENGINE)


@pytest.fixture
def run(workdir, python, monkeypatch):
    """Runs a plan on a CPU that has bfloat16."""
    for module in (precision, configure):
        monkeypatch.setattr(module, "cpu_features", lambda: {"avx2", "avx512_bf16"})

    def run(*options, config=None, **keys):
        monkeypatch.setenv("CONFIG", json.dumps(config or SMALL))
        server = {"source": {"python": str(python)}, "model": "org/m", "miniature": True}
        write_plan(workdir, {"llm": {"engine": "vllm"} | server | keys})
        return servegate("run", "--out", "out", *options)

    return run


def started_with():
    return " ".join(read_run("out")["servers"][0]["args"])


@pytest.mark.parametrize(
    ("keys", "status"),
    [
        ({}, 3),
        ({"model": "lfm2", "miniature": {"config": {"hidden_size": 96}}}, 3),
        ({"model": "lfm2"}, 1),
    ],
)
def test_a_death_at_start_is_ours_unless_the_miniature_is_known_to_serve(run, keys, status):
    assert run(env={"START": CRASH}, **keys).exit_code == status
    (found,) = findings("out", check="start")
    assert "no attribute 'block_dim'" in found["message"]
    assert ("miniature: {config:" in found["message"]) == (status == 3)


def test_a_flag_of_the_users_that_is_refused_is_not_put_down_to_the_miniature(run):
    refusal = "echo 'vllm: error: unrecognized arguments: --mine'; exit 2"
    assert run(args=["--mine"], env={"START": refusal}).exit_code == 1


def test_a_miniature_that_served_for_the_baseline_must_serve_again(run, monkeypatch):
    assert run().exit_code == 0
    assert servegate("baseline", "accept", "out", "-o", "baseline.json").exit_code == 0
    monkeypatch.setenv("START", CRASH)
    assert run("--baseline", "baseline.json").exit_code == 1


def test_settings_reach_the_builder_and_make_another_model(run, workdir):
    assert run().exit_code == 0
    assert servegate("baseline", "accept", "out", "-o", "baseline.json").exit_code == 0
    result = run("--baseline", "baseline.json", miniature={"config": {"num_hidden_layers": 4}})
    assert (result.exit_code, read_run("out")["verdict"]) == (3, "stale")
    given = {path.read_text().strip() for path in workdir.glob("**/miniatures/*/settings")}
    assert given == {"{}", '{"num_hidden_layers":4}'}


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({}, "--dtype float32"),
        ({"config": {"linear_num_key_heads": 2}}, "--dtype bfloat16"),
        ({"args": ["--dtype=half"]}, "--dtype=half"),
    ],
)
def test_a_miniature_gets_the_finest_precision_that_the_engine_takes(run, keys, words):
    assert run(**keys).exit_code == 0
    assert words in started_with()
    assert started_with().count("--dtype") == 1


@pytest.mark.parametrize(
    ("config", "gib", "keys", "float32"),
    [
        (SMALL, 1, {}, True),
        (SMALL, 3, {}, False),
        (SMALL | {"quantization_config": {}}, 1, {}, False),
        (SMALL | {"num_hidden_layers": 60}, 1, {}, False),
        (SMALL, 1, {"context_length": 8192}, False),
        (SMALL, 1, {"args": ["--max-model-len", "32k"]}, False),
        (SMALL, 1, {"args": ["--kv-cache-dtype", "fp8"]}, False),
    ],
)
def test_a_real_model_gets_float32_if_it_still_fits(run, workdir, config, gib, keys, float32):
    (workdir / "config.json").write_text(json.dumps(config))
    with (workdir / "model.safetensors").open("wb") as sparse:
        sparse.truncate(gib << 30)
    assert run(model=str(workdir), miniature=False, **keys).exit_code == 0
    assert ("--dtype float32" in started_with()) == float32


def test_a_baseline_in_the_engines_own_precision_keeps_it(run, workdir):
    assert run().exit_code == 0
    assert servegate("baseline", "accept", "out", "-o", "baseline.json").exit_code == 0
    assert run("--baseline", "baseline.json").exit_code == 0
    assert "--dtype float32" in started_with()
    baseline = json.loads((workdir / "baseline.json").read_text())
    baseline["servers"][0]["args"] = ["--enforce-eager"]
    (workdir / "baseline.json").write_text(json.dumps(baseline))
    assert run("--baseline", "baseline.json").exit_code == 0
    assert "--dtype" not in started_with()
    assert any("the engine's own precision" in note for note in read_run("out")["notes"])


def test_the_command_only_builds(workdir, python, monkeypatch):
    monkeypatch.setenv("START", "touch started")
    options = ["--model", "qwen3", "--python", python, "--set", "head_dim=64", "--set", "a=b"]
    assert servegate("miniature", "small", *options).exit_code == 0
    assert {path.name for path in (workdir / "small").iterdir()} == {"config.json", "settings"}
    assert json.loads((workdir / "small/settings").read_text()) == {"head_dim": 64, "a": "b"}
    assert not (workdir / "started").exists()
    again = servegate("miniature", "small", *options)
    assert (again.exit_code, "not an empty folder" in again.stderr) == (2, True)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--model", ""], "--model is empty"),
        (["--model", "./nowhere"], "not a folder with a config.json"),
        (["--model", "qwen3", "--revision", "v1"], "revision would be ignored"),
        (["--model", "qwen3", "--set", "layers"], "takes KEY=VALUE"),
        (["--model", "qwen3", "--set", "layers=3"], "has no key 'layers'"),
        (["--model", "qwen3", "--python", "./none"], "is missing"),
    ],
)
def test_the_command_refuses_bad_input(workdir, python, monkeypatch, options, words):
    monkeypatch.setenv("BUILD", "echo \"misused: its config has no key 'layers'\"; exit 1")
    result = servegate("miniature", "small", "--python", python, *options)
    assert (result.exit_code, words in result.stderr) == (2, True)
    assert not (workdir / "small").exists()
