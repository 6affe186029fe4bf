"""The levels that must reach the model: of a picture under each filter, and of a tone."""

import numpy as np
from PIL import Image

from servegate._checks.showing.specimens import RATE
from servegate._models.parrot import readout
from servegate._models.parrot.readout import Levels as Levels
from servegate._records.exchange import Exchange
from servegate._traffic.media.tones import tone_samples

_WINDOW, _MELS = 400, 128


def levels_by_filter(picture: Image.Image) -> dict[str, Levels]:
    """What reaches the model, by the name of each of Pillow's filters for the resize."""
    size = readout.fitted(picture.size)
    resized = {one.name.lower(): picture.resize(size, one) for one in Image.Resampling}
    return {name: readout.levels_of(one, one, size) for name, one in resized.items()}


def levels_seen(reply: Exchange) -> tuple[Levels, bool] | None:
    """The levels of each readout token, and whether they were computed in full precision."""
    tokens = [one for one in reply.logprobs or () if one.token in readout.COLOUR_PAIRS]
    fits = [fit for one in tokens if (fit := readout.levels_in(one.top))]
    if not fits or len(fits) < len(tokens):
        return None
    return np.array([levels for levels, _ in fits]), max(misfit for _, misfit in fits) < 0.01


def decibels_of(tone: str) -> float:
    """The power of the tone's mel bin, by Whisper's definition of its features."""
    frame = tone_samples(tone, _WINDOW / RATE, RATE)[0] * np.hanning(_WINDOW + 1)[:-1]
    power, hertz = abs(np.fft.rfft(frame)) ** 2, np.fft.rfftfreq(_WINDOW, 1 / RATE)
    # Slaney's scale is linear up to 1 kHz, which is 15 mels, and logarithmic from there.
    step = np.log(6.4) / 27
    mels = np.linspace(0, 15 + np.log(RATE / 2000) / step, _MELS + 2)
    edges = np.where(mels < 15, mels * 200 / 3, 1000 * np.exp(step * (mels - 15)))
    low, _, high = corners = edges[readout.TONE_BINS[_MELS][int(tone)] :][:3]
    return float(10 * np.log10(power @ np.interp(hertz, corners, (0, 2 / (high - low), 0))))


def decibels_heard(reply: Exchange, tone: str) -> float | None:
    """In the middle of that tone."""
    tokens = [one for one in reply.logprobs or () if one.token == f"({tone})"]
    silence = tokens[len(tokens) // 2].top.get("(-)") if tokens else None
    return None if silence is None else 2 * (tokens[len(tokens) // 2].logprob - silence) - 10
