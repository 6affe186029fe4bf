from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from servegate._checks.batches import batched, served
from servegate._checks.define import Said, check, outcomes_of
from servegate._checks.outcomes import Wrong
from servegate._checks.parrot import DICE
from servegate._checks.probe import Probe
from servegate._checks.sampling._chance import insist_on_chance
from servegate._checks.sampling._dice import Round, allowed, could_be, rounds
from servegate._checks.sampling._settings import EVERY_API, faces, if_owed, is_sent, throwing
from servegate._records.exchange import Exchange
from servegate._records.request import Request


@check(group="sampling", needs={"parrot"}, each=EVERY_API)
def dice(server: Probe) -> Iterator[Said]:
    """Tokens follow the exact distribution under each temperature and cut-off, all at once."""
    insist_on_chance(server)
    replies = [reply for _, reply in _thrown(server)]
    held = []
    for one in _rounds(server):
        own = [reply for reply, other in zip(replies, _turns(server), strict=True) if other == one]
        for said in outcomes_of(_judge, server, one, own):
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


@batched(EVERY_API)
def _thrown(server: Probe) -> list[Request]:
    requests = []
    for place, one in enumerate(_turns(server)):
        # Engines draw in another way for a request with a seed.
        seeded = place % 3 == 0 and server.part in ("chat", "completion")
        seed = server.random.randrange(2**31) if seeded else None
        settings = {"temperature": 1.0, **one.settings}
        requests.append(throwing(server, one.throws, stream=place % 2 == 1, seed=seed, **settings))
    return requests


def _judge(server: Probe, one: Round, replies: Sequence[Exchange]) -> str:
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
