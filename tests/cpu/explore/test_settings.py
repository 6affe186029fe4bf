"""A variant's engine settings: their flags, and the proof that they took effect."""

import random

import pytest
from msgspec.structs import replace

from servegate._checks import scrape
from servegate._checks.basic.settings import settings
from servegate._checks.driver import Driver
from servegate._checks.needs import Subject
from servegate._checks.selection import items
from servegate._engines.vllm import VLLM
from servegate._plan.servers import Server, Variant, resolved
from servegate._records.finding import Scope
from servegate._run.explore.pairwise import Crossing
from servegate._run.resolve.matrix import matrix, slots_of
from servegate._run.resolve.options import Options
from servegate._run.resolve.plans import resolve_plan
from servegate._servers.blame import setup_of
from servegate._servers.engine_settings import is_free, with_settings
from servegate._servers.launch.container import container_config
from servegate._servers.launch.parrot import parrot_config
from servegate._servers.serve import serve
from support.cli import servegate
from support.inspecting import probe_all
from support.mock_server import MockServer
from support.plans import write_plan


def launched(spec):
    """The flags and the environment of this parrot, and whose choice they are."""
    config = container_config(spec, parrot_config(spec))
    return config.values, config.env, setup_of(spec, config, config.args)


def varied(args=(), **variant):
    spec = Server(engine="vllm", parrot=True, args=[*args], variants={"v": Variant(**variant)})
    return slots_of("llm", spec)[0].spec


def test_a_named_setting_keeps_the_parrots_tuning_and_its_flags_are_ours():
    flags, env, setup = launched(varied(settings=["small_chunks", "bfloat16"]))
    assert (flags["--num-gpu-blocks-override"], env["TORCH_COMPILE_DISABLE"]) == ("128", "1")
    assert (flags["--max-num-seqs"], flags["--dtype"]) == ("16", "bfloat16")
    assert "servegate passes" in setup.flag_advice("unrecognized arguments: --max-num-seqs 16")


def test_the_same_flag_in_args_is_the_users():
    flags, env, setup = launched(varied(["--max-num-seqs", "16"]))
    assert ("--num-gpu-blocks-override" in flags, "TORCH_COMPILE_DISABLE" in env) == (False, False)
    assert setup.flag_advice("unrecognized arguments: --max-num-seqs 16") is None


def test_a_setting_wins_over_the_servers_args_and_the_variants_args_over_it():
    own = ["--max_num_seqs=2", "--seed", "-1", "--max-num-batched-tokens", "9"]
    spec = Server(
        engine="vllm",
        parrot=True,
        args=own,
        variants={"v": Variant(settings=["small_chunks"], args=["--max-num-seqs", "8"])},
    )
    (slot,) = slots_of("llm", spec)
    assert slot.spec.args == ["--seed", "-1", "--max-num-seqs", "8"]
    flags = launched(slot.spec)[0]
    assert (flags["--max-num-seqs"], flags["--max-num-batched-tokens"]) == ("8", "64")


def test_explore_adds_its_settings_to_the_variants():
    spec = varied(settings=["bfloat16"])
    assert "bfloat16" not in [one.name for one in VLLM.settings if is_free(spec, one)]
    flags = launched(with_settings(spec, ["small_kv_cache"]))[0]
    assert (flags["--dtype"], flags["--num-gpu-blocks-override"]) == ("bfloat16", "68")


def test_a_variant_gets_its_flags_and_owes_their_proof(workdir):
    variants = {"plain": {}, "fast": {"settings": "speculation", "args": ["--seed", "1"]}}
    server = {"engine": "vllm", "parrot": True, "variants": variants, "checks": ["tools"]}
    path = write_plan(workdir, {"llm": server}, [], probes=True)
    plain, fast = matrix(resolve_plan(path, Options()).plan, Options())
    assert (plain.spec.args, settings in plain.checks) == ([], False)
    assert fast.spec.args == ["--seed", "1"]
    assert "--speculative-config" in launched(fast.spec)[0]
    assert settings in fast.checks
    assert [item.part for item in items([settings], fast.subject)] == ["speculation"]


@pytest.mark.parametrize(
    ("server", "words"),
    [
        ({"engine": "vllm", "parrot": True}, "did you mean 'speculation'"),
        ({"command": "serve {port}"}, "this server has none"),
    ],
)
def test_a_setting_that_the_server_lacks_is_refused(workdir, server, words):
    plan = write_plan(workdir, {"llm": server | {"variants": {"x": {"settings": ["speculative"]}}}})
    result = servegate("run", plan, "--check-only")
    assert result.exit_code == 2
    assert words in result.output


def test_explore_crosses_no_setting_whose_flag_the_plan_sets():
    spec = Server(
        engine="vllm", args=["--dtype=float32", "--enable-prefix-caching"], context_length=99
    )
    fixed = [one.name for one in VLLM.settings if not is_free(spec, one)]
    assert fixed == ["no_prefix_cache", "small_kv_cache", "hybrid", "bfloat16"]


@pytest.mark.parametrize(("preempts", "verdict"), [(True, "pass"), (False, "error")])
def test_a_setting_is_proved_by_its_counter(monkeypatch, preempts, verdict):
    def metrics(seen):
        count = len(mock.requests)
        return 200, (
            f"vllm:prompt_tokens_total {count}\nvllm:num_preemptions_total {count * preempts}\n"
        )

    monkeypatch.setattr(scrape, "LAG_S", 0.05)
    with MockServer(routes={"/metrics": metrics}) as mock:
        spec = Server(url=mock.url, engine="vllm")
        with serve(Scope("s"), spec, logs=None, timeout=60) as live:
            named = replace(resolved(spec), switched_on=("small_kv_cache", "bfloat16"))
            subject = Subject(named, "chat")
            driver = Driver(Scope("s"), live, subject, [settings], lambda *_: None, salt=0)
            found = {one.part: one.verdict for one in probe_all(driver)}
    # The mock has no log, which is where the precision shows.
    assert found == {"small_kv_cache": verdict, "bfloat16": "error"}


def test_rows_cover_each_pair_that_can_be_on_together_and_hold_no_other():
    names, apart = [*"abcdefghij"], [("a", "b"), ("a", "c")]
    crossing, rows = Crossing(names, random.Random(0), apart), []
    while (row := crossing.next_row()) is not None:
        crossing.covered(row, row)
        rows.append({*row})
    assert crossing.seen == crossing.pairs
    assert len(crossing.pairs) == 4 * 45 - 2
    assert not [row for row in rows if len(row) > 5 or any({*pair} <= row for pair in apart)]
