"""`servegate explore` against mocks, each with one bug."""

import dataclasses
import json
import shlex
import signal
import subprocess
import sys

import pytest

from servegate._checks import idleness
from servegate._engines import defects
from servegate._engines.profile import Defect
from servegate._engines.table import ENGINES
from servegate._run.explore import failure, known, rig
from servegate._run.explore.features import FEATURES
from support import mixing_server
from support.cli import findings, read_run, servegate
from support.mixing_server import IGNORED, MixingServer
from support.mock_parrot import MockParrot
from support.plans import write_plan

OUT = "servegate-results"
# What the mock of the parrot can do.
MOCKED = "completion accents turns long_prompt shared_prefix same_prompt short_answer late"


@pytest.fixture(autouse=True)
def _quick(monkeypatch, workdir):
    monkeypatch.setattr(idleness, "_PATIENCE_S", (0.1, 0.1))
    monkeypatch.setattr(failure, "_CHEAP_REPEATS", 2)
    monkeypatch.setattr(rig, "_CHEAP_START_S", 600)
    # The mocks pass for vLLM, and have none of its defects.
    monkeypatch.setattr(defects, "_listed", lambda engine: ())


def command(bug):
    return f"{shlex.join([sys.executable, '-S', mixing_server.__file__])} {{port}} {bug}"


def explore(*args, seconds=120, only=None):
    """With `only` a few features, a search is soon over."""
    without = ",".join(set(FEATURES) - set(only.split())) if only else IGNORED
    return servegate("explore", *args, "--seconds", seconds, "--seed", 1, "--without", without)


def reproduction(workdir, folder=""):
    path = workdir / OUT / folder / "reproduction.jsonl"
    return [json.loads(line) for line in path.read_text().splitlines()]


def script(workdir, url):
    argv = [sys.executable, "-S", workdir / OUT / "reproduce.py", url]
    return subprocess.run(argv, capture_output=True, text=True, check=False)


def test_a_crash_of_two_requests_is_shrunk_to_them_and_replays(workdir):
    result = explore("--command", command("mixed_batch"))

    assert result.exit_code == 1, result.output
    (found,) = findings(OUT, "fail")
    assert found["code"] == "explore.died.schema.together"
    assert "the mask has too few rows" in found["message"]
    assert "failed 2 of 2 times, also on a newly started server" in found["message"]
    bodies = [line["body"] for line in reproduction(workdir)]
    plain = {"model", "messages", "max_tokens", "temperature", "stream"}
    assert sorted(sorted(body.keys() - plain) for body in bodies) == [[], ["response_format"]]
    report = (workdir / OUT / "bug-report.md").read_text()
    assert all(words in report for words in ("mixing_server.py", "2 of 2", "too few rows"))
    # Each start has a log, and run.json lists them all.
    assert len(read_run(OUT)["servers"][0]["logs"]) == len([*(workdir / OUT / "logs").iterdir()])

    again = servegate(*shlex.split(found["reproduce"])[1:], "--out", "again")
    assert again.exit_code == 1, again.output
    assert findings("again", "fail", "alive")
    with MixingServer() as mended:
        lines = workdir / OUT / "reproduction.jsonl"
        passed = servegate("run", "--url", mended.url, "--recorded", lines, "--out", "mended")
        assert passed.exit_code == 0, passed.output
        assert script(workdir, mended.url).returncode == 0


def test_a_fault_of_one_request_is_reported_once_and_hides_no_worse_one(workdir):
    def faulty(seen, wire):
        seeded.extend([seen] * ("seed" in seen.json))
        late = len(seeded) > 8 and mock.running > 1
        return ("seed" in seen.json or late) and wire.reply(502 if late else 500, "no")

    seeded = []
    with MixingServer() as mock:
        mock.script = faulty
        assert explore("--url", mock.url, "--allow-harm", only="seed turns").exit_code == 1
    codes = [found["code"] for found in findings(OUT, "fail")]
    assert codes == ["explore.http_502.together", "explore.http_500.seed"]
    assert (len(reproduction(workdir)), len(reproduction(workdir, "failure-2"))) == (2, 1)


def test_a_fault_of_three_requests_keeps_three(workdir):
    with MixingServer(bug="three_at_once", ttft=0.05) as mock:
        assert explore("--url", mock.url, "--allow-harm", only="seed turns").exit_code == 1
        shown = script(workdir, mock.url)
    assert [found["code"] for found in findings(OUT, "fail")] == ["explore.http_500.together"]
    assert len(reproduction(workdir)) == 3
    assert (shown.returncode, shown.stdout.count("HTTP 500")) == (1, 1)


