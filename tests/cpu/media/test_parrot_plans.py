"""Which parrot serves which media, and what the built-in plan makes of them."""

import json
import platform
from pathlib import Path

import pytest

from servegate._records.errors import UsageError
from servegate._run.resolve.matrix import matrix, servers_to_hold
from servegate._run.resolve.options import Options
from servegate._run.resolve.plans import resolve_plan
from support.cli import servegate

ON_EYES = ["chat", "images", "video", "mixed", "mixed_frames"]
ON_EYES += ["shared_image_prefix", "shared_mixed_prefix", "visionarena"]


def slots(**given):
    options = Options(**given)
    found = matrix(resolve_plan(None, options, thorough=True).plan, options)
    return {slot.scope.server: slot for slot in found}


def work(**given):
    return {name: [case.name for case in slot.cases] for name, slot in slots(**given).items()}


def test_with_no_plan_the_parrots_get_all_nine_cases_and_every_group_on_vllms_own_wheel(workdir):
    assert work() == {"vlm": ON_EYES, "audio": ["audio"], "speech": [], "parrot": []}
    found = slots().values()
    assert {(s.spec.source.package, s.spec.model, s.scope.release) for s in found} == {
        ("vllm", None, "0.36.0")
    }
    groups = {check.group for slot in found for check in slot.checks}
    assert groups == {
        "basic",
        "api",
        "sampling",
        "structured",
        "tools",
        "numerics",
        "agents",
        "media",
        "generated",
    }


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({"cases": ("images",)}, {"vlm": ["images"]}),
        ({"cases": ("transcription",)}, {"speech": ["transcription"]}),
        ({"cases": ("text",)}, {"vlm": ["text"]}),
        ({"modalities": ("audio",)}, {"audio": ["audio"]}),
        ({"servers": ("speech",)}, {"speech": []}),
    ],
)
def test_a_narrowed_run_starts_only_the_parrots_that_it_needs(workdir, given, expected):
    assert work(**given) == expected


def test_where_vllm_cannot_run_it_is_transformers_and_the_run_says_so(workdir, monkeypatch):
    monkeypatch.setattr(platform, "system", lambda: "Darwin")
    resolved = resolve_plan(None, Options(), thorough=True)
    assert {spec.engine for spec in resolved.plan.servers.values()} == {"transformers"}
    assert {case.name for case in resolved.plan.cases} == {*ON_EYES, "audio"} - {"video", "mixed"}
    assert "this machine is Darwin" in resolved.notes[0]
    assert "`transformers serve`" in resolved.notes[0]


def test_other_tools_get_trained_models_unless_the_plan_has_none(workdir):
    plan = resolve_plan(None, Options(), servers_only=True).plan
    assert [bool(slot.spec.model) for slot in servers_to_hold(plan, Options())] == [True, True]
    assert servegate("init", "--only", "plan").exit_code == 0
    plan = resolve_plan(None, Options(), servers_only=True).plan
    assert [slot.scope.server for slot in servers_to_hold(plan, Options())] == ["vlm"]


def test_a_named_plan_wins_over_the_folders_and_is_refused_beside_a_server(workdir):
    Path("servegate.yaml").write_text("servers: {mine: {url: 'http://127.0.0.1:9'}}")
    assert "speech" in resolve_plan(None, Options(builtin="trained")).plan.servers
    with pytest.raises(UsageError, match="--builtin would be ignored"):
        resolve_plan(None, Options(builtin="trained", engine="vllm"))


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"modalities": ["text", "transcription"]}, "Give each its own server"),
        ({"modalities": ["video"], "engine": "llama.cpp"}, "a parrot for video on llama.cpp"),
        ({"modalities": ["image"], "parrot": {"calls": "glm"}}, "no other tokenizer"),
        ({"modalities": ["audio"], "settings": ["lora"]}, "lora needs the parrot for text"),
    ],
)
def test_what_no_parrot_can_be_is_refused(workdir, keys, words):
    server = {"engine": "vllm", "parrot": True} | keys
    Path("servegate.yaml").write_text(json.dumps({"servers": {"p": server}}))
    result = servegate("run", "--check-only")
    assert (result.exit_code, words in result.stderr) == (2, True), result.stderr


def test_the_setting_for_images_has_video_too_and_only_the_groups_that_ask_of_media(workdir):
    (slot,) = slots(settings=("image",)).values()
    assert (slot.spec.modalities, slot.asked) == (
        ["image", "video"],
        ("basic", "media", "generated"),
    )


@pytest.mark.parametrize("modalities", ["image,video", "audio"])
def test_the_command_writes_the_encoder_beside_the_gguf_file(workdir, modalities):
    result = servegate("parrot", "out", "--modalities", modalities, "--gguf", "p.gguf")
    assert result.exit_code == 0, result.output
    assert Path("mmproj-p.gguf").exists()
    assert Path("out/preprocessor_config.json").exists()
    assert "--mmproj mmproj-p.gguf" in result.stdout
    assert f"--parrot --modalities {modalities}" in result.stdout


def test_llama_cpp_gets_no_parrot_that_transcribes(workdir):
    result = servegate("parrot", "out", "--modalities", "transcription", "--gguf", "p.gguf")
    assert (result.exit_code, Path("out").exists()) == (2, False)
