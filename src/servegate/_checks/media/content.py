"""Each medium reaches the model whole, in each size and format, and with each option."""

import dataclasses
from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from servegate._checks.media._first import first_medium, is_read, kinds, require_first
from servegate.extend import (
    Probe,
    Said,
    Shown,
    Specimen,
    check,
    formats_of,
    jpeg_frames,
    judge_scenarios,
    send_scenarios,
    show,
    specimens,
)

# These reach the model as they are.
_WHOLE_CELLS = {"square": (256, 256), "smallest": (64, 64), "wide": (512, 64), "tall": (96, 192)}
_RESIZED = {"odd": (150, 85), "tiny": (40, 30), "photo": (1280, 720), "sliver": (900, 40)}
# Frames, their rate and their size.
_CLIPS = {
    "every_frame": (8, 2, (96, 64)),
    "odd_count": (25, 10, (96, 64)),
    "short": (12, 30, (64, 64)),
    "slow": (5, 1, (64, 64)),
    "long": (36, 3, (64, 64)),
    "resized": (4, 2, (640, 360)),
}


@check(group="media", needs={"media_parrot"}, each=kinds, early=True)
def media_content(server: Probe) -> Iterator[Said]:
    """The model gets each medium whole: its pixels, its frames and their times, or its samples."""
    sent = [first_medium(server, server.part)]
    if is_read(server, server.part):
        sent += send_scenarios(server, _shapes(server, server.part))
    yield from judge_scenarios(server, sent)


def _shapes(server: Probe, kind: str) -> Iterator[Shown]:
    seed = server.random.random()
    # A transcription is not streamed unless its body says so.
    fields: dict[str, Any] = {"stream": True, "extra_body": {"stream": True}}
    yield show(
        server, kind, specimens.medium(kind, seed), optional=kind == "transcription", **fields
    )
    if kind == "image":
        sizes = _WHOLE_CELLS | (_RESIZED if server.engine.media.resizes_as_model else {})
        yield from (show(server, name, specimens.image(seed, size)) for name, size in sizes.items())
    elif kind == "video":
        yield from (show(server, name, specimens.clip(seed, *one)) for name, one in _CLIPS.items())
    else:
        yield show(server, "short", specimens.sound_of(kind, specimens.melody(seed, 3)))
        yield from _long_sounds(server, kind)


def _long_sounds(server: Probe, kind: str) -> Iterator[Shown]:
    if kind == "transcription":
        # Whisper's window is 30 s, and each engine chooses where it splits a longer recording.
        tones = "".join(tone * 20 for tone in specimens.melody("long", 9))
        cut = {"only the first 30 s": tones[:150]}
        yield show(
            server, "long", Specimen(specimens.sound_of(kind, tones), loosely=True, mistakes=cut)
        )
        # Each token of a prompt, and the one that marks it, takes the place of a digit.
        media = specimens.sound_of(kind, tones := specimens.melody("prompted", 24))
        ways = {"as it is": tones[2:], "after a space": tones[3:], "left out": tones}
        prompted = Specimen(replace(media, content=tones[2:]), policies=ways)
        shown = show(server, "prompted", prompted, extra_body={"prompt": "a"})
        yield dataclasses.replace(shown, behaviour="transcription.prompt")
    elif not server.engine.media.sound_tokens:
        tones = specimens.melody(server.random.random(), 700)
        media = replace(
            specimens.sound_of(kind, tones), content=specimens.said_of(kind, tones[-12:])[1:]
        )
        yield show(server, "long", Specimen(media, is_optional=False, end_only=True))


@check(group="media", needs={"media_parrot"}, each=kinds)
def media_formats(server: Probe) -> Iterator[Said]:
    """A file as people send it is read rightly or refused: codec, depth, orientation, alpha."""
    require_first(server, kind := server.part)
    takes_frames = kind == "video" and server.engine.media.takes_jpeg_frames
    scenarios = [
        dataclasses.replace(show(server, name, specimen), behaviour=f"{kind}.{name}")
        for name, specimen in (*formats_of(kind), *(jpeg_frames() if takes_frames else ()))
    ]
    sent = send_scenarios(server, scenarios)
    refused = [one.name.replace("_", " ") for one, reply in sent if not reply.ok]
    proved = f"{len(sent) - len(refused)} formats were read rightly"
    proved += f"; it refuses {', '.join(dict.fromkeys(refused))}" * bool(refused)
    yield from judge_scenarios(server, sent, proved=proved)
