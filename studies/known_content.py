"""How often a real model reads the numbers that servegate draws and speaks.

python studies/known_content.py images|speech URL MODEL [--tries N]
"""

import argparse
import re
from functools import partial
from random import Random

from servegate._engines.table import ENGINES
from servegate._records.request import Message, Request
from servegate._traffic.client.client import Client
from servegate._traffic.client.target import Target
from servegate._traffic.media.audio import spoken_number
from servegate._traffic.media.images import number_image

WORDS = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]


def image(size, format, digits, seed):
    parts = (number_image(digits, size, format, seed), "What number is in the image?")
    return Request(messages=(Message("user", parts),), max_tokens=16)


def speech(seconds, digits, seed):
    message = Message("user", (spoken_number(digits, seconds, seed),))
    return Request(messages=(message,), max_tokens=32, api="transcription", stream=False)


FORMS = {
    "images": [
        (f"{width}x{height} {format}", 4, partial(image, (width, height), format))
        for width, height in ((64, 64), (384, 384), (1920, 1080))
        for format in ("png", "jpeg")
    ],
    "speech": [
        ("2 digits", 2, partial(speech, None)),
        ("3 digits", 3, partial(speech, None)),
        ("4 digits", 4, partial(speech, None)),
    ],
}


def digits_in(reply):
    tokens = re.findall(r"\d|[a-z]+", reply.lower())
    return "".join(str(WORDS.index(t)) if t in WORDS else t * t.isdigit() for t in tokens)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=FORMS)
    parser.add_argument("url")
    parser.add_argument("model")
    parser.add_argument("--tries", type=int, default=10)
    options = parser.parse_args()
    client = Client(Target(url=options.url, model=options.model, engine=ENGINES["openai"]))
    random = Random(1)
    print("| Form | Right | Misses |\n|---|---|---|")
    for name, length, make in FORMS[options.kind]:
        misses = []
        for _ in range(options.tries):
            digits = str(random.randrange(10 ** (length - 1), 10**length))
            exchange = client.send(make(digits, random.getrandbits(64)))
            if digits_in(exchange.text) != digits:
                misses.append(f"{digits}: {exchange.error or exchange.text.strip()[:40]}")
        right = options.tries - len(misses)
        print(f"| {name} | {right} of {options.tries} | {'; '.join(misses)} |", flush=True)


if __name__ == "__main__":
    main()
