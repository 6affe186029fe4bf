"""Aiming, and whose fault it is when it fails."""

from dataclasses import dataclass

import pytest

from servegate._checks.aiming import read_ruler, ruler
from servegate._checks.outcomes import Blocked, Unjudged
from servegate._checks.parrot import aim_ahead, longest_script, say, say_all, script_tokens
from servegate._checks.probe import Probe
from servegate._models.parrot.script import END, LAG
from servegate._records.exchange import Exchange
from servegate._records.request import Message, Tool
from support.inspecting import inspect
from support.mock_parrot import MockParrot
from support.mock_server import MockServer

SCRIPTS = ["", " a b", "so a <", "Zoë 😀\n", '<think>hm</think><tool_call>{"x": 1}</tool_call>']
OTHER_TOKENIZER = (" fox", " quick")
TURNS = "{% for m in messages %}{{ m.content }}{% endfor %}"


def tried(server, **settings):
    found = inspect(server.url, only=["parrot"], parrot=True, **settings)
    (finding,) = found.of("parrot")
    return finding, Probe(found.driver.site, "test")


@pytest.mark.parametrize("api", ["chat", "completion"])
@pytest.mark.parametrize(
    "build",
    [
        {},
        {"usage": False},
        {"splits": OTHER_TOKENIZER},
        {"splits": OTHER_TOKENIZER, "tokenize": True},
    ],
    ids=["counted here", "no usage", "counted by usage", "counted by the route"],
)
def test_every_script_is_said_exactly(build, api):
    with MockParrot(**build) as mock:
        finding, server = tried(mock)
        assert finding.verdict == "pass"
        scripts = [*SCRIPTS, "the quick fox"]
        requests = say_all(server, scripts, api=api, before=[Message("system", ("Hi.",))])
        replies = server.ask_together(requests)
        assert [(r.text, r.finish_reason) for r in replies] == [(s, "stop") for s in scripts]
        assert "<" not in "".join(requests[4].messages[-1].parts)
        assert script_tokens(server, "the quick fox") == len(mock.encode("the quick fox"))


def test_aiming_with_our_own_tokenizer_costs_one_request_for_each_shape():
    with MockParrot(template=TURNS + "{% if tools %} with a longer tail{% endif %}") as mock:
        server, tools = tried(mock)[1], (Tool("f"),)
        sent = len(mock.everything)
        say_all(server, SCRIPTS)
        assert len(mock.everything) == sent
        requests = say_all(server, SCRIPTS, tools=tools) + say_all(server, SCRIPTS, tools=tools)
        assert len(mock.everything) == sent + 1
        assert [reply.text for reply in server.ask_together(requests)] == SCRIPTS * 2


def test_the_tails_of_several_apis_are_measured_ahead_and_once():
    with MockParrot() as mock:
        server, fields = tried(mock)[1], {"chat_template_kwargs": {"some": "switch"}}
        aim_ahead(server, "", ["chat", "completion"], **fields)
        sent = len(mock.everything)
        requests = [say(server, "a fox", api=api, **fields) for api in ("chat", "completion")]
        assert len(mock.everything) == sent
        assert [reply.text for reply in server.ask_together(requests)] == ["a fox"] * 2


@dataclass(kw_only=True)
class Choking(MockParrot):
    """From a short prompt a parrot copies any token, and an engine may refuse half a character."""

    def _say(self, seen, wire):
        if not seen.text.isascii() and len(self.encode(seen.text)) < LAG - 40:
            return wire.reply(500, {"error": {"message": "Failed to parse input: \ufffd"}})
        return super()._say(seen, wire)


def test_counting_a_text_does_not_make_the_parrot_say_a_part_of_it():
    with Choking(splits=OTHER_TOKENIZER) as mock:
        finding, server = tried(mock)
        assert finding.verdict == "pass"
        assert script_tokens(server, "日本語") == len(mock.encode("日本語"))


def test_the_longest_script_fits_and_a_longer_one_is_no_verdict():
    with MockParrot() as mock:
        server = tried(mock)[1]
        script = " a" * longest_script(server)
        reply = server.ask(say(server, script))
        assert (reply.text, reply.finish_reason) == (script, "stop")
        with pytest.raises(Unjudged, match="is longer than"):
            say(server, script + " a")


def test_the_ruler_gives_every_place():
    letters = ruler().messages[0].parts[0].removeprefix(END).split()
    assert len(letters) == LAG
    for place in range(LAG - 4):
        text = "<think>" + " ".join(letters[place : place + 5])
        assert read_ruler(Exchange(phase="probe", ok=True, text=text)) == place


def test_a_server_that_is_no_parrot_gets_one_error_and_blocks_the_rest():
    with MockServer() as mock:
        finding, server = tried(mock)
        assert finding.verdict == "error"
        assert "is declared a parrot, and is not one" in finding.message
        with pytest.raises(Blocked):
            say(server, "anything")


@pytest.mark.parametrize(
    "template", [TURNS + " a" * LAG, TURNS.replace("m.content", "m.content.replace(' ', '_')")]
)
@pytest.mark.parametrize("ours", [False, True])
def test_a_template_that_cannot_be_aimed_is_no_verdict(template, ours, tmp_path):
    with MockParrot(template=template) as mock:
        finding, _ = tried(mock, ours=ours, chat_template=tmp_path if ours else None)
    assert finding.verdict == "error"
    assert "Its chat template must keep" in finding.message


@pytest.mark.parametrize(
    ("bug", "code", "elsewhere"),
    [
        ({"slips_at": 0}, "not_repeated", "fail"),
        ({"slips_at": 9}, "script", "fail"),
        ({"lag": LAG - 1}, "position", "pass"),
        ({"splits": OTHER_TOKENIZER}, "tokenizer", "pass"),
        ({"splits": (END,)}, "spare_tokens", "error"),
        ({"template": TURNS}, "template", "pass"),
    ],
)
def test_a_fault_under_a_parrot_of_ours_fails(bug, code, elsewhere):
    with MockParrot(**bug) as mock:
        finding, _ = tried(mock, ours=True)
        assert (finding.verdict, finding.code) == ("fail", f"parrot.{code}")
        # Elsewhere the tokenizer and the template may be any.
        assert tried(mock)[0].verdict == elsewhere


def test_a_healthy_parrot_of_ours_passes():
    with MockParrot() as mock:
        assert tried(mock, ours=True)[0].verdict == "pass"
