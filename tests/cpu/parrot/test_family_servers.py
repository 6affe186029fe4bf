"""The servers that `families` stands for, and families in files."""

import json
import re

import pytest

from servegate._models.family import families, family_named, parsers_named
from servegate._models.family_template import template_of
from servegate._models.parrot.build import tokenizer_of
from servegate._models.turns import Call, learn
from servegate._plan.servers import Parrot, Server
from servegate._records.errors import UsageError
from servegate._run.resolve.matrix import matrix
from servegate._run.resolve.options import Options
from servegate._run.resolve.plans import resolve_plan
from servegate._servers.launch.parrot import parrot_config
from support.cli import servegate

ACME = """
like = "hermes"
markers = ["<think>", "</think>", "<acme>", "</acme>"]
call = '<acme>{{ name }} {{ json }}</acme>'  # é
parsers.vllm = { tool = "acme" }
"""


def slots(path=None, **options):
    options = Options(**options)
    return {one.scope.server: one for one in matrix(resolve_plan(path, options).plan, options)}


def parsers_of(slot):
    config = parrot_config(slot.spec)
    return config.value("--tool-call-parser"), config.value("--reasoning-parser")


@pytest.mark.parametrize("name", families())
def test_each_family_writes_its_own_keys_and_has_a_token_for_each_marker(name):
    family = families()[name]
    style = learn(template_of(family), name, switchable=True)
    written = style.write(calls=[Call("first", {"key": "value"})])
    assert re.search("first.*key.*value", written, re.DOTALL)
    assert family.calls[0] in written
    assert family.end not in written
    assert "Hello" in style.write("Hello")
    if family.reasoning:
        opening = "" if family.opens_reasoning else family.reasoning[0]
        thought = f"{opening}Why{family.reasoning[1]}{family.text[0]}Hello"
        assert style.write("Hello", reasoning="Why").startswith(thought)
    tokenizer = tokenizer_of(Server(parrot=Parrot(calls=name)))
    assert {*family.markers, family.end} <= tokenizer.ids.keys()


@pytest.mark.parametrize(("engine", "tool", "reasoning"), [("vllm", 62, 44), ("sglang", 41, 26)])
def test_all_runs_each_parser_that_a_family_names(engine, tool, reasoning):
    every = slots(engine=engine, families=("all",))
    running = [
        set(filter(None, names)) for names in zip(*map(parsers_of, every.values()), strict=True)
    ]
    assert running == [*parsers_named(families().values(), engine).values()]
    assert len(running[0]) >= tool
    assert len(running[1]) >= reasoning
    first, *others = every.values()
    assert first.subject.tries_other_parsers
    assert not any(slot.subject.tries_other_parsers for slot in others)
    assert {check.group for slot in others for check in slot.checks} == {"basic", "tools"}


def test_a_tool_parser_runs_with_its_reasoning_parser_and_without():
    found = slots(engine="vllm", families=("kimi_k2", "minimax_m2", "qwen3_xml"))
    assert {name: parsers_of(slot) for name, slot in found.items()} == {
        "server+kimi_k2": ("kimi_k2", "kimi_k2"),
        "server+kimi_k2.tools-only": ("kimi_k2", None),
        # It always reasons.
        "server+minimax_m2": ("minimax_m2", "minimax_m2"),
        "server+qwen_xml": ("qwen3_xml", "qwen3"),
        "server+qwen_xml.tools-only": ("qwen3_xml", None),
    }
    assert not any(slot.spec.is_optional for slot in found.values())


def test_one_server_of_all_can_be_chosen():
    assert [*slots(families=("all",), servers=("server+gemma4",))] == ["server+gemma4"]


@pytest.mark.parametrize(
    "saved",
    [ACME.encode(), ACME.replace("\n", "\r\n").encode("utf-8-sig")],
    ids=["clean", "from Windows"],
)
def test_a_family_in_the_users_repository_is_found_beside_the_plan(workdir, saved):
    (folder := workdir / "ci").mkdir()
    (folder / "acme.toml").write_bytes(saved)
    plan = folder / "plan.yaml"
    plan.write_text("servers: {s: {engine: vllm, parrot: {families: [all, acme.toml]}}}")
    found = slots(plan)
    assert parsers_of(found["s+acme"]) == ("acme", None)
    assert (found["s+acme"].spec.is_optional, found["s+gemma4"].spec.is_optional) == (True, True)
    assert "<acme>" in tokenizer_of(found["s+acme"].spec).template


@pytest.mark.parametrize(
    ("text", "why"),
    [
        (ACME.replace("markers", "marker"), "unknown key 'marker'; did you mean 'markers'"),
        (ACME.replace('"hermes"', "hermes"), "it is not TOML"),
        ("markers = []", "give `call` or `template`"),
    ],
)
def test_a_mistake_in_its_file_is_named(workdir, text, why):
    (workdir / "acme.toml").write_text(text)
    with pytest.raises(UsageError, match=why):
        family_named("acme.toml")


def test_a_files_extension_may_be_in_capitals(workdir):
    (workdir / "acme.TOML").write_text('like = "hermes"')
    assert [*slots(engine="vllm", families=("acme.TOML",))] == ["server+acme"]


@pytest.mark.parametrize(
    ("words", "why"),
    [
        (["--families", "kimi"], "did you mean 'kimi_k"),
        (["--families", ""], "it is empty"),
        (["--families", "absent.toml"], "absent.toml"),
        (["--families", "all", "--url", "http://127.0.0.1:1"], "servegate must start this parrot"),
        (["--families", "all", "--engine", "transformers"], "none names a parser of transformers"),
    ],
)
def test_what_cannot_run_is_refused(workdir, words, why):
    result = servegate("run", *words)
    assert result.exit_code == 2
    assert why in " ".join(result.output.split())


def test_mistrals_tokenizer_has_its_special_tokens_first_and_is_only_for_an_engine_that_reads_it():
    def tokenizer(engine):
        return tokenizer_of(Server(engine=engine, parrot=Parrot(calls="mistral")))

    tekken = tokenizer("vllm")
    assert (tekken.ids["</s>"], tekken.ids["[TOOL_CALLS]"]) == (2, 9)
    config, vocabulary = tekken.tekken["config"], tekken.tekken["vocab"]
    assert tekken.size == config["default_num_special_tokens"] + len(vocabulary)
    assert json.dumps(tekken.tekken).count('"rank": 0,') == 2
    assert tokenizer("llama.cpp").tekken is None


def test_a_template_in_harmony_gets_the_tokens_that_end_its_turns(workdir):
    (file := workdir / "own.jinja").write_text(template_of(family_named("openai")) + "{# #}")
    tokenizer = tokenizer_of(Server(engine="llama.cpp", parrot=True, chat_template=file))
    assert {"<|end|>", "<|return|>", "<|call|>"} <= tokenizer.ids.keys()
