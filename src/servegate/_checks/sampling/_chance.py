"""Whether a server samples at all. Several checks can show nothing if it does not."""

from collections.abc import Sequence

from servegate._checks.batches import batched, served
from servegate._checks.outcomes import Untestable
from servegate._checks.probe import Probe
from servegate._checks.sampling._settings import EVERY_API, lottery, written
from servegate._records.exchange import Exchange
from servegate._records.request import Request


@batched(EVERY_API)
def _first_draws(server: Probe) -> list[Request]:
    return [lottery(server, stream=stream) for stream in (False, True)]


def free_draws(server: Probe) -> Sequence[Exchange]:
    """Answers at a high temperature with no seed. If two agree, longer ones follow to decide."""
    replies = served([reply for _, reply in _first_draws(server)], "a temperature above 0")
    if differ(replies) or server.site.subject.parrot:
        return replies
    # The budgets differ, so that a gateway's cache of whole replies does not answer the second.
    tokens = long_enough(server, replies[0])
    longer = [lottery(server, tokens + more) for more in (0, 1)]
    replies = served(server.send_together(longer), "a temperature above 0")
    if not differ(replies) and min(len(written(reply)) for reply in replies) < 40:
        raise Untestable("the answers are too short to show chance", replies[0])
    return replies


def long_enough(server: Probe, example: Exchange) -> int:
    """A budget that gets past any set opening, which is longest in a model that reasons."""
    reasons = server.site.reasoning or example.reasoning or example.text.lstrip().startswith("<")
    return 128 if reasons else 32


def differ(replies: Sequence[Exchange]) -> bool:
    # A budget may end inside a character.
    texts = sorted((written(reply).rstrip("\ufffd") for reply in replies), key=len)
    return not all(texts[-1].startswith(text) for text in texts)


def insist_on_chance(server: Probe) -> None:
    if not differ(server.gathered(free_draws, server.part)):
        raise Untestable("a high temperature changes nothing here, so this cannot show")
