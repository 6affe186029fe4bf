"""llama.cpp's named settings."""

from typing import Any

from servegate._engines.settings import (
    Companion,
    Controls,
    EngineSetting,
    Growth,
    Signature,
)

_DRAFTS: tuple[Companion, ...] = ("draft", "wrong_draft")
_ADAPTERS = ("green", "blue", "black")
# It never preempts: with a full KV cache it fails requests. Few slots make them queue instead.
SETTINGS = (
    EngineSetting(
        name="no_prefix_cache",
        flags={"--no-cache-prompt": None},
        proof=Growth(counter="llamacpp:prompt_tokens_total", traffic="twice", at_least=1200),
    ),
    EngineSetting(
        name="small_chunks",
        flags={"--batch-size": "64", "--ubatch-size": "32"},
        proof=Growth(counter="llamacpp:n_decode_total", traffic="prompt", at_least=9),
    ),
    EngineSetting(name="two_slots", flags={"--parallel": "2"}, proof=r"\bn_slots = 2\b"),
    EngineSetting(
        name="speculation",
        flags={
            "--spec-type": "ngram-simple",
            "--spec-ngram-simple-size-n": "3",
            "--spec-ngram-simple-size-m": "6",
        },
        features=("speculation",),
        # Without drafts, each of the 48 tokens takes a step.
        proof=Growth(counter="llamacpp:n_decode_total", traffic="refrain", at_most=46),
    ),
    *(
        EngineSetting(
            name=name,
            flags={
                "--spec-type": "draft-simple",
                "--spec-draft-model": f"{{{name}}}",
                "--spec-draft-n-max": "3",
                "--spec-draft-p-min": "0",
            },
            files=(name,),
            features=("speculation",),
            proof=r"draft acceptance( rate)? = \S+",
        )
        for name in _DRAFTS
    ),
    EngineSetting(
        name="lora",
        flags={
            "--lora-scaled": ",".join(f"{{adapters}}/{name}:0" for name in _ADAPTERS),
        },
        files=("adapters",),
        features=("lora",),
        proof=Signature(path="/lora-adapters", pattern="/black"),
    ),
    EngineSetting(
        name="q8_kv_cache",
        # Only this level of the log names the cache's types.
        flags={"--cache-type-k": "q8_0", "--cache-type-v": "q8_0", "--verbosity": "4"},
        proof=r"K \(q8_0\).*V \(q8_0\)",
    ),
    EngineSetting(name="shutdown", features=("shutdown",), proof=None, crossed=False),
    EngineSetting(name="embedding", modality="embedding", proof=None),
    EngineSetting(
        name="mean_pooling", flags={"--pooling": "mean"}, modality="embedding", proof=None
    ),
)


def _by_its_place(model: str, name: str, place: int) -> dict[str, Any]:
    return {"lora": [{"id": place, "scale": 1}]}


CONTROLS = Controls(
    adapter=_by_its_place,
    without_adapters=("messages",),
    adapters_at_start=_ADAPTERS,
    pooling={"embedding": {"--embeddings": None, "--pooling": "last"}},
    pooling_routes=("embedding",),
)
