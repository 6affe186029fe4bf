"""Variations of the scenes that have a medium: other media in its place, and shared ones."""

from collections.abc import Iterator, Sequence
from typing import Any

from servegate._records.generated import Scene
from servegate._traffic.generated.media import ANOTHER, EMBEDDINGS, ODD_MEDIA, media_in
from servegate._traffic.generated.variation import AFTER, Variation, apply, at_pointer


def with_odd_media(name: str, scene: Scene) -> Iterator[Variation]:
    """Each medium of the scene, replaced by each odd one, and by odd embeddings."""
    for pointer, form in media_in(Variation(name).document(scene)):
        yield from (Variation(name, {pointer: form + one}, odd=True) for one in ODD_MEDIA)
        kind, part = name.partition(".")[2], pointer.rsplit("/", 2)[0]
        for one in EMBEDDINGS if pointer.endswith(("_url/url", "input_audio/data")) else ():
            embeds = {"type": f"{kind}_embeds", f"{kind}_embeds": one}
            yield Variation(name, {part: embeds}, odd=True)


def other_parts(name: str, scene: Scene) -> dict[str, Any]:
    """What `$part` and `$part_with_id` stand for: the scene's own part, with another medium."""
    document = Variation(name).document(scene)
    for pointer, form in [*media_in(document)]:
        if (other := ANOTHER.get(name.partition(".")[2])) and "/content/" in pointer:
            apply(document, pointer, form + other)
            before, content, after = pointer.partition("/content/")
            part = at_pointer(document, before + content + after.partition("/")[0])
            return {"part": part, "part_with_id": part | {"uuid": "$own"}}
    return {}


def sharing_media(names: Sequence[str], options: Sequence[Variation]) -> Iterator[Variation]:
    """A chat after each route has had its new medium, and before and after each option.

    A request that only counts, or that is refused, may leave a cache of media half filled.
    """
    for chat in (Variation(name, odd=True) for name in names if name.startswith("chat.")):
        own = [one for one in options if one.scene == chat.scene]
        alike = [Variation(name) for name in names if chat.on(name.partition(".")[2]) == chat]
        yield from (chat.plus({AFTER: one.key}) for one in (*alike, *own))
        yield from (one.plus({AFTER: chat.key}) for one in own)
