from collections.abc import Iterator

from servegate._apis.asked import Asked
from servegate._checks.api._samples import CUT, Samples, choice_apis
from servegate._checks.api._trials import Trial, across_apis, insist, verdicts
from servegate._checks.define import Said, check
from servegate._checks.outcomes import NotSupported, Wrong
from servegate._checks.probe import Probe
from servegate._records.exchange import Exchange


def _as_many_as_asked(request: Asked, reply: Exchange) -> bool:
    if request.api not in ("chat", "completion"):
        return False
    if (count := len(reply.all_choices)) != request.n:
        code = f"{request.api}.{'one' if count == 1 else 'other'}_for_n"
        message = f"{request.n} choices were asked for, and {count} came"
        raise Wrong(code, message, reply, expected=str(request.n), received=str(count))
    return True


def _counted(reply: Exchange) -> None:
    choices = reply.all_choices
    if len(choices) != 2:
        raise NotSupported("two choices did not come", reply)
    if reply.output_tokens is not None and all(c.finish_reason == "length" for c in choices):
        code = "one_counted" if reply.output_tokens == CUT else "count"
        insist(reply, code, "usage is not the sum of the choices", output_tokens=2 * CUT)


def _plan(server: Probe, samples: Samples) -> list[Trial]:
    # vLLM takes `n` only with a temperature. So small a `top_p` is greedy all the same.
    request = samples.answer.asking(max_tokens=CUT, n=2, temperature=0.5, top_p=0.01)
    return Trial("two_choices", request, _counted).both_ways()


_sent = across_apis(choice_apis, _plan)


@check(group="api", needs={"text"}, each=choice_apis, every_reply=_as_many_as_asked)
def choice_count(server: Probe) -> Iterator[Said]:
    """Every reply has as many choices as were asked for, and usage counts them all."""
    return verdicts(server, _sent(server))
