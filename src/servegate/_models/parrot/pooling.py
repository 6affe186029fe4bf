"""The parrots that embed, classify and rerank, and the right answer of each.

Their head looks at all earlier tokens alike. A token's last state thus has its own code and the
mean of all codes up to it, so it rests on the KV cache and on the order of the text. A classifier
reads from that mean how much of the text is each face of the dice.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np

from servegate._engines.settings import ParrotForm
from servegate._models.family import family_named
from servegate._models.parrot import vocabulary
from servegate._models.parrot.forms import Built, in_form
from servegate._models.parrot.script import DICE
from servegate._models.parrot.tokenizer import Tokenizer, own_tokenizer
from servegate._models.parrot.weights import (
    EMBEDDING,
    HEAD,
    LAYER,
    Array,
    Tensors,
    normed,
    shape_for,
    weights,
)
from servegate._records.request import Modality

LABELS = {"classification": [*DICE][:3], "rerank": [*DICE][:1]}
_SCORE = "score.weight"


def pooling_parrot(tokenizer: Tokenizer, modality: Modality, form: ParrotForm) -> Built:
    built = in_form(_weights(tokenizer, modality), tokenizer, form)
    if not (labels := LABELS.get(modality)):
        return Built(built.tensors, built.config | {"is_matryoshka": True})
    config = {
        "architectures": ["Qwen2ForSequenceClassification"],
        "id2label": {str(number): label.strip() for number, label in enumerate(labels)},
        "label2id": {label.strip(): number for number, label in enumerate(labels)},
    }
    return Built(built.tensors, built.config | config)


def token_count(text: str) -> int:
    """By the built-in tokenizer, which adds no token of its own."""
    return len(vocabulary.encode(text))


def pooled(text: str, modality: Modality, *, mean: bool = False) -> list[float]:
    """Its unit vector, or the chance of each label. It pools the last token, or the `mean`."""
    tokenizer, tensors = _built_in(modality)
    ids = [tokenizer.ids[vocabulary.spell(piece)] for piece in vocabulary.encode(text)]
    states = _last_states(tensors, ids)
    vector = states.mean(0) if mean else states[-1]
    if modality not in LABELS:
        return [*map(float, vector / np.linalg.norm(vector))]
    odds = np.exp(tensors[_SCORE] @ vector)
    return [*map(float, odds / (odds.sum() + (len(odds) == 1)))]


@cache
def _built_in(modality: Modality) -> tuple[Tokenizer, Tensors]:
    tokenizer = own_tokenizer("", family_named(None))
    return tokenizer, _weights(tokenizer, modality)


def _weights(tokenizer: Tokenizer, modality: Modality) -> Tensors:
    tensors, shape = weights(tokenizer), shape_for(tokenizer.size)
    tensors[f"{LAYER}.self_attn.q_proj.weight"] *= 0
    if labels := LABELS.get(modality):
        del tensors[HEAD]
        faces = tensors[EMBEDDING][[*map(tokenizer.word, labels)]]
        faces[:, shape.bits :] = 0
        tensors[_SCORE] = np.roll(faces, shape.half, 1) * np.float32(4 / shape.bits)
    return tensors


def _last_states(tensors: Tensors, ids: Sequence[int]) -> Array:
    value, output = (tensors[f"{LAYER}.self_attn.{name}_proj.weight"] for name in "vo")
    states = tensors[EMBEDDING][ids]
    seen = (normed(states) @ value.T).cumsum(0) / np.arange(1, len(ids) + 1)[:, None]
    return normed(states + seen @ output.T)
