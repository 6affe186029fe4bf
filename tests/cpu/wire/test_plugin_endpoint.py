"""Another package adds an endpoint, and the checks and cases that exist run on it."""

import json
import os
import subprocess
import sys

import pytest

from servegate._apis.apis import encode
from servegate._apis.table import endpoint_at, endpoints
from servegate._records.errors import UsageError
from servegate._records.request import Dialect
from support.cli import findings, read_run, servegate
from support.generate_server import GenerateServer
from support.inspecting import inspect
from support.loads import ask
from support.wire_properties import chunked, data, read, sized

PLUGIN = """
from msgspec.structs import replace
from servegate.extend import FieldNames
from support.generate_endpoint import GENERATE
ENDPOINT = {}
"""
PLAN = """
servers: {{mine: {{url: "{url}"}}}}
cases:
  - {{name: a, api: generate, prompts: [Hi], requests: 3,
     output_tokens: 5, expect: {{text: France}}}}
checks: [budgets]
"""


@pytest.fixture
def install(tmp_path, monkeypatch):
    def forget():
        endpoints.cache_clear()
        endpoint_at.cache_clear()
        sys.modules.pop("generating", None)

    def install(endpoint="GENERATE", name="generate"):
        (tmp_path / "generating.py").write_text(PLUGIN.format(endpoint))
        (info := tmp_path / "generating-1.dist-info").mkdir()
        (info / "METADATA").write_text("Name: generating\nVersion: 1\n")
        points = f"[servegate.endpoints]\n{name} = generating:ENDPOINT\n"
        (info / "entry_points.txt").write_text(points)
        monkeypatch.syspath_prepend(tmp_path)
        forget()

    yield install
    forget()


def test_the_checks_run_on_it_and_pass_when_it_is_right(install):
    install()
    with GenerateServer() as server:
        result = inspect(server.url, "text", only=["api", "temperature"], allow_harm=True)
    assert result.failed == {}
    passed = {f.check for f in result.findings if (f.part, f.verdict) == ("generate", "pass")}
    assert passed >= {
        *("budgets", "stop_strings", "stream_form", "stream_text", "reply_schema", "mistakes"),
        *("too_long", "whole_prompt", "temperature"),
    }
    # It does not take `n`.
    assert "generate" not in {finding.part for finding in result.of("choice_count")}


@pytest.mark.parametrize(
    ("bug", "check", "code"),
    [
        ("overrun", "budgets", "unary.cut.overrun"),
        ("says_stop", "budgets", "streamed.cut.says_eos"),
        ("keep_stop", "stop_strings", "unary.stopped.kept"),
        ("stop_says_eos", "stop_strings", "streamed.stopped.says_eos"),
        ("two_ends", "stream_form", "end"),
        ("no_end", "stream_form", "truncated"),
        ("no_id", "reply_schema", "streamed.missing.id"),
        ("mistake_500", "mistakes", "no_prompt.http_500"),
        ("greedy", "temperature", "ignored"),
    ],
)
def test_they_fail_when_it_is_wrong(install, bug, check, code):
    install()
    with GenerateServer({bug}) as server:
        found = inspect(server.url, "text", only=[check]).of(check)
    failed = [finding for finding in found if finding.verdict == "fail"]
    assert {finding.part for finding in failed} == {"generate"}
    assert f"{check}.generate.{code}" in {finding.code for finding in failed}


@pytest.mark.parametrize(("bugs", "status"), [((), 0), ({"no_end"}, 1)])
def test_a_case_runs_on_it(install, tmp_path, bugs, status):
    install()
    with GenerateServer(bugs) as server:
        (plan := tmp_path / "plan.yaml").write_text(PLAN.format(url=server.url))
        result = servegate("run", plan, "--out", out := tmp_path / "out")
    assert result.exit_code == status, result.output
    (case,) = read_run(out)["cases"]
    assert sum(b'"max_new_tokens":5,' in body for body in server.bodies) == 3
    if bugs:
        assert [f["code"] for f in findings(out, "fail", "completion")] == ["completion.truncated"]
    else:
        assert case["succeeded"] == 3
        assert findings(out, "pass", "expect")


