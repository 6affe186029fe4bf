"""Which generated requests run a change's code, on a head that records its lines."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence

from servegate._records.generated import Focus
from servegate._servers.lines import Lines
from servegate._traffic.generated.generator import shuffled
from servegate._traffic.generated.sender import Sender
from servegate._traffic.generated.variation import Variation

# Finding the request that ran a line costs a batch again, so only so many are found.
_BATCH, _MOST_FIRSTS = 144, 16
_SAMPLE = 16
Kind = Callable[[Variation], Hashable]


def runners_of(
    lines: Lines, sender: Sender, new: set[int], suspects: Sequence[Variation]
) -> Iterator[tuple[Variation, set[int]]]:
    """Who ran the `new` lines, found by forgetting them and sending half of the suspects."""
    if not (new and suspects[1:]):
        yield from ((one, new) for one in suspects if new)
        return
    for half in (suspects[: len(suspects) // 2], suspects[len(suspects) // 2 :]):
        if new:
            again = lines.during([*new], lambda half=half: sender.fetch(half))  # type: ignore[misc]
            yield from runners_of(lines, sender, again, half)
            new = new - again


def _way(variation: Variation) -> Hashable:
    return variation.route, variation.streams


def _sorted_into(variations: Iterable[Variation], kind: Kind) -> dict[Hashable, list[Variation]]:
    kinds: dict[Hashable, list[Variation]] = {}
    for one in dict.fromkeys(variations):
        kinds.setdefault(kind(one), []).append(one)
    return kinds


class Reach:
    """Sends requests kind by kind, and notes what each batch runs of the changed files.

    A kind is a route, streamed or not. Where a change lies inside functions, and requests have run
    each of those, the kinds that run none of it cannot get another reply than on the base.
    """

    def __init__(self, sender: Sender, lines: Lines, focus: Focus) -> None:
        self.sender, self._lines, self.focus = sender, lines, focus
        self._ran: set[int] = set()
        # The kinds that have run a line of a changed file, and each one's of a changed function.
        self._in_files: set[Hashable] = set()
        self._in_functions: dict[Hashable, set[int]] = {}
        # The requests that were the first to run a line of a changed function.
        self.firsts: list[Variation] = []
        self._unrelated: list[Variation] = []

    def send(self, variations: Iterable[Variation], kind: Kind = _way) -> None:
        new = (one for one in variations if one not in self.sender.replies)
        for name, some in _sorted_into(new, kind).items():
            for start in range(0, len(some), _BATCH):
                self._send_batch(name, some[start : start + _BATCH])

    def send_if_related(self, variations: Iterable[Variation], kind: Kind, most: int) -> None:
        """A sample of each kind, and then more of those that run the most of a changed function."""
        kinds = {name: shuffled(some) for name, some in _sorted_into(variations, kind).items()}
        count = min(_SAMPLE, most // (2 * len(kinds) or 1))
        self.send((one for some in kinds.values() for one in some[:count]), kind)
        related = [name for name in kinds if name in self._in_functions or not self._is_found()]
        related.sort(key=lambda name: -len(self._in_functions.get(name, ())))
        rest = [one for name in related for one in kinds[name][count:]]
        self.send(rest[: most - count * len(kinds)], kind)

    def may_differ(self, *, by_function: bool) -> Callable[[Variation], bool]:
        """By what is known now. A rare request may call a function that its like do not."""
        kinds = {*(self._in_functions if by_function else self._in_files)}
        is_found = self._is_found()
        return lambda one: not is_found or bool({_way(one), _way(one.earlier or one)} & kinds)

    def runs_on(self, route: str) -> bool:
        """Whether a request to it has run a changed function."""
        return any((route, streams) in self._in_functions for streams in (False, True))

    def unrelated(self) -> list[Variation]:
        """The requests that the change cannot have touched, as their batch ran none of it."""
        ever = {*self._lines.ran()}
        # One that ran only at another time, as at the server's start, may have left something.
        lingers = any(own & ever and not own & self._ran for own in self._functions())
        return self._unrelated if self.focus.is_local and not lingers else []

    def _is_found(self) -> bool:
        functions = self._functions()
        return self.focus.is_local and bool(functions) and all(f & self._ran for f in functions)

    def _send_batch(self, kind: Hashable, batch: list[Variation]) -> None:
        lines, sent = self._lines, list[Variation]()
        known, before = self._places(), set(lines.ran())
        ran = lines.during([*known], lambda: sent.extend(self.sender.send(batch)))
        # A file may have been imported meanwhile.
        ran |= {*lines.ran(beyond=before)} & self._places()
        changed = ran & set().union(*self._functions())
        self._in_files.update([kind] * bool(ran))
        if changed:
            self._in_functions.setdefault(kind, set()).update(changed)
        self._unrelated += [] if changed else sent
        if len(self.firsts) < _MOST_FIRSTS:
            found = runners_of(lines, self.sender, changed - self._ran, sent)
            self.firsts += (one for one, _ in found)
        self._ran |= ran

    def _places(self) -> set[int]:
        return {at for path in dict(self.focus.functions) for at in self._lines.places(path)}

    def _functions(self) -> list[set[int]]:
        return [{*self._lines.places(path, own)} for path, own in self.focus.functions]
