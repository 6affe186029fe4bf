"""The parrot's own vocabulary as Tekken, Mistral's tokenizer, which writes prompts by itself.

Its special tokens come first, and no text is ever read as one. It has no added tokens either, so
the spare ones are ordinary words, which its pattern keeps whole.
"""

import base64
import re

from servegate._models.family import Family
from servegate._models.parrot import vocabulary as own
from servegate._models.parrot.script import DIE, END, stand_in
from servegate._models.parrot.tokenizer import Tokenizer, own_tokenizer

_SPECIAL = (
    "<unk>", "<s>", "</s>", "[INST]", "[/INST]", "[AVAILABLE_TOOLS]", "[/AVAILABLE_TOOLS]",
    "[TOOL_RESULTS]", "[/TOOL_RESULTS]", "[TOOL_CALLS]", "[IMG]", "<pad>", "[IMG_BREAK]",
    "[IMG_END]", "[PREFIX]", "[MIDDLE]", "[SUFFIX]", "[SYSTEM_PROMPT]", "[/SYSTEM_PROMPT]",
    "[TOOL_CONTENT]", "[ARGS]", "[CALL_ID]", "[THINK]", "[/THINK]",
)  # fmt: skip


def tekken_tokenizer(template: str, family: Family) -> Tokenizer:
    special = [*dict.fromkeys([*_SPECIAL, *family.markers])]
    spares = [*map(stand_in, family.markers), END, DIE]
    tokenizer = own_tokenizer(template, family)
    tokenizer.ids.clear()
    tokenizer.document["added_tokens"] = []
    spelt = [*special, *map(own.spell, own.pieces()), *spares]
    tokenizer.ids.update({text: token for token, text in enumerate(spelt)})
    tokenizer.add_spares(family.markers)
    tokenizer.settings |= {"bos_token": "<s>", "pad_token": "<pad>"}
    # A run of punctuation must not take the beginning of a spare token with it.
    words = own.SPLIT.replace(r"\p{L}\p{N}]", r"\p{L}\p{N}~]")
    pieces = [*own.pieces(), *map(str.encode, spares)]
    tokenizer.tekken = {
        "config": {
            "pattern": "|".join([*map(_escaped, spares), words, "~"]),
            "num_vocab_tokens": len(pieces),
            "default_vocab_size": len(spelt),
            "default_num_special_tokens": len(special),
            # The version decides how a call is written.
            "version": "v13" if "[ARGS]" in family.markers else "v3",
        },
        "vocab": [
            {"rank": rank, "token_bytes": base64.b64encode(piece).decode(), "token_str": None}
            for rank, piece in enumerate(pieces)
        ],
        "special_tokens": [
            {"rank": rank, "token_str": text, "is_control": True}
            for rank, text in enumerate(special)
        ],
    }
    return tokenizer


def _escaped(text: str) -> str:
    return re.sub(r"[(){}.*+?^$\\]", r"\\\g<0>", text)