def test_a_fault_that_an_earlier_request_prepares_keeps_that_one(workdir):
    assert explore("--command", command("after_seed"), only="seed logprobs late").exit_code == 1
    first, second = (line["body"] for line in reproduction(workdir))
    assert {"seed", "logprobs"} <= first.keys() | second.keys()


def test_a_leak_is_found_and_replays(workdir):
    assert explore("--command", command("leak"), only="seed penalties stream").exit_code == 1
    (found,) = findings(OUT, "fail")
    assert found["code"] == "explore.blocks_leaked.penalties.seed"
    assert len(reproduction(workdir)) == 1
    assert servegate("run", f"{OUT}/reproduction.yaml", "--out", "again").exit_code == 1
    assert [found["code"] for found in findings("again", "fail")] == ["idle.blocks_leaked"]


def test_with_no_time_to_shrink_a_hang_is_kept_as_it_was_found(workdir):
    with MixingServer(bug="stuck") as mock:
        flags = ("--allow-harm", "--timeout", 2, "--shrink-seconds", 0)
        assert explore("--url", mock.url, *flags, only="completion logprobs").exit_code == 1
    (found,) = findings(OUT, "fail")
    assert found["code"].startswith("explore.timeout.completion")
    assert "not fully shrunk" in found["message"]
    assert "no chance to send that again" in found["message"]
    assert len(reproduction(workdir)) > 1


def test_a_clean_server_passes_with_the_same_traffic_for_a_seed(workdir):
    (workdir / OUT).mkdir()
    (workdir / OUT / "reproduction.jsonl").write_text("mine")
    sent = []
    for _ in range(2):
        with MixingServer(metrics=True) as mock:
            result = explore("--url", mock.url, "--allow-harm", seconds=0.3)
        assert result.exit_code == 0, result.output
        sent.append({seen.body for seen in mock.requests})
    fewer, more = sorted(sent, key=len)
    assert len(fewer) > 4
    assert fewer <= more
    assert {found["part"] for found in findings(OUT, "pass", "explore")} == {None, "idle"}
    assert not (workdir / OUT / "reproduction.jsonl").exists()
    assert (workdir / OUT / "earlier-1" / "reproduction.jsonl").read_text() == "mine"


def test_media_is_mixed_in_where_the_server_takes_it(workdir):
    with MixingServer() as mock:
        mock.script = lambda seen, wire: bool(seen.media) and wire.reply(500, "no")
        flags = ("--url", mock.url, "--allow-harm", "--modalities", "text,image")
        assert explore(*flags, only="image video audio", seconds=2).exit_code == 1
    assert {part["type"] for seen in mock.requests for part in seen.media} == {"image_url"}
    assert [found["code"] for found in findings(OUT, "fail")] == ["explore.http_500.image"]


def test_a_refusal_is_a_fault_only_if_the_request_is_taken_alone(workdir):
    def picky(seen, wire):
        return mock.running > 3 and wire.reply(400, {"error": "bad request"})

    with MixingServer(ttft=0.05) as mock:
        mock.script = picky
        assert explore("--url", mock.url, "--allow-harm", only="responses seed").exit_code == 1
    assert [found["code"] for found in findings(OUT, "fail")] == ["explore.http_400.together"]
    assert [found["part"] for found in findings(OUT, "n/a", "explore")] == ["responses"]


def with_defect(monkeypatch, code, **more):
    listed = (Defect(code=code, releases="", summary="it is so", **more),)
    monkeypatch.setitem(ENGINES, "vllm", dataclasses.replace(ENGINES["vllm"], defects=listed))


@pytest.mark.parametrize(("code", "verdict"), [("together", "known"), ("seed.together", "fail")])
def test_a_known_defect_is_counted_if_it_has_the_same_features(monkeypatch, code, verdict):
    with_defect(monkeypatch, f"explore.http_500.{code}")
    with MixingServer(bug="three_at_once", ttft=0.05, metrics=True) as mock:
        result = explore("--url", mock.url, "--allow-harm", seconds=3, only="turns")
    assert result.exit_code == (verdict == "fail"), result.output
    assert [found["code"] for found in findings(OUT, verdict)] == ["explore.http_500.together"]


