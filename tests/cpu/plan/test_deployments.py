"""A deployment's own flags: from each kind of file, through `init`, to the parrot's server."""

import json

import pytest

from servegate._plan.dump import dump_plan
from servegate._run.resolve.matrix import slots_of
from servegate._run.resolve.plans import read_plan
from servegate._servers.launch.parrot import parrot_config
from support.cli import servegate
from support.deployments import COMPOSE, CONFIG, FORMS
from support.project import write

SAVED = {
    "plain": str.encode,
    "windows": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "utf16": lambda text: text.encode("utf-16"),
}


def init(workdir, files):
    write(workdir, files)
    result = servegate("init", "--only", "plan")
    assert result.exit_code == 0, result.output
    return result.output, read_plan(workdir / "servegate.yaml")


def fitted(workdir, args, engine="vllm", **more):
    server = {"engine": engine, "parrot": True, "deployment": {"args": args, **more}}
    (workdir / "plan.yaml").write_text(json.dumps({"servers": {"d": server}}))
    (slot,) = slots_of("d", read_plan(workdir / "plan.yaml").servers["d"])
    return slot.spec, {flag.name: flag.fate for flag in slot.spec.deployed}


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize("form", FORMS)
def test_each_kind_of_file_gives_the_same_server(workdir, form, saved):
    output, plan = init(workdir, {name: SAVED[saved](text) for name, text in FORMS[form].items()})
    (slot,) = slots_of("deployment", plan.servers["deployment"])
    config = parrot_config(slot.spec)
    assert (len(plan.servers), plan.cases, slot.scope.release) == (1, [], "0.36.0")
    assert sorted(slot.settings) == ["lora", "tensor_parallel", "wrong_draft"]
    assert (
        config.values.items()
        >= {
            "--tensor-parallel-size": "2",
            "--max-model-len": "16384",
            "--max-num-seqs": "64",
            "--max-loras": "3",
            "--tool-call-parser": "llama3_json",
        }.items()
    )
    assert json.loads(config.value("--speculative-config"))["num_speculative_tokens"] == 4
    assert not config.has("--quantization", "--gpu-memory-utilization", "--api-key", "--model")
    assert slot.spec.env == {"VLLM_MAX_STOP_STRINGS": "16"}
    assert "--tensor-parallel-size: adapted (8 shards become 2)" in output
    assert "--quantization: beyond a CPU" in output
    assert "--tool-call-parser: tested" in output
    assert not [key for key in ("sk-live", "hf_abc") if key in output + dump_plan(plan)]


def test_a_config_file_alone_is_a_deployment(workdir):
    _, plan = init(workdir, {"vllm.yaml": CONFIG})
    assert "--enable-lora" in plan.servers["deployment"].deployment.args


def test_the_case_of_a_files_ending_does_not_matter(workdir):
    write(workdir, {"COMPOSE.YML": COMPOSE})
    server = {"engine": "vllm", "parrot": True, "deployment": "COMPOSE.YML"}
    (workdir / "plan.yaml").write_text(json.dumps({"servers": {"d": server}}))
    assert "--enable-lora" in read_plan(workdir / "plan.yaml").servers["d"].deployment.args


def test_the_plan_follows_the_file(workdir):
    init(workdir, FORMS["compose"])
    changed = COMPOSE.replace("0.36.0", "0.35.0").replace("llama3_json", "hermes")
    (workdir / "deploy/compose.yaml").write_text(changed)
    (slot,) = slots_of("d", read_plan(workdir / "servegate.yaml").servers["deployment"])
    assert (slot.scope.release, slot.spec.parrot.calls) == ("0.35.0", "hermes")


def test_each_service_is_a_server_at_its_own_release(workdir):
    second = "  embed:\n    image: vllm/vllm-openai:v0.35.0\n    command: --runner pooling\n"
    _, plan = init(workdir, {"compose.yaml": COMPOSE + second})
    slots = [slot for name, spec in plan.servers.items() for slot in slots_of(name, spec)]
    assert [(one.scope.label, one.spec.modalities) for one in slots] == [
        ("compose-llama 0.36.0", ["text"]),
        ("compose-embed 0.35.0", ["embedding"]),
    ]


@pytest.mark.parametrize(
    ("args", "fate", "kept"),
    [
        ("--no-enable-prefix-caching", "tested", True),
        (
            "--speculative-config.method ngram --speculative-config.prompt_lookup_max 3",
            "tested",
            True,
        ),
        ("--block-size 16", "beyond", False),
        ("--block-size 64", "tested", True),
        ("--max-num-seqs ${SEQS}", "adapted", False),
        ("--host 0.0.0.0", "adapted", False),
        ("--some-new-flag http://collector:4317", "beyond", False),
        ("--some-new-flag ./file", "beyond", False),
        ("--kv-transfer-config {}", "beyond", False),
        ("--middleware my.module", "beyond", False),
        ("--tool-call-parser my_own", "beyond", False),
        ("--max-model-len 8192", "tested", True),
    ],
)
def test_what_becomes_of_a_flag(workdir, args, fate, kept):
    spec, fates = fitted(workdir, args)
    assert ([*fates.values()], spec.args) == ([fate], args.split() if kept else [])


@pytest.mark.parametrize(
    ("args", "parsers"),
    [
        ("--tool-call-parser hermes", ("hermes", None)),
        ("--tool-call-parser hermes --reasoning-parser qwen3", ("hermes", "qwen3")),
        ("--tool-call-parser qwen3_coder --reasoning-parser qwen3", ("qwen3_coder", "qwen3")),
    ],
)
def test_the_parrot_is_of_the_family_that_has_its_parsers(workdir, args, parsers):
    spec, fates = fitted(workdir, args)
    config = parrot_config(spec)
    assert (config.value("--tool-call-parser"), config.value("--reasoning-parser")) == parsers
    assert {*fates.values()} == {"tested"}


@pytest.mark.parametrize(
    ("files", "keys", "words"),
    [
        ({}, {}, "d.yaml"),
        ({"d.yaml": "services: {a: {image: nginx}}"}, {}, "has no command line of vllm"),
        ({"d.yaml": "a: 1\n---\nb: [\n"}, {}, "d.yaml:4"),
        ({"d.yaml": COMPOSE.replace("--model", "'--model")}, {}, "no closing quotation"),
        ({"d.yaml": COMPOSE + "  b: {image: vllm/vllm-openai, command: -q fp8}"}, {}, "llama, b"),
        ({"d.yaml": COMPOSE.replace("--model", "--config /a.yaml --model")}, {}, "put a.yaml"),
        ({"d.yaml": COMPOSE}, {"deployment": {"file": "d.yaml", "service": "lama"}}, "'llama'?"),
        ({"d.yaml": COMPOSE}, {"engine": "ollama"}, "one of vllm"),
        ({"d.yaml": COMPOSE}, {"parrot": False, "model": "a/b"}, "it is for a parrot"),
    ],
)
def test_a_file_that_cannot_be_used_is_refused_with_the_cause(workdir, files, keys, words):
    server = {"engine": "vllm", "parrot": True, "deployment": "d.yaml"} | keys
    write(workdir, files | {"servegate.yaml": json.dumps({"servers": {"d": server}})})
    result = servegate("run", "--check-only", "--any-machine")
    assert (result.exit_code, words in result.output) == (2, True), result.output
