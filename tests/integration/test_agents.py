"""The group `agents`, before a real engine: behind a gateway with a bug, it names the bug."""

import json

import pytest

from support.agent_bends import bent_gateway
from support.cli import findings, servegate


def failures(url, out, *checks):
    result = servegate("run", "--url", url, "--parrot", "--out", out, "--checks", *checks)
    codes = {found["code"] for found in findings(out, "fail")}
    assert result.exit_code == bool(codes), result.output
    return codes


@pytest.mark.parametrize(
    ("bend", "code"),
    [
        ("unknown_role", "agent_requests.chat.developer.http_400"),
        ("no_enums", "agent_schemas.chat.enum.dropped"),
        ("no_reasoning", "agent_prompts.chat.reasoning_content.dropped"),
        ("system_twice", "agent_prompts.chat.two_system_turns.repeated"),
        ("systems_swapped", "agent_prompts.chat.two_system_turns.order"),
        ("user_in_the_prompt", "agent_prompts.chat.tool_texts.leaked"),
        ("parts_as_json", "agent_prompts.chat.text_parts.added"),
        ("tools_rotated", "agent_loop.chat.uncached"),
        ("renames_calls", "agent_loop.chat.turn_1.calls"),
        ("no_done", "agent_streams.chat.no_done"),
        ("buffers", "stream_pace.chat.buffered"),
    ],
)
def test_each_bend_gets_its_code(llama_parrot, tmp_path, bend, code):
    with bent_gateway(llama_parrot.url, bend) as url:
        assert code in failures(url, tmp_path, code.partition(".")[0])


def test_a_gateway_that_bends_nothing_passes(llama_parrot, tmp_path):
    """This proxy passes no unary hang-up on, so `test_broken_backend.py` has that check."""
    checks = {"agent_requests", "agent_prompts", "agent_loop", "agent_streams"}
    with bent_gateway(llama_parrot.url, "none") as url:
        named = ",".join([*checks, "agent_schemas", "optional_arguments", "stream_pace"])
        assert failures(url, tmp_path, named) == set()
    passed = {found["check"] for found in findings(tmp_path, "pass")}
    assert passed >= checks


@pytest.mark.parametrize(
    ("bend", "check"), [("least_budget", "agent_prompts"), ("no_reasoning_parser", "agent_loop")]
)
def test_what_breaks_no_agent_is_no_failure(llama_parrot, tmp_path, bend, check):
    with bent_gateway(llama_parrot.url, bend) as url:
        assert failures(url, tmp_path, check) == set()


@pytest.mark.parametrize(
    ("bend", "is_gateway", "overruns"),
    [("raised_to_16", True, False), ("raised_to_17", True, True), ("raised_to_16", False, True)],
)
def test_only_a_gateway_may_raise_a_budget_that_openai_refuses(
    llama_parrot, workdir, bend, is_gateway, overruns
):
    with bent_gateway(llama_parrot.url, bend) as url:
        server = {"url": url, "parrot": True, "backends": [llama_parrot.url] * is_gateway}
        plan = {"servers": {"s": server}, "checks": ["budgets", "every_cut", "agent_prompts"]}
        (workdir / "plan.yaml").write_text(json.dumps(plan))
        result = servegate("run", "plan.yaml", "--out", "out")
    codes = {found["code"] for found in findings("out", "fail")}
    assert ("budgets.responses.unary.cut.overrun" in codes) == overruns, result.output
    assert result.exit_code == overruns, result.output


def test_llama_cpp_drops_arguments_that_are_out_of_order(llama_parrot, tmp_path):
    assert failures(llama_parrot.url, tmp_path, "optional_arguments") == set()
    (found,) = findings(tmp_path, "known")
    assert found["code"] == "optional_arguments.chat.calls"
    assert "limit" not in found["received"]


def test_an_older_llama_cpp_refuses_a_built_in_tool(tmp_path):
    old = ("--engine", "llama.cpp", "--release", "8646", "--parrot")
    result = servegate("run", *old, "--checks", "agent_requests", "--out", tmp_path)
    assert result.exit_code == 1, result.output
    codes = {found["code"] for found in findings(tmp_path, "fail")}
    assert "agent_requests.responses.web_search.http_400" in codes
