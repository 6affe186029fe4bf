"""A proxy that gets the images of chat requests wrong, in one way at a time."""

import base64
import io
import json

from PIL import Image

from support.bent_proxy import Handler, proxy


def _images(body):
    turns = (turn.get("content") for turn in body.get("messages", ()))
    return [p["image_url"] for t in turns if type(t) is list for p in t if "image_url" in p]


def _each(change):
    """A bend that decodes each PNG, changes it, and encodes it again."""

    def bend(body, state):
        for image in _images(body):
            head, _, data = image["url"].partition(",")
            if (
                "png" in head
                and (picture := Image.open(io.BytesIO(base64.b64decode(data)))).mode == "RGB"
            ):
                change(picture).save(file := io.BytesIO(), "png")
                image["url"] = f"{head},{base64.b64encode(file.getvalue()).decode()}"

    return bend


def _reversed(body, state):
    images = _images(body)
    for image, url in zip(images, [one["url"] for one in images][::-1], strict=True):
        image["url"] = url


def _first_of_its_text(body, state):
    """As a cache whose key lacks the image."""
    for image in _images(body)[:1]:
        image["url"] = state.setdefault(json.dumps(body).replace(image["url"], ""), image["url"])


def _last_long_requests(body, state):
    """As a batch whose rows are mixed up."""
    for image in _images(body) if body["messages"][0]["role"] == "system" else ():
        image["url"], state["last"] = state.get("last", image["url"]), image["url"]


def _bmp_upside_down(body, state):
    for image in (one for one in _images(body) if "image/bmp" in one["url"]):
        picture = Image.open(io.BytesIO(base64.b64decode(image["url"].partition(",")[2])))
        picture.transpose(Image.Transpose.FLIP_TOP_BOTTOM).save(file := io.BytesIO(), "bmp")
        image["url"] = f"data:image/bmp;base64,{base64.b64encode(file.getvalue()).decode()}"


def _one_for_all_links(body, state):
    """As a cache of downloads whose key lacks the path."""
    for image in (one for one in _images(body) if one["url"].startswith("http:")):
        image["url"] = state.setdefault("link", image["url"])


BENDS = {
    "none": lambda body, state: None,
    "bgr": _each(lambda picture: Image.merge("RGB", picture.split()[::-1])),
    "darker": _each(lambda picture: picture.point(lambda level: level - 1)),
    "reversed": _reversed,
    "stale": _first_of_its_text,
    "crossed": _last_long_requests,
    "bmp_upside_down": _bmp_upside_down,
    "one_link": _one_for_all_links,
}


def bent_images(upstream, name):
    """Gives the proxy's URL."""
    state = {}

    class Bending(Handler):
        def open(self, data):
            if data and self.path == "/v1/chat/completions":
                BENDS[name](body := json.loads(data), state)
                data = json.dumps(body)
            return super().open(data)

    return proxy(upstream, Bending)
