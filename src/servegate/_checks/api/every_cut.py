from collections.abc import Iterator
from functools import partial

from msgspec.structs import replace

from servegate._checks.api._samples import Samples, text_apis
from servegate._checks.api._trials import Trial, across_apis, ended, insist, verdicts
from servegate._checks.define import Said, check
from servegate._checks.outcomes import Wrong
from servegate._checks.parrot import say, script_tokens
from servegate._checks.probe import Probe
from servegate._records.exchange import Exchange

# Most tokenizers spell the rare first character in four tokens, so nothing but a part of it is
# output at first. Then comes text, and a character after text.
_SCRIPT = "𓅱 so é 🦜 ok"


def _plan(server: Probe, samples: Samples) -> Iterator[Trial]:
    request = say(server, _SCRIPT, api=samples.api, allow_empty=True)
    count = script_tokens(server, _SCRIPT)

    first = script_tokens(server, _SCRIPT[0])
    budgets = range(1, count + 2) if samples.api == "chat" else (1, count - 2, count, count + 1)
    for budget in budgets:
        name = "first_character" if budget < first else "later" if budget <= count else "end_token"
        judge = partial(_cut, budget, count)
        yield from Trial(name, replace(request, max_tokens=budget), judge).both_ways()


_sent = across_apis(text_apis, _plan)


@check(group="api", needs={"parrot"}, each=text_apis)
def every_cut(server: Probe) -> Iterator[Said]:
    """A budget can end at any token, inside a character too, and gives the text up to there."""
    return verdicts(server, _sent(server))


def _cut(budget: int, count: int, reply: Exchange) -> None:
    text = reply.text.strip().rstrip("\ufffd")
    if budget >= count:
        insist(reply, "text", "the text is not the whole script", text=_SCRIPT)
    # No character has more than four bytes, so at most three tokens can be waiting for the rest.
    elif not _SCRIPT.startswith(text) or len(reply.text.encode()) < budget - 4:
        message = f"{budget} tokens do not give the start of the script"
        raise Wrong("text", message, reply, expected=f"the start of {_SCRIPT!r}")
    # When the end token is the budget's last, both reasons are true, and it may go uncounted.
    if budget <= count:
        if reply.output_tokens is not None:
            insist(reply, "count", "the tokens are not the budget's", output_tokens=budget)
        if reply.api != "responses":
            ended(reply, "length")
