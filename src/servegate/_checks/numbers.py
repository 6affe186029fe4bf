"""Four-digit numbers for a model to read or repeat, and finding them in its answer."""

import random
import re
from collections.abc import Collection

from msgspec import Struct

from servegate._records.exchange import Exchange

_WORDS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
_WORD = re.compile(rf"\b({'|'.join(_WORDS)})\b")
# Digits given one at a time, a number with a thousands separator, or a plain number.
_NUMBER = re.compile(r"\d(?:[ ,.-]{1,2}\d(?!\d)){3}|\d,\d{3}(?!\d)|\d+")
# Each number rules out 21 of about 2,900, so keeping apart from this many always leaves some.
_KEPT_APART = 64


class Numbers:
    """Draws numbers, and remembers which it gave out."""

    def __init__(self, source: random.Random) -> None:
        self.issued: list[str] = []
        self._random = source

    def draw(self) -> str:
        """Four digits, too unlike the recent ones for one misread digit to turn into them."""
        while True:
            # Small models drop leading zeros and repeated digits.
            number = "".join(self._random.sample("123456789", 4))
            # A model that guesses says a year or a run of digits, which must not look like a leak.
            if number.startswith(("18", "19")) or number in "123456789 987654321":
                continue
            if all(sum(map(str.__ne__, number, old)) >= 2 for old in self.issued[-_KEPT_APART:]):
                self.issued.append(number)
                return number


class Readback(Struct, frozen=True):
    """The reply to a request that carried `numbers`, in that order, for the model to read back."""

    numbers: tuple[str, ...]
    exchange: Exchange

    @property
    def said(self) -> list[str]:
        answer = self.exchange.text.rpartition("</think>")[2].lower()
        spelled = _WORD.sub(lambda word: str(_WORDS.index(word[0])), answer)
        return [re.sub(r"\D", "", number) for number in _NUMBER.findall(spelled)]

    @property
    def right(self) -> bool:
        """Each number is there, in order. It may be said in pieces, but not inside a longer one."""
        said, in_pieces = " ".join(self.said), [" ?".join(number) for number in self.numbers]
        pattern = r"(?<!\d)" + r"(?:(?: \d+)* )?".join(in_pieces) + r"(?!\d)"
        # Small models repeat themselves, and "B, A, B" has both orders. First mentions count.
        firsts = [found.start() for one in in_pieces if (found := re.search(one, said))]
        return re.search(pattern, said) is not None and firsts == sorted(firsts)

    def foreign(self, issued: Collection[str]) -> str | None:
        """A number that only another request carried, given in place of this one's."""
        others = (n for n in self.said if n in issued and n not in self.numbers)
        # A model that has answered may ramble on through numbers, and hit another's by chance.
        return None if self.right else next(others, None)
