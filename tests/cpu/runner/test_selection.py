"""What the options select, as `--check-only` lists it."""

import re

import pytest

from support.cli import servegate
from support.mock_server import MockServer
from support.plans import mock_command, write_plan

URL = "http://127.0.0.1:9"


def listed(*flags):
    result = servegate("run", "--check-only", *flags)
    assert result.exit_code != 2, result.output
    slots = re.findall(r"^(\S.*?): .*\n((?:  .*\n)*)", result.stdout, re.MULTILINE)
    return {
        label: re.findall(r"would run (?:the suite )?(\w+)", body) for label, body in slots if body
    }


def test_the_plan_of_trained_models(workdir):
    images = ["images", "mixed_frames", "shared_image_prefix", "shared_mixed_prefix"]
    assert listed("--builtin", "trained") == {
        "vlm 5.27.1": ["text", "chat", *images],
        "speech 5.27.1": ["transcription"],
        "parrot 5.27.1": [],
    }
    assert listed("--builtin", "trained", "--modalities", "image") == {"vlm 5.27.1": images}
    assert listed("--suite", "visual") == {"vlm 5.27.1": ["visual"]}


def test_a_server_option_gets_the_cases_that_its_modalities_allow(workdir):
    assert listed("--url", URL) == {"server": ["text", "chat"]}
    assert listed("--url", URL, "--modalities", "video,audio") == {"server": ["video", "audio"]}
    assert "visionarena" not in listed("--url", URL, "--modalities", "image")["server"]
    assert listed("--url", URL, "--suite", "visual") == {"server": ["visual"]}
    assert "prefill_decode" in listed("--prefill-url", URL, "--decode-url", URL + "0")["server"]


def test_shards_cover_the_matrix_once(workdir):
    server = {"command": mock_command("--model {release}"), "releases": ["1", "2", "3"]}
    write_plan(workdir, {"a": server, "b": server})
    shards = [list(listed("--shard", f"{index}/4")) for index in range(1, 5)]
    assert all(shards)
    assert sorted(label for shard in shards for label in shard) == sorted(listed())
    assert list(listed("--server", "b", "--release", "v2", "--release", "4")) == ["b 2", "b 4"]


def test_url_replaces_the_plans_server(workdir):
    write_plan(workdir, {"llm": {"engine": "vllm", "model": "m/m", "releases": ["1", "2"]}})
    assert listed("--url", URL) == {"llm": ["quick"]}


def test_check_only_sends_nothing_writes_nothing_and_never_says_pass(workdir):
    with MockServer() as server:
        result = servegate("run", "--url", server.url, "--check-only")
    assert result.exit_code == 0
    assert result.stdout.splitlines()[-1] == "preflight ok"
    assert "pass" not in result.output.lower()
    assert server.requests == []
    assert list(workdir.iterdir()) == []


def test_check_only_says_what_the_machine_lacks(workdir):
    write_plan(workdir, {"llm": {"engine": "vllm", "model": "m/m", "source": {"image": "i:1"}}})
    result = servegate("run", "--check-only")
    assert result.exit_code == 3
    assert "docker" in result.stdout
    assert "preflight ok" not in result.stdout


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--url", URL, "--case", "images"], "no server can run images"),
        (["--url", URL, "--case", "caht"], "did you mean 'chat'?"),
        (["--url", URL, "--command", "x {port}"], "give one of --url and --command"),
        (["--url", ""], "--url is empty"),
        (["--url", URL, "--modalities", "txet"], "did you mean 'text'?"),
        (["--url", URL, "--timeout", "nan"], "not a positive number"),
        (["--url", URL, "--shard", "2/2"], "nothing to run"),
        (["--url", URL, "--shard", "0/2"], "I from 1 to N"),
        (["--url", URL, "--baseline", "none.json"], "cannot read"),
        (["--url", URL, "--suite", "none.csv"], "cannot read"),
        (["--prefill-url", URL], "go together"),
        (["--engine", "vlm"], "did you mean 'vllm'?"),
        (["--server", "vml"], "did you mean 'vlm'?"),
        (["none.yaml"], "cannot read the plan"),
        (["."], "Is a directory"),
    ],
)
def test_bad_usage_exits_2_and_leaves_nothing(workdir, flags, message):
    result = servegate("run", *flags)
    assert result.exit_code == 2
    assert message in result.stderr
    assert list(workdir.iterdir()) == []
