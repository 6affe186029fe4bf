"""Writes a miniature. It runs in an engine's environment, in which servegate is not installed.

Arguments: MODEL REVISION FOLDER SETTINGS, the last as JSON. The last line of a failure starts with
`refused:` when the architecture is the cause, with `unavailable:` when the model's files are, and
with `misused:` when the settings are.
"""

import copy
import json
import math
import re
import sys
import types
import zlib
from pathlib import Path
from typing import Any

if __name__ == "__main__":
    # This lets it import the files beside it, and nothing else of servegate.
    sys.modules["servegate._models.miniature"] = types.ModuleType("servegate._models.miniature")
    sys.modules["servegate._models.miniature"].__path__ = [str(Path(__file__).parent)]

from servegate._models.miniature.configs import BUILT_IN
from servegate._models.miniature.lending import lend
from servegate._models.miniature.shrink import (
    Config,
    Misuse,
    Refusal,
    completed,
    placed,
    shrink,
    with_vocabulary,
)

_MOST_PARAMETERS = 400_000_000
# Twice the variance-preserving scale. With less, attention averages the media away.
_GAIN = 2.0
_TOKENIZER_FILES = ("tokenizer*", "vocab*", "*.model")


def _full_config(model: str, revision: str | None) -> Any:
    import transformers as hf

    if known := BUILT_IN.get(model):
        kind = known.model_type
    elif raw := hf.PretrainedConfig.get_config_dict(model, revision=revision)[0]:
        kind = raw.get("model_type")
    else:
        raise OSError(f"{model} has no config.json")
    if kind not in hf.CONFIG_MAPPING:
        raise Refusal(
            f"transformers {hf.__version__} has no code for the model type {kind!r}, and a "
            "miniature never runs code from a model's repository"
        )
    if known:
        arguments = copy.deepcopy(known.arguments)
        return hf.CONFIG_MAPPING[kind](architectures=[known.architecture], **arguments)
    return hf.AutoConfig.from_pretrained(model, revision=revision, trust_remote_code=False)


def _named(config: Config) -> Config:
    """A config that was saved with no model names no architecture, and an engine needs one."""
    from transformers.models.auto import modeling_auto as auto

    tables = auto.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES, auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES
    names = [table[config["model_type"]] for table in tables if config["model_type"] in table]
    return config | {"architectures": config.get("architectures") or names[:1]}


def _shrunk(model: str, revision: str | None, settings: Config) -> tuple[Any, Any]:
    import transformers as hf

    full = _full_config(model, revision)
    config, folder = completed(_named(full.to_dict())), Path(model)
    bare = folder.is_dir() and not any(any(folder.glob(name)) for name in _TOKENIZER_FILES)
    if model in BUILT_IN or bare:
        processor, media_ids = lend(config)
        config |= media_ids
    else:
        options = {"revision": revision, "trust_remote_code": False}
        processor = hf.AutoProcessor.from_pretrained(model, **options)
    tokenizer: Any = getattr(processor, "tokenizer", processor)
    ids = {key: getattr(tokenizer, key) for key in ("bos_token_id", "eos_token_id", "pad_token_id")}
    config = with_vocabulary(config, len(tokenizer), ids)
    aliases = full.get_text_config().attribute_map | full.attribute_map
    return type(full).from_dict(shrink(config, placed(config, settings, aliases))), processor


def _random_model(config: Any, tokenizer: Any) -> Any:
    import torch
    import transformers as hf

    name = (config.architectures or [""])[0]
    if not hasattr(hf, name) or not getattr(hf, name).can_generate():
        raise Refusal(f"its architecture {name!r} is not one that transformers generates text with")
    with torch.device("meta"):
        size = getattr(hf, name)(config).num_parameters()
    if size > _MOST_PARAMETERS:
        raise Refusal(f"{size:,} parameters remain, above the limit of {_MOST_PARAMETERS:,}")
    torch.manual_seed(0)
    model = getattr(hf, name)(config).float().eval().requires_grad_(False)
    # The bias of a router is no parameter.
    biases = [(key, one) for key, one in model.named_buffers() if key.endswith("_bias")]
    for key, weight in [*model.named_parameters(), *biases]:
        weight.copy_(torch.as_tensor(_seeded(key, weight)))
    # Only words may win, so answers are printable and never stop early. The other rows are
    # scaled, not zeroed, because a tied model also reads its input through them.
    head = model.get_output_embeddings().weight
    pieces = tokenizer.batch_decode([[i] for i in range(min(len(tokenizer), len(head)))])
    scale = torch.full((len(head), 1), 0.05)
    scale[[i for i, piece in enumerate(pieces) if piece.removeprefix(" ").isalpha()]] = 1
    head.mul_(scale)
    # An engine that computes in bfloat16 then still has the very same weights.
    for weight in model.parameters():
        weight.copy_(weight.bfloat16())
    return model


