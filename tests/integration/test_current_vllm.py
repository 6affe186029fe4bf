"""vLLM's own wheel without its kernels: its stand-ins, and a checkout of it."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

import support
from servegate._engines.sglang import SGLANG
from servegate._engines.vllm import VLLM
from servegate._plan.servers import Server, Source
from servegate._records.events import silent
from servegate._records.finding import Scope
from servegate._servers.hooking import hooked
from servegate._servers.install.layers import environment_of
from servegate._servers.release_launch import package_folder
from support.cli import findings, read_run, servegate
from support.plans import write_plan
from support.scratch_git import Repository

SUPPORT = Path(support.__file__).parent
PARROT = {"engine": "vllm", "parrot": True, "source": {"package": "vllm"}}
SAMPLING = "exact_scripts,temperature,penalties,logit_bias,min_tokens,logprobs,json_mode"


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    spec, log = Server(source=Source(package="vllm")), tmp_path_factory.mktemp("install") / "log"
    release = VLLM.launch.default_release
    with environment_of(Scope("s"), spec, VLLM.launch, release, log, silent) as python:
        yield python


def test_attention_and_the_convolution_are_as_they_are_defined(python):
    env = hooked(os.environ, stand_ins=VLLM.launch.package.without_kernels.stand_ins)
    command = [python, "-P", SUPPORT / "attention_reference.py"]
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    assert done.stdout == "48 ways agree\nso does the convolution\n", done.stderr


def test_kernels_leave_what_tritons_interpreter_leaves_and_a_lack_is_our_fault(workdir):
    env = {"PYTHONPATH": str(SUPPORT / "checked_kernels"), "CHECKED_KERNELS": str(workdir / "seen")}
    variants = {
        "plain": {},
        "drafts": {"settings": ["speculation"]},
        "half": {"settings": ["bfloat16"]},
        "lacking": {"args": ["--seed", "1"]},
    }
    write_plan(workdir, {"p": PARROT | {"env": env, "variants": variants}}, [], probes=True)
    result = servegate("run", "--checks", SAMPLING, "--out", "out")
    assert not findings("out", "fail"), result.output
    (error,) = [found for found in findings("out", "error") if found["cause"] is None]
    assert (error["server"], result.exit_code) == ("p+lacking", 3)
    assert "limit of servegate's stand-ins" in error["message"]
    assert [server["forked"] for server in read_run("out")["servers"][:3]] == [False, True, True]
    seen = {tuple(line.split()) for line in (workdir / "seen").read_text().splitlines()}
    assert {verdict for verdict, _ in seen} == {"same"}, seen
    assert len(seen) >= 20
    logs = "".join(log.read_text() for log in (workdir / "out/logs").iterdir())
    assert "Triton's interpreter runs" not in logs


def test_a_pull_request_to_vllm_is_judged_from_its_checkout(python, tmp_path, monkeypatch):
    repo = Repository(tmp_path / "fork")
    built = shutil.ignore_patterns("__pycache__", "*.so", "vllm-rs", "_version.py", "third_party")
    shutil.copytree(package_folder(python, "vllm"), repo.root / "vllm", ignore=built)
    monkeypatch.chdir(repo.root)
    assert servegate("init", "--only", "plan").exit_code == 0
    repo.commit("Start")
    sampler = repo.root / "vllm/v1/worker/gpu/sample/gumbel.py"
    source, out = sampler.read_text(), tmp_path / "out"

    def diff(old, new):
        assert old in source
        sampler.write_text(source.replace(old, new, 1))
        options = ["--checks", "temperature,dice", "--no-timing", "--out", out]
        return servegate("diff", "--base-ref", "HEAD", *options)

    harmless = diff(
        "num_tokens, vocab_size = logits.shape", "num_tokens, vocab_size = logits.size()"
    )
    assert harmless.exit_code == 0, harmless.output
    assert read_run(out)["change"]["statements"] == {"reached": 1, "of": 1}
    broken = diff("logits = logits / temperature", "logits = logits * temperature")
    assert broken.exit_code == 1, broken.output
    assert "dice" in {found["check"] for found in findings(out, "fail")}
    assert read_run(out)["diffs"][0]["base"]["cached"]


HASHES = """
import torch
from sglang.kernels.ops.sampling import murmur_hash as real

seeds = torch.tensor([0, 7, 2**40 + 3, 2**63 - 1])
places, columns = torch.tensor([0, 1, 385, 4095]), torch.arange(300)
theirs = torch.empty((4, 300), dtype=torch.uint32)
real.murmur_hash32_kernel[(4, 1)](seeds, places, columns, theirs, 4, 300, BLOCK_SIZE=512)
ours = real.murmur_hash32(seeds, places, columns)
print((ours.numpy() == theirs.numpy()).sum(), len(set(ours.numpy().flat)))
"""


def test_sglangs_hash_is_that_of_its_triton_kernel(tmp_path):
    spec, launch = Server(source=Source(package="sglang")), SGLANG.launch
    env = hooked(os.environ, stand_ins=launch.package.without_kernels.stand_ins)
    held = environment_of(
        Scope("s"), spec, launch, launch.default_release, tmp_path / "log", silent
    )
    with held as python:
        command, env = [python, "-P", "-c", HASHES], env | {"TRITON_INTERPRET": "1"}
        done = subprocess.run(command, env=env, capture_output=True, text=True)
    assert done.stdout == "1200 1200\n", done.stderr
