"""A tokenizer and a processor for a config that comes without. It runs in an engine's environment.

The tokenizer is SmolLM2's. For a model that takes media it gets that family's media tokens, and a
short chat template that places them.
"""

from collections.abc import Callable
from typing import Any

from servegate._models.miniature.shrink import Config, Refusal

_TOKENIZER = "HuggingFaceTB/SmolLM2-135M-Instruct"
_TOKENIZER_REVISION = "12fd25f77366fa6b3b4b768ec3050bf629380bac"

# A processor, and the config's keys that name its media tokens.
Lent = tuple[Any, dict[str, int]]


def lend(config: Config) -> Lent:
    if make := _FAMILIES.get(config["model_type"]):
        return make(config)
    if "vision_config" in config or "audio_config" in config:
        raise Refusal("it takes media, and its folder has no tokenizer and processor")
    return _tokenizer(_template()), {}


def _template(**placeholders: str) -> str:
    media = "".join(
        f"{{% elif '{kind}' in part.type %}}{text}" for kind, text in placeholders.items()
    )
    return (
        "{% for message in messages %}<|im_start|>{{ message.role + '\\n' }}"
        "{% if message.content is string %}{{ message.content }}{% else %}"
        "{% for part in message.content %}{% if part.type == 'text' %}{{ part.text }}"
        f"{media}{{% endif %}}{{% endfor %}}{{% endif %}}<|im_end|>{{{{ '\\n' }}}}{{% endfor %}}"
        "{% if add_generation_prompt %}<|im_start|>assistant{{ '\\n' }}{% endif %}"
    )


def _tokenizer(template: str, **roles: str) -> Any:
    """`roles` are special tokens, under the names by which a processor asks for them."""
    import transformers as hf

    named = {"extra_special_tokens": roles} if roles else {}
    tokenizer = hf.AutoTokenizer.from_pretrained(_TOKENIZER, revision=_TOKENIZER_REVISION, **named)
    tokenizer.model_max_length, tokenizer.chat_template = 32768, template
    return tokenizer


def _added(tokenizer: Any, **tokens: str) -> dict[str, int]:
    tokenizer.add_tokens(list(tokens.values()), special_tokens=True)
    return {key: tokenizer.convert_tokens_to_ids(token) for key, token in tokens.items()}


def _parts(tokenizer: Any) -> dict[str, Any]:
    return {"tokenizer": tokenizer, "chat_template": tokenizer.chat_template}


def _qwen_audio(config: Config) -> Lent:
    import transformers as hf

    tokenizer = _tokenizer(_template(audio="<|audio_bos|><|AUDIO|><|audio_eos|>"))
    ids = _added(tokenizer, audio_token_index="<|AUDIO|>")
    _added(tokenizer, start="<|audio_bos|>", end="<|audio_eos|>")
    extractor = hf.WhisperFeatureExtractor(feature_size=config["audio_config"]["num_mel_bins"])
    return hf.Qwen2AudioProcessor(feature_extractor=extractor, **_parts(tokenizer)), ids


def _qwen_vision(config: Config) -> Lent:
    import transformers as hf

    framed = "<|vision_start|><|{}_pad|><|vision_end|>".format
    tokenizer = _tokenizer(_template(image=framed("image"), video=framed("video")))
    ids = _added(
        tokenizer,
        image_token_id="<|image_pad|>",
        video_token_id="<|video_pad|>",
        vision_start_token_id="<|vision_start|>",
        vision_end_token_id="<|vision_end|>",
    )
    patch = config["vision_config"]["patch_size"]
    # Up to 1,024 tokens an image, which keeps an engine's profiling run short.
    size = {"shortest_edge": 4 * (2 * patch) ** 2, "longest_edge": 1024 * (2 * patch) ** 2}
    if config["model_type"] == "qwen2_vl":
        whole, videos, scales = hf.Qwen2VLProcessor, hf.Qwen2VLVideoProcessor, {}
    else:
        whole, videos = hf.Qwen3VLProcessor, hf.Qwen3VLVideoProcessor
        scales = {"image_mean": [0.5] * 3, "image_std": [0.5] * 3}
    return whole(
        image_processor=hf.Qwen2VLImageProcessor(size=dict(size), patch_size=patch, **scales),
        video_processor=videos(size=dict(size), patch_size=patch),
        **_parts(tokenizer),
    ), ids


def _gemma(config: Config) -> Lent:
    import transformers as hf

    roles = {"boi": "<start_of_image>", "eoi": "<end_of_image>", "image": "<image_soft_token>"}
    template = _template(image=roles["boi"])
    tokenizer = _tokenizer(template, **{f"{role}_token": text for role, text in roles.items()})
    ids = _added(tokenizer, **{f"{role}_token_index": text for role, text in roles.items()})
    # Gemma's vocabulary has these, and engines look them up to join the lines around an image.
    tokenizer.add_tokens(["\n" * count for count in (1, 2, 3, 4)])
    side = config["vision_config"]["image_size"]
    return hf.Gemma3Processor(
        image_processor=hf.Gemma3ImageProcessor(size={"height": side, "width": side}),
        image_seq_length=config["mm_tokens_per_image"],
        **_parts(tokenizer),
    ), ids


def _intern(config: Config) -> Lent:
    import transformers as hf

    tokenizer = _tokenizer(
        _template(image="<IMG_CONTEXT>{{ '\\n' }}", video="<video>{{ '\\n' }}"),
        start_image_token="<img>",
        end_image_token="</img>",
        context_image_token="<IMG_CONTEXT>",
        video_token="<video>",
    )
    size = dict(zip(("height", "width"), config["vision_config"]["image_size"], strict=True))
    return hf.InternVLProcessor(
        # Up to four tiles and a thumbnail, so that several images fit the context on a CPU.
        image_processor=hf.GotOcr2ImageProcessor(size=size, crop_to_patches=True, max_patches=4),
        video_processor=hf.InternVLVideoProcessor(size=size),
        image_seq_length=config["image_seq_length"],
        **_parts(tokenizer),
    ), _added(tokenizer, image_token_id="<IMG_CONTEXT>")


_FAMILIES: dict[str, Callable[[Config], Lent]] = {
    "qwen2_audio": _qwen_audio,
    "qwen2_vl": _qwen_vision,
    "qwen3_vl": _qwen_vision,
    "qwen3_vl_moe": _qwen_vision,
    "gemma3": _gemma,
    "internvl": _intern,
}
