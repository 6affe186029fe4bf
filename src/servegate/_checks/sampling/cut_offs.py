from collections.abc import Iterator

from servegate._checks.batches import batched, served
from servegate._checks.define import Said, check, outcomes_of
from servegate._checks.outcomes import Untestable, Wrong
from servegate._checks.probe import Probe
from servegate._checks.sampling._chance import insist_on_chance
from servegate._checks.sampling._settings import EVERY_API, if_owed, is_sent, lottery, written
from servegate._records.exchange import Exchange
from servegate._records.request import Request

# Each leaves only the likeliest token.
_TIGHTEST = {"top_k": 1, "top_p": 1e-6, "min_p": 1.0}
# Tokens that tie all stay, and ties are common in bfloat16. They give a few answers, not this many.
_DRAWS, _TOO_VARIED = 16, 13


def _settings(server: Probe) -> list[str]:
    return [setting for setting in _TIGHTEST if is_sent(server, setting)]


def _tight(server: Probe, setting: str, stream: bool = False) -> Request:
    return lottery(server, stream=stream, **{setting: _TIGHTEST[setting]})  # type: ignore[arg-type]


@batched(EVERY_API)
def _greedy_and_tight(server: Probe) -> list[Request]:
    tight = [_tight(server, name, stream=name == "top_p") for name in _settings(server)]
    return [lottery(server, temperature=0.0), *tight]


@check(group="sampling", needs={"text"}, each=EVERY_API)
def cut_offs(server: Probe) -> Iterator[Said]:
    """At any temperature, `top_k` 1, a tiny `top_p` and `min_p` 1 give the greedy answer."""
    insist_on_chance(server)
    greedy, *tight = (reply for _, reply in _greedy_and_tight(server))
    served([greedy], "temperature 0")
    for setting, reply in zip(_settings(server), tight, strict=True):
        yield from outcomes_of(_judge, server, setting, greedy, reply)


def _judge(server: Probe, setting: str, greedy: Exchange, reply: Exchange) -> str:
    what = f"{setting} {_TIGHTEST[setting]:g}"
    with if_owed(server, setting):
        served([reply], what)
        if written(reply) == written(greedy) or _greedy_at_times(server, setting, greedy):
            return f"{what} gives the greedy answer"
        message = f"{what} does not give the greedy answer"
        raise Wrong(f"{setting}_not_greedy", message, reply, expected=f'"{written(greedy)}"')


def _greedy_at_times(server: Probe, setting: str, greedy: Exchange) -> bool:
    """After a difference: False if the setting is to blame, and not ties or a server's noise."""
    if server.site.subject.parrot:
        return False
    requests = [_tight(server, setting)] * _DRAWS + [lottery(server, temperature=0.0)] * 4
    texts = [written(reply) for reply in served(server.send_together(requests), setting)]
    drawn, steady = set(texts[:_DRAWS]), {written(greedy), *texts[_DRAWS:]}
    if len(drawn) >= _TOO_VARIED and len(steady) == 1:
        return False
    if not drawn & steady:
        raise Untestable(f"{setting} gives other answers, as ties or noise can", greedy)
    return True
