"""Temperature and the cut-offs: `top_k`, `top_p` and `min_p`."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from servegate._checks.sampling._dice import Round, allowed, could_be, rounds
from servegate._checks.sampling._requests import (
    EVERY_API,
    THROWS,
    dice_request,
    differ,
    faces,
    free_draws,
    generated,
    high_entropy_request,
    if_owed,
    is_owed,
    is_sent,
    require_chance,
)
from servegate.extend import (
    DICE,
    Exchange,
    Probe,
    Request,
    Said,
    Untestable,
    Wrong,
    check,
    endpoint_named,
    on_each_api,
    outcomes_of,
    served,
    unless_exact,
)


@check(group="sampling", needs={"text"}, each=EVERY_API, alone=unless_exact)
def temperature(server: Probe) -> str:
    """At a high temperature and with no seed, one request gets different answers."""
    replies = free_draws(server, server.part)
    if not differ(replies):
        message = "at a high temperature and with no seed, the answer is always the same"
        raise Wrong("ignored", message, replies[-1], expected="different answers")
    return "answers differ at a high temperature"


# Each leaves only the likeliest token.
_TIGHTEST = {"top_k": 1, "top_p": 1e-6, "min_p": 1.0}
# Tokens that tie all stay, and ties are common in bfloat16. They give a few answers, not this many.
_DRAWS, _TOO_VARIED = 16, 13


def _cut_offs(server: Probe) -> list[str]:
    return [setting for setting in _TIGHTEST if is_sent(server, setting)]


def _tight(server: Probe, setting: str, stream: bool = False) -> Request:
    return high_entropy_request(server, stream=stream, **{setting: _TIGHTEST[setting]})  # type: ignore[arg-type]


@on_each_api(EVERY_API)
def _greedy_and_tight(server: Probe) -> list[Request]:
    tight = [_tight(server, name, stream=name == "top_p") for name in _cut_offs(server)]
    return [high_entropy_request(server, temperature=0.0), *tight]


@check(group="sampling", needs={"text"}, each=EVERY_API, alone=unless_exact)
def cut_offs(server: Probe) -> Iterator[Said]:
    """At any temperature, `top_k` 1, a tiny `top_p` and `min_p` 1 give the greedy answer."""
    require_chance(server)
    greedy, *tight = (reply for _, reply in _greedy_and_tight(server))
    served([greedy], "temperature 0")
    for setting, reply in zip(_cut_offs(server), tight, strict=True):
        yield from outcomes_of(_judge_cut_off, server, setting, greedy, reply)


def _judge_cut_off(server: Probe, setting: str, greedy: Exchange, reply: Exchange) -> str:
    what = f"{setting} {_TIGHTEST[setting]:g}"
    with if_owed(server, setting):
        served([reply], what)
        if generated(reply) == generated(greedy) or _greedy_at_times(server, setting, greedy):
            return f"{what} gives the greedy answer"
        message = f"{what} does not give the greedy answer"
        raise Wrong(f"{setting}_not_greedy", message, reply, expected=f'"{generated(greedy)}"')


def _greedy_at_times(server: Probe, setting: str, greedy: Exchange) -> bool:
    """After a difference: False if the setting is to blame, and not ties or a server's noise."""
    if server.model.is_exact:
        return False
    requests = [_tight(server, setting)] * _DRAWS + [
        high_entropy_request(server, temperature=0.0)
    ] * 4
    texts = [generated(reply) for reply in served(server.send_together(requests), setting)]
    drawn, steady = set(texts[:_DRAWS]), {generated(greedy), *texts[_DRAWS:]}
    if len(drawn) >= _TOO_VARIED and len(steady) == 1:
        return False
    if not drawn & steady:
        raise Untestable(f"{setting} gives other answers, as ties or noise can", greedy)
    return True


@check(group="sampling", needs={"parrot"}, each=EVERY_API, alone=unless_exact)
def dice(server: Probe) -> Iterator[Said]:
    """Tokens follow the exact distribution under each temperature and cut-off, all at once."""
    require_chance(server)
    replies = [reply for _, reply in _thrown(server)]
    held = []
    for one in _rounds(server):
        own = [reply for reply, other in zip(replies, _turns(server), strict=True) if other == one]
        for said in outcomes_of(_judge_round, server, one, own):
            if isinstance(said, str):
                held.append(said)
            else:
                yield said
    if held:
        yield f"the dice follow their distribution under: {'; '.join(held)}"


