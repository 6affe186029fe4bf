"""The parrot that transcribes: a Whisper that writes one digit for each 200 ms of a tone.

Its encoder is that of `ears.py`, and each of its positions holds its own number in bits. Each
position of the decoder holds the number of the frame that it is to read, and finds that by
cross-attention. A digit wins if its tone is loud enough there, and else the transcript ends.
"""

import math
from typing import Any

import numpy as np
import numpy.typing as npt

from servegate._models.parrot import ears
from servegate._models.parrot.forms import Built
from servegate._models.parrot.readout import TONE_BINS
from servegate._models.parrot.senses import SMALL, differences, zeros
from servegate._models.parrot.tokenizer import Tokenizer, byte_level_document
from servegate._models.parrot.weights import Array, Tensors

_WIDTH, _MELS, _CONTEXT = 64, 80, 448
_BINS = TONE_BINS[_MELS]
_BITS = 11
# The first dimension of a position's number and of the digits, that of the end, and of the openers.
_NUMBER, _DIGITS, _END, _OPENING = 20, 42, 52, 53
# What comes between the start and the first digit. An engine may leave these to the model.
_OPENERS = ("<|en|>", "<|transcribe|>", "<|notimestamps|>")
# The position that gives the first digit, and the encoder's positions for each digit.
_FIRST, _STEP = len(_OPENERS), 10
_SPECIAL = (
    *("endoftext", "startoftranscript", "en", "translate", "transcribe"),
    *("startofprev", "nospeech", "notimestamps"),
)


def tokenizer() -> Tokenizer:
    ends = dict.fromkeys(("bos_token", "eos_token", "pad_token", "unk_token"), "<|endoftext|>")
    made = Tokenizer(
        document=byte_level_document([bytes([byte]) for byte in range(256)], ()),
        settings={"tokenizer_class": "WhisperTokenizer", **ends},
        template="",
    )
    for name in _SPECIAL:
        made.add(f"<|{name}|>", special=True)
    return made


def built(tokenizer: Tokenizer, text_config: dict[str, Any]) -> Built:
    """`text_config` has the keys that every parrot's config.json has."""
    ids = {name: tokenizer.ids[f"<|{name}|>"] for name in _SPECIAL}
    shared = {key: value for key, value in text_config.items() if key.endswith("_token_id")}
    shared |= {"decoder_start_token_id": ids["startoftranscript"], "begin_suppress_tokens": None}
    config = {
        "architectures": ["WhisperForConditionalGeneration"],
        "model_type": "whisper",
        "vocab_size": tokenizer.size,
        **ears.encoder_config(_WIDTH, _MELS),
        "decoder_ffn_dim": _WIDTH,
        "decoder_layers": 1,
        "decoder_attention_heads": 1,
        "max_target_positions": _CONTEXT,
        **shared,
    }
    generation = shared | {
        "is_multilingual": True,
        "lang_to_id": {"<|en|>": ids["en"]},
        "task_to_id": {task: ids[task] for task in ("transcribe", "translate")},
        "no_timestamps_token_id": ids["notimestamps"],
        "prev_sot_token_id": ids["startofprev"],
        "forced_decoder_ids": [[1, None], [2, ids["transcribe"]]],
        "max_length": _CONTEXT,
    }
    encoder = ears.tone_encoder(_WIDTH, _MELS, _BINS, tap=1)
    encoder["embed_positions.weight"] = _numbered(np.arange(ears.POSITIONS))
    parts = {"encoder": encoder, "decoder": _decoder(tokenizer)}
    # What LayerNorm divides a position's number by. These weights undo that.
    spread = np.float32(math.sqrt(2 * _BITS / _WIDTH + ears.NORM_EPSILON))
    tensors = {
        f"model.{part}.{name}": one * spread if name.endswith("norm.weight") else one
        for part, some in parts.items()
        for name, one in some.items()
    }
    documents = ears.processor("WhisperProcessor", _MELS) | {"generation_config.json": generation}
    return Built(tensors, config, documents)


def _numbered(numbers: npt.NDArray[Any]) -> Array:
    """A row for each, with its bits as +1 and -1, and their negatives so that the mean is 0."""
    bits = 2 * (numbers[:, None] >> np.arange(_BITS) & 1) - 1
    rows = np.zeros((len(numbers), _WIDTH), np.float32)
    rows[:, _NUMBER:_DIGITS] = np.hstack([bits, -bits])
    return rows


def _decoder(tokenizer: Tokenizer) -> Tensors:
    tensors = ears.whisper_layer(_WIDTH, "self_attn", "encoder_attn")
    tensors |= zeros({"layer_norm": (_WIDTH,)})
    read = _STEP * (np.arange(_CONTEXT) - _FIRST) + _STEP // 2
    positions = _numbered(read.clip(_STEP // 2, ears.POSITIONS - _STEP // 2))
    positions[range(_FIRST), _OPENING + np.arange(_FIRST)] = 0.25
    positions[read > ears.POSITIONS, _END] = 0.25

    cross, bits, digits = "layers.0.encoder_attn", np.arange(_BITS), np.arange(len(_BINS))
    tensors[f"{cross}.q_proj.weight"][bits, _NUMBER + bits] = 120
    tensors[f"{cross}.k_proj.weight"][bits, _NUMBER + bits] = 1
    tensors[f"{cross}.v_proj.weight"] += differences(len(_BINS), (_WIDTH, _WIDTH)) / SMALL
    tensors[f"{cross}.out_proj.weight"][_DIGITS + digits, digits] = 1 / 16
    tensors[f"{cross}.out_proj.bias"][_END] = 0.75 / 16

    # The head is tied to the embedding, which must not disturb a position's number.
    embedding = np.zeros((tokenizer.size, _WIDTH), np.float32)
    said = [
        *map(tokenizer.word, "0123456789"),
        tokenizer.named("eos"),
        *map(tokenizer.ids.get, _OPENERS),
    ]
    embedding[np.array(said), _DIGITS + np.arange(len(said))] = SMALL
    tensors["layer_norm.weight"] *= 640 / SMALL
    return tensors | {"embed_positions.weight": positions, "embed_tokens.weight": embedding}
