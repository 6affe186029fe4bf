"""Bugs inside a real vLLM, which starts once. `studies/planted_bugs.py` plants all of them."""

import pytest

from support.planted import BUGS, is_live, planted_vllm
from support.planted.gate import Gate

# Bug -> a code that it must fail with.
CAUGHT = {
    "half_block_hash": "exact_scripts.cached.text",
    "evicted_block_still_found": "full_cache.evicted",
    "preemption_loses_output": "full_cache.crowded",
    "batch_in_finishing_order": "uneven_ends.completion.unary.list.order",
    "last_text_part_only": "prompt_shapes.chat.text_parts.length",
    "top_p_lost_in_batch": "reused_rows.chat.top_p_lost",
    "no_logprobs_without_top": "logprob_forms.chat.without_top",
    "echo_offsets": "logprob_forms.completion.offsets",
    "space_lost_after_spaces": "white_space.chat.unary.code.text",
    "later_calls_lack_id": "call_streams.chat.hermes.opening",
}


def checks_of(*codes):
    return ",".join(dict.fromkeys(code.partition(".")[0] for code in codes))


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with planted_vllm(tmp_path_factory.mktemp("planted"), "parrot") as started:
        yield started


@pytest.mark.parametrize(("name", "code"), CAUGHT.items())
def test_a_planted_bug_is_live_and_caught_with_no_baseline(server, tmp_path, name, code):
    assert is_live(*server.prove(BUGS[name]))
    assert code in Gate(server.url, "parrot", tmp_path).run(name, checks_of(code))


def test_a_seed_that_stays_behind_when_its_request_moves_is_caught(server, tmp_path):
    server.plant("vllm_bugs.sampling:seed_left_behind")
    codes = Gate(server.url, "parrot", tmp_path).run("seed_left_behind", "seeds")
    assert {code.rpartition(".")[2] for code in codes} == {"beside_others"}


def test_the_server_passes_once_the_bugs_are_taken_out(server, tmp_path):
    server.plant()
    checks = checks_of("seeds", *CAUGHT.values())
    assert Gate(server.url, "parrot", tmp_path).run("clean", checks) == []
