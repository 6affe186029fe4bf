"""Giving the parrot a script, and whose fault it is when it fails."""

from dataclasses import dataclass

import pytest

from servegate._checks.outcomes import Blocked, Unjudged
from servegate._checks.parrot import parrot_of
from servegate._checks.parrot_prompts import read_ruler, ruler
from servegate._checks.probe import Probe
from servegate._checks.recorded import miss_of
from servegate._models.parrot.script import DIE, END, LAG
from servegate._models.turns import Call, Turn
from servegate._records.exchange import Exchange
from servegate._records.request import Message, Tool
from support.calling_server import CallingServer
from support.inspecting import inspect
from support.mock_parrot import MockParrot
from support.mock_server import MockServer

SCRIPTS = ["", " a b", "so a <", "Zoë 😀\n", '<think>hm</think><tool_call>{"x": 1}</tool_call>']
OTHER_TOKENIZER = (" fox", " quick")
TURNS = "{% for m in messages %}{{ m.content }}{% endfor %}"


def tried(server, **settings):
    found = inspect(server.url, only=["parrot"], parrot=True, **settings)
    (finding,) = found.of("parrot")
    return finding, Probe(found.driver.state, "test")


def requests_for(server, scripts, *api, **fields):
    return [said.request for said in parrot_of(server).say_all(scripts, *api, **fields)]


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
        requests = requests_for(server, scripts, api, before=[Message("system", ("Hi.",))])
        replies = server.ask_together(requests)
        assert [(r.text, r.finish_reason) for r in replies] == [(s, "stop") for s in scripts]
        assert "<" not in "".join(requests[4].messages[-1].parts)
        assert parrot_of(server).count("the quick fox") == len(mock.encode("the quick fox"))


def test_a_script_with_our_own_tokenizer_costs_one_request_for_each_shape():
    with MockParrot(template=TURNS + "{% if tools %} with a longer tail{% endif %}") as mock:
        server, tools = tried(mock)[1], (Tool("f"),)
        sent = len(mock.everything)
        requests_for(server, SCRIPTS)
        assert len(mock.everything) == sent
        requests = requests_for(server, SCRIPTS, tools=tools) + requests_for(
            server, SCRIPTS, tools=tools
        )
        assert len(mock.everything) == sent + 1
        assert [reply.text for reply in server.ask_together(requests)] == SCRIPTS * 2


def test_the_tails_of_several_apis_are_measured_ahead_and_once():
    with MockParrot() as mock:
        server, fields = tried(mock)[1], {"chat_template_kwargs": {"some": "switch"}}
        parrot_of(server).prepare("", ["chat", "completion"], **fields)
        sent = len(mock.everything)
        requests = [
            parrot_of(server).say("a fox", api, **fields).request for api in ("chat", "completion")
        ]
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
        assert parrot_of(server).count("日本語") == len(mock.encode("日本語"))


def test_the_longest_script_fits_and_a_longer_one_is_no_verdict():
    with MockParrot() as mock:
        server = tried(mock)[1]
        script = " a" * parrot_of(server).longest_script
        reply = server.ask(parrot_of(server).say(script).request)
        assert (reply.text, reply.finish_reason) == (script, "stop")
        with pytest.raises(Unjudged, match="is longer than"):
            parrot_of(server).say(script + " a")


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
            parrot_of(server).say("anything")


@pytest.mark.parametrize(
    "template", [TURNS + " a" * LAG, TURNS.replace("m.content", "m.content.replace(' ', '_')")]
)
@pytest.mark.parametrize("ours", [False, True])
def test_a_template_that_takes_no_script_is_no_verdict(template, ours, tmp_path):
    (file := tmp_path / "template.jinja").write_text(template)
    with MockParrot(template=template) as mock:
        finding, _ = tried(mock, ours=ours, chat_template=file if ours else None)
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


@pytest.mark.parametrize(
    ("turn", "finish_reason"),
    [
        ("A fox.", "stop"),
        (Turn("A fox.", reasoning="Which one?"), "stop"),
        (Turn("Wait.", [Call("note", {"text": "a fox"}), Call("go", {})], "Hm."), "tool_calls"),
    ],
)
def test_a_turn_comes_with_its_right_reply(turn, finish_reason):
    with CallingServer() as mock:
        server = tried(mock)[1]
        said, other = parrot_of(server).say_all([turn, "A dog."], "chat")
        reply = server.ask(said.request)
    assert said.right.finish_reason == finish_reason
    assert miss_of(said.right, reply) is None
    assert miss_of(other.right, reply)


@pytest.mark.parametrize("turn", [f"A{DIE} fox{END} or not", Turn("Yes.", [Call("go", {})])])
def test_the_right_completion_has_greedy_dice_and_unparsed_calls(turn):
    with MockParrot() as mock:
        server = tried(mock)[1]
        said = parrot_of(server).say(turn, "completion")
        assert server.ask(said.request).text == said.right.text
    assert said.right.tool_calls == []
