"""Asks again where replies differ from the other side's, so that only steady differences stand.

The head goes first. It repeats the smallest requests of each difference, and tries still smaller
ones. The base then repeats what the head has confirmed. A field that changes while a server
repeats a request is left out of the comparison.
"""

from collections import Counter
from collections.abc import Callable, Iterator

from servegate._compare.causes import causes, differences
from servegate._compare.generated import by_size
from servegate._records.generated import Generated
from servegate._traffic.generated.normal import DIED, HUNG, STATUS
from servegate._traffic.generated.sender import Sender
from servegate._traffic.generated.stored import Replies
from servegate._traffic.generated.surface import is_allowed
from servegate._traffic.generated.variation import Variation

# How many requests of a difference are tried in each round, until one of them holds.
_ROUNDS = (1, 4, 16)
_MOST_SHRUNK = 60
# What a scene has only for its script's sake.
_EXTRAS = ("tools", "response_format", "text", "system", "chat_template_kwargs")


def catch_up(sender: Sender, earlier: Generated, replies: Replies, *, harm: bool) -> None:
    """Send what the other side was sent, in the very same bytes."""
    scenes = {name: scene for name, scene in earlier.scenes.items() if is_allowed(scene.path)}
    other = {name for name, scene in scenes.items() if sender.scenes.get(name, scene) != scene}
    for one in [one for one in sender.replies if one.scene in other]:
        del sender.replies[one]
        sender.repeated.discard(one)
    sender.scenes |= scenes
    sender.send(askable(earlier, replies, harm=harm))


def askable(earlier: Generated, replies: Replies, *, harm: bool) -> list[Variation]:
    """Those of the other side's requests that this server may get."""
    scenes = {name for name, scene in earlier.scenes.items() if is_allowed(scene.path)}
    return [one for one in replies if one.scene in scenes and (harm or not one.odd)]


def confirm_on_head(sender: Sender, old: Replies, *, shrink: bool) -> list[Variation]:
    """Gives the requests that show a steady difference, or may once the base has had them."""
    for count in _ROUNDS:
        todo = []
        for requests in differences(old, sender.replies).values():
            if sender.repeated.isdisjoint(requests):
                todo += sorted(requests, key=lambda one: one.size)[:count]
        sender.repeat(todo, alone=2)
    found = differences(old, sender.replies)
    sent = Counter(one.route for one in sender.replies)
    grouped = causes(found, sent, by_size(sender.scenes), sender.repeated.__contains__)
    shown = [cause.smallest for cause in grouped]
    if shrink:
        # Each smaller request that kills the server too would take a restart.
        harmless = [one for one in shown if sender.replies[one][STATUS] not in (DIED, HUNG)]
        smaller = [other for one in harmless[:_MOST_SHRUNK] for other in _smaller(one, sender)]
        smaller = [one for one in smaller if one not in old]
        smaller = sender.send(smaller)
        sender.repeat(smaller, alone=0)
        shown += smaller
    # What the base says may group them otherwise, so any that was confirmed may come to be named.
    confirmed = (one for requests in found.values() for one in requests if one in sender.repeated)
    return [*dict.fromkeys([*shown, *confirmed])]


def unconfirmed_on_base(
    old: Replies, new: Replies, on_head: Callable[[Variation], bool]
) -> list[Variation]:
    """What the base must be asked, if the head has confirmed any difference."""
    todo = []
    for shown in differences(old, new).values():
        todo += sorted(filter(on_head, shown), key=lambda one: one.size)[:2]
    return todo


def _smaller(variation: Variation, sender: Sender) -> Iterator[Variation]:
    for one in (variation, *variation.simpler()):
        if scene := sender.scenes.get(one.scene):
            yield one
            edited = {pointer.partition("/")[2].partition("/")[0] for pointer in one.edits}
            extras = [
                name for name in _EXTRAS if name in one.document(scene) and name not in edited
            ]
            if extras and one.edits and "tool_choice" not in edited:
                yield one.plus({f"-/{name}": 0 for name in extras})
