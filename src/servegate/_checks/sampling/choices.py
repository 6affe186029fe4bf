from collections.abc import Iterator

from msgspec.structs import replace

from servegate._checks.batches import batched, served
from servegate._checks.define import Said, check, outcomes_of
from servegate._checks.outcomes import Wrong, way
from servegate._checks.probe import Probe
from servegate._checks.sampling._chance import differ, free_draws, long_enough
from servegate._checks.sampling._settings import OPENAI_APIS, lottery, written
from servegate._records.exchange import Exchange
from servegate._records.request import Request

_N = 3


@batched(OPENAI_APIS)
def _several(server: Probe) -> list[Request]:
    # Choices that share one seed would all be alike.
    seed = server.random.randrange(2**30)
    return [lottery(server, n=_N, seed=seed), lottery(server, n=_N, stream=True)]


@check(group="sampling", needs={"text"}, each=OPENAI_APIS)
def choices(server: Probe) -> Iterator[Said]:
    """`n` gives that many independent choices, rightly numbered, and usage counts them all."""
    for request, reply in _several(server):
        yield from outcomes_of(_judge, server, request, reply)


def _judge(server: Probe, request: Request, reply: Exchange) -> Iterator[Said]:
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
    alone = server.gathered(free_draws, server.part)
    faults: list[Said] = [*_usage_faults(request, reply, alone[0])]
    if differ(alone) and _alike(server, request, reply):
        message = f"the {way(request)} choices are not drawn independently"
        faults.append(Wrong(f"{way(request)}_alike", message, reply, expected="different answers"))
    yield from faults or [f"{_N} {way(request)} choices came, and usage counts them all"]


def _alike(server: Probe, request: Request, reply: Exchange) -> bool:
    texts = {written(choice) for choice in reply.choices}
    if server.site.subject.parrot:
        return len(texts) < _N
    if len(texts) == 1:
        longer = replace(request, max_tokens=long_enough(server, reply))
        (reply,) = served([server.send(longer)], "n")
        texts = {written(choice) for choice in reply.all_choices}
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
