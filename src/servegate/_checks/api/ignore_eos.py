from collections.abc import Iterator

from servegate._checks.api._samples import Samples, choice_apis
from servegate._checks.api._trials import Trial, across_apis, ended, insist, verdicts
from servegate._checks.define import Said, check
from servegate._checks.outcomes import NotSupported, Untestable
from servegate._checks.probe import Probe
from servegate._engines.openai import OPENAI
from servegate._records.exchange import Exchange


def _plan(server: Probe, samples: Samples) -> list[Trial]:
    if not (samples.finished and (count := samples.plain.unary.output_tokens)):
        return []
    request = samples.answer.asking(ignore_eos=True, max_tokens=count + 4)

    def ran_on(reply: Exchange) -> None:
        early = (reply.output_tokens or 0) < count + 4
        if early and server.engine.name == OPENAI.name:
            raise NotSupported("it ignores the field, which is no part of OpenAI's API", reply)
        if reply.output_tokens is not None:
            message = "the answer does not fill its budget"
            insist(reply, "ended" if early else "overrun", message, output_tokens=count + 4)
        ended(reply, "length")

    return Trial("past_the_end", request, ran_on).both_ways()


_sent = across_apis(choice_apis, _plan)


@check(group="api", needs={"text"}, each=choice_apis)
def ignore_eos(server: Probe) -> Iterator[Said]:
    """With `ignore_eos`, an answer that would end runs on to its budget."""
    if not server.engine.dialect.ignore_eos:
        raise NotSupported("the engine has no `ignore_eos`")
    return verdicts(server, _sent(server), Untestable("the model's answer has no end to run past"))
