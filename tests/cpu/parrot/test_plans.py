"""Which commands and options start a parrot, with what, and how it is launched."""

import json
from pathlib import Path

import pytest

from servegate._plan.servers import Server
from servegate._records.errors import UsageError
from servegate._run.resolve.ab_plan import ab_plan_of
from servegate._run.resolve.matrix import matrix, servers_to_hold
from servegate._run.resolve.options import Options
from servegate._run.resolve.plans import resolve_plan
from servegate._run.runner.trails import _the_server
from servegate._servers.launch import parrot as parrot_launch
from support.cli import findings, read_run, servegate
from support.launching import container_engine, serving
from support.mock_parrot import MockParrot
from support.mock_server import MockServer
from support.plans import write_plan

URL = "http://127.0.0.1:1"
CASES = ["text", "chat", "images", "shared_image_prefix"]


@pytest.fixture
def initialised(workdir):
    """A model in two releases, and a parrot beside it."""
    model = {"model": "org/vlm", "modalities": ["text", "image"], "releases": ["0.35.0", "0.36.0"]}
    servers = {"vlm": {"engine": "vllm", **model}, "parrot": {"engine": "vllm", "parrot": True}}
    Path("servegate.yaml").write_text(
        json.dumps({"servers": servers, "checks": "all", "cases": CASES})
    )


def work(**given):
    options = Options(**given)
    slots = matrix(resolve_plan(None, options, thorough=True).plan, options)
    return {slot.scope.server: [case.name for case in slot.cases] for slot in slots}


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({}, {"vlm": CASES, "parrot": []}),
        ({"checks": ("parrot",)}, {"vlm": CASES, "parrot": []}),
        ({"cases": ("text",), "checks": ("all",)}, {"vlm": ["text"], "parrot": []}),
        ({"shard": (3, 3)}, {"parrot": []}),
        ({"servers": ("parrot",)}, {"parrot": []}),
        ({"servers": ("parrot",), "cases": ("text",)}, {"parrot": ["text"]}),
        ({"servers": ("vlm",), "parrot": True}, {"vlm": []}),
        ({"servers": ("vlm",)}, {"vlm": CASES}),
        ({"cases": ("text",)}, {"vlm": ["text"]}),
        ({"suites": ("visual",)}, {"vlm": []}),
        ({"checks": ("basic",)}, {"vlm": CASES}),
        ({"checks": ("easy_questions",)}, {"vlm": CASES}),
        ({"no_probes": True}, {"vlm": CASES}),
        ({"modalities": ("image",)}, {"vlm": CASES[2:]}),
        ({"url": URL}, {"vlm": CASES}),
        ({"url": URL, "modalities": ("text", "image")}, {"vlm": CASES}),
        ({"model": "org/other"}, {"vlm": CASES}),
    ],
)
def test_a_narrowed_run_starts_no_parrot_for_nothing(initialised, given, expected):
    assert work(**given) == expected


def test_a_parrot_that_is_left_out_is_named(initialised):
    assert (
        "the server 'parrot' is left out" in servegate("run", "--check-only", "--url", URL).stdout
    )
    with pytest.raises(UsageError, match="'parrot' would run on no server"):
        work(url=URL, checks=("parrot",))


def test_up_ab_and_bisect_take_the_other_server(initialised):
    plan = resolve_plan(None, Options()).plan
    assert {slot.scope.server for slot in servers_to_hold(plan, Options())} == {"vlm"}
    (held,) = servers_to_hold(plan, Options(servers=("parrot",)))
    assert held.spec.parrot
    for checks in ((), ("all",)):
        match = ab_plan_of(None, [Options(checks=checks)], [])
        assert [slot.scope.release for slot in match.slots] == ["0.35.0", "0.36.0"]
    assert _the_server(plan.servers, Options()) == "vlm"