@pytest.mark.parametrize(("log", "verdict"), [("too few rows", "known"), ("other", "fail")])
def test_after_a_known_crash_an_engine_is_started_again(workdir, monkeypatch, log, verdict):
    with_defect(monkeypatch, "explore.died.schema.together", log=log)
    monkeypatch.setattr(known, "_launched", lambda live: True)
    flags = ("--command", command("mixed_batch"), "--shrink-seconds", 0)
    result = explore(*flags, seconds=3, only="schema")
    assert result.exit_code == (verdict == "fail"), result.output
    assert [found["code"] for found in findings(OUT, verdict)] == ["explore.died.schema.together"]
    assert len(read_run(OUT)["servers"][0]["logs"]) == 1 + (verdict == "known")


def test_a_known_crash_is_not_provoked_where_no_engine_can_be_started_again(monkeypatch):
    with_defect(monkeypatch, "explore.died.schema.together")
    result = explore("--command", command("mixed_batch"), seconds=1, only="schema")
    assert result.exit_code == 0, result.output
    assert "schema is left out, since it is so" in result.output
    assert not findings(OUT, "known")


@pytest.mark.parametrize(("needs", "exit_code"), [("schema", 0), ("schema.speculation", 1)])
def test_what_spoils_every_reply_is_never_sent_under_its_setting(monkeypatch, needs, exit_code):
    with_defect(monkeypatch, f"explore.spoils_on_cpu.{needs}")
    monkeypatch.setattr(known, "_launched", lambda live: True)
    flags = ("--command", command("mixed_batch"), "--shrink-seconds", 0)
    result = explore(*flags, seconds=120 if exit_code else 1, only="schema")
    assert result.exit_code == exit_code, result.output
    assert ("schema is left out, since it is so" in result.output) == (exit_code == 0)


def test_the_parrot_shows_an_answer_that_is_wrong_only_beside_another(workdir):
    def beside_another(seen, wire):
        wire.sleep(0.05)
        mock.slips_at = 20 if mock.running > 1 else 384
        return mock._say(seen, wire)

    with MockParrot() as mock:
        flags = ("--url", mock.url, "--parrot", "--allow-harm")
        assert explore(*flags, only=MOCKED, seconds=0.5).exit_code == 0
        mock.script = beside_another
        assert explore(*flags, only=MOCKED).exit_code == 1
        (found,) = findings(OUT, "fail")
        assert found["code"] == "explore.text.together"
        assert " no no" in found["received"]
        assert all(line["servegate"]["expect"]["text"] for line in reproduction(workdir))
        assert "text: expected" in script(workdir, mock.url).stdout
        assert servegate("run", f"{OUT}/reproduction.yaml", "--out", "again").exit_code == 1
        mock.script, mock.slips_at = mock._say, 384
        assert script(workdir, mock.url).returncode == 0
        assert servegate("run", f"{OUT}/reproduction.yaml", "--out", "again").exit_code == 0


def test_each_server_of_a_plan_is_explored_and_a_url_is_left_alone(workdir):
    with MixingServer() as mock:
        servers = {name: {"command": command("three_at_once")} for name in ("one", "two")}
        plan = write_plan(workdir, servers | {"live": {"url": mock.url}})
        result = explore(plan, "--shrink-seconds", 0, only="seed")
    assert [found["server"] for found in findings(OUT, "fail")] == ["one", "two"]
    assert reproduction(workdir)
    assert reproduction(workdir, "failure-2")
    assert "live is left out" in result.output
    assert not mock.everything


def test_ctrl_c_keeps_what_was_found(workdir):
    flags = ["--command", command("mixed_batch"), "--seed", "1", "--without", IGNORED]
    argv = [sys.executable, "-m", "servegate", "explore", *flags]
    with subprocess.Popen(argv, stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stderr if "shrinking" in line)
        process.send_signal(signal.SIGINT)
        process.communicate()
    assert process.returncode == 130
    assert findings(OUT, "fail")[0]["code"].startswith("explore.died.")
    assert reproduction(workdir)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ([], "add --allow-harm"),
        (["--allow-harm", "--without", "shema"], "did you mean 'schema'"),
        (["--allow-harm", "--seconds", "0"], "not a positive number"),
        (["--allow-harm", "--modalities", "transcription"], "takes no text"),
    ],
)
def test_bad_usage_sends_nothing(flags, words):
    with MixingServer() as mock:
        result = servegate("explore", "--url", mock.url, *flags)
    assert result.exit_code == 2
    assert words in result.output
    assert not mock.everything
