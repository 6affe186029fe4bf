"""The built-in `textual` suite: written questions that a small model gets mostly right.

Most need one fact from among several like it, which a fault in attention, positions or the cache
gets wrong. Every answer is a number, which leaves the grader nothing to interpret.
"""

from collections.abc import Callable
from random import Random

from servegate._traffic.workloads.suites.draws import between, shuffled
from servegate._traffic.workloads.suites.question import Question

# The questions themselves are in the fingerprint, so this need only change with their meaning.
VERSION = 1
_NAMES = "Anna Ben Clara David Emma Frank Grace Henry Julia Kevin Laura Mark Nina Oscar".split()  # noqa: SIM905
_THINGS = "apples books chairs coins cups eggs keys lamps pens shirts stamps tickets".split()  # noqa: SIM905
_CITIES = "Berlin Boston Cairo Dublin Lima London Madrid Oslo Paris Rome Sydney Tokyo".split()  # noqa: SIM905
_FILLER = (
    "The train was late that morning.",
    "It rained for most of the afternoon.",
    "The shop on the corner sells bread.",
    "A dog was asleep by the door.",
    "The meeting was moved to another room.",
    "Someone had left the window open.",
    "The river runs past the old mill.",
    "Dinner was served in the garden.",
)
_Writing = Callable[[Random], tuple[str, str]]


def textual_questions(count: int, seed: int) -> list[Question]:
    """The first `count` questions. The kinds take turns."""
    questions = []
    for index in range(count):
        kind, write = _KINDS[index % len(_KINDS)]
        text, answer = write(Random(f"{seed}:{index}"))
        questions.append(Question(id=f"{kind}-{index:03}", text=text, answers=(answer,)))
    return questions


def _three_numbers(rng: Random) -> list[int]:
    return shuffled(rng, range(13, 100))[:3]


def _owner(rng: Random) -> tuple[str, str]:
    thing, names, counts = shuffled(rng, _THINGS)[0], shuffled(rng, _NAMES), _three_numbers(rng)
    facts = " ".join(f"{name} has {n} {thing}." for name, n in zip(names, counts, strict=False))
    asked = between(rng, 0, 2)
    return f"{facts} How many {thing} does {names[asked]} have?", str(counts[asked])


def _stock(rng: Random) -> tuple[str, str]:
    things, counts = shuffled(rng, _THINGS), _three_numbers(rng)
    facts = " ".join(f"There are {n} {thing}." for thing, n in zip(things, counts, strict=False))
    asked = between(rng, 0, 2)
    return f"{facts} How many {things[asked]} are there?", str(counts[asked])


def _needle(rng: Random) -> tuple[str, str]:
    cities, codes = shuffled(rng, _CITIES), [between(rng, 10_000, 99_999) for _ in range(2)]
    facts = [f"The code for {city} is {code}." for city, code in zip(cities, codes, strict=False)]
    story = " ".join(shuffled(rng, [*facts, *_FILLER]))
    return f"{story} What is the code for {cities[0]}?", str(codes[0])


def _sum(rng: Random) -> tuple[str, str]:
    first, second = between(rng, 2, 19), between(rng, 2, 9)
    return f"What is {first} + {second}?", str(first + second)


def _next(rng: Random) -> tuple[str, str]:
    number = between(rng, 13, 98)
    return f"What number comes after {number}?", str(number + 1)


_KINDS: tuple[tuple[str, _Writing], ...] = (
    ("owner", _owner),
    ("stock", _stock),
    ("needle", _needle),
    ("sum", _sum),
    ("next", _next),
)
