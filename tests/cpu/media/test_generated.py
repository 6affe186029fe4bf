import io
import wave
import zlib

import av
import numpy as np
import pytest
from PIL import Image

from servegate._traffic.media.audio import digits_that_fit, spoken_number
from servegate._traffic.media.drawing import draw_number
from servegate._traffic.media.images import number_image
from servegate._traffic.media.video import number_clip

SIZES = [(1, 1), (7, 3), (64, 64), (333, 17), (17, 333), (384, 384), (360, 640), (1920, 1080)]


def pixels(data):
    return np.asarray(Image.open(io.BytesIO(data)))


def frames(clip):
    with av.open(io.BytesIO(clip.data)) as file:
        return [(frame.key_frame, frame.to_ndarray(format="rgb24")) for frame in file.decode()]


@pytest.mark.parametrize("size", SIZES)
def test_a_spliced_png_is_the_whole_picture(size):
    data = number_image("4729", size, "png", seed=5).data
    assert np.array_equal(pixels(data), draw_number("4729", size, 5))
    Image.open(io.BytesIO(data)).verify()
    # Pillow stops at the last row, so zlib is what checks the joined checksum.
    stream = data[data.index(b"IDAT") + 4 : -16]
    assert len(zlib.decompress(stream)) == size[1] * (3 * size[0] + 1)


@pytest.mark.parametrize("size", SIZES)
def test_a_spliced_jpeg_is_what_a_full_encode_gives(size):
    whole = io.BytesIO()
    draw_number("4729", size, 5).save(whole, "JPEG", quality=90, restart_marker_rows=1)
    assert number_image("4729", size, "jpeg", seed=5).data == whole.getvalue()


@pytest.mark.parametrize("format", ["png", "jpeg", "webp"])
def test_every_seed_gives_other_pixels(format):
    images = [number_image("1234", (64, 64), format, seed) for seed in [0, *range(50)]]
    assert images[0] == images[1]
    assert len({pixels(image.data).tobytes() for image in images}) == 50
    assert Image.open(io.BytesIO(images[0].data)).get_format_mimetype() == images[0].mime


@pytest.mark.parametrize("size", [(64, 64), (40, 400), (384, 384), (1920, 1080)])
def test_the_number_is_drawn_clear_of_the_edges(size):
    rows, columns = np.nonzero(pixels(number_image("8888", size).data)[:, :, 0] < 128)
    assert 0 < columns.min() < size[0] / 2 < columns.max() < size[0] - 1
    assert 0 < rows.min() < rows.max() < size[1] - 1


def test_a_clip_is_h264_with_one_keyframe_and_its_frames_in_order():
    texts = [str(1111 * digit) for digit in range(1, 10)]
    clip = number_clip(texts, (64, 48))
    with av.open(io.BytesIO(clip.data)) as file:
        codec = file.streams.video[0].codec_context
        assert (codec.name, codec.pix_fmt, codec.width, codec.height) == ("h264", "yuv420p", 64, 48)
    decoded = frames(clip)
    assert [key for key, _ in decoded] == [True] + [False] * 8
    drawn = np.array([draw_number(text, (64, 48)) for text in texts], dtype=int)
    nearest = [abs(drawn - frame).sum(axis=(1, 2, 3)).argmin() for _, frame in decoded]
    assert nearest == list(range(9))
    assert number_clip(texts, (64, 48)) == clip != number_clip(texts, (64, 48), seed=1)


def test_the_first_frame_does_not_depend_on_later_ones():
    one, other = (frames(number_clip(["", text, text], (64, 64))) for text in ("1111", "8888"))
    assert np.array_equal(one[0][1], other[0][1])
    assert not np.array_equal(one[1][1], other[1][1])


@pytest.mark.parametrize(("seconds", "heard"), [(0.05, None), (1.0, "4"), (5.0, "4729")])
def test_a_sound_has_the_exact_length_and_says_what_is_heard(seconds, heard):
    sound = spoken_number("4729", seconds)
    with wave.open(io.BytesIO(sound.data)) as file:
        assert file.getparams()[:4] == (1, 2, 16_000, seconds * 16_000)
        loudest = abs(np.frombuffer(file.readframes(10**6), "<i2")).max()
    assert sound.content == heard
    assert (loudest > 5000) == bool(heard)
    assert spoken_number("4729", seconds, seed=1).data != sound.data


def test_digits_that_fit_are_heard_whole():
    assert len({spoken_number(digit).data for digit in "0123456789"}) == 10
    for seconds in (1.0, 2.0, 3.0):
        for digit in "0123456789":
            digits = digit * digits_that_fit(seconds)
            assert spoken_number(digits, seconds).content == digits
