"""Seeded choices for the generated suites.

Only `random()` is promised to give the same sequence in every Python release.
"""

from collections.abc import Sequence
from random import Random
from typing import TypeVar

T = TypeVar("T")


def between(rng: Random, low: int, high: int) -> int:
    return low + int(rng.random() * (high - low + 1))


def shuffled(rng: Random, values: Sequence[T]) -> list[T]:
    return sorted(values, key=lambda _: rng.random())
