"""Chooses the settings of each start, so that few starts show each two of them in all four ways."""

import random
from collections.abc import Collection, Sequence
from itertools import combinations, product

Row = tuple[str, ...]
# Two settings, each on or off. With one setting in all, just that one.
Pair = tuple[tuple[str, bool], ...]
_CANDIDATES = 200
# An engine refuses many mixes of more, and each refusal costs a start for each of its settings.
_MOST_AT_ONCE = 5


class Crossing:
    """Call `next_row`, and then `covered` or `did_not_start`. No row has two that are `apart`."""

    def __init__(
        self, names: Sequence[str], source: random.Random, apart: Collection[Row] = ()
    ) -> None:
        self.names, self._random, self._apart = [*names], source, [*map(frozenset, apart)]
        groups = combinations(names, min(2, len(names))) if names else ()
        self.pairs: frozenset[Pair] = frozenset(
            tuple(zip(group, states, strict=True))
            for group in groups
            for states in product((False, True), repeat=len(group))
            if not (all(states) and frozenset(group) in self._apart)
        )
        self.seen: set[Pair] = set()
        self._tried: set[Row] = set()
        self._working: set[str] = set()
        self._broken: set[str] = set()
        # Settings to start alone, since a start that had them failed.
        self._doubted: list[str] = []

    def rows_left(self, running: Row) -> int:
        """About how many more starts it takes, after the one that is `running`."""
        seen, count = self.seen | self._pairs_of(running), len(self._doubted)
        while (row := self._best(seen, random.Random(0))) is not None:
            seen |= self._pairs_of(row)
            count += 1
        return count

    def next_row(self) -> Row | None:
        """The settings that show the most new pairs, or None if no start would show any."""
        row = (self._doubted.pop(),) if self._doubted else self._best(self.seen, self._random)
        if row is not None:
            self._tried.add(row)
        return row

    def covered(self, row: Row, proven: Collection[str]) -> None:
        """A setting that is not `proven` to have taken effect counts as neither on nor off."""
        self._tried.add(row)
        self._working.update(row)
        unproven = set(row) - set(proven)
        self.seen |= {p for p in self._pairs_of(row) if unproven.isdisjoint(dict(p))}
        # Another start would most likely show as little.
        self._broken |= unproven

    def did_not_start(self, row: Row) -> None:
        if len(row) == 1:
            self._broken.update(row)
        else:
            self._doubted += [name for name in row if name not in self._working]

    def _pairs_of(self, row: Row) -> set[Pair]:
        states = [(name, name in row) for name in self.names]
        return set(combinations(states, min(2, len(states)))) if states else set()

    def _drawn(self, usable: list[str], source: random.Random) -> Row:
        on = [name for name in usable if source.random() < 0.5]
        while len(on) > _MOST_AT_ONCE or any(pair <= {*on} for pair in self._apart):
            on.remove(source.choice(on))
        return tuple(on)

    def _best(self, seen: set[Pair], source: random.Random) -> Row | None:
        usable = [name for name in self.names if name not in self._broken]
        drawn = (self._drawn(usable, source) for _ in range(_CANDIDATES))
        rows = [row for row in dict.fromkeys(drawn) if row not in self._tried]
        gains = {row: len(self._pairs_of(row) - seen) for row in rows}
        best = max(rows, key=gains.__getitem__, default=None)
        return best if best is not None and gains[best] else None
