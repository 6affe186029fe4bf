"""Real agent clients finish a loop with a tool against a real engine, through `converse`.

Each is pointed at loopback, has its telemetry and its updates off, and gets an empty home.
"""

import json
import os
import subprocess

import pytest

from support.agent_clients import installed_clients

NOTE = "The fruit is a plum."


@pytest.fixture(scope="module")
def parrot(servegate_servers, tmp_path_factory):
    # The clients' own prompts take most of this.
    server = {"engine": "llama.cpp", "parrot": True, "context_length": 131072}
    plan = tmp_path_factory.mktemp("agents") / "plan.yaml"
    plan.write_text(json.dumps({"servers": {"long": server | {"args": ["--parallel", "1"]}}}))
    return servegate_servers("long", plan=plan)


def claude_code(url, home):
    quiet = {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1", "DISABLE_TELEMETRY": "1"}
    variables = {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": "none", **quiet}
    return ["claude", "--model", "parrot", "--print"], variables


def codex(url, home):
    provider = f'model_providers.p={{name="p",base_url="{url}/v1",wire_api="responses"}}'
    quiet = ["analytics.enabled=false", "check_for_update_on_startup=false"]
    settings = [provider, "model_provider=p", *quiet, "features.plugins=false"]
    options = [word for setting in settings for word in ("--config", setting)]
    options.append("--skip-git-repo-check")
    return ["codex", "exec", "--model", "parrot", *options], {"CODEX_HOME": str(home)}


def opencode(url, home):
    provider = {"npm": "@ai-sdk/openai-compatible", "options": {"baseURL": f"{url}/v1"}}
    providers = {"p": provider | {"models": {"parrot": {}}}}
    config = {"share": "disabled", "model": "p/parrot", "provider": providers}
    off = ("AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD")
    variables = {f"OPENCODE_DISABLE_{one}": "1" for one in off}
    return ["opencode", "run", "--pure"], variables | {
        "OPENCODE_CONFIG_CONTENT": json.dumps(config)
    }


@pytest.mark.parametrize(
    ("client", "tool", "argument", "lead"),
    [
        (claude_code, "Read", "file_path", ""),
        (codex, "exec_command", "cmd", "cat "),
        (opencode, "read", "filePath", ""),
    ],
)
def test_a_client_calls_its_tool_and_answers(parrot, tmp_path, client, tool, argument, lead):
    (note := tmp_path / "note.txt").write_text(NOTE)
    call = {"reasoning": "Look first.", "calls": [(tool, {argument: f"{lead}{note}"})]}
    with parrot.converse(call, "It names a fruit.") as conversation:
        (program, *arguments), variables = client(conversation.url, tmp_path)
        ran = subprocess.run(
            [installed_clients()[program], *arguments, "Read the note."],
            env={"PATH": os.environ["PATH"], "HOME": str(tmp_path), "DO_NOT_TRACK": "1"}
            | variables,
            cwd=tmp_path,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=180,
        )
    assert (ran.returncode, ran.stdout.strip()) == (0, "It names a fruit."), ran.stderr
    assert [NOTE in json.dumps(body) for body in conversation.requests] == [False, True]
