"""Making a prompt on which a parrot says what its media hold, and telling whether it did.

The parrot repeats the last `LAG` positions of its prompt, so end tokens follow the media until that
is where they begin. Engines differ by a few positions in what they put around a medium. So a run
of `=` comes first, and the reply begins with a few of those.
"""

import re
from collections.abc import Iterable, Sequence
from itertools import groupby

from servegate._models.parrot import vocabulary as own
from servegate._models.parrot.ears import RELAY
from servegate._models.parrot.readout import TOKEN, pattern_of
from servegate._records.exchange import Exchange
from servegate._records.request import Media

Part = str | Media
# Enough that a reply begins in it even where most of a medium is lost.
LEAD = "=" * 48
_MARKS = re.compile(rf"{TOKEN.pattern}|\[|\]")


def said_of(parts: Iterable[Part]) -> str:
    """What the parrot says of these parts."""
    return "".join(part if isinstance(part, str) else part.content or "" for part in parts)


def positions(parts: Iterable[Part]) -> int:
    """How many tokens it takes to say that."""

    def count(part: Part) -> int:
        if isinstance(part, str):
            return len(own.encode(part))
        return len(own.encode(_MARKS.sub("=", part.content or "")))

    return sum(map(count, parts))


def slack(parts: Iterable[Part]) -> int:
    """How many positions early the reply is to begin."""
    return 4 + sum(2 for part in parts if isinstance(part, Media))


def padded_positions(sound_tokens: int) -> int:
    """From a sound's first tone to its end, where an engine pads each to so many tokens."""
    return sound_tokens - RELAY + 1


def pattern(parts: Iterable[Part], *, loosely: bool = False) -> str:
    """For `heard`."""
    return "".join(
        re.escape("".join(part.split()))
        if isinstance(part, str)
        else pattern_of(part.content or "", loosely=loosely)
        for part in parts
    )


def heard(reply: Exchange, *, padded: bool = False) -> str:
    """What the parrot said, less the lead and all white space.

    Of a `padded` sound, that is the tones between the placeholders and the silence.
    """
    text = "".join((reply.reasoning + reply.text).split()).lstrip("=")
    return "[" + re.sub(r"^\?+|(\(-\))+$", "", text) + "]" if padded else text


def joined(parts: Sequence[Part]) -> tuple[Part, ...]:
    """With no two texts in a row, between which some engines would put a newline."""
    runs = groupby(filter(None, parts), lambda part: isinstance(part, str))
    return tuple(one for is_text, run in runs for one in ([said_of(run)] if is_text else run))
