"""`diff` of the parrot on a real llama.cpp, whose known defects are on both sides."""

import pytest

from support.bends import ON_A_PARROT, diff_of, drawn
from support.cli import findings, servegate

LLAMA = {"engine": "llama.cpp", "parrot": True}
WRITTEN = ("--checks", "basic,api,sampling,structured,tools,numerics")


# Seed 1 drops `echo`, which llama.cpp ignores anyway. That head is no worse, and must be green.
@pytest.mark.parametrize(("seed", "worse"), [(0, 1), (1, 0), (2, 1), (3, 1), (5, 1)])
def test_a_bent_head_is_never_green(llama_parrot, tmp_path, seed, worse):
    bend = drawn(seed, *ON_A_PARROT)
    result, was_worse = diff_of(tmp_path, llama_parrot.url, bend, None, *WRITTEN, **LLAMA)
    assert (was_worse, result.exit_code) == (worse, worse), f"{bend}\n{result.output}"


def test_an_unbent_head_is_green(llama_parrot, tmp_path):
    result, _ = diff_of(tmp_path, llama_parrot.url, None, None, *WRITTEN, **LLAMA)
    assert result.exit_code == 0, result.output


@pytest.mark.parametrize(
    ("bend", "checks", "code"),
    [
        ("garble --when response_format", "json_mode", "json_mode.chat.unary_ignored"),
        ("garble --when system", "whole_prompt", "whole_prompt.chat.system_text.text"),
        ("refuse --when stop", "stop_strings", "stop_strings.chat.no_longer_served"),
        ("drop --when tools", "call_parsing", "call_parsing.chat.no_longer_served"),
    ],
)
def test_a_known_defect_excuses_nothing_else(llama_parrot, tmp_path, bend, checks, code):
    result, _ = diff_of(
        tmp_path, llama_parrot.url, f"--how {bend}", None, "--checks", checks, **LLAMA
    )
    assert result.exit_code == 1
    assert code in {found["code"] for found in findings(tmp_path / "out", "fail")}


def test_generated_requests_find_a_field_that_no_written_check_sends(llama_parrot, tmp_path):
    bend, only = "--how drop --when instructions", ("--checks", "generated")
    unknown = LLAMA | {"engine": "openai"}
    result, _ = diff_of(tmp_path, llama_parrot.url, bend, None, *only, **unknown)
    assert result.exit_code == 1, result.output
    failures = findings(tmp_path / "out", "fail", "baseline_generated")
    assert failures
    assert all("instructions" in found["code"] for found in failures), result.output


def test_an_engine_that_we_do_not_know_is_green_after_one_command(llama_parrot, workdir):
    run = ["run", "--url", llama_parrot.url, "--engine", "openai", "--parrot", "--out", "out"]
    assert servegate(*run).exit_code == 1
    assert len(findings("out", "fail")) > 50
    assert servegate("accept", "out", "--reason", "our first day").exit_code == 0
    result = servegate(*run)
    assert (result.exit_code, findings("out", check="known_failure")) == (0, []), result.output
