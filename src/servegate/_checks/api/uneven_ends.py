from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from servegate._apis.values import plain_texts
from servegate._checks.api._samples import Samples, choice_apis
from servegate._checks.api._trials import Trial, across_apis, verdicts
from servegate._checks.define import Said, check
from servegate._checks.outcomes import NotSupported, Wrong
from servegate._checks.parrot import DIE, say, say_all
from servegate._checks.probe import Probe
from servegate._records.exchange import Exchange

_SCRIPTS = ["1234567890" * 2, "7", "31415926"]
_THROWS, _CHOICES = 16, 3


def _plan(server: Probe, samples: Samples) -> Iterator[Trial]:
    # Each choice ends at its first blue, which one throw in seven is.
    fields: dict[str, Any] = {"n": _CHOICES, "temperature": 1.0, "top_p": 1.0, "stop": " blue"}
    dice = say(server, DIE * _THROWS, api=samples.api, max_tokens=_THROWS, **fields)
    yield from Trial("choices", dice, _each_ends_alone).both_ways()
    if samples.api == "completion":
        requests = say_all(server, _SCRIPTS, api="completion")
        prompts = ["".join(plain_texts(request, "completions")) for request in requests]
        listed = replace(requests[0], extra_body={"prompt": prompts})
        yield from Trial("list", listed, _in_order).both_ways()


_sent = across_apis(choice_apis, _plan)


@check(group="api", needs={"parrot"}, each=choice_apis)
def uneven_ends(server: Probe) -> Iterator[Said]:
    """Answers of one request that end at different times keep their places and their endings."""
    return verdicts(server, _sent(server))


def _each_ends_alone(reply: Exchange) -> None:
    if len(reply.all_choices) != _CHOICES:
        raise NotSupported(f"{_CHOICES} choices did not come, which `choice_count` judges", reply)
    for choice in reply.choices:
        # A stop string in the budget's last token makes both reasons true.
        left = _THROWS - len(choice.text.split())
        if left != 1 and choice.finish_reason != (right := "stop" if left else "length"):
            message = f"choice {choice.index} has {_THROWS - left} of {_THROWS} tokens"
            raise Wrong("finish", message, reply, expected=right, received=choice.finish_reason)


def _in_order(reply: Exchange) -> None:
    if (texts := [choice.text.strip() for choice in reply.all_choices]) != _SCRIPTS:
        message = "the prompts do not each get their own answer"
        raise Wrong("order", message, reply, expected=repr(_SCRIPTS), received=repr(texts))
