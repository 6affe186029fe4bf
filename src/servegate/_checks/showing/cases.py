"""A case on a parrot that sees or hears: it gets media that are made for it, and one right answer.

Counts, sizes and formats stay as the case has them. End tokens follow the last turn, so that the
reply runs from the first medium within the parrot's reach to the last. With no media it repeats the
end of the text. The budget grows where that is longer.
"""

import re
from functools import lru_cache
from itertools import cycle, islice

from msgspec import Struct
from msgspec.structs import replace
from PIL import ExifTags

from servegate._checks.showing import aim, specimens
from servegate._checks.showing.aim import LEAD, Part
from servegate._engines.media import MediaHandling
from servegate._models.parrot import readout
from servegate._models.parrot import vocabulary as own
from servegate._models.parrot.readout import Size
from servegate._models.parrot.script import END, LAG, MARKER
from servegate._records.exchange import Exchange
from servegate._records.request import Media, Request
from servegate._traffic.media.images import open_image
from servegate._traffic.media.video import FRAMES_PER_SECOND
from servegate._traffic.workloads.build import CaseWorkload

# The chat template has 5 tokens after the last turn, or 9 with thinking off. To measure that would
# add to the counters that the case is held to.
_SHORTEST_TAIL, _LONGEST_TAIL = 5, 9
_ROOM = LAG - _LONGEST_TAIL
# Generated prompts all end alike.
_FEWEST_WORDS = 24


class Painter(Struct, frozen=True):
    """Makes a case's media. One that the engine would resize in its own way has no `content`."""

    kind: str
    resizes_as_model: bool

    def image(self, size: Size, format: str, seed: int) -> Media:
        media = specimens.image(seed, size, format)
        is_known = self.resizes_as_model or readout.fitted(size) == size
        return media if is_known else replace(media, content=None)

    def frames(self, size: Size, count: int, format: str, seed: int) -> list[Media]:
        if format == "mp4":
            return [specimens.clip(seed, count, FRAMES_PER_SECOND, size)]
        return [self.image(size, format, seed + number) for number in range(count)]

    def sound(self, seconds: float, seed: int) -> Media:
        count = max(1, round(seconds / specimens.TOKEN_SECONDS[self.kind]))
        media = specimens.sound_of(self.kind, specimens.melody(seed, count))
        # Beyond its window a sound is cut or split.
        return media if seconds <= 30 else replace(media, content=None)


class AimedWorkload(Struct, frozen=True):
    """Each request that can be judged has what must be in its reply as `expected`."""

    plain: CaseWorkload
    resizes_as_model: bool
    sound_tokens: int | None

    def request(self, index: int) -> Request:
        request = self.plain.request(index)
        last = request.messages[-1]
        if request.api in ("transcription", "completion") or last.role != "user":
            return request
        parts = [self._with_content(part) for part in last.parts]
        read, rest = _window(parts, request.max_tokens or 1)
        early, span = aim.slack(read), aim.positions([*read, *rest])
        if self.sound_tokens and request.media:
            read, rest = read[-1:], [part for part in rest if isinstance(part, str)]
            early, span = 4, aim.padded_positions(self.sound_tokens) + aim.positions(rest)
        if not read or span + early > _ROOM:
            return request
        turn = replace(last, parts=aim.joined([LEAD, *parts, END * (_ROOM - span - early)]))
        budget = aim.positions(read) + 2 * early + _LONGEST_TAIL - _SHORTEST_TAIL
        return replace(
            request,
            messages=(*request.messages[:-1], turn),
            max_tokens=max(budget, request.max_tokens or 0),
            expected=aim.said_of(read),
        )

    def conversation(self, index: int) -> int | None:
        return self.plain.conversation(index)

    def due(self, index: int) -> float | None:
        return self.plain.due(index)

    def _with_content(self, part: Part) -> Part:
        if isinstance(part, str) or part.content or part.kind != "image":
            return part
        return replace(part, content=_content_of(part.data, self.resizes_as_model))


def aimed(plain: CaseWorkload, handling: MediaHandling, sense: str) -> AimedWorkload:
    # The parrot's tokenizer splits most of the usual words, and a prefix would be beyond its reach.
    words = [word for word in plain.vocabulary.words if len(own.encode(f" {word}")) == 1]
    vocabulary = replace(plain.vocabulary, words=tuple(islice(cycle(words), 256)))
    painted = replace(
        plain, artist=Painter(sense, handling.resizes_as_model), vocabulary=vocabulary
    )
    sound_tokens = handling.sound_tokens if sense == "audio" else None
    return AimedWorkload(painted, handling.resizes_as_model, sound_tokens)


def has_its_answer(reply: Exchange) -> bool:
    """For a reply with `expected`. A padded sound has no brackets, so none are asked for there."""
    said = str(reply.expected)
    if reply.api == "transcription":
        return aim.heard(reply) == said
    pieces = re.split(r"((?:<[\d.]+ seconds>\[[^\]]*\])+|\[(?:\([^()]{1,2}\))+\])", said.strip())
    parts = [Media("image", "", b"", one) if n % 2 else one for n, one in enumerate(pieces)]
    pattern = aim.pattern(parts).removeprefix(r"\[\(").removesuffix(r"\)\]")
    return re.search(pattern, aim.heard(reply)) is not None


def _window(parts: list[Part], words: int) -> tuple[list[Part], list[Part]]:
    """The parts that the reply is to hold, and those after them."""
    first = len(parts)
    while first and _is_known(parts[first - 1]):
        if aim.positions(more := parts[first - 1 :]) + aim.slack(more) > _ROOM:
            break
        first -= 1
    if places := [at for at in range(first, len(parts)) if isinstance(parts[at], Media)]:
        return parts[places[0] : places[-1] + 1], parts[places[-1] + 1 :]
    # Text alone would pass for an answer about the media.
    last = "" if any(isinstance(part, Media) for part in parts) else aim.said_of(parts)
    tokens = own.encode(MARKER.split(last)[-1])[-min(max(words, _FEWEST_WORDS), _ROOM - 8) :]
    return [*filter(str.strip, [b"".join(tokens).decode(errors="ignore")])], []


def _is_known(part: Part) -> bool:
    """A parser may take a marker out of the reply."""
    return not MARKER.search(part) if isinstance(part, str) else part.content is not None


@lru_cache(maxsize=64)
def _content_of(data: bytes, any_size: bool) -> str | None:
    """Of a user's own image, unless engines may differ on it. `media_formats` judges those ways."""
    picture = open_image(data)
    is_plain = picture.mode in ("RGB", "L") and not picture.has_transparency_data
    is_upright = picture.getexif().get(ExifTags.Base.Orientation, 1) == 1
    fits = any_size or readout.fitted(picture.size) == picture.size
    return readout.of_image(picture) if is_plain and is_upright and fits else None
