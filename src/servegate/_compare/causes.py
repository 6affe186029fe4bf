"""Groups the differences between two servers' replies to generated requests by their cause.

One reworded error differs in hundreds of requests, and one wrong token in a dozen fields of a
reply. So a difference is first named with no request and no index in it: `usage.prompt_tokens`
changed, or HTTP 200 became 400. Then the names that show first in the same smallest request are one
cause, and so are those that show only where that cause does.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Literal, NamedTuple

from servegate._records.symptoms import gist
from servegate._traffic.generated.normal import ERROR, STATUS, Flat, differing, generic, is_broken
from servegate._traffic.generated.stored import Replies
from servegate._traffic.generated.variation import Variation

Kind = Literal["broken", "lost", "changed", "gained"]
KINDS: tuple[Kind, ...] = ("broken", "lost", "changed", "gained")
# A cause that shows in more of a route's requests would swallow others that it has no part in.
_WIDESPREAD = 0.25
# With more, they have something in common, such as an error that all of them get.
_MOST_TRIGGERS = 6
_SAMPLED = "dice_scene"


class Difference(NamedTuple):
    kind: Kind
    # A path with no indexes.
    field: str
    # For a status or an error: the error, less its numbers and quotations.
    error: str = ""
    # What brings it about: a scene or some fields, whatever the route.
    trigger: str = ""


# The requests in which a difference shows, each with the path at which it does.
Sightings = dict[Variation, str]


@dataclass
class Cause:
    # The first is the one that it is named by.
    differences: list[Difference]
    smallest: Variation
    path: str
    requests: set[Variation]

    @property
    def kind(self) -> Kind:
        return self.differences[0].kind


def differences(old: Replies, new: Replies) -> dict[Difference, Sightings]:
    """How the replies to the requests that both were sent differ."""
    pairs = {one: (old[one], new[one]) for one in old if one in new}
    changed = {one: paths for one, pair in pairs.items() if (paths := differing(*pair))}
    # Where a request now works, whatever else got its error has gained too.
    lifted = {
        (one.route, _error(old[one]))
        for one in changed
        if not one.odd and ERROR in old[one] and ERROR not in new[one]
    }

    @cache
    def fields(side: int, route: str) -> set[str]:
        own = (pair[side] for one, pair in pairs.items() if one.route == route)
        return set(map(generic, {path for flat in own for path in flat}))

    found: dict[Difference, Sightings] = {}
    for one, paths in changed.items():
        before, after = pairs[one]
        is_lifted = (one.route, _error(before)) in lifted
        if whole := _of_the_outcome(before, after, paths, is_lifted):
            found.setdefault(whole, {})[one] = STATUS if STATUS in paths else ERROR
            continue
        for path in paths:
            kind: Kind = "changed"
            if path not in before and generic(path) not in fields(0, one.route):
                kind = "gained"
            elif path not in after and generic(path) not in fields(1, one.route):
                kind = "changed" if before[path] is None else "lost"
            error = _error(before) if path == ERROR else ""
            found.setdefault(Difference(kind, generic(path), error), {}).setdefault(one, path)
    return {k: v for pair in found.items() for k, v in _by_trigger(*pair).items()}


def _by_trigger(difference: Difference, shown: Sightings) -> dict[Difference, Sightings]:
    """Two causes may change one field. Accepting the one must not hide the other."""
    if difference.error and difference.kind != "broken":
        return {difference: shown}
    roots = {one: min({one, *(shown.keys() & one.simpler())}, key=_size) for one in shown}
    triggers = {one: root.trigger.partition(".")[2] for one, root in roots.items()}
    counts = Counter(trigger.endswith("_scene") for trigger in {*triggers.values()})
    split: dict[Difference, Sightings] = {}
    for one, path in shown.items():
        is_scene = roots[one].fields == ()
        is_own = counts[is_scene] <= _MOST_TRIGGERS or triggers[one] == _SAMPLED
        trigger = triggers[one] if is_own else "many scenes" if is_scene else "many fields"
        split.setdefault(difference._replace(trigger=trigger), {})[one] = path
    return split


def _size(variation: Variation) -> tuple[object, ...]:
    return variation.size[1:]


def _of_the_outcome(before: Flat, after: Flat, paths: list[str], lifted: bool) -> Difference | None:
    """Whether the request is answered, refused or failed, if that has changed."""
    if is_broken(after) and not is_broken(before):
        return Difference("broken", STATUS, _error(after))
    if ERROR in after and ERROR not in before:
        return Difference("lost", STATUS, _error(after))
    if lifted or (is_broken(before) and not is_broken(after)):
        return Difference("gained", STATUS, _error(before))
    if STATUS in paths or (ERROR in before and ERROR not in after):
        return Difference("changed", STATUS, _error(before))
    return None


def _error(flat: Flat) -> str:
    return gist(str(flat[ERROR])) if ERROR in flat else ""


def causes(
    found: dict[Difference, Sightings],
    sent: Counter[str],
    size: Callable[[Variation], tuple[object, ...]],
    is_confirmed: Callable[[Variation], bool],
) -> list[Cause]:
    """Those with a confirmed request, the worst kind first. `sent` counts each route's requests."""
    grouped: list[Cause] = []
    for difference, shown in sorted(found.items(), key=lambda pair: _rank(*pair)):
        if not (confirmed := list(filter(is_confirmed, shown))):
            continue
        smallest = min(confirmed, key=size)
        if cause := next(_explaining(grouped, difference, smallest, shown, sent), None):
            cause.differences.append(difference)
            cause.requests.update(shown)
        else:
            grouped.append(Cause([difference], smallest, shown[smallest], set(shown)))
    return sorted(grouped, key=lambda one: (KINDS.index(one.kind), -len(one.requests)))


def _rank(difference: Difference, shown: Sightings) -> tuple[object, ...]:
    """What a cause is best named by comes first: what shows most often, in the reply itself."""
    is_detail = difference.field.startswith("@") and not difference.error
    says_little = difference.field.startswith("usage") or difference.field.endswith("id")
    return is_detail, -len(shown), says_little, difference


def _explaining(
    grouped: list[Cause],
    difference: Difference,
    smallest: Variation,
    shown: Sightings,
    sent: Counter[str],
) -> Iterator[Cause]:
    for cause in grouped:
        if (cause.kind == "gained") != (difference.kind == "gained") or difference.field == STATUS:
            continue
        own = sum(one.route == smallest.route for one in cause.requests)
        is_narrow = own <= _WIDESPREAD * sent[smallest.route]
        # An event restates the field of the reply.
        echoes = difference.field.split(".")[-1] == cause.differences[0].field.split(".")[-1]
        is_within = (is_narrow or echoes) and shown.keys() <= cause.requests
        is_alike = difference.trigger == cause.differences[0].trigger == _SAMPLED
        if cause.smallest.less("/stream") == smallest.less("/stream") or is_within or is_alike:
            yield cause
