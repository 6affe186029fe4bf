"""The arithmetic of shrinking, and the cache around a stand-in for the engine's Python."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from servegate._checks.numerics._prompts import story
from servegate._models.miniature.build import build_miniature, validate_miniature
from servegate._models.miniature.shrink import (
    Misuse,
    Refusal,
    completed,
    placed,
    shrink,
    with_vocabulary,
)
from servegate._plan.servers import Server
from servegate._records.errors import RunnerError, UsageError
from servegate._records.events import silent

TEXT = {
    "hidden_size": 4096,
    "intermediate_size": 14336,
    "num_hidden_layers": 32,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
    "vocab_size": 128256,
}


def test_a_decoder_keeps_its_head_size_vocabulary_and_grouped_attention():
    assert shrink(TEXT | {"quantization_config": {"bits": 4}}) == {
        "hidden_size": 256,
        "intermediate_size": 256,
        "num_hidden_layers": 2,
        "num_attention_heads": 2,
        "num_key_value_heads": 1,
        "vocab_size": 128256,
    }


def test_one_layer_of_each_kind_stays():
    kinds = ["sliding", "sliding", "sliding", "full"]
    small = shrink(TEXT | {"layer_types": kinds * 8})
    assert (small["num_hidden_layers"], small["layer_types"]) == (4, kinds)
    assert shrink(TEXT | {"first_k_dense_replace": 3})["num_hidden_layers"] == 4


def test_a_vision_tower_still_fits_the_language_model():
    tower = {"depth": 32, "embed_dim": 1280, "num_heads": 16, "hidden_size": 4096}
    tower["fullatt_block_indexes"] = [7, 15]
    small = shrink({"text_config": TEXT, "vision_config": tower, "vision_feature_layer": -4})
    assert small["vision_feature_layer"] == -2
    assert small["vision_config"] == {
        "depth": 2,
        "embed_dim": 160,
        "num_heads": 2,
        "hidden_size": small["text_config"]["hidden_size"],
        "fullatt_block_indexes": [1],
    }


def test_copies_of_the_width_and_lists_of_layers_follow():
    hybrid = TEXT | {"model_type": "lfm2", "conv_dim_out": 4096, "full_attn_idxs": [2, 5, 8]}
    small = shrink(completed(hybrid))
    assert {small[key] for key in ("hidden_size", "conv_dim", "block_dim", "conv_dim_out")} == {256}
    assert (small["num_hidden_layers"], small["full_attn_idxs"]) == (3, [2])


@pytest.mark.parametrize(
    ("experts", "left"),
    [
        ({"num_experts": 512, "num_experts_per_tok": 10}, 32),
        ({"n_routed_experts": 256, "num_experts_per_tok": 8, "n_group": 8, "topk_group": 4}, 32),
        ({"num_local_experts": 128, "num_experts_per_tok": 4}, 8),
        ({"num_local_experts": 4, "num_experts_per_tok": 2}, 4),
    ],
)
def test_experts_are_fewer_and_routing_stays(experts, left):
    assert shrink(TEXT | experts) == shrink(TEXT) | experts | {next(iter(experts)): left}


def test_the_long_prompt_crosses_every_window_even_with_no_logprobs():
    assert shrink(TEXT | {"sliding_window": 128})["sliding_window"] == 128
    window = shrink({"text_config": TEXT | {"sliding_window": 4096}})["text_config"]
    assert window["sliding_window"] <= len(story(49).split()) + 2 * 49


def test_the_vocabulary_is_cut_only_where_the_tokenizer_leaves_much_of_it_unused():
    config, ids = TEXT | {"eos_token_id": 128009}, {"eos_token_id": 2, "pad_token_id": 0}
    assert with_vocabulary(config, 128000, ids) == config
    assert with_vocabulary(config, 49152, ids) == TEXT | {"vocab_size": 49216, "eos_token_id": 2}
    seeing = with_vocabulary({"text_config": TEXT, "image_token_id": 60000}, 49152, ids)
    assert seeing["text_config"]["vocab_size"] == 60032


def test_the_rest_of_a_config_is_made_to_fit_the_users_settings():
    tower = {"depth": 32, "hidden_size": 1152, "num_heads": 16, "out_hidden_size": 4096}
    text = TEXT | {"layer_types": ["sliding", "full"] * 16, "rope": {"theta": 1.0, "factor": 2}}
    config = {"text_config": text, "vision_config": tower}
    settings = {"layers": 5, "num_attention_heads": 4, "vision_config.depth": 3, "rope.theta": 9}
    small = shrink(config, placed(config, settings, {"layers": "num_hidden_layers"}))
    assert small["vision_config"] == {
        "depth": 3,
        "hidden_size": 144,
        "num_heads": 2,
        "out_hidden_size": 512,
    }
    assert small["text_config"]["hidden_size"] == 512
    assert small["text_config"]["layer_types"] == ["sliding", "full", "sliding", "full", "sliding"]
    assert small["text_config"]["rope"] == {"theta": 9, "factor": 2}


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"num_hiden_layers": 3}, "no key 'num_hiden_layers'; try 'num_hidden_layers'"),
        ({"hidden_size": "wide"}, "takes a number, not 'wide'"),
        ({"hidden_size.x": 1}, "takes a number"),
        ({"num_attention_heads": 0}, "a whole number above 0"),
    ],
)
def test_a_setting_that_does_not_suit_is_named(settings, words):
    with pytest.raises(Misuse, match=words):
        placed(TEXT, settings, {})


def test_a_model_without_attention_is_refused():
    with pytest.raises(Refusal, match="attention heads"):
        shrink({"hidden_size": 768, "num_hidden_layers": 32, "state_size": 16})


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"miniature": False}, "add `miniature: true`"),
        ({"revision": "main"}, "revision would be ignored"),
        ({"modalities": ["text", "audio"]}, "takes text, image, video, not audio"),
    ],
)
def test_a_built_in_refuses_what_it_lacks(fields, message):
    with pytest.raises(UsageError, match=message):
        validate_miniature(Server(**{"model": "qwen2-vl", "miniature": True} | fields))


@pytest.fixture
def python(tmp_path, monkeypatch):
    """Lists the packages in $PACKAGES, and builds by running $BUILD."""
    monkeypatch.setenv("SERVEGATE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("PACKAGES", '{"transformers": "5.0"}')
    path = tmp_path / "python"
    path.write_text(
        '#!/bin/sh\n[ "$2" = -c ] && { echo "$PACKAGES"; exit; }\n'
        f'echo built >> "{tmp_path}/builds"; touch "$6/config.json"; eval "$BUILD"\n'
    )
    path.chmod(0o755)
    return path


def build(python, model="org/model", revision=None, **env):
    spec = Server(model=model, revision=revision, miniature=True, env=env)
    return build_miniature(python, spec, silent)


def test_concurrent_callers_share_one_build(python):
    with ThreadPoolExecutor(3) as pool:
        (path,) = set(pool.map(lambda _: build(python, BUILD="sleep 0.1"), range(3)))
    assert (path / "config.json").exists()
    assert (python.parent / "builds").read_text() == "built\n"


def test_another_revision_library_or_local_config_is_another_miniature(python, monkeypatch):
    paths = [build(python), build(python, revision="v2")]
    monkeypatch.setenv("PACKAGES", '{"transformers": "5.1"}')
    paths.append(build(python))
    for config in ("{}", '{"hidden_size": 8}'):
        (python.parent / "config.json").write_text(config)
        paths.append(build(python, str(python.parent)))
    assert len(set(paths)) == 5


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("echo 'refused: no heads' >&2; exit 1", "cannot shrink org/model: no heads. Serve it"),
        ("echo 'unavailable: no such repo' >&2; exit 1", "cannot build .* org/model: no such repo"),
        ("echo 'ValueError: odd' >&2; exit 1", "cannot build .* org/model: ValueError: odd"),
    ],
)
def test_a_failed_build_says_why_and_is_not_reused(python, script, message):
    with pytest.raises(RunnerError, match=message):
        build(python, BUILD=script)
    build(python)
    assert (python.parent / "builds").read_text() == "built\n" * 2


def test_an_environment_without_transformers_is_named(python, monkeypatch):
    monkeypatch.setenv("PACKAGES", "{}")
    with pytest.raises(RunnerError, match="built with transformers, which"):
        build(python)
