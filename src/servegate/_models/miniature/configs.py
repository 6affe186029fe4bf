"""The built-in models, as arguments for the config classes of transformers.

Most have the sizes of a published model, and are shrunk like any other. What is not given here is
the class's default.
"""

from typing import Any, NamedTuple


class BuiltIn(NamedTuple):
    architecture: str
    model_type: str
    arguments: dict[str, Any]
    modalities: tuple[str, ...] = ("text",)


def _stack(layers: int, width: int, inner: int, heads: int, kv_heads: int) -> dict[str, Any]:
    return {
        "num_hidden_layers": layers,
        "hidden_size": width,
        "intermediate_size": inner,
        "num_attention_heads": heads,
        "num_key_value_heads": kv_heads,
    }


_SEES = ("text", "image", "video")
_SMALL = _stack(2, 128, 256, 2, 1) | {"max_position_embeddings": 32768}
_QWEN3 = {"head_dim": 128, "rope_theta": 1e6, "max_position_embeddings": 40960}
_LLAMA3_ROPE = {
    "rope_type": "llama3",
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 8192,
}
_DEEPSEEK_ROPE = {
    "rope_type": "yarn",
    "factor": 40.0,
    "beta_fast": 32.0,
    "beta_slow": 1.0,
    "mscale": 1.0,
    "mscale_all_dim": 1.0,
    "original_max_position_embeddings": 4096,
}
_INTERLEAVED = {"rope_type": "default", "mrope_interleaved": True, "mrope_section": [24, 20, 20]}

BUILT_IN = {
    "qwen3": BuiltIn("Qwen3ForCausalLM", "qwen3", _stack(36, 4096, 12288, 32, 8) | _QWEN3),
    "qwen3-moe": BuiltIn(
        "Qwen3MoeForCausalLM",
        "qwen3_moe",
        _stack(48, 2048, 6144, 32, 4) | _QWEN3 | {"norm_topk_prob": True},
    ),
    "qwen3-next": BuiltIn(
        "Qwen3NextForCausalLM", "qwen3_next", {"rope_theta": 1e7, "max_position_embeddings": 262144}
    ),
    "llama3": BuiltIn(
        "LlamaForCausalLM",
        "llama",
        _stack(32, 4096, 14336, 32, 8)
        | {"vocab_size": 128256, "max_position_embeddings": 131072, "rms_norm_eps": 1e-5}
        | {"rope_theta": 5e5, "rope_scaling": _LLAMA3_ROPE},
    ),
    "gemma3": BuiltIn(
        "Gemma3ForConditionalGeneration",
        "gemma3",
        {
            "text_config": _stack(34, 2560, 10240, 8, 4)
            | {"sliding_window": 1024, "rope_scaling": {"rope_type": "linear", "factor": 8.0}},
            "vision_config": {
                "num_hidden_layers": 27,
                "hidden_size": 1152,
                "intermediate_size": 4304,
                "num_attention_heads": 16,
                "image_size": 896,
                "patch_size": 14,
                "vision_use_head": False,
            },
        },
        ("text", "image"),
    ),
    "deepseek-v3": BuiltIn(
        "DeepseekV3ForCausalLM",
        "deepseek_v3",
        {"rope_scaling": _DEEPSEEK_ROPE, "max_position_embeddings": 163840},
    ),
    "gpt-oss": BuiltIn("GptOssForCausalLM", "gpt_oss", {}),
    "lfm2": BuiltIn(
        "Lfm2ForCausalLM",
        "lfm2",
        _stack(16, 2048, 12288, 32, 8) | {"full_attn_idxs": [2, 5, 8, 10, 12, 14]},
    ),
    "qwen3-vl": BuiltIn(
        "Qwen3VLForConditionalGeneration",
        "qwen3_vl",
        {
            "text_config": _stack(36, 4096, 12288, 32, 8)
            | {"rope_theta": 5e6, "rope_scaling": _INTERLEAVED, "max_position_embeddings": 262144},
            "vision_config": {"out_hidden_size": 4096},
        },
        _SEES,
    ),
    "internvl": BuiltIn(
        "InternVLForConditionalGeneration",
        "internvl",
        {
            "text_config": _stack(28, 3584, 18944, 28, 4)
            | {"model_type": "qwen2", "architectures": ["Qwen2ForCausalLM"], "rope_theta": 1e6},
            "vision_config": {"attention_bias": True},
            "tie_word_embeddings": False,
        },
        _SEES,
    ),
    "qwen2-vl": BuiltIn(
        "Qwen2VLForConditionalGeneration",
        "qwen2_vl",
        {
            "text_config": _SMALL
            | {"rope_scaling": {"type": "mrope", "mrope_section": [8, 12, 12]}},
            "vision_config": {"depth": 2, "embed_dim": 128, "num_heads": 2, "hidden_size": 128},
        },
        _SEES,
    ),
    "qwen2-audio": BuiltIn(
        "Qwen2AudioForConditionalGeneration",
        "qwen2_audio",
        {"text_config": _SMALL, "audio_config": {"num_mel_bins": 128}},
        ("text", "audio"),
    ),
}
