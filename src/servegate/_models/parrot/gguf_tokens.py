"""A tokenizer in GGUF's terms."""

import json
import re
from typing import Any

from servegate._models.parrot.tokenizer import Tokenizer
from servegate._models.parrot.vocabulary import SPLIT

_NORMAL, _UNKNOWN, _CONTROL, _USER_DEFINED, _UNUSED, _BYTE = range(1, 7)


def gguf_vocabulary(tokenizer: Tokenizer, size: int = 0) -> dict[str, Any]:
    """The keys under `tokenizer.ggml`, for a model with `size` rows of embeddings or more."""
    tokens = [f"[unused {token}]" for token in range(max(size, tokenizer.size))]
    kinds = [_UNUSED] * len(tokens)
    for text, token in tokenizer.ids.items():
        is_byte = not tokenizer.byte_level and re.fullmatch("<0x[0-9A-F]{2}>", text)
        tokens[token], kinds[token] = text, _BYTE if is_byte else _NORMAL
    for added in tokenizer.document["added_tokens"]:
        kinds[added["id"]] = _CONTROL if added.get("special") else _USER_DEFINED
    listed = tokenizer.document["model"]["merges"]
    merges = [merge.split(" ") if isinstance(merge, str) else merge for merge in listed]
    start, eos = _first_token(tokenizer), tokenizer.named("eos")
    bos = next(
        one for one in (start, *map(tokenizer.named, ("bos", "pad")), eos) if one is not None
    )
    facts = {
        "tokens": tokens,
        "token_type": kinds,
        "bos_token_id": bos,
        "eos_token_id": eos,
        "add_bos_token": start is not None,
    }
    if tokenizer.byte_level:
        joined = [" ".join(merge) for merge in merges]
        return facts | {"model": "gpt2", "pre": _splitting(tokenizer), "merges": joined}
    # SentencePiece merges the pair whose result has the highest score.
    ranks = {"".join(merge): rank for rank, merge in reversed([*enumerate(merges)])}
    scores = [-float(ranks.get(text, len(merges))) for text in tokens]
    if (unknown := tokenizer.named("unk")) is not None:
        kinds[unknown], facts["unknown_token_id"] = _UNKNOWN, unknown
    return facts | {"model": "llama", "scores": scores, "add_space_prefix": False}


def _splitting(tokenizer: Tokenizer) -> str:
    """llama.cpp's name for how text is split into words.

    Any other way counts as Llama 3's. Some texts then get other tokens than in the real model,
    which changes no script, since its length is measured on the server.
    """
    rules = json.dumps(tokenizer.document["pre_tokenizer"])
    if '"Split"' not in rules:
        return "smollm" if '"Digits"' in rules else "gpt-2"
    return "qwen2" if json.dumps(SPLIT) in rules else "llama-bpe"


def _first_token(tokenizer: Tokenizer) -> int | None:
    """The token that the tokenizer puts before every text, if any."""
    after = tokenizer.document.get("post_processor") or {}
    for step in after.get("processors", [after]):
        match step:
            case {"single": [{"SpecialToken": {"id": str(token)}}, *_]}:
                return tokenizer.ids.get(token)
    return tokenizer.named("bos") if tokenizer.settings.get("add_bos_token") else None
