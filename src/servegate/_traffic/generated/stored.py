"""Replies as they are stored: each as its difference from the reply to its bare scene."""

import hashlib
from collections.abc import Mapping

import msgspec

from servegate._records.errors import UsageError
from servegate._records.generated import Generated
from servegate._traffic.generated.normal import STATUS, Flat
from servegate._traffic.generated.variation import PLAIN, STREAM, Variation, as_json

Replies = dict[Variation, Flat]


def packed(replies: Mapping[Variation, Flat]) -> dict[str, str]:
    """A whole reply is an object. A difference is a list: what changed, and the paths that went."""
    stored = {}
    for variation, flat in replies.items():
        like = replies.get(parent) if (parent := _parent(variation)) else None
        if like is None or like[STATUS] != flat[STATUS]:
            stored[variation.key] = as_json(flat)
            continue
        changed = {path: value for path, value in flat.items() if value != like.get(path, ...)}
        gone = [path for path in like if path not in flat]
        stored[variation.key] = as_json([changed, *gone] if changed or gone else [])
    return stored


def unpacked(generated: Generated) -> Replies:
    replies: Replies = {}

    def whole(variation: Variation) -> Flat:
        if variation not in replies:
            match msgspec.json.decode(texts[variation]), _parent(variation):
                case {"@status": _} as flat, _:
                    replies[variation] = dict(flat)
                case [], Variation() as parent:
                    replies[variation] = whole(parent)
                case [dict(changed), *gone], Variation() as parent:
                    left = set(gone)
                    kept = {path: one for path, one in whole(parent).items() if path not in left}
                    replies[variation] = kept | changed
                case _:
                    raise ValueError(f"{variation.key} has no reply")
        return replies[variation]

    try:
        texts = {Variation.parse(key): text for key, text in generated.replies.items()}
        return {one: whole(one) for one in texts if one.scene in generated.scenes}
    except (ValueError, KeyError, TypeError, msgspec.DecodeError) as error:
        raise UsageError(f"the stored replies to generated requests are damaged: {error}") from None


def digest_of(generated: Generated) -> str:
    return hashlib.sha256(msgspec.json.encode(generated.replies, order="sorted")).hexdigest()[:16]


def _parent(variation: Variation) -> Variation | None:
    bare = Variation(variation.scene, STREAM if variation.streams else {})
    return next((one for one in (bare, bare.on(PLAIN)) if one != variation), None)
