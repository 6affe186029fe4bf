"""The main job, on real engines."""

import subprocess
import sys
from pathlib import Path

from support.cli import findings, read_run, servegate
from support.wheel import installed_wheel

ROOT = Path(__file__).parents[2]
NINE = {
    "chat",
    "images",
    "video",
    "mixed",
    "mixed_frames",
    "shared_image_prefix",
    "shared_mixed_prefix",
    "visionarena",
    "audio",
}


def passed(out, server):
    return {found["check"] for found in findings(out, "pass") if found["server"] == server}


def completed(run):
    assert all(case["succeeded"] == case["planned"] > 0 for case in run["cases"])
    return {case["name"] for case in run["cases"]}


def test_all_nine_cases_pass_on_vllm(tmp_path, monkeypatch):
    monkeypatch.delenv("VLLM_ENABLE_V1_MULTIPROCESSING")
    result = servegate("run", ROOT / "examples/vllm-cpu.yaml", "--out", tmp_path)
    assert result.exit_code == 0, result.output
    run = read_run(tmp_path)
    assert completed(run) == NINE
    # This release really fails an image once after it has rejected a request with that image.
    known = {(found["server"], found["check"]) for found in findings(tmp_path, "known")}
    assert known == {("vlm", "recovery"), ("video", "recovery")}
    for server in run["servers"]:
        assert server["version"].startswith("0.32.0")
        assert server["kv_cache_tokens"] > 0
        assert server["peak_memory_mib"] > 0
        assert {"perception", "media_tokens", "counters", "alive"} <= passed(
            tmp_path, server["name"]
        )


def test_the_text_cases_pass_on_llama_cpp(llama_plan, tmp_path):
    result = servegate("run", llama_plan, "--out", tmp_path)
    assert result.exit_code == 0, result.output
    run = read_run(tmp_path)
    assert completed(run) == {"text", "chat"}
    assert run["servers"][0]["version"]
    assert {"usage", "counters", "prefix_cache", "legible", "recovery"} <= passed(tmp_path, "llama")


def test_a_running_server_is_recognised(llama, tmp_path):
    result = servegate("run", "--url", llama.url + "/v1/", "--case", "text", "--out", tmp_path)
    assert result.exit_code == 0, result.output
    assert read_run(tmp_path)["servers"][0]["engine"] == "llama.cpp"


def test_the_readmes_command_passes_on_a_bare_machine(default_results):
    out = default_results
    run = read_run(out)
    assert run["verdict"] == "pass"
    assert completed(run) == NINE
    assert {found["case"] for found in findings(out, "pass", "exact_answers")} == NINE
    assert all("media_content" in passed(out, name) for name in ("vlm", "audio", "speech"))
    assert {"call_parsing", "dice", "generated_repeats"} <= passed(out, "parrot")
    for server in run["servers"]:
        assert server["version"] == "0.36.0"
        assert_locked(server)


def test_a_bare_machine_lacks_the_libraries_that_this_one_has():
    load = [sys.executable, "-c", "import ctypes, ssl; ctypes.CDLL('libmount.so.1')"]
    bare = subprocess.run([ROOT / "scripts/bare", *load], capture_output=True, text=True)
    assert "libmount.so.1: cannot open shared object file" in bare.stderr
    assert subprocess.run(load).returncode == 0


def test_the_wheel_brings_its_lock_and_its_speech_outside_the_checkout(tmp_path):
    command = [installed_wheel(tmp_path / "install"), "run", "--builtin=trained", "--server=speech"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr + done.stdout
    out = tmp_path / "servegate-results"
    assert "perception" in passed(out, "speech")
    assert_locked(read_run(out)["servers"][0])


def assert_locked(server):
    lock = (ROOT / f"src/servegate/_engines/{server['engine']}/lock.txt").read_text()
    installed = {f"{name}=={v.partition('+')[0]}" for name, v in server["dependencies"].items()}
    assert len(installed) > 50
    assert installed <= set(lock.split())
