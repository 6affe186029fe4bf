"""Sounds in which a known number is spoken, digit by digit."""

import io
import struct
import wave
from functools import cache
from hashlib import shake_128
from importlib.resources import files

from servegate._records.request import Media

RATE = 16_000
_PAUSE = bytes(2 * RATE // 10)
_STAMP_SAMPLES = 64


def spoken_number(digits: str, seconds: float | None = None, seed: int = 0) -> Media:
    """A 16 kHz mono 16-bit WAV. Each seed gives different samples.

    With `seconds` it is padded with silence or cut; `content` is the digits that are heard whole.
    """
    limit = None if seconds is None else 2 * max(1, round(seconds * RATE))
    # Noise far too faint to hear.
    noise = (byte % 8 - 4 for byte in shake_128(b"%d" % seed).digest(_STAMP_SAMPLES))
    samples = struct.pack(f"<{_STAMP_SAMPLES}h", *noise)
    heard = ""
    for digit in digits:
        samples += _PAUSE + _recording(digit)
        if limit is None or len(samples) <= limit:
            heard += digit
    samples = samples + _PAUSE if limit is None else samples[:limit].ljust(limit, b"\0")
    file = io.BytesIO()
    with wave.open(file, "wb") as sound:
        sound.setparams((1, 2, RATE, 0, "NONE", ""))
        sound.writeframes(samples)
    return Media("audio", "audio/wav", file.getvalue(), heard or None)


def digits_that_fit(seconds: float) -> int:
    """How many digits can be spoken whole in that time, whichever they are."""
    longest = max(len(_recording(digit)) for digit in "0123456789") + len(_PAUSE)
    return max(0, 2 * (round(seconds * RATE) - _STAMP_SAMPLES)) // longest


@cache
def _recording(digit: str) -> bytes:
    return wav_samples(
        files("servegate._traffic.media").joinpath("speech", f"{digit}.wav").read_bytes()
    )


def wav_samples(data: bytes) -> bytes:
    """The samples of one of our own WAV files."""
    with wave.open(io.BytesIO(data)) as sound:
        return bytes(sound.readframes(sound.getnframes()))
