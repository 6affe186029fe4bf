"""A variant's engine settings: their flags, and the proof that they took effect."""

import pytest

from servegate._checks import scrape
from servegate._checks.basic.settings import settings
from servegate._checks.driver import Driver
from servegate._checks.needs import Subject
from servegate._core.finding import Scope
from servegate._engines.vllm import VLLM
from servegate._plan.servers import Server
from servegate._resolve.matrix import matrix
from servegate._resolve.options import Options
from servegate._resolve.plans import resolve_plan
from servegate._servers.engine_settings import is_free
from servegate._servers.serve import serve
from support.cli import servegate
from support.mock_server import MockServer
from support.plans import write_plan


def test_a_variant_gets_its_flags_and_owes_their_proof(workdir):
    variants = {"plain": {}, "fast": {"settings": "speculation", "args": ["--seed", "1"]}}
    server = {"engine": "vllm", "parrot": True, "variants": variants, "checks": ["tools"]}
    path = write_plan(workdir, {"llm": server}, [], probes=True)
    plain, fast = matrix(resolve_plan(path, Options()).plan, Options())
    assert (plain.spec.args, settings in plain.checks) == ([], False)
    assert [fast.spec.args[0], *fast.spec.args[2:]] == ["--speculative-config", "--seed", "1"]
    assert settings in fast.checks
    assert settings.parts(fast.subject) == ["speculation"]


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
    free = [one.name for one in VLLM.settings if is_free(spec, one)]
    assert free == ["small_chunks", "speculation"]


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
            subject = Subject(spec, "chat", settings=("small_kv_cache", "bfloat16"))
            driver = Driver(Scope("s"), live, subject, [settings], lambda *_: None, salt=0)
            found = {one.part: one.verdict for some, _ in driver.probe() for one in some}
    # The mock has no log, which is where the precision shows.
    assert found == {"small_kv_cache": verdict, "bfloat16": "error"}
