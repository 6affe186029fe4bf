import base64
import io
import random

import av
from PIL import ExifTags, Image


def picture(seed, size=(100, 80)):
    """Coloured noise."""
    return Image.frombytes("RGB", size, random.Random(seed).randbytes(3 * size[0] * size[1]))


def image(picture, format="png", **options):
    picture.save(file := io.BytesIO(), format, **options)
    return _part("image", format, file)


def _part(kind, format, file):
    url = f"data:{kind}/{format};base64,{base64.b64encode(file.getvalue()).decode()}"
    return {"type": f"{kind}_url", f"{kind}_url": {"url": url}}


def _aimed(server, part, **fields):
    """The reply of the parrot that sees, which then reads the end of the medium."""
    before, after = ({"type": "text", "text": text} for text in ("=" * 40, "~end~" * 360))
    return server.chat([before, part, after], tokens=16, **fields)


def _seen(server, part):
    """A sum over the rivals of each token, which every pixel moves."""
    reply = _aimed(server, part, logprobs=True, top_logprobs=2)
    return sum(
        one["top_logprobs"][1]["logprob"] for one in reply["choices"][0]["logprobs"]["content"]
    )


def exif_ignored(server):
    turned = Image.Exif()
    turned[ExifTags.Base.Orientation] = 6
    return _seen(server, image(picture(1), "jpeg", exif=turned))


def alpha_dropped(server):
    faint = picture(1)
    faint.putalpha(64)
    return _seen(server, image(faint))


def bilinear_resize(server):
    return _seen(server, image(picture(1)))


def resize_rounds_down(server):
    return server.chat([image(picture(1, (120, 90)))])["usage"]["prompt_tokens"]


def _clip():
    with av.open(file := io.BytesIO(), "w", format="mp4") as clip:
        stream = clip.add_stream("mpeg4", rate=2, width=112, height=112)
        for shade in range(0, 240, 30):
            frame = av.VideoFrame.from_image(Image.new("RGB", (112, 112), (250, shade, 0)))
            clip.mux(stream.encode(frame))
        clip.mux(stream.encode(None))
    return _part("video", "mp4", file)


def video_in_bgr(server):
    return _aimed(server, _clip())["choices"][0]["message"]["content"]


def video_time_positions(server):
    return server.chat_logprob(_clip())
