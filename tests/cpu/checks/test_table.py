import re
import sys
from pathlib import Path

import pytest

from servegate._checks.table import check_names, definitions
from servegate._records.errors import UsageError
from support.api_server import ApiServer
from support.cli import findings, servegate
from support.inspecting import CASES, inspect

PLUGIN = """
from servegate import Verdict
from servegate.extend import Check

def judge(evidence):
    polite = all("please" in exchange.text for exchange in evidence.cases["text"])
    yield evidence.scope.finding("polite", Verdict.PASS if polite else Verdict.FAIL, "manners")

POLITE = Check("answers say please", judge)
MUTE = Check("says nothing", lambda evidence: [])
BROKEN = Check("crashes", lambda evidence: 1 / 0)
"""


@pytest.fixture
def install(tmp_path, monkeypatch):
    def install(line, source=PLUGIN):
        (tmp_path / "manners.py").write_text(source)
        info = tmp_path / "manners-1.dist-info"
        info.mkdir()
        (info / "METADATA").write_text("Name: manners\nVersion: 1\n")
        (info / "entry_points.txt").write_text(f"[servegate.checks]\n{line}\n")
        monkeypatch.syspath_prepend(tmp_path)
        definitions.cache_clear()

    yield install
    definitions.cache_clear()
    sys.modules.pop("manners", None)


@pytest.mark.parametrize(
    ("name", "answer", "verdict"),
    [
        ("POLITE", "yes please", "pass"),
        ("POLITE", "no", "fail"),
        ("MUTE", "no", "error"),
        ("BROKEN", "no", "error"),
    ],
)
def test_another_package_adds_a_check(mock, install, name, answer, verdict):
    install(f"polite = manners:{name}")
    mock.answer = answer
    assert "polite" in check_names()
    assert inspect(mock.url, send=[CASES["text"]], only=["polite"]).verdict("polite") == verdict


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("a = manners:judge", "'a' .* not a Check"),
        ("a = absent:X", "absent:X"),
        ("usage = manners:POLITE", "'usage' .* built-in"),
    ],
)
def test_a_bad_entry_point_is_named(install, line, words):
    install(line)
    with pytest.raises(UsageError, match=words):
        check_names()


def documented(page, word="check("):
    text = (Path(__file__).parents[3] / "docs" / page).read_text()
    return next(block for block in re.findall(r"```python\n(.*?)```", text, re.S) if word in block)


@pytest.mark.parametrize(
    ("way", "verdict"), [("obeys", "pass"), ("ignores", "fail"), ("refuses", "n/a")]
)
def test_the_manuals_check_runs_from_another_package(mock, install, workdir, way, verdict):
    source = documented("architecture.md")
    assert len(source.splitlines()) < 25
    install("stops_at_a_word = manners:stops_at_a_word", source)
    text = "one two three four"
    mock.answer = lambda seen: (
        text.partition(seen.json.get("stop", ["!"])[0])[0] if way == "obeys" else text
    )
    mock.script = lambda seen, wire: (
        way == "refuses" and "stop" in seen.json and wire.reply(400, "no")
    )
    run = ["run", "--url", mock.url, "--case", "text", "--checks", "stops_at_a_word"]
    assert servegate(*run).exit_code == (1 if verdict == "fail" else 0)
    (found,) = findings("servegate-results", check="stops_at_a_word")
    assert found["verdict"] == verdict
    assert "stops_at_a_word" in servegate("checks").stdout
    if verdict == "fail":
        assert (found["code"], found["expected"]) == ("stops_at_a_word.unary_text", '"one two"')
        assert found["reproduce"].endswith("--case text --checks stops_at_a_word")
        mock.answer = "another wrong answer"
        assert servegate("replay", "servegate-results", found["request_id"]).exit_code == 1


@pytest.mark.parametrize(("answer", "verdict"), [("hello", "pass"), ("hello <|im_end|>", "fail")])
def test_the_manuals_check_of_every_reply_runs(mock, install, answer, verdict):
    install(
        "no_turn_marker = manners:no_turn_marker", documented("writing-checks.md", "@reply_check")
    )
    mock.answer = answer
    found = inspect(mock.url, "text", only=["usage", "no_turn_marker"])
    assert found.verdict("no_turn_marker") == verdict


@pytest.mark.parametrize(("bugs", "verdict"), [((), "pass"), ({"overrun"}, "fail")])
def test_the_manuals_scenarios_run(install, bugs, verdict):
    install("one_token = manners:one_token", documented("writing-checks.md", "@on_each_api"))
    with ApiServer(bugs) as server:
        found = inspect(server.url, "text", only=["one_token"])
    assert {f.verdict for f in found.findings if f.part == "chat"} == {verdict}
    assert {f.part for f in found.findings} == {"chat", "messages"}
    assert {(e.check, e.fixture) for e in found.exchanges.values()} == {(None, "tiny_budgets")}


@pytest.mark.parametrize(
    ("body", "words"), [("1 / 0", "ZeroDivisionError"), ("None", "no finding"), ("True", "bool")]
)
def test_a_checks_own_fault_is_an_error(mock, install, body, words):
    source = "from servegate.extend import check\n@check(group='mine')\n"
    source += f"def own(server):\n    'It.'\n    return {body}"
    install("own = manners:own", source)
    (found,) = inspect(mock.url, "text", only=["mine"]).findings
    assert (found.verdict, words in found.message) == ("error", True)


@pytest.mark.parametrize(
    ("more", "words"),
    [
        (["--checks", "basik"], "did you mean 'basic'"),
        (["--checks", "perception"], "would run on no server"),
        (["--checks", "usage", "--no-probes"], "would be ignored"),
        (["--checks", ""], "is empty"),
    ],
)
def test_a_choice_of_checks_that_could_have_no_effect_is_refused(workdir, more, words):
    result = servegate("run", "--url", "http://127.0.0.1:9", *more)
    assert (result.exit_code, words in result.stderr) == (2, True)


@pytest.mark.parametrize(
    ("plan", "more", "everything"),
    [
        (None, [], True),
        (None, ["--case", "text"], False),
        (None, ["--checks", "basic"], False),
        ("", [], False),
        ("checks: all", ["--case", "text"], True),
        ("checks: basic, api", [], True),
        ("checks: all", ["--checks", "basic"], False),
    ],
)
def test_what_runs_by_default(workdir, plan, more, everything):
    if plan is not None:
        (workdir / "servegate.yaml").write_text(f"servers: {{llm: {{}}}}\n{plan}")
    listed = servegate("run", "--url", "http://127.0.0.1:9", "--check-only", *more).stdout
    assert ("usage" in listed, "easy_questions" in listed) == (True, everything)


def test_a_check_sends_the_same_requests_alone_as_among_the_others(mock):
    inspect(mock.url, "text", only=["batch"])
    alone = {seen.body for seen in mock.requests}
    mock.requests.clear()
    inspect(mock.url, "text", "image")
    assert alone <= {seen.body for seen in mock.requests}


def test_a_waived_check_is_listed_and_sends_nothing(mock):
    found = inspect(mock.url, "image", waive={"odd_media": "no EXIF support"})
    assert [(f.verdict, f.message) for f in found.of("odd_media")] == [
        ("n/a", "waived: no EXIF support")
    ]
    assert not any(b"image/jpeg" in seen.body for seen in mock.requests)
    assert not found.failed


def test_the_manual_lists_every_check():
    manual = (Path(__file__).parents[3] / "docs/check-list.md").read_text()
    assert manual == servegate("checks", "--markdown").stdout, "run: scripts/generate"
    assert [name for name in check_names() if f"`{name}`" not in manual] == []
