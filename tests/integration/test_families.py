"""Model families on real engines: a dozen healthy ones, and parsers that a plugin brings."""

import pytest

from support.cli import findings, read_run, servegate
from support.plans import write_plan
from support.real_templates import real_templates

VLLM = {"engine": "vllm", "source": {"package": "vllm"}}
# One of each way to write a call, and each kind of tokenizer.
DOZEN = [
    *("deepseek_v31", "deepseek_v32", "gemma4", "glm47", "kimi_k2", "llama3_json"),
    *("minimax_m2", "mistral", "openai", "pythonic", "qwen3_coder", "seed_oss"),
]
PLUGIN = """
from vllm.tool_parsers import ToolParserManager
from vllm.tool_parsers.hermes_tool_parser import Hermes2ProToolParser


class Forgetful(Hermes2ProToolParser):
    def extract_tool_calls_streaming(self, *given, **named):
        delta = super().extract_tool_calls_streaming(*given, **named)
        return None if delta and "fox" in (delta.content or "") else delta


class Acme(Hermes2ProToolParser):
    def extract_tool_calls(self, model_output, request):
        return super().extract_tool_calls(model_output.replace("Zoë", "Zoe"), request)


ToolParserManager.register_module(name="forgetful", module=Forgetful)
ToolParserManager.register_module(name="acme", module=Acme)
"""


def test_a_dozen_families_show_only_their_known_defects(workdir):
    write_plan(workdir, {"p": VLLM | {"parrot": {"families": DOZEN}}}, [], probes=True)
    result = servegate("run", "--out", "out")
    assert result.exit_code == 0, result.output
    family = {server["name"]: server["family"] for server in read_run("out")["servers"]}
    judged = [*findings("out", "pass"), *findings("out", "known")]
    for check in ("call_parsing", "text_beside_calls", "delta_sizes", "odd_turns"):
        assert {family[one["server"]] for one in judged if one["check"] == check} == {*DOZEN}
    codes = {one["code"] for one in findings("out", "known")}
    assert "delta_sizes.deepseek_v31.several.all" in codes


def test_a_plugins_parsers_are_judged_with_a_family_and_without(workdir):
    (workdir / "plugin.py").write_text(PLUGIN)
    (workdir / "acme.toml").write_text('like = "hermes"\nparsers.vllm = { tool = "acme" }\n')
    server = {
        "args": ["--tool-parser-plugin", str(workdir / "plugin.py")],
        "parrot": {"families": ["all", "acme.toml"]},
    }
    write_plan(workdir, {"p": VLLM | server}, [], probes=True)
    chosen = ["--server", "p+hermes", "--server", "p+acme"]
    result = servegate("run", *chosen, "--checks", "call_parsing,other_parsers", "--out", "out")
    assert result.exit_code == 1, result.output
    assert {one["code"] for one in findings("out", "fail", "other_parsers")} == {
        "other_parsers.tool.forgetful.plain.text",
        "other_parsers.tool.forgetful.lines.text",
    }
    codes = {one["code"] for one in findings("out", "fail")}
    assert "call_parsing.chat.acme.non_ascii.unary.arguments" in codes
    assert "forgetful" in {one["received"] for one in findings("out", "n/a")}


@pytest.mark.parametrize(
    ("engine", "source", "names"),
    [
        ("sglang", {"package": "sglang"}, ["kimi_k2"]),
        ("llama.cpp", None, ["openai", "qwen3_coder"]),
    ],
)
def test_other_engines_run_the_same_families(workdir, engine, source, names):
    server = {"engine": engine, "source": source, "parrot": {"families": names}}
    write_plan(workdir, {"p": server}, [], probes=True)
    result = servegate("run", "--out", "out")
    assert result.exit_code == 0, result.output
    family = {server["name"]: server["family"] for server in read_run("out")["servers"]}
    passed = findings("out", "pass")
    assert {family[one["server"]] for one in passed if one["check"] == "call_streams"} == {*names}


def test_a_template_whose_plain_answers_the_engine_cannot_read_gets_no_verdict(workdir):
    result = servegate("run", "--engine", "llama.cpp", "--families", "kimi_k3", "--out", "out")
    assert result.exit_code == 3, result.output
    assert "It may have no parser for this template" in findings("out", "error")[0]["message"]


def test_the_template_of_gpt_oss_fails_only_where_llama_cpp_is_wrong(workdir):
    (workdir / "own.jinja").write_text(real_templates()["openai-gpt-oss-120b"])
    server = {"engine": "llama.cpp", "parrot": True, "chat_template": "own.jinja"}
    write_plan(workdir, {"p": server}, [], probes=True)
    servegate("run", "--checks", "basic,tools", "--out", "out")
    assert {one["code"].rsplit(".", 2)[0] for one in findings("out", "fail")} == {
        # Its Jinja fails on an array with no `items`. The family `openai` shows the other two too.
        "call_parsing.chat.own.nested",
        "cut_calls.responses.own.in_value",
        "text_beside_calls.chat.own.false_start_last",
    }
    assert {"reasoning_split", "cut_calls"} <= {one["check"] for one in findings("out", "pass")}
    (unscripted,) = findings("out", "n/a", "recovery")
    assert "wants tags in every answer" in unscripted["message"]
