"""Generated requests about a change: on the fields that its code names, with its literals."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import combinations, product

from servegate._checks.generating.search import in_turns
from servegate._records.generated import Focus
from servegate._traffic.generated.generator import Generator, shuffled
from servegate._traffic.generated.normal import ERROR, Flat
from servegate._traffic.generated.variation import AFTER, AGAIN, STREAM, Variation

_HEADER_VALUES = ("1", "0", "-1", "9" * 30, "fox")
# Every request has these, so that code names them says little.
_COMMON = {"model", "type", "text", "content", "role", "name", "id", "true", "false", "null"}


def about(
    focus: Focus,
    generator: Generator,
    replies: Mapping[Variation, Flat],
    allowed: Callable[[Variation], bool],
    headers: Mapping[str, str],
    most: int,
) -> list[Variation]:
    """Those that have the most of the change's words come first."""
    # A folder `beam_search` is about the field `use_beam_search`.
    parts = [word for word in focus.words if "_" in word.strip("_")]

    def is_named(word: str) -> bool:
        return word not in _COMMON and (word in focus.words or any(p in word for p in parts))

    def weight(one: Variation) -> int:
        return sum(map(is_named, {*re.findall(r"[A-Za-z]\w+", one.key.partition(" ")[2])}))

    singles = [one for one in generator.singles() if weight(one)]
    on_named = [one for one in singles if any(is_named(f.rpartition(".")[2]) for f in one.fields)]
    inner = [other for one in singles if not one.odd for other in generator.deeper(one)]
    kinds = [
        [*generator.with_values(on_named, focus.literals)],
        [*singles, *filter(weight, generator.crossings())],
        [
            *inner,
            *(
                other
                for one in shuffled(inner)[:200]
                if not one.odd
                for other in generator.deeper(one)
            ),
        ],
        [other for one in singles if not one.odd for other in generator.elsewhere(one)],
    ]
    # Most literals are refused, and their pairs would crowd out those of the schema's own values.
    kinds += ([*_pairs(some, generator, replies)] for some in (on_named, [*on_named, *kinds[0]]))
    kinds.append([*_with_headers(headers, focus, on_named, generator)])
    kinds.append([*generator.selecting(focus.keys)])
    new = ([one for one in shuffled(kind) if one not in replies and allowed(one)] for kind in kinds)
    return _shared([sorted(some, key=lambda one: -min(weight(one), 3)) for some in new], most)


def around(
    firsts: Sequence[Variation],
    focus: Focus,
    generator: Generator,
    replies: Mapping[Variation, Flat],
    allowed: Callable[[Variation], bool],
    most: int,
) -> list[Variation]:
    """Requests that have reached the change, each with one thing more."""
    # What is refused gets nowhere.
    taken = [
        one
        for one in (*generator.singles(), *generator.listed())
        if ERROR not in replies.get(one, {ERROR: ""} if one.odd else {})
        if _is_set(one, generator)
    ]
    on_top = [one for one in taken if generator.combines(one)]
    inside = [one for one in taken if all(at.count("/") > 1 for at in one.edits)]
    kinds: list[list[Variation]] = []
    for first in (one.less(*AGAIN, AFTER) for one in firsts):
        beside = _beside(first, (one for one in on_top if one.route == first.route))
        within = _beside(first, (one for one in inside if one.scene == first.scene))
        varied = [first.plus(STREAM), *generator.deeper(first), *generator.elsewhere(first)]
        free = generator.with_keys(first, focus.keys)
        kinds += (in_turns(some) for some in (beside, within, varied, free))
    simplest = {one.route: one.less(*AGAIN, AFTER) for one in reversed(firsts)}
    kinds += ([*generator.with_stray_keys(one, focus.keys)] for one in simplest.values())
    new = ([one for one in kind if one not in replies and allowed(one)] for kind in kinds)
    return _shared([*new], most)


def _beside(first: Variation, others: Iterable[Variation]) -> Iterator[Variation]:
    for other in others:
        if other.edits.keys().isdisjoint(first.edits):
            yield first.plus(other.edits, odd=other.odd)


def _is_set(single: Variation, generator: Generator) -> bool:
    """Null and the default are as good as absent."""
    return [*single.edits.values()] != [None] and not generator.default_of(single)


def _shared(kinds: list[list[Variation]], most: int) -> list[Variation]:
    """The first of each kind. What a short one leaves goes to the others."""
    chosen: dict[Variation, None] = {}
    for number, kind in enumerate(sorted(kinds, key=len)):
        chosen |= dict.fromkeys(kind[: (most - len(chosen)) // (len(kinds) - number)])
    return [*chosen]


def _with_headers(
    headers: Mapping[str, str], focus: Focus, singles: list[Variation], generator: Generator
) -> Iterator[Variation]:
    """Each header that the code names: with each value on each scene, and beside those fields."""
    words = " ".join(focus.words).lower().replace("-", "_")
    for name, word in headers.items():
        if word in words:
            for one, value in product(generator.bare(generator.varied), _HEADER_VALUES):
                yield one.plus({f"@/{name}": value}, odd=True)
            typical = (one for one in singles if not one.odd and generator.combines(one))
            yield from (one.plus({f"@/{name}": _HEADER_VALUES[0]}, odd=True) for one in typical)


def _pairs(
    singles: list[Variation], generator: Generator, replies: Mapping[Variation, Flat]
) -> Iterator[Variation]:
    """Each value of a field: beside one accepted value of each other field, and streamed."""
    by_field: dict[tuple[str, str], list[Variation]] = {}
    for one in singles:
        if _is_set(one, generator) and generator.combines(one):
            by_field.setdefault((one.scene, next(iter(one.edits))), []).append(one)
    for (key, values), (other_key, others) in combinations(by_field.items(), 2):
        if key[0] == other_key[0]:
            for some, partners in ((values, others), (others, values)):
                # A costly value counts as odd, and is a partner once it has been accepted.
                tried = (one for one in partners if not one.odd or one in replies)
                taken = [one for one in tried if ERROR not in replies.get(one, {})]
                for one, partner in product(some, sorted(taken, key=lambda one: one.odd)[:1]):
                    yield one.plus(partner.edits, odd=partner.odd)
    for one in (one for values in by_field.values() for one in values):
        yield one.plus(STREAM)
