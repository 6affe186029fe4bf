"""The numbers that reach the model, which the parrot's logprobs give back."""

from collections.abc import Iterator

import numpy as np
from PIL import Image

from servegate._checks.media._first import kinds, require_first
from servegate.extend import (
    Exchange,
    Media,
    NotSupported,
    Probe,
    Said,
    Subject,
    Wrong,
    check,
    levels,
    show,
    specimens,
)

# Of 255, in full precision and in half. Lanczos for bicubic is 0.5 off, and /256 for /255 0.9.
_FINE, _COARSE = 0.25, 4.0
# A clip's colours also go through YUV. Its limited range taken for the full one is 14 off.
_THROUGH_YUV = 4.0
# Twice the gain is 6.
_DECIBELS = 2.0
_RESIZED = {"shrunk": (1000, 600), "stretched": (45, 36), "rounded": (150, 85)}


def _with_logprobs(subject: Subject) -> list[str]:
    return [kind for kind in kinds(subject) if kind != "transcription"]


@check(group="media", needs={"media_parrot"}, each=_with_logprobs)
def media_levels(server: Probe) -> Iterator[Said]:
    """Pixels are normalised and resized as the model's processor says, and sound is as loud."""
    require_first(server, server.part)
    if not server.engine.dialect.logprobs:
        raise NotSupported(f"it takes logprobs, which {server.engine.name} lacks")
    yield {"image": _of_images, "video": _of_a_clip, "audio": _of_a_sound}[server.part](server)


def _scored(server: Probe, media: Media) -> Exchange:
    return server.attempt(show(server, "levels", media, top_logprobs=20).request, "a scored medium")


def _gap(reply: Exchange, right: levels.Levels) -> tuple[float, float]:
    """How far the reply's levels are from these, and how far they may be."""
    if (seen := levels.levels_seen(reply)) is None:
        raise NotSupported("its replies have too few top logprobs to tell a pixel's level", reply)
    gap = float(abs(seen[0] - right).max()) if seen[0].shape == right.shape else np.inf
    return gap, _FINE if seen[1] else _COARSE


def _off(code: str, what: str, reply: Exchange, gap: float, allowed: float) -> Wrong:
    received = f"up to {gap:.2f} of 255 off" if np.isfinite(gap) else "another size"
    wrong = Wrong(
        code, f"{what}: {received}", reply, expected=f"within {allowed}", received=received
    )
    wrong.faulty = {"logprobs": None}
    return wrong


def _of_images(server: Probe) -> str:
    seed, size = server.random.random(), (256, 192)
    reply = _scored(server, specimens.image(seed, size))
    gap, allowed = _gap(reply, levels.levels_by_filter(specimens.picture(seed, size))["bicubic"])
    if gap > allowed:
        raise _off("normalised", "an image reaches the model at other levels", reply, gap, allowed)
    said = f"pixels arrive within {gap:.2f} of 255"
    is_owed = server.engine.media.resizes_as_model
    for name, size in _RESIZED.items() if is_owed else [("shrunk", (480, 480))]:
        reply = _scored(server, specimens.image(name, size))
        filters = levels.levels_by_filter(specimens.picture(name, size))
        gaps = {one: _gap(reply, right)[0] for one, right in filters.items()}
        fitting = [one for one in sorted(gaps, key=gaps.__getitem__) if gaps[one] <= allowed]
        way = "bicubic" if "bicubic" in fitting else next(iter(fitting), "another")
        if not is_owed:
            server.behaves("image.resize", way)
            return f"{said}; it resizes with {way} filter"
        if way != "bicubic":
            what = f"an image is {name} with {way} filter, and the model's processor says bicubic"
            raise _off(f"resized.{name}", what, reply, gaps["bicubic"], allowed)
    return f"{said}, and as a bicubic resize leaves them"


def _of_a_clip(server: Probe) -> str:
    colours = specimens.picture(server.random.random(), (64, 64))
    frames = [colours.crop((16 * n, 0, 16 * n + 1, 1)).resize((64, 64)) for n in range(4)]
    reply = _scored(server, specimens.clip_of(frames, 2))
    right = np.array([_colour(one) for one in frames]).reshape(2, 6).repeat(2, 0)
    gap, allowed = _gap(reply, right)
    if gap > allowed + _THROUGH_YUV:
        what = "a clip reaches the model at other levels"
        raise _off("normalised", what, reply, gap, allowed + _THROUGH_YUV)
    return f"pixels arrive within {gap:.1f} of 255"


def _colour(frame: Image.Image) -> levels.Levels:
    return np.array(frame.getpixel((0, 0)), float)


def _of_a_sound(server: Probe) -> str:
    tones, gaps = specimens.melody(server.random.random(), 2), []
    reply = _scored(server, specimens.sound_of("audio", "".join(tone * 5 for tone in tones)))
    for tone in tones:
        if (heard := levels.decibels_heard(reply, tone)) is None:
            raise NotSupported("its replies have too few top logprobs to tell loudness", reply)
        gaps.append(heard - levels.decibels_of(tone))
    if abs(gap := max(gaps, key=abs)) > _DECIBELS:
        message = (
            f"a sound reaches the model {abs(gap):.1f} dB too {'loud' if gap > 0 else 'quiet'}"
        )
        raise Wrong(
            "loudness", message, reply, expected=f"within {_DECIBELS} dB", received=f"{gap:+.1f}"
        )
    return f"sound arrives within {abs(gap):.2f} dB"
