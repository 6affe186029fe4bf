"""Each engine's parsers for a family, and a family from another package."""

import json

import pytest

from servegate._models.family import ParserNames, families
from servegate._models.family_template import template_of
from servegate._models.turns import learn
from servegate._plan.servers import Parrot
from support.added_family import SOURCE, installed
from support.calling_server import CallingServer
from support.cli import servegate
from support.inspecting import inspect


@pytest.mark.parametrize(
    ("family", "engine", "tool", "reasoning"),
    [
        ("hermes", "vllm", "hermes", "qwen3"),
        ("qwen_xml", "vllm", "qwen3_xml", "qwen3"),
        ("qwen_xml", "sglang", "qwen3_coder", "qwen3"),
        ("glm", "sglang", "glm47", "qwen3"),
        ("glm", "llama.cpp", None, None),
    ],
)
def test_a_template_gets_the_parsers_of_its_family(family, engine, tool, reasoning):
    style = learn(template_of(families()[family]), family)
    assert style.parsers(engine) == ParserNames(tool=tool, reasoning=reasoning)


def test_calls_and_reasoning_get_their_parsers_apart():
    template = template_of(families()["hermes"])
    other_calls = learn(template.replace("tool_call>", "invoke>"))
    assert other_calls.parsers("vllm") == ParserNames(reasoning="qwen3")
    assert learn(template.replace("think>", "muse>")).parsers("vllm") == ParserNames(tool="hermes")


def judged(bend=None):
    with CallingServer(bend, family="invoke") as server:
        return inspect(server.url, "text", only=["tools"], parrot=Parrot(calls="invoke"))


def test_the_tools_checks_run_on_an_added_family(tmp_path):
    with installed(tmp_path):
        found = {f.check: f for f in judged().findings if f.part == "chat"}
    assert {f.verdict for f in found.values()} == {"pass"}
    assert found.keys() >= {"call_parsing", "cut_calls", "reasoning_split", "tool_choice"}
    assert "its chat template (invoke)" in found["call_parsing"].message


def test_a_fault_in_its_parser_fails_under_its_name(tmp_path):
    def drop_last_call(turn, script, body):
        if script.count("</invoke>") == 3:
            turn.calls.pop()

    with installed(tmp_path):
        codes = {f.code for f in judged(drop_last_call).findings if f.verdict == "fail"}
    ways = ("unary", "streamed")
    assert codes == {f"call_parsing.chat.invoke.several.{way}.call_lost" for way in ways}


def test_its_parrot_has_its_template_markers_and_parser(tmp_path):
    with installed(tmp_path):
        result = servegate("parrot", tmp_path / "parrot", "--calls", "invoke")
    assert "--tool-call-parser invoke_json --reasoning-parser qwen3" in result.output
    assert "<invoke>" in (tmp_path / "parrot" / "chat_template.jinja").read_text()
    added = json.loads((tmp_path / "parrot" / "tokenizer.json").read_text())["added_tokens"]
    assert {"<invoke>", "~(invoke)~"} <= {token["content"] for token in added}


def test_a_family_with_a_whole_template_may_write_calls_as_another_does(tmp_path):
    template = template_of(families()["hermes"])
    source = (
        "from servegate.extend import Family, ParserNames\n"
        "FAMILY = Family(markers=('<tool_call>',),"
        f" template={template!r},"
        " parsers={'vllm': ParserNames(tool='twin')})"
    )
    with installed(tmp_path, source, "twin"):
        named = learn(template_of(families()["twin"]), "twin")
        assert (named.name, named.borrowed, named.parsers("vllm").tool) == ("twin", False, "twin")
        assert learn(template).name == "hermes"


@pytest.mark.parametrize(
    ("source", "name", "why"),
    [
        ("FAMILY = {}", "invoke", "it is not a servegate.extend.Family"),
        ("import absent_module", "invoke", "failed to load"),
        (SOURCE, "own", "cannot be 'own'"),
        (SOURCE, "in.voke", "its name takes letters"),
        (SOURCE.replace('"</think>"', "3"), "invoke", "$.markers[1]"),
        (SOURCE.replace('"hermes"', '"herms"'), "invoke", "did you mean 'hermes'"),
        (SOURCE.replace('like="hermes"', "opens_reasoning=True"), "invoke", "need `reasoning`"),
        (SOURCE.replace('like="hermes"', 'reasoning=("<a>",)'), "invoke", "what comes after"),
        (SOURCE.replace("{{ name }}", "x"), "invoke", "renders no calls"),
        (SOURCE.replace("{{ json }}", "{{ json | }}"), "invoke", "TemplateSyntaxError"),
    ],
    ids=range(10),
)
def test_a_broken_family_is_refused_with_the_cause(tmp_path, source, name, why):
    with installed(tmp_path, source, name):
        result = servegate("parrot", tmp_path / "parrot", "--calls", name)
    assert result.exit_code == 2
    assert why in " ".join(result.output.split())
