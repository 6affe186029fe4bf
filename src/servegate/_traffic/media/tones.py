"""Sounds of ten pure tones, for the parrots that hear and transcribe."""

import io

import av
import numpy as np
import numpy.typing as npt

Samples = npt.NDArray[np.float32]
HERTZ = (500, 750, 1000, 1300, 1650, 2050, 2500, 3100, 3800, 4700)
AMPLITUDE = 0.4


def tone_samples(tones: str, seconds: float, rate: int) -> Samples:
    """One channel, with each digit's tone for so many seconds, and silence for `-`."""
    pitches = np.array([0 if tone == "-" else HERTZ[int(tone)] for tone in tones])
    each = pitches[(np.arange(round(len(tones) * seconds * rate)) / (seconds * rate)).astype(int)]
    # A jump in phase would be a click, which is heard in every bin.
    wave = AMPLITUDE * np.sin(2 * np.pi * each.cumsum() / rate) * (each > 0)
    return np.asarray(wave[None], np.float32)


def encode_sound(
    samples: Samples, rate: int, container: str = "wav", codec: str = "pcm_s16le"
) -> bytes:
    """`samples` has a row for each of one or two channels."""
    file, layout = io.BytesIO(), "mono" if len(samples) == 1 else "stereo"
    # Otherwise a file has random identifiers and the library's release in it.
    with av.open(file, "w", format=container, options={"fflags": "bitexact"}) as sound:
        stream = sound.add_stream(codec, rate=rate, layout=layout)
        assert isinstance(stream, av.AudioStream)
        frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(samples), "fltp", layout)
        frame.sample_rate, frame.pts = rate, 0
        sound.mux([*stream.encode(frame), *stream.encode(None)])
    return file.getvalue()
