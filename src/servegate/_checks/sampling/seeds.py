"""Draws are independent from one choice to the next, and repeat under a seed."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from servegate._checks.sampling._requests import (
    dice_request,
    differ,
    faces,
    free_draws,
    generated,
    high_entropy_request,
    long_enough,
    require_chance,
)
from servegate.extend import (
    Exchange,
    Probe,
    Request,
    Said,
    Untestable,
    Wrong,
    apis_taking,
    check,
    common_prefix_length,
    on_each_api,
    outcomes_of,
    served,
    unless_exact,
    way,
)

_WITH_CHOICES = apis_taking("n", "seed")
_WITH_SEEDS = apis_taking("seed")
_N = 3


@on_each_api(_WITH_CHOICES)
def _several(server: Probe) -> list[Request]:
    # Choices that share one seed would all be alike.
    seed = server.random.randrange(2**30)
    return [
        high_entropy_request(server, n=_N, seed=seed),
        high_entropy_request(server, n=_N, stream=True),
    ]


@check(group="sampling", needs={"text"}, each=_WITH_CHOICES, alone=unless_exact)
def choices(server: Probe) -> Iterator[Said]:
    """`n` gives that many independent choices, rightly numbered, and usage counts them all."""
    for request, reply in _several(server):
        yield from outcomes_of(_judge_choices, server, request, reply)


def _judge_choices(server: Probe, request: Request, reply: Exchange) -> Iterator[Said]:
    served([reply], f"n: {_N}, {way(request)},")
    if (count := len(reply.all_choices)) != _N:
        yield Wrong(
            f"{way(request)}_{'ignored' if count == 1 else 'count'}",
            f"a {way(request)} request for {_N} choices got {count}",
            reply,
            expected=f"{_N} choices",
            received=str(count),
        )
        return
    alone = free_draws(server, server.part)
    faults: list[Said] = [*_usage_faults(request, reply, alone[0])]
    if differ(alone) and _alike(server, request, reply):
        message = f"the {way(request)} choices are not drawn independently"
        faults.append(Wrong(f"{way(request)}_alike", message, reply, expected="different answers"))
    yield from faults or [f"{_N} {way(request)} choices came, and usage counts them all"]


def _alike(server: Probe, request: Request, reply: Exchange) -> bool:
    texts = {generated(choice) for choice in reply.choices}
    if server.model.is_exact:
        return len(texts) < _N
    if len(texts) == 1:
        longer = replace(request, max_tokens=long_enough(server, reply))
        (reply,) = served([server.send(longer)], "n")
        texts = {generated(choice) for choice in reply.all_choices}
    return len(texts) == 1 and len(texts.pop()) >= 40


def _usage_faults(request: Request, reply: Exchange, alone: Exchange) -> Iterator[Wrong]:
    def wrong(code: str, field: str, expected: str) -> Wrong:
        found = getattr(reply, field)
        message = f"{_N} {way(request)} choices count {found} {field.replace('_', ' ')}"
        return Wrong(
            f"{way(request)}_{code}",
            message,
            reply,
            expected=expected,
            received=str(found),
            faulty={field: None},
        )

    if alone.prompt_tokens and reply.prompt_tokens not in (None, alone.prompt_tokens):
        yield wrong("prompt_tokens", "prompt_tokens", f"{alone.prompt_tokens}, as for one choice")
    budget = request.max_tokens or 0
    least = sum(budget if c.finish_reason == "length" else bool(c.text) for c in reply.choices)
    if (output := reply.output_tokens) is not None and not least <= output <= _N * budget:
        code = "usage_of_one" if 0 < output <= budget else "output_tokens"
        exact = least == _N * budget
        yield wrong(code, "output_tokens", str(least) if exact else f"{least} to {_N * budget}")


# After the short neighbour has left, the others have two thirds of theirs to go.
_THROWS = 48
# Rounding, which differs between batches, can tip a throw. Fair dice differ in two of three.
_TIPPED = 5
_TRIES = 12


@check(group="sampling", needs={"text"}, each=_WITH_SEEDS)
def seeds(server: Probe) -> str:
    """A seed gives the same answer again, streamed and beside others, and another seed another."""
    require_chance(server)
    if server.model.is_exact:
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


@on_each_api(_WITH_SEEDS)
def _crowd(server: Probe) -> list[Request]:
    seed = _seed(server)

    def throw(seed: int | None, **fields: bool) -> Request:
        return high_entropy_request(server, _THROWS, seed=seed, **fields)

    # The short neighbour leaves early, and the last request then takes its place in the batch.
    short = dice_request(server, _THROWS // 3, temperature=1.0)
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
        seed, expected = request.seed, f'"{generated(first)}"'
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
    crowd = (
        high_entropy_request(server, seed=s, stream=i == 1)
        for i, s in enumerate((seed, seed, seed + 1))
    )
    first, again, other = _send(server, *crowd)
    if not differ([first, again, other]):
        tokens = long_enough(server, first)
        longer = _send(
            server, *(high_entropy_request(server, tokens, seed=seed + n) for n in range(3))
        )
        if not differ(longer) and len(generated(longer[0])) >= 40:
            raise _same_for_all(longer[1])
    if generated(first) != generated(again):
        _repeats_at_all(server, seed)


def _repeats_at_all(server: Probe, seed: int) -> None:
    """Noise parts two answers of one seed now and then. With no seed, they part at once."""
    pairs: list[tuple[str, str]] = []
    for number in range(_TRIES):
        request = high_entropy_request(server, seed=seed + number)
        (one,), (two,) = _send(server, request), _send(server, request)
        if generated(one) == generated(two) and all(generated(one) not in pair for pair in pairs):
            raise Untestable("a seed repeats only at times, as on a server with noise", two)
        pairs.append((generated(one), generated(two)))
    closer = sum(
        common_prefix_length(*pair) > common_prefix_length(pair[0], pairs[number - 1][1])
        for number, pair in enumerate(pairs)
    )
    greedy = {
        generated(_send(server, high_entropy_request(server, temperature=0.0))[0]) for _ in range(4)
    }
    if closer > _TRIES / 3 or len(greedy) > 1:
        raise Untestable("the server has too much noise for a seed to show", two)
    message = f"none of {_TRIES} seeds gave the same answer twice, though greedy answers repeat"
    raise Wrong("not_repeated", message, two, expected=f'"{generated(one)}"')