def _rounds(server: Probe) -> list[Round]:
    every = rounds(server.part, server.engine.sampler.longest_run)
    return [one for one in every if all(is_sent(server, s) for s in one.settings)]


def _turns(server: Probe) -> list[Round]:
    """The round of each request. They alternate, so that neighbours have other settings."""
    most = max(one.requests for one in _rounds(server))
    return [one for turn in range(most) for one in _rounds(server) if turn < one.requests]


@on_each_api(EVERY_API)
def _thrown(server: Probe) -> list[Request]:
    requests = []
    for place, one in enumerate(_turns(server)):
        # Engines draw in another way for a request with a seed.
        seeded = place % 3 == 0 and "seed" in endpoint_named(server.part).takes
        seed = server.random.randrange(2**31) if seeded else None
        settings = {"temperature": 1.0, **one.settings}
        requests.append(
            dice_request(server, one.throws, stream=place % 2 == 1, seed=seed, **settings)
        )
    return requests


def _judge_round(server: Probe, one: Round, replies: Sequence[Exchange]) -> str:
    what = ", ".join(f"{name} {value:g}" for name, value in one.settings.items()) or "temperature 1"
    with if_owed(server, *one.settings):
        for reply in served(replies, what):
            if len(faces(reply)) != one.throws:
                message = f"under {what}, {len(faces(reply))} of {one.throws} throws came"
                raise Wrong(f"{one.name}_count", message, reply)
        counts = Counter(face for reply in replies for face in faces(reply))
        ways = sorted(allowed(one.settings, server.engine.sampler.order), key=lambda w: len(w[1]))
        for order, expected in ways:
            if could_be(counts, expected):
                if len(order) > 1:
                    server.behaves(f"the order of {' and '.join(one.settings)}", ", ".join(order))
                return what
        raise Wrong(
            f"{one.name}_{_what_went_wrong(one, counts)}",
            f"under {what}, {counts.total()} throws do not follow the dice's distribution",
            replies[0],
            expected=" or ".join(_shares(expected) for _, expected in ways),
            received=_shares({face: n / counts.total() for face, n in counts.most_common(6)}),
            faulty={"text": None},
        )


def _what_went_wrong(one: Round, counts: Mapping[str, int]) -> str:
    if any(could_be(counts, expected) for _, expected in allowed(one.settings)):
        return "order"
    return "ignored" if could_be(counts, DICE) else "distribution"


def _shares(chances: Mapping[str, float]) -> str:
    return ", ".join(f"{face.strip()} {chance:.2f}" for face, chance in chances.items())


# Each leaves only the likeliest face.
_TIGHT = {"top_k": 1, "top_p": 0.1, "min_p": 0.9}
_LIKELIEST = next(iter(DICE))
_REQUESTS = 16


@check(group="sampling", needs={"parrot"}, each=("chat",))
def reused_rows(server: Probe) -> Iterator[Said]:
    """While short requests come and go, each keeps its own cut-off."""
    for setting in _TIGHT:
        if is_owed(server, setting):
            yield from outcomes_of(_kept, server, setting)


def _kept(server: Probe, setting: str) -> str:
    """An engine gives a new request the batch's row that another has just left."""
    fields = {"temperature": 1.0, setting: _TIGHT[setting]}
    requests = [dice_request(server, 2 + place % 3, **fields) for place in range(_REQUESTS)]
    # Only a few are in flight, so that one arrives whenever one ends.
    replies = server.client.send_all(requests * 2, concurrency=4)
    for reply in served(replies, setting):
        if set(faces(reply)) != {_LIKELIEST}:
            (alone,) = served([server.send(dice_request(server, THROWS // 2, **fields))], setting)
            if set(faces(alone)) != {_LIKELIEST}:
                raise Untestable(f"{setting} fails even alone, which `cut_offs` judges", alone)
            message = f"{setting} holds alone, and is lost among requests that come and go"
            raise Wrong(f"{setting}_lost", message, reply, expected=f"only{_LIKELIEST}")
    return f"{setting} held in {len(replies)} short requests"
