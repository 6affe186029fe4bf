"""Generated requests about media: odd ones, further parts, embeddings, and shared ones."""

import base64
import io
import json

import numpy as np
from PIL import Image

from servegate._engines.table import ENGINES
from servegate._models.parrot.weights import WIDE
from servegate._records.generated import Scene
from servegate._traffic.client.client import Client
from servegate._traffic.client.target import Target
from servegate._traffic.generated.generator import Generator
from servegate._traffic.generated.media import ODD_MEDIA, MediaWords
from servegate._traffic.generated.media_edits import with_odd_media
from servegate._traffic.generated.sender import Care, Sender
from servegate._traffic.generated.surface import Surface
from servegate._traffic.generated.variation import Variation
from support.schema_server import CHAT, SchemaServer

URL = MediaWords()["image"]
PARTS = [{"type": "text", "text": "a"}, {"type": "image_url", "image_url": {"url": URL}}]
BODY = json.dumps({"model": "$model", "messages": [{"role": "user", "content": PARTS}]})
SCENES = {
    "chat.image": Scene(path=CHAT, body=BODY),
    "tokenize_chat.image": Scene(path="/tokenize", body=BODY),
}
GENERATOR = Generator(Surface.of({}, ENGINES["vllm"]), SCENES, SCENES)


def parts_of(variations):
    own = (one for one in variations if one.scene == "chat.image")
    bodies = (one.fields_sent(SCENES[one.scene], MediaWords()) for one in own)
    return [part for body in bodies for turn in body["messages"] for part in turn["content"]]


def test_each_medium_is_replaced_by_each_odd_one_and_all_are_inline():
    parts = parts_of(with_odd_media("chat.image", SCENES["chat.image"]))
    urls = {one["image_url"]["url"] for one in parts if "image_url" in one}
    assert len(urls - {URL}) == len(ODD_MEDIA)
    assert {url[:5] for url in urls} == {"data:"}
    assert "image_embeds" in {one["type"] for one in parts}


def test_listed_parts_are_filled_in_and_no_two_requests_share_an_id():
    parts = parts_of(GENERATOR.listed())
    assert "$" not in json.dumps(parts)
    assert {"type": "image_url", "image_url": {"url": MediaWords()["data.png"]}} in parts
    ids = [one["uuid"] for one in parts if "uuid" in one]
    assert len({*ids}) == len(ids) > 1


def test_embeddings_are_as_wide_as_the_encoders_output_and_that_of_deepstack():
    given = next(
        one["image_embeds"] for one in parts_of(GENERATOR.listed()) if "image_embeds" in one
    )
    arrays = {name: np.load(io.BytesIO(base64.b64decode(one))) for name, one in given.items()}
    assert arrays["image_embeds"].shape == (arrays["image_grid_thw"].prod() / 4, 2 * WIDE.hidden)


def test_two_requests_in_turn_share_a_medium_that_is_new_each_time_and_looks_the_same():
    pair = Variation("chat.image", {"after": "tokenize_chat.image {}"}, odd=True)
    assert pair in GENERATOR.about_media()
    assert Variation.parse(pair.key).trigger == "chat.after_tokenize_chat"
    assert "a first request for the same new media" in pair.in_words(SCENES[pair.scene])
    care = Care(answers=lambda: True, revive=str, excuse_timeout=str, progress=str)
    with SchemaServer() as server:
        client = Client(Target(url=server.url, model="p", engine=ENGINES["openai"]))
        sender = Sender(client, SCENES, care, exact=True, at_once=2)
        sender.replies |= sender.fetch([pair, pair])
    assert [path for path, _ in server.seen] == ["/tokenize", CHAT] * 2
    urls = [body["messages"][0]["content"][1]["image_url"]["url"] for _, body in server.seen]
    assert urls[0] == urls[1] != urls[2] == urls[3]
    files = (io.BytesIO(base64.b64decode(url.partition(",")[2])) for url in (URL, *urls))
    assert len({Image.open(file).tobytes() for file in files}) == 1
    saved = []

    def write(exchange, body):
        exchange.id = f"r{len(saved)}"
        saved.append((exchange.path, json.loads(body)))

    assert sender.record(pair, write)[0].follows == "r0"
    assert saved == server.seen[2:]