def test_a_recorded_line_reaches_it(install, tmp_path):
    install()
    body = json.loads(encode(ask("Italy", api="generate"), "m", Dialect()).body)
    line = {"url": "/generate", "body": body | {"ignore_eos": False}}
    line["servegate"] = {"expect": {"text": "Rome.", "finish_reason": "stop"}}
    (lines := tmp_path / "lines.jsonl").write_text(json.dumps(line))
    with GenerateServer() as server:
        arguments = ("--url", server.url, "--recorded", lines, "--checks", "usage")
        result = servegate("run", *arguments, "--out", tmp_path / "out")
    assert result.exit_code == 0, result.output
    assert findings(tmp_path / "out", "pass", "expect")


@pytest.mark.parametrize(
    ("reply", "kind", "words"),
    [
        ({"other": 1}, "protocol", "the generate API's reader raised KeyError('output')"),
        ({"output": 7}, "protocol", "Expected `str`, got `int`"),
        ({"output": "a", "error": "it broke"}, "server", "it broke"),
        ({"output": "a"}, "truncated", "no finish reason"),
    ],
)
def test_a_reply_that_its_reader_cannot_read_is_a_failed_exchange(install, reply, kind, words):
    install()
    for stream, raw in ((False, sized(reply)), (True, chunked(data(reply)))):
        exchange = read(raw, api="generate", stream=stream)
        assert exchange.error_kind == kind
        assert words in exchange.error


@pytest.mark.parametrize(
    ("endpoint", "name", "words"),
    [
        ("1 / 0", "generate", "failed to load: ZeroDivisionError"),
        ("object()", "generate", "is not a servegate.extend.Endpoint"),
        ("GENERATE", "chat", "has a built-in endpoint's name"),
        ("GENERATE", "other", "is an endpoint named 'generate'"),
        ("replace(GENERATE, path='generate')", "generate", "has the path 'generate'"),
        ("replace(GENERATE, path='/v1/messages')", "generate", "has the path of 'messages'"),
        ("replace(GENERATE, modality='embedding')", "generate", "must generate text"),
        ("replace(GENERATE, takes=['stop'])", "generate", "needs frozensets"),
        ("replace(GENERATE, takes=frozenset({'stops'}))", "generate", "unknown feature 'stops'"),
        ("replace(GENERATE, takes=frozenset({'n'}))", "generate", "a Delta cannot hold"),
        ("replace(GENERATE, fields=FieldNames(prompt='a', stream=None))", "generate", "a stream"),
        ("replace(GENERATE, fields=FieldNames(prompt='a', budgets='b'))", "generate", "a tuple"),
        ("replace(GENERATE, reader=print)", "generate", "needs a `reader`"),
        ("replace(GENERATE, stream_rules=None)", "generate", "needs `stream_rules`"),
        ("replace(GENERATE, write=lambda: {})", "generate", "failed to write a request: TypeError"),
    ],
)
def test_a_bad_plugin_is_named(install, endpoint, name, words):
    install(endpoint, name)
    with pytest.raises(UsageError, match=r"the plugin .*\(servegate.endpoints\)") as raised:
        encode(ask(api="generate"), "m", Dialect())
    assert words in str(raised.value)


def test_an_unknown_api_in_a_case_is_refused_at_its_line(tmp_path):
    (plan := tmp_path / "plan.yaml").write_text(PLAN.format(url="http://127.0.0.1:9"))
    result = servegate("run", plan, "--out", tmp_path / "out")
    assert result.exit_code == 2
    assert "plan.yaml:4" in result.output
    assert "'generate' is unknown" in result.output


def test_help_and_the_pytest_plugin_load_no_endpoint(install, tmp_path):
    install("__import__('os')._exit(7)")
    start = "import servegate._pytest_plugin; from servegate._cli.main import main; main()"
    paths = os.pathsep.join([str(tmp_path), *sys.path])

    def status(*arguments):
        command = [sys.executable, "-c", start, *arguments]
        environ = os.environ | {"PYTHONPATH": paths}
        return subprocess.run(command, env=environ, capture_output=True, check=False).returncode

    assert (status("--help"), status("bench", "--help"), status("schema")) == (0, 0, 7)