def _seeded(key: str, weight: Any) -> Any:
    import numpy as np

    # A frozen generator, and names less the prefixes that transformers moves about, give every
    # engine release the same weights.
    draw = np.random.RandomState(zlib.crc32(re.sub(r"\b(language_)?model\.", "", key).encode()))
    if weight.ndim > 1:
        stacked = "experts" in key or len(weight) == 1
        inputs = weight.shape[-1] if stacked else weight[0].numel()
        return draw.normal(0, _GAIN / math.sqrt(inputs), weight.shape)
    # Biases of zero and scales of one would hide an engine that leaves them out.
    usual = weight.max().item() if weight.min() == weight.max() else 0
    return draw.normal(usual, 0.1, weight.shape)


def _try_out(model: Any, processor: Any) -> None:
    """A config can shrink into parts that do not fit together, which only a forward pass shows."""
    import numpy as np
    import torch

    parts: list[Config] = []
    if hasattr(processor, "image_processor"):
        from PIL import Image

        parts.append({"type": "image", "image": Image.new("RGB", (64, 64))})
    elif hasattr(processor, "feature_extractor"):
        parts.append({"type": "audio", "audio": np.zeros(16000, dtype=np.float32)})
    if model.config.is_encoder_decoder and parts and "audio" in parts[0]:
        inputs = processor(audio=parts[0]["audio"], sampling_rate=16000, return_tensors="pt")
        inputs["decoder_input_ids"] = torch.tensor([[1]])
    elif parts and processor.chat_template:
        chat = [{"role": "user", "content": [*parts, {"type": "text", "text": "Hello"}]}]
        inputs = processor.apply_chat_template(
            chat, tokenize=True, return_dict=True, return_tensors="pt"
        )
    else:
        inputs = {"input_ids": torch.tensor([[10, 11, 12]])}
    if not model(**inputs).logits.isfinite().all():
        raise Refusal("the shrunken model's output is not finite")


def _publish_names(folder: Path, config: Any) -> None:
    """transformers 5 saves some weights under names that published models and engines lack."""
    from safetensors.torch import load, save_file

    tower = getattr(getattr(config, "vision_config", None), "model_type", None)
    wrapped = tower in ("siglip_vision_model", "clip_vision_model")

    def published(name: str) -> str:
        name = re.sub(r"^(language_model\.model\.)model\.", r"\1", name)
        inner = r"\g<0>vision_model." if wrapped else r"\g<0>"
        return re.sub(r"^(model\.)?vision_tower\.(?!vision_model\.)", inner, name)

    path = folder / "model.safetensors"
    weights = load(path.read_bytes())
    renamed = {published(name): weight for name, weight in weights.items()}
    if renamed.keys() != weights.keys():
        save_file(renamed, str(path), metadata={"format": "pt"})


def build(model: str, revision: str | None, folder: Path, settings: Config) -> None:
    import transformers as hf

    config, processor = _shrunk(model, revision, settings)
    miniature = _random_model(config, getattr(processor, "tokenizer", processor))
    _try_out(miniature, processor)
    if config.is_encoder_decoder:
        # Whisper keeps its language and task tokens there.
        miniature.generation_config = hf.GenerationConfig.from_pretrained(model, revision=revision)
    miniature.save_pretrained(folder)
    processor.save_pretrained(folder)
    _publish_names(folder, config)


def main(model: str, revision: str, folder: str, settings: str) -> None:
    try:
        build(model, revision or None, Path(folder), json.loads(settings))
    except Misuse as misuse:
        sys.exit(f"misused: {misuse}")
    except Refusal as refusal:
        sys.exit(f"refused: {refusal}")
    except Exception as error:
        import traceback

        traceback.print_exc()
        kind = "unavailable" if isinstance(error, OSError | ImportError) else "refused"
        sys.exit(f"{kind}: {type(error).__name__}: {' '.join(str(error).split())}")


if __name__ == "__main__":
    main(*sys.argv[1:])
