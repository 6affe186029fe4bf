from collections.abc import Sequence

from msgspec.structs import replace

from servegate._checks.batches import batched, served
from servegate._checks.define import check
from servegate._checks.outcomes import Untestable, Wrong
from servegate._checks.probe import Probe
from servegate._checks.sampling._chance import differ, insist_on_chance, long_enough
from servegate._checks.sampling._settings import OPENAI_APIS, faces, lottery, throwing, written
from servegate._records.exchange import Exchange
from servegate._records.request import Request

# After the short neighbour has left, the others have two thirds of theirs to go.
_THROWS = 48
# Rounding, which differs between batches, can tip a throw. Fair dice differ in two of three.
_TIPPED = 5
_TRIES = 12


@check(group="sampling", needs={"text"}, each=OPENAI_APIS)
def seeds(server: Probe) -> str:
    """A seed gives the same answer again, streamed and beside others, and another seed another."""
    insist_on_chance(server)
    if server.site.subject.parrot:
        _exactly(server)
    else:
        _on_any_model(server, _seed(server))
    return "a seed repeats its answer, also streamed and beside others, and another seed differs"


def _send(server: Probe, *requests: Request) -> Sequence[Exchange]:
    return served(server.send_together(requests), "a seed")


def _same_for_all(reply: Exchange) -> Wrong:
    message = "different seeds give the same answer"
    return Wrong("same_for_all", message, reply, expected="another answer")


def _seed(server: Probe) -> int:
    return server.random.randrange(1, 2**31 - 100)


@batched(OPENAI_APIS)
def _crowd(server: Probe) -> list[Request]:
    seed = _seed(server)

    def throw(seed: int | None, **fields: bool) -> Request:
        return lottery(server, _THROWS, seed=seed, **fields)

    # The short neighbour leaves early, and the last request then takes its place in the batch.
    short = throwing(server, _THROWS // 3, temperature=1.0)
    return [short, throw(0), throw(seed + 1), throw(None), throw(0), throw(seed, stream=True)]


def _exactly(server: Probe) -> None:
    requests, replies = zip(*_crowd(server), strict=True)
    with_zero, with_seed = requests[1], requests[-1]
    _, zero, other, _, zero_again, seeded = served(replies, "a seed")

    def same(one: Exchange, other: Exchange) -> bool:
        pairs = zip(faces(one), faces(other), strict=False)
        return sum(a == b for a, b in pairs) >= (with_seed.max_tokens or 0) - _TIPPED

    def alone(request: Request) -> Exchange:
        return _send(server, replace(request, stream=False))[0]

    def blame(request: Request, first: Exchange, *beside: Exchange) -> Wrong:
        """For a seed whose answer `beside` others is not the `first` that it gave alone."""
        seed, expected = request.seed, f'"{written(first)}"'
        if not same(first, retried := alone(request)):
            code = "not_repeated" if seed else "zero_not_repeated"
            return Wrong(code, f"the seed {seed} gives another answer", retried, expected=expected)
        odd = min(beside, key=lambda reply: same(first, reply))
        message = f"the seed {seed} repeats alone, but not beside other requests"
        return Wrong("beside_others", message, odd, expected=expected)

    first = alone(with_seed)
    if same(first, other):
        raise _same_for_all(other)
    if not same(first, seeded):
        raise blame(with_seed, first, seeded)
    # A seed of 0 is easily taken for none.
    if not same(zero, zero_again):
        raise blame(with_zero, alone(with_zero), zero, zero_again)


def _on_any_model(server: Probe, seed: int) -> None:
    crowd = (lottery(server, seed=s, stream=i == 1) for i, s in enumerate((seed, seed, seed + 1)))
    first, again, other = _send(server, *crowd)
    if not differ([first, again, other]):
        tokens = long_enough(server, first)
        longer = _send(server, *(lottery(server, tokens, seed=seed + n) for n in range(3)))
        if not differ(longer) and len(written(longer[0])) >= 40:
            raise _same_for_all(longer[1])
    if written(first) != written(again):
        _repeats_at_all(server, seed)


def _repeats_at_all(server: Probe, seed: int) -> None:
    """Noise parts two answers of one seed now and then. With no seed, they part at once."""
    pairs: list[tuple[str, str]] = []
    for number in range(_TRIES):
        request = lottery(server, seed=seed + number)
        (one,), (two,) = _send(server, request), _send(server, request)
        if written(one) == written(two) and all(written(one) not in pair for pair in pairs):
            raise Untestable("a seed repeats only at times, as on a server with noise", two)
        pairs.append((written(one), written(two)))
    closer = sum(
        _shared(*pair) > _shared(pair[0], pairs[number - 1][1]) for number, pair in enumerate(pairs)
    )
    greedy = {written(_send(server, lottery(server, temperature=0.0))[0]) for _ in range(4)}
    if closer > _TRIES / 3 or len(greedy) > 1:
        raise Untestable("the server has too much noise for a seed to show", two)
    message = f"none of {_TRIES} seeds gave the same answer twice, though greedy answers repeat"
    raise Wrong("not_repeated", message, two, expected=f'"{written(one)}"')


def _shared(one: str, other: str) -> int:
    """How many characters two texts begin with alike."""
    return sum(one[:end] == other[:end] for end in range(1, len(one) + 1))
