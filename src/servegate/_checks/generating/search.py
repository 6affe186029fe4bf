"""Generated requests beyond the core: a planned spread for a diff, and a search for `--seconds`."""

import contextlib
import itertools
import random
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from servegate._checks.generating.reach import runners_of
from servegate._records.symptoms import gist
from servegate._servers.lines import Lines
from servegate._system.cache import cached
from servegate._system.files import cache_dir, write_atomic
from servegate._traffic.generated.generator import Generator, shuffled
from servegate._traffic.generated.normal import ERROR, EVENTS, STATUS, differing, generic
from servegate._traffic.generated.sender import Sender
from servegate._traffic.generated.variation import STREAM, Variation

Allowed = Callable[[Variation], bool]
_BATCH, _MOST_KEPT = 48, 400


def spread(sender: Sender, generator: Generator, allowed: Allowed, total: int) -> None:
    """Send what is listed, and up to `total` others. Each step gets its share of what is left."""
    put_in = list(sender.replies)
    # These are why a server has media, or further routes, so they are sent beyond its share.
    total += len(sender.send(filter(allowed, [*generator.listed(), *generator.about_media()])))

    def deeper() -> Iterator[Variation]:
        return _deeper(sender, generator, put_in)

    def elsewhere() -> Iterator[Variation]:
        return (other for one in _effective(sender) for other in generator.elsewhere(one))

    steps: list[tuple[Callable[[], Iterable[Variation]], float]] = [
        (generator.further_singles, 0.3),
        (generator.crossings, 0.3),
        (deeper, 0.35),
        (deeper, 0.15),
        (elsewhere, 0.6),
        (lambda: generator.pairs(_effective(sender)), 1),
    ]
    left_over: list[Variation] = []
    for step, share in steps:
        new = in_turns(one for one in step() if allowed(one) and one not in sender.replies)
        count = max(0, int((total - len(sender.replies)) * share))
        sent = sender.send(new[:count])
        put_in = sent if step is deeper else put_in + sent
        left_over += new[count:]
    sender.send(in_turns(left_over)[: max(0, total - len(sender.replies))])


def in_turns(variations: Iterable[Variation]) -> list[Variation]:
    """So ordered that each field has had one before any has two, and typical values come first."""
    counts: Counter[str] = Counter()
    turns = {}
    for one in sorted(shuffled(variations), key=lambda one: one.odd):
        turns[one] = counts[one.trigger]
        counts[one.trigger] += 1
    return sorted(turns, key=turns.__getitem__)


def _deeper(sender: Sender, generator: Generator, put_in: list[Variation]) -> Iterator[Variation]:
    """Into the lists and objects that these put in. A refused one may only have lacked a field."""
    for one in (one for one in put_in if len(one.edits) == 1 and not one.odd):
        is_taken = ERROR not in sender.replies[one]
        if is_taken or next(iter(one.edits))[0] == "/":
            yield from (other for other in generator.deeper(one) if is_taken or not other.odd)


def _effective(sender: Sender) -> list[Variation]:
    """For each field, one value that is accepted and changes the reply, beyond being echoed."""
    found: dict[str, Variation] = {}
    for one, flat in sender.replies.items():
        bare = sender.replies.get(Variation(one.scene, STREAM if one.streams else {}))
        if not bare or len(one.fields) != 1 or one.odd or ERROR in flat:
            continue
        if any(not path.startswith((*one.fields, EVENTS)) for path in differing(bare, flat)):
            found.setdefault(one.trigger, one.less(*STREAM))
    return list(found.values())


class Search:
    """Keeps the requests that reach something new, and varies them further.

    New is a line of the server that had not run, or else a kind of reply that had not come.
    """

    def __init__(
        self, sender: Sender, generator: Generator, allowed: Allowed, lines: Lines | None
    ) -> None:
        self._sender, self._generator, self._allowed, self._lines = (
            sender,
            generator,
            allowed,
            lines,
        )
        self._kinds: set[object] = set()
        # The requests that were kept, each with the lines that it was the first to run.
        self.kept: dict[Variation, dict[str, str]] = {}

    def run(self, seconds: float, chance: random.Random) -> None:
        deadline, sender = time.monotonic() + seconds, self._sender
        starts = [one for one in sender.replies if self._is_new_kind(one) and not one.again]
        generator = self._generator
        deeper = _deeper(sender, generator, list(sender.replies))
        planned = [*generator.further_singles(), *generator.crossings(), *deeper]
        planned = in_turns(one for one in planned if one not in sender.replies)
        effective, idle = _effective(sender), 0
        while time.monotonic() < deadline and idle < 100:
            batch, planned[: _BATCH // 2] = planned[: _BATCH // 2], []
            for _ in range(_BATCH // 6):
                parent = chance.choice(
                    [*self.kept] if self.kept and chance.random() < 0.6 else starts
                )
                partners = chance.sample(effective, min(len(effective), 12))
                children = self._children(parent, partners, chance)
                batch += chance.sample(children, min(len(children), 3))
            idle = 0 if self._try(filter(self._allowed, batch)) else idle + 1

    def _children(
        self, parent: Variation, partners: list[Variation], chance: random.Random
    ) -> list[Variation]:
        generator = self._generator
        kinds = [
            generator.deeper(parent),
            generator.elsewhere(parent),
            itertools.chain(*(generator.pairs([parent, other]) for other in partners)),
        ]
        chance.shuffle(kinds)
        return next(filter(None, map(list, kinds)), [])

    def _try(self, batch: Iterable[Variation]) -> bool:
        before = self._lines.ran() if self._lines else None
        sent = self._sender.send(batch)
        if (lines := self._lines) and before is not None:
            found = runners_of(lines, self._sender, {*lines.ran(beyond=before)}, sent)
            self.kept |= {one: lines.named(own) for one, own in found}
        for one in sent:
            if self._is_new_kind(one):
                self.kept.setdefault(one, {})
        return bool(sent)

    def _is_new_kind(self, variation: Variation) -> bool:
        flat = self._sender.replies[variation]
        kinds = {(variation.route, generic(path), type(value)) for path, value in flat.items()}
        outcome = variation.route, flat[STATUS], gist(str(flat.get(ERROR, "")))
        is_new = not self._kinds.issuperset([outcome, *kinds])
        self._kinds.update([outcome, *kinds])
        return is_new


@contextlib.contextmanager
def _corpus_file(name: str) -> Iterator[Path]:
    with cached(cache_dir() / "generated" / name, lambda folder: None) as folder:
        yield folder / "requests.txt"


def read_corpus(name: str) -> list[Variation]:
    """What earlier searches kept for this engine and family. A damaged line is passed over."""
    if not (cache_dir() / "generated" / name).is_dir():
        return []
    found = []
    with _corpus_file(name) as file, contextlib.suppress(OSError):
        for line in file.read_text("utf-8", "replace").split("\n"):
            with contextlib.suppress(ValueError):
                found.append(Variation.parse(line))
    return found


def add_to_corpus(name: str, kept: Iterable[Variation]) -> None:
    newest = list(dict.fromkeys([*read_corpus(name), *kept]))[-_MOST_KEPT:]
    with _corpus_file(name) as file:
        write_atomic(file, "".join(f"{one.key}\n" for one in newest).encode())
