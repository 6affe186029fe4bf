"""Recorded text stays in the results folder, whatever a server repeats."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from click.testing import CliRunner

from servegate._cli.main import main
from servegate._records.finding import Scope, Verdict
from servegate._records.withheld import withheld
from servegate._system.store import load_run
from support.mock_server import MockServer
from support.plans import write_plan
from support.recordings import Scripted, batch, chat, write

OUT = Path("servegate-results")
PRIVATE = "zq-patient"
PUBLISHED = ("summary.md", "junit.xml", "public-run.json")
SCHEMA = {"type": "json_schema", "json_schema": {"name": "a", "schema": {"type": "object"}}}
# It logs each request, and dies on the one that says so.
LOGGING = """
import os, sys
from support.mock_server import MockServer
def script(seen, wire):
    print("RuntimeError: cannot handle", seen.text, flush=True)
    return os._exit(1) if "fatal" in seen.text else False
with MockServer(script=script, port=int(sys.argv[1])):
    __import__("time").sleep(60)
"""


@pytest.fixture(autouse=True)
def in_ci(workdir, monkeypatch):
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", "step.md")
    monkeypatch.setattr("servegate._run.runner.watchdog._DYING_S", 2)


def servegate(*args):
    """Unlike that of `support.cli`, it leaves the step summary on."""
    return CliRunner().invoke(main, list(map(str, args)), catch_exceptions=False)


def leaks(result):
    texts = {name: (OUT / name).read_text() for name in PUBLISHED}
    texts |= {"output": result.output, "step": Path("step.md").read_text()}
    return {name for name, text in texts.items() if PRIVATE in text}


def repeating(seen, wire):
    status, _, rest = seen.text.partition(" ")
    return wire.reply(int(status), {"error": f"bad: {rest}"}) if status.isdigit() else False


@pytest.mark.parametrize(
    ("line", "status", "said"),
    [
        (chat(f"400 {PRIVATE}"), 0, "1 of 2 requests were refused with HTTP 400: line 2"),
        (chat(f"500 {PRIVATE}"), 1, "1 of 2 requests failed (http_500); the first is line 2"),
        (batch(chat("a"), name=PRIVATE, expect={"text": PRIVATE}), 1, "text is wrong: line 2"),
    ],
)
def test_an_error_or_an_expected_reply(line, status, said):
    file = write(Path("a.jsonl"), chat("a"), line)
    with MockServer(script=repeating) as server:
        command = ["run", "--url", server.url, "--recorded", file, "--no-probes"]
        result = servegate(*command)
        assert (result.exit_code, leaks(result)) == (status, set())
        assert said in result.output
        assert PRIVATE in (OUT / "report.html").read_text()
        assert leaks(servegate("report", OUT)) == set()
        shown = leaks(servegate(*command, "--show-recorded"))
    assert shown == {"summary.md", "junit.xml", "output", "step"}


def test_changed_replies_and_faults_on_either_side():
    lines = [chat("a"), chat("b", response_format=SCHEMA), chat("c", response_format=SCHEMA)]
    file = write(Path("a.jsonl"), *lines)
    old = {"a": {"text": f"{PRIVATE} is well"}, "b": {"text": PRIVATE}, "c": {"text": PRIVATE}}
    new = {"a": {"text": f"{PRIVATE} is ill"}, "b": {"text": PRIVATE}, "c": {"text": "{}"}}
    with Scripted(lambda p: old.get(p, {})) as base, Scripted(lambda p: new.get(p, {})) as head:
        urls = ["--url", base.url, "--url", head.url]
        result = servegate("diff", *urls, "--recorded", file, "--no-timing", "--checks", "capacity")
    assert (result.exit_code, leaks(result)) == (1, set())
    assert "In line 1, the text differs" in result.output
    assert f"{PRIVATE} is ill" in (OUT / "run.json").read_text()


def test_the_log_of_a_server_that_dies(workdir):
    (workdir / "server.py").write_text(LOGGING)
    write(Path("a.jsonl"), chat(PRIVATE), chat(f"fatal {PRIVATE}"), chat("a"))
    server = {
        "command": f"{sys.executable} server.py {{port}}",
        "env": {"PYTHONPATH": str(Path(__file__).parents[2])},
        "log": {"must_not": ["cannot handle zq"]},
    }
    write_plan(workdir, {"s": server}, [{"name": "mine", "recorded": "a.jsonl"}])
    result = servegate("run")
    assert (result.exit_code, leaks(result)) == (1, set())
    logged = {f.check for f in load_run(OUT).findings if PRIVATE in f"{f.message} {f.log}"}
    assert logged >= {"alive", "log"}


def test_other_findings_keep_their_words_and_other_runs_are_public(workdir):
    with MockServer() as server:
        flags = ["--url", server.url, "--no-probes"]
        servegate("run", *flags, "--recorded", write(Path("a.jsonl"), chat("a")))
        run = load_run(OUT)
        assert servegate("history", OUT / "public-run.json").exit_code != 2
        assert servegate("run", *flags, "--case", "text").exit_code == 0
    assert not (OUT / "public-run.json").exists()
    own, error = (
        Scope("server").finding("usage", Verdict.FAIL, "words", received="more", code=code)
        for code in ("too_many", "http_500")
    )
    run.findings[:] = [own, error]
    kept, cut = withheld(run).findings
    assert (kept, cut.received, cut.code, cut.message == "words") == (own, None, error.code, False)


@pytest.mark.parametrize(("file", "kept"), [("run.json", "all"), ("a/public-run.json", "public")])
def test_the_action_uploads_a_whole_folder_only_without_recorded_traffic(workdir, file, kept):
    steps = yaml.safe_load((Path(__file__).parents[3] / "action.yml").read_text())["runs"]["steps"]
    (workdir / "my results" / "a").mkdir(parents=True)
    (workdir / "my results" / file).touch()
    [script] = [step["run"] for step in steps if step.get("id") == "reports"]
    env = os.environ | {"OUT": "my results", "GITHUB_OUTPUT": "outputs"}
    subprocess.run(["bash", "-ec", script], env=env, check=True)
    assert Path("outputs").read_text() == f"keep={kept}\n"
    uploads = [step for step in steps if "upload-artifact" in step.get("uses", "")]
    [paths] = [step["with"]["path"] for step in uploads if f"'{kept}'" in step["if"]]
    names = tuple(path.rpartition("/")[2] for path in paths.splitlines())
    assert names == (PUBLISHED if kept == "public" else ("${{ inputs.out }}",))


def test_the_workflow_uploads_and_caches_no_recorded_text(workdir):
    assert servegate("init", "--kind", "gateway").exit_code == 0
    jobs = yaml.safe_load(Path(".github/workflows/servegate.yml").read_text())["jobs"]
    steps = [step for job in jobs.values() for step in job["steps"]]
    paths = [(step.get("if", ""), step.get("with", {}).get("path", "").split()) for step in steps]
    whole = [when for when, names in paths if str(OUT) in names]
    assert len(whole) == 2
    assert all("!hashFiles('servegate-results/**/public-run.json')" in when for when in whole)
    cached = [names for _, names in paths if "~/.cache/servegate/*" in names]
    assert cached
    assert all("!~/.cache/servegate/bases" in names for names in cached)
