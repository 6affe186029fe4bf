"""Shows the model media. The same few requests serve perception, media tokens and the cache.

How much is shown follows the plan's level. At `read` the model must report the numbers in the
media. At `differ` its output must follow the media by more than it does by noise. At `tokens` only
the counts of prompt tokens are kept.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from servegate.extend import (
    Exchange,
    Media,
    Probe,
    Readback,
    Wrong,
    aligned,
    fixture,
    media_request,
    number_media,
    quote,
)

_ATTEMPTS = 3
_NOUNS = {"image": "image", "video": "clip", "audio": "sound", "transcription": "recording"}
# Logprobs closer than this are equal: a cold and a warm cache round differently.
_ROUNDING = 1e-3
_OVER_NOISE = 4


class ReadingTest(Struct, frozen=True):
    """One shape of probe. Each attempt has new numbers, and one reading per request."""

    what: str
    attempts: list[list[Readback]]

    @property
    def readings(self) -> list[Readback]:
        return [reading for attempt in self.attempts for reading in attempt]

    @property
    def passed(self) -> bool:
        return all(reading.right for reading in self.attempts[-1])


class Contrast(Struct, frozen=True):
    """`repeat` had the media of `first`, and `changed` had other media under the same text."""

    what: str
    first: Exchange
    repeat: Exchange
    changed: Exchange

    @property
    def noise(self) -> float:
        return _distance(self.first, self.repeat)

    @property
    def signal(self) -> float:
        return min(_distance(self.first, self.changed), _distance(self.repeat, self.changed))

    @property
    def passed(self) -> bool:
        return self.signal > max(_ROUNDING, _OVER_NOISE * self.noise)

    def verify(self) -> None:
        """Raise `Wrong` unless the output followed the media."""
        if self.passed:
            return
        received = f"{quote(self.first)}, {quote(self.repeat)} for the same media and "
        received += f"{quote(self.changed)} for the other"
        if self.changed.logprobs:
            received += f"; logprobs moved by {self.noise:.2g} and {self.signal:.2g}"
        raise Wrong(
            "ignored",
            f"{self.what}: the output does not follow the media",
            self.changed,
            expected="other media to move the output far more than a repeat does",
            received=received,
            faulty={"text": None, "logprobs": None},
        )


@dataclass
class Shown:
    """The replies about one kind of media. Only the fields of its `level` are filled."""

    level: str
    # The replies about one item with the usual question, and those about several items.
    singles: list[Exchange] = field(default_factory=list)
    several: list[Exchange] = field(default_factory=list)
    tests: list[ReadingTest] = field(default_factory=list)
    # Sent one after another, with the same text and new media each time.
    in_turn: list[Readback] = field(default_factory=list)
    issued: list[str] = field(default_factory=list)
    contrasts: list[Contrast] = field(default_factory=list)


@fixture
def show_media(server: Probe) -> Shown:
    """Show the kind of media in `server.part`."""
    kind, settings = server.part, server.spec.perception
    level = server.model.perception
    shown = Shown(level, issued=server.numbers.issued)
    show = {"read": _read, "differ": _differ, "tokens": _count}[level]
    show(server, kind, settings.images if kind == "image" else 1, shown)
    return shown


def misread(code: str, message: str, reading: Readback) -> Wrong:
    return Wrong(code, message, reading.exchange, expected=", then ".join(reading.numbers))


def _items(kind: str, count: int) -> str:
    return f"one {_NOUNS[kind]}" if count == 1 else f"{count} {_NOUNS[kind]}s in one request"


def _count(server: Probe, kind: str, count: int, shown: Shown) -> None:
    def show(items: int, *, stream: bool = False) -> Exchange:
        media = [number_media(kind, server.numbers.draw()) for _ in range(items)]
        short = replace(media_request(server, kind, *media), max_tokens=4, allow_empty=True)
        return server.ask(replace(short, stream=stream), _items(kind, items))

    shown.singles = [show(1), show(1, stream=kind != "transcription")]
    shown.several = [show(count)] if count > 1 else []


def _read(server: Probe, kind: str, count: int, shown: Shown) -> None:
    tests = shown.tests

    def attempt(what: str, items: int, paddings: tuple[int, ...]) -> list[Readback]:
        drawn = [tuple(server.numbers.draw() for _ in range(items)) for _ in paddings]
        requests = [
            replace(
                media_request(
                    server, kind, *(number_media(kind, n) for n in numbers), padding=padding
                ),
                expected=" ".join(numbers),
                stream=len(paddings) > 1 and kind != "transcription",
            )
            for numbers, padding in zip(drawn, paddings, strict=True)
        ]
        return list(map(Readback, drawn, server.ask_together(requests, what)))

    def sound() -> bool:
        crossed = any(r.foreign(shown.issued) for test in tests for r in test.readings)
        return not crossed and all(test.passed for test in tests[:-1])

    def run(what: str, items: int = 1, paddings: tuple[int, ...] = (0,)) -> list[Readback]:
        test = ReadingTest(what, [attempt(what, items, paddings)])
        tests.append(test)
        # Once the verdict is certain, a request is only sent for its token count.
        while not test.passed and len(test.attempts) < _ATTEMPTS and sound():
            if any(reading.exchange.reasoning for reading in test.readings):
                server.reasoning = True
            test.attempts.append(attempt(what, items, paddings))
        return test.readings

    noun = _NOUNS[kind]
    shown.in_turn = run(_items(kind, 1)) + run(f"a new {noun} under the same text")
    shown.singles = [reading.exchange for reading in shown.in_turn]
    if count > 1:
        shown.several = [reading.exchange for reading in run(_items(kind, count), count)]
    if sound() and tests[-1].passed:
        run(f"3 {noun}s in concurrent requests", paddings=(0, 1, 4))


def _differ(server: Probe, kind: str, count: int, shown: Shown) -> None:
    noun = _NOUNS[kind]

    def fresh() -> Media:
        return number_media(kind, server.numbers.draw())

    def ask(*media: Media) -> Exchange:
        request = media_request(server, kind, *media, tokens=8)
        reply = server.ask_scored(request, _items(kind, len(media)))
        (shown.several if len(media) > 1 else shown.singles).append(reply)
        return reply

    def changed(what: str, items: int, at: int) -> Contrast:
        media = [fresh() for _ in range(items)]
        return Contrast(what, ask(*media), ask(*media), ask(*media[:at], fresh(), *media[at + 1 :]))

    def batched() -> Contrast:
        media = [fresh(), fresh()]
        alone = [ask(item) for item in media]
        scored = 5 if alone[0].logprobs else None
        requests = [
            replace(media_request(server, kind, item, padding=pad, tokens=8), top_logprobs=scored)
            for item, pad in zip([*media, fresh()], (0, 0, 4), strict=True)
        ]
        what = f"each {noun} in concurrent requests"
        together = server.ask_together(requests, what)
        both = [Contrast(what, alone[i], together[i], together[1 - i]) for i in (0, 1)]
        return min(both, key=lambda contrast: contrast.passed)

    shapes: list[Callable[[], Contrast]] = [
        partial(changed, f"a new {noun} under the same text", 1, 0)
    ]
    if count > 1:
        shapes += [partial(changed, f"image {at + 1} of {count}", count, at) for at in range(count)]
    for shape in (*shapes, batched):
        contrast = shape()
        for _ in range(_ATTEMPTS - 1):
            contrast = contrast if contrast.passed else shape()
        shown.contrasts.append(contrast)
        if not contrast.passed:
            break


def _distance(one: Exchange, other: Exchange) -> float:
    """The widest gap in logprobs up to where the replies part. Plainly other text counts as 1."""
    if not (one.logprobs and other.logprobs):
        return float(one.text != other.text)
    widest = 0.0
    for a, b in aligned(one, other):
        ours, theirs = a.top | {a.token: a.logprob}, b.top | {b.token: b.logprob}
        # Two close rivals may change places on noise alone, and then measure as close.
        for token in (a.token, b.token):
            gap = abs(ours[token] - theirs[token]) if token in ours and token in theirs else 1.0
            widest = max(widest, gap)
    return widest
