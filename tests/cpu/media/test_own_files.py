import io
import zlib
from random import Random

import pytest
from PIL import Image

from servegate._records.errors import UsageError
from servegate._traffic.media.audio import spoken_number
from servegate._traffic.media.images import load_image, number_image, sniff
from servegate._traffic.media.video import number_clip

GOOD = [
    *(number_image("12", (64, 64), format) for format in ("png", "jpeg", "webp")),
    number_clip(["1", "2"], (64, 64)),
    spoken_number("1", 0.01),
]


@pytest.mark.parametrize("media", GOOD, ids=lambda media: media.mime)
def test_media_is_known_by_its_content(media):
    found = sniff(media.data, "it")
    assert (found.kind, found.mime, found.data) == (media.kind, media.mime, media.data)


@pytest.mark.parametrize("media", GOOD, ids=lambda media: media.mime)
def test_damage_is_a_usage_error_and_nothing_else(media):
    with pytest.raises(UsageError, match=r"^the file "):
        sniff(media.data[:40], "the file")
    random = Random(0)
    for _ in range(60):
        data = bytearray(media.data)
        data[random.randrange(len(data))] = random.randrange(256)
        try:
            assert sniff(bytes(data), "the file").data == data
        except UsageError:
            continue


@pytest.mark.parametrize("side", [9_500, 60_000])
def test_a_decompression_bomb_is_refused_from_its_header(side):
    data = bytearray(number_image("1", (8, 8)).data)
    data[16:24] = side.to_bytes(4) * 2
    data[29:33] = zlib.crc32(data[12:29]).to_bytes(4)
    with pytest.raises(UsageError, match="decompression bomb"):
        sniff(bytes(data), "it")


def test_formats_that_run_a_program_or_name_other_files_are_not_opened():
    postscript = io.BytesIO()
    Image.new("RGB", (4, 4)).save(postscript, "EPS")
    for data in (postscript.getvalue(), b"#EXTM3U\n#EXTINF:1,\nother.ts\n", b""):
        with pytest.raises(UsageError, match="is not an image"):
            sniff(data, "it")


def test_a_file_must_exist_and_be_of_the_right_kind(tmp_path):
    with pytest.raises(UsageError, match=r"cannot read the image file .*a\.png"):
        load_image(tmp_path / "a.png")
    (tmp_path / "a.png").write_bytes(spoken_number("1").data)
    with pytest.raises(UsageError, match="holds audio/wav, not image"):
        load_image(tmp_path / "a.png")
