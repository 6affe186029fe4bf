"""A deployment of a large model on vLLM, from its compose file to a verdict."""

from servegate._servers.install import cpu_wheels
from support.cli import findings, read_run, servegate
from support.deployments import FORMS
from support.scratch_git import Repository

((FILE, COMPOSE),) = FORMS["compose"].items()
# Two shards, each with a draft, are slow on one core.
CHECKS = "adapters,adapter_batches,drafts,exact_scripts,tool_choice"
FAULTY = "--structured-outputs-config.backend guidance"


def test_a_compose_file_is_gated_as_init_leaves_it(tmp_path, monkeypatch):
    repo, out = Repository(tmp_path / "deployment"), tmp_path / "out"
    repo.write({FILE: COMPOSE})
    monkeypatch.chdir(repo.root)
    # As where the maker has no CPU wheel for the machine.
    monkeypatch.setattr(cpu_wheels, "_listed", lambda wheels, release: [])
    assert servegate("init", "--only", "plan").exit_code == 0
    repo.commit("Start")

    def diff(old, new):
        assert old in COMPOSE
        repo.write({FILE: COMPOSE.replace(old, new)})
        options = ["--checks", CHECKS, "--no-timing", "--out", out]
        return servegate("diff", "--base-ref", "HEAD", *options)

    harmless = diff("--max-num-seqs 64", "--max-num-seqs 32")
    assert harmless.exit_code == 0, harmless.output
    passed = {found["check"] for found in findings(out, "pass")}
    assert passed >= {"adapter_batches", "drafts", "tool_choice", "settings", "deployment"}
    head = next(one for one in read_run(out)["servers"] if one["name"] == "head")
    fates = {flag["name"]: flag["fate"] for flag in head["deployed"]}
    assert [
        fates[name] for name in ("--max-loras", "--tensor-parallel-size", "--quantization")
    ] == [
        "tested",
        "adapted",
        "beyond",
    ]

    # With this backend, vLLM takes no forced call. It has dropped the other flag.
    broken = diff("--max-num-seqs 64", f"--max-num-seqs 64 {FAULTY} --swap-space 4")
    assert broken.exit_code == 1, broken.output
    failed = {found["check"]: found["message"] for found in findings(out, "fail")}
    assert "tool_choice" in failed
    assert "--swap-space" in failed["deployment"]
