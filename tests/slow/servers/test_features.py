"""The checks of named settings pass a server that has those features, and name each of its bugs."""

import pytest

from support.cli import findings, read_run, servegate
from support.feature_server import feature_server
from support.plans import write_plan

LORA = "adapters,adapter_batches,adapter_cache,adapter_loading,adapter_options,unfit_adapters"
CHECKS = {
    "lora": LORA,
    "draft": "drafts,draft_acceptance",
    "kv_connector": "kv_connector",
    "data_parallel": "ranks",
    "sleep_and_reload": "sleep,reload",
    "shutdown": "shutdown",
    "drain": "shutdown",
    **dict.fromkeys(("classification", "rerank"), "pooled_values,pooled_limits"),
}


def run(workdir, server, *options):
    write_plan(workdir, {"p": server}, [], probes=True)
    return servegate("run", "--no-fork", "--out", "out", *options)


@pytest.mark.parametrize("setting", CHECKS)
def test_a_healthy_server_passes(workdir, setting):
    result = run(workdir, feature_server(workdir), "--settings", setting, "--checks", "features")
    assert result.exit_code == 0, result.output
    assert {found["check"] for found in findings("out", "pass")} >= {*CHECKS[setting].split(",")}
    (server,) = read_run("out")["servers"]
    assert (server["name"], server["settings"]) == (f"p+{setting}", [setting])


BUGS = {
    "ignores_mlp": ("lora", "adapters.chat.alone.face"),
    "leaks": ("lora", "adapter_batches.base.face"),
    "shared_cache": ("lora", "adapter_cache.after_another.face"),
    "keeps_unloaded": ("lora", "adapter_loading.still_served"),
    "wrong_scale": ("lora", "adapter_options.rslora.accepted.scale"),
    "takes_any": ("lora", "unfit_adapters.cut_file.served"),
    "sampled_garbage": ("draft", "drafts.sampled.text"),
    "rejects_drafts": ("draft", "draft_acceptance.too_few"),
    "garbled_load": ("kv_connector", "kv_connector.loaded.text"),
    "one_rank": ("data_parallel", "ranks.routing"),
    "never_sleeps": ("sleep_and_reload", "sleep.pause.awake"),
    "keeps_cache": ("sleep_and_reload", "reload.other.earlier.face"),
    "passes_off": ("shutdown", "shutdown.streamed.passed_off"),
    "aborts": ("drain", "shutdown.unary.dropped"),
    "mean": ("classification", "pooled_values.classify.alone.value"),
    "unsorted": ("rerank", "pooled_values.rerank.batch.order"),
    "truncates": ("rerank", "pooled_limits.score.beyond.served"),
}


@pytest.mark.parametrize("bug", BUGS)
def test_each_bug_gets_its_code(workdir, bug):
    setting, code = BUGS[bug]
    server = feature_server(workdir, bug, settings=[setting])
    result = run(workdir, server, "--checks", code.partition(".")[0])
    assert result.exit_code == 1, result.output
    assert code in {found["code"] for found in findings("out", "fail")}


def test_a_connector_that_is_never_used_fails(workdir, monkeypatch):
    monkeypatch.setattr("servegate._checks.scrape.LAG_S", 0.1)
    server = feature_server(workdir, "idle_connector", settings=["kv_connector"])
    assert run(workdir, server, "--checks", "kv_connector").exit_code == 1
    assert [found["code"] for found in findings("out", "fail")] == ["kv_connector.unused"]


def test_a_setting_that_the_build_lacks_is_not_applicable_and_any_other_crash_fails(workdir):
    server = feature_server(workdir, settings="draft, tensor_parallel")
    result = run(workdir, server, "--checks", "drafts")
    (lacking,) = findings("out", "n/a", "start")
    assert (result.exit_code, lacking["server"]) == (0, "p+tensor_parallel")
    assert "unrecognized arguments: --tensor-parallel-size" in lacking["message"]
    main = workdir / "release/vllm/entrypoints/cli/main.py"
    main.write_text("print('WARNING invalid choice: x')\nraise KeyError('draft')")
    assert servegate("run", "--no-fork", "--server", "p+draft", "--out", "out").exit_code == 1


def test_a_release_is_asked_about_each_flag_of_a_deployment(workdir):
    args = "--quantization fp8 --kv-cache-dtype int3 --swap-space 4 --max-num-seqs $SEQS"
    server = feature_server(workdir, deployment={"args": args})
    result = run(workdir, server, "--checks", "parrot")
    failed = {found["part"]: found["message"] for found in findings("out", "fail")}
    assert (result.exit_code, [*failed]) == (1, ["--kv-cache-dtype", "--swap-space"])
    assert "invalid choice: 'int3'" in failed["--kv-cache-dtype"]
    assert "has no such flag" in failed["--swap-space"]
    assert "beyond a CPU: --quantization, --kv-cache-dtype, --swap-space" in result.output
    preflight = servegate("run", "--check-only")
    assert preflight.exit_code == 3
    assert "--swap-space: it will not start: this release has no such flag" in preflight.output
    assert "ok: --quantization: beyond a CPU" in preflight.output