def test_a_lone_parrot_gets_no_default_cases_and_every_group(workdir):
    assert work(url=URL, parrot=True) == {"server": []}
    assert work(url=URL, parrot=True, cases=("text",)) == {"server": ["text"]}
    (slot,) = matrix(resolve_plan(None, Options(parrot=True)).plan, Options())
    names = [check.name for check in slot.checks]
    assert (slot.asked, names[0], slot.spec.model) == (("all",), "parrot", None)
    assert not {"easy_questions", "batch"} & set(names)
    (ordinary,) = matrix(resolve_plan(None, Options(url=URL), thorough=True).plan, Options())
    assert "parrot" not in [check.name for check in ordinary.checks]


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"miniature": True}, "miniature would be ignored"),
        ({"modalities": ["image", "audio"]}, "Give each its own server"),
        ({"revision": "main"}, "revision would be ignored"),
        ({"model": "org/model:file.gguf"}, "not from a GGUF"),
        ({"parrot": {"calls": "hermez"}}, "hermes"),
        ({"parrot": "perhaps"}, "true or false"),
    ],
)
def test_keys_that_do_not_go_with_a_parrot_are_refused(workdir, keys, words):
    write_plan(workdir, {"p": {"engine": "vllm", "parrot": True} | keys}, cases=[], probes=True)
    result = servegate("run", "--check-only")
    assert result.exit_code == 2
    assert words in result.stderr


def test_a_baseline_holds_when_a_parrot_comes_or_is_left_out(workdir):
    with MockServer() as model, MockParrot() as parrot:
        servers = {"lm": {"url": model.url, "checks": ["usage"]}}
        write_plan(workdir, servers, probes=True)
        assert servegate("run", "--out", "old").exit_code == 0
        assert servegate("baseline", "accept", "old", "-o", "old.json").exit_code == 0
        servers["parrot"] = {"url": parrot.url, "parrot": True, "checks": ["parrot"]}
        write_plan(workdir, servers, probes=True)
        assert servegate("run", "--out", "new", "--baseline", "old.json").exit_code == 0
        assert findings("new", "pass", "parrot")
        assert servegate("baseline", "accept", "new", "-o", "new.json").exit_code == 0
        result = servegate("run", "--url", model.url, "--out", "url", "--baseline", "new.json")
        assert result.exit_code == 0, result.output
        assert [server["name"] for server in read_run("url")["servers"]] == ["lm"]


def test_a_container_gets_the_cached_files_and_the_parsers_that_the_plan_leaves_open(
    tmp_path, monkeypatch
):
    monkeypatch.setenv("SERVEGATE_CONTAINER", str(container_engine(tmp_path / "bin")))
    monkeypatch.setenv("SERVEGATE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("HF_HOME", str(tmp_path / "hub"))
    with serving(tmp_path, engine="vllm", parrot=True, args=["--tool-call-parser=mine"]) as live:
        assert live.target.model == "parrot"
        assert "(in use)" in servegate("cache").stdout
    (folder,) = (tmp_path / "cache/parrots").glob("*/parrot")
    assert json.loads((folder / "config.json").read_text())["model_type"] == "qwen2"
    calls = Path(tmp_path, "bin/calls").read_text()
    assert f"{folder}:{folder}:ro" in calls
    assert "--enable-auto-tool-choice" in calls
    assert "--dtype float32" in calls
    assert calls.count("--tool-call-parser") == 1
    assert "TORCH_COMPILE_DISABLE" not in calls
    assert "removed: parrots/parrot-" in servegate("cache", "prune", "--all").stdout


def test_kubernetes_runs_a_parrot_in_its_pod_and_deploys_none(workdir):
    servers = {"p": {"engine": "vllm", "parrot": True}}
    write_plan(workdir, servers, cases=[], probes=True)
    result = servegate("kube", "render")
    assert result.exit_code == 0, result.output
    assert "parrot: true" in result.stdout
    write_plan(workdir, servers, cases=[], probes=True, kube={"deploy": {"p": {}}})
    result = servegate("kube", "render")
    assert result.exit_code == 2
    assert "cannot build a parrot" in result.stderr


@pytest.mark.parametrize(
    ("keys", "value"),
    [
        ({}, "1"),
        ({"env": {"TORCH_COMPILE_DISABLE": "0"}}, "0"),
        ({"args": ["--no-enforce-eager"]}, None),
        ({"gpus": [0]}, None),
    ],
)
def test_vllm_compiles_nothing_for_a_plain_parrot_on_a_cpu(keys, value):
    served = parrot_launch.parrot_config(Server(engine="vllm", parrot=True, **keys))
    assert served.env.get("TORCH_COMPILE_DISABLE") == value
