"""`init` sees what a repository is, and what it writes can turn red."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from servegate._cli.init import PLAN, WORKFLOW
from servegate._run.resolve.plans import read_plan
from support.cli import servegate
from support.plans import mock_command, write_plan
from support.project import PASSES, write
from support.repositories import CLIENT, COMPOSE, FASTAPI, KINDS, PLUGIN, PROJECT, SERVER


@pytest.fixture
def init(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(files, *args, status=0):
        write(tmp_path, files)
        result = servegate("init", "--source", "git+https://example.com/servegate@v1", *args)
        assert result.exit_code == status, result.output
        return result

    return run


def steps(job):
    return yaml.safe_load(WORKFLOW.read_text())["jobs"][job]["steps"]


def script(job):
    return "\n".join(step.get("run", "") for step in steps(job))


def blanks(result):
    """The line that each entry of the list of blanks points at."""
    places = re.findall(r"(?m)^  (\S+):(\d+): ", result.stdout)
    return [Path(name).read_text().split("\n")[int(line) - 1].strip() for name, line in places]


SEEN = [
    *((kind, files) for kind, files in KINDS.items()),
    ("plugin", {"setup.py": 'setup(entry_points={"vllm.platform_plugins": ["a = b:c"]})'}),
    ("plugin", {"setup.cfg": "[options.entry_points]\nvllm.logits_processors =\n  a = b:c\n"}),
    ("plugin", {"pyproject.toml": '[tool.poetry.plugins."sglang.srt.plugins"]\na = "b:c"\n'}),
    ("plugin", {"pyproject.toml": PROJECT, "thing/patch.py": "    from vllm.v1 import core\n"}),
    ("plugin", {k: v.replace("\n", "\r\n").encode("utf-8-sig") for k, v in PLUGIN.items()}),
    ("engine", PLUGIN | {"vllm/sampling_params.py": "", "vllm/entrypoints/a.py": FASTAPI}),
    ("engine", {"python/sglang/launch_server.py": ""}),
    ("engine", {"src/transformers/modeling_utils.py": ""}),
    ("plugin", {"pyproject.toml": PROJECT, "thing/a.py": "import vllm", "extra/b.py": FASTAPI}),
    ("server", {"pyproject.toml": PROJECT, "thing/a.py": "import vllm", "thing/b.py": FASTAPI}),
    ("server", {"pyproject.toml": PROJECT, "tools/a.py": "import vllm", "app/b.py": FASTAPI}),
    ("server", {"Cargo.toml": "", "src/a.rs": '.route("/v1/chat/completions", post(chat))'}),
    ("server", {"server.cpp": 'svr->Post(prefix + "/v1/chat/completions", handle);'}),
    ("gateway", {"a.js": "app.post('/v1/chat/completions', (q, r) => fetch(upstream))"}),
    ("client", {"package.json": "{}", "a.ts": 'client.post("/v1/chat/completions", body)'}),
    ("client", CLIENT | {"tests/server.py": FASTAPI, "examples/compose.yaml": COMPOSE}),
    ("client", CLIENT | {"compose.yaml": COMPOSE}),
    ("deployment", {"requirements.txt": "openai\nvllm==0.31.0\n".encode("utf-16")}),
    ("deployment", {"Dockerfile": "FROM ghcr.io/ggml-org/llama.cpp:server-b9222"}),
    ("deployment", {"pyproject.toml": '# [project.entry-points."vllm.general_plugins"]\n'}),
    ("deployment", {"node_modules/a/b.py": FASTAPI, "x.py": b"\0\xff\x81", ".venv/c.py": FASTAPI}),
]


@pytest.mark.parametrize(("kind", "files"), SEEN, ids=[kind for kind, _ in SEEN])
def test_it_says_what_it_chose_and_the_plan_runs_or_has_blanks(init, kind, files):
    result = init(files, "--only", "plan")
    assert result.stdout.startswith(f"Chose {kind}, since ")
    listed = servegate("init", "--print-servers")
    if lines := blanks(result):
        assert all("FILL_IN" in line for line in lines)
        assert (listed.exit_code, "still to be filled in" in listed.stderr) == (2, True)
    else:
        assert "nothing to fill in" in result.stdout
        assert listed.exit_code == 0, listed.output


def test_every_server_of_a_plugin_installs_it(init, tmp_path):
    init({f"python/{name}": text for name, text in PLUGIN.items()})
    servers = read_plan(PLAN).servers.values()
    assert [server.source.packages for server in servers] == [[str(tmp_path / "python")]] * 4
    assert 'servegate diff --base-ref "$BASE" --server "$SERVER"' in script("gate")
    assert "--release latest" in script("nightly")


def test_a_plugins_requirement_on_its_engine_is_respected(init):
    def needing(requirement):
        text = PLUGIN["pyproject.toml"].replace(
            PROJECT, f"{PROJECT}dependencies = [{requirement}]\n"
        )
        return init({"pyproject.toml": text}, "--force")

    assert blanks(needing('"vllm>=0.27"')) == []
    assert blanks(needing('"vllm>=0.27,<0.30"')) == ["releases: [FILL_IN]"] * 4
    assert blanks(needing('"vllm==0.29.0"')) == []
    assert read_plan(PLAN).servers["vlm"].releases[0].release == "0.29.0"
    assert "--release latest" not in script("nightly")


@pytest.mark.parametrize("files", [KINDS["deployment"], CLIENT | KINDS["deployment"]])
def test_the_plan_follows_the_deployments_own_pin(init, files):
    init(files)
    Path("deploy/compose.yaml").write_text(COMPOSE.replace("0.31.0", "0.27.1"))
    assert {s.releases[0].release for s in read_plan(PLAN).servers.values()} == {"0.27.1"}


def test_further_pins_are_named(init):
    result = init({"a.yaml": "image: lmsysorg/sglang:v0.5.23", "b/compose.yaml": COMPOSE})
    assert "b/compose.yaml (vllm)" in result.stdout
    assert blanks(result) == []


def test_an_engines_own_repository_is_gated_from_its_tree(init, tmp_path):
    init({"vllm/sampling_params.py": "", ".gitmodules": "", ".gitattributes": "*.bin filter=lfs"})
    (server,) = read_plan(PLAN).servers.values()
    assert (server.source.package, server.source.tree, server.parrot) == ("vllm", tmp_path, True)
    assert 'servegate diff --base-ref "$BASE"' in script("gate")
    assert steps("gate")[0]["with"].items() >= {"submodules": "recursive", "lfs": True}.items()


@pytest.mark.parametrize("kind", KINDS)
def test_the_workflow_suits_a_hosted_runner_and_a_forks_pull_request(init, kind):
    init(KINDS[kind])
    gate = yaml.safe_load(WORKFLOW.read_text())["jobs"]["gate"]
    assert gate["runs-on"] == "ubuntu-24.04"
    assert gate.get("env", {}).get("SERVEGATE_INSTALL") == (
        None if kind == "server" else "portable"
    )
    assert not re.search(r"\b(vars|secrets)\.", WORKFLOW.read_text())
    (save,) = [
        step for step in gate["steps"] if step.get("uses", "").startswith("actions/cache/save")
    ]
    assert "!cancelled()" in save["if"]
    for base in re.findall(r"BASE: (.*)", WORKFLOW.read_text()):
        assert base.index("github.event.created") < base.index("github.event.before")


def test_a_plugin_with_cuda_code_asks_for_a_gpu(init):
    result = init(PLUGIN | {"setup.py": "setup(ext_modules=[CUDAExtension('a', [])])"})
    assert blanks(result) == ["runs-on: self-hosted"]
    assert read_plan(PLAN).servers["vlm"].gpus == ["0"]


def test_a_server_with_its_command_runs_unedited(init):
    assert blanks(init(SERVER)) == ["command: FILL_IN"]
    assert blanks(init(SERVER, "--force", "--command", mock_command())) == []
    assert servegate("run", "--no-probes").exit_code == 0


def test_a_gateway_runs_in_front_of_a_parrot(init):
    init(SERVER, "--kind", "gateway", "--command", "sh -c 'serve {port} $SERVEGATE_URL'")
    (gateway,) = read_plan(PLAN).servers.values()
    assert (gateway.parrot, gateway.backend.engine) == (True, "vllm")
    assert "\nservegate diff --base-ref" in script("gate")


@pytest.mark.parametrize(("path", "status"), [("completions", 0), ("wrong", 1)])
def test_a_clients_gate_is_its_tests_on_the_server(init, tmp_path, path, status):
    test = f"""
        import os, urllib.request as r
        r.urlopen(os.environ["OPENAI_BASE_URL"] + "/{path}", b'{{"prompt": "a"}}')
    """
    init(CLIENT | {"tests/test_it.py": test}, "--command", "python 'tests/test_it.py'")
    write_plan(tmp_path, {"llm": {"command": mock_command("--metrics")}})
    (step,) = [step for step in steps("gate") if "servegate up" in step.get("run", "")]
    env = os.environ | step["env"] | {"PATH": f"{Path(sys.executable).parent}:{os.defpath}"}
    assert subprocess.run(["bash", "-ec", step["run"]], env=env).returncode == status


def test_a_client_is_told_what_its_tests_must_do(init):
    result = init({"package.json": '{"dependencies": {"openai": "4"}}'})
    assert blanks(result) == ['TESTS: "FILL_IN"', "run: |"]
    assert "$SERVEGATE_MODEL" in result.stdout


def test_missing_test_requirements_are_named(init):
    assert "test-requirements" in init({"tests/cpu/test_a.py": PASSES}).stdout
    settings = {"pyproject.toml": '[tool.servegate]\ntest-requirements = ["-e ."]\n'}
    assert blanks(init(settings, "--force")) == []


def test_the_jobs_alone_fit_into_another_workflow(init):
    result = init(PLUGIN | {str(WORKFLOW): "mine"}, "--print-jobs")
    jobs = yaml.safe_load(f"jobs:\n  gate: {{}}\n{result.stdout}")["jobs"]
    assert jobs["servegate-merge-gate"]["needs"] == ["servegate-plan", "servegate-gate"]
    assert jobs["servegate-gate"]["steps"][2]["env"]["SERVEGATE_SOURCE"].endswith("@v1")
    assert (jobs["gate"], WORKFLOW.read_text(), PLAN.exists()) == ({}, "mine", False)
    assert "Chose plugin" in result.stderr


@pytest.mark.parametrize(
    ("files", "args", "said"),
    [
        (PLUGIN, ["--command", "x {port}"], "would be ignored"),
        (SERVER, ["--command", "x"], "needs {port}"),
        (CLIENT, ["--command", ""], "is empty"),
        ({}, ["--print-jobs", "--print-matrix"], "give one of"),
        ({"pyproject.toml": "[project"}, [], "not valid TOML"),
        ({"pyproject.toml": "project = 1"}, [], "not a table"),
        ({"pyproject.toml": "[project]\nscripts = 1"}, [], "not a table"),
    ],
)
def test_a_mistake_writes_nothing(init, files, args, said):
    assert said in init(files, *args, status=2).stderr
    assert not PLAN.exists()
