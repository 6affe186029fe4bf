from collections.abc import Iterator
from functools import partial

from msgspec.structs import replace

from servegate._checks.answers import Answer
from servegate._checks.api._samples import CUT, Samples, samples_of, text_apis
from servegate._checks.api._trials import Trial, across_apis, ended, insist, verdicts
from servegate._checks.define import Said, check
from servegate._checks.outcomes import Wrong
from servegate._checks.probe import Probe
from servegate._records.exchange import Exchange

_NAMES = {
    "chat": ("max_tokens", "max_completion_tokens"),
    "completion": ("max_tokens",),
    "responses": ("max_output_tokens",),
    # Its budget is required.
    "messages": (),
}
# With no budget, these keep a model that would ramble to a few tokens.
_LEASH = (" ", "\n", ",", ".")


def _cut_at(samples: Samples, name: str, budget: int, **fields: object) -> Trial:
    answer = samples.answer
    request = answer.asking(**(fields or {"max_tokens": budget}))
    kept = partial(_kept, answer, budget)
    if not (samples.comparable and samples.was_cut):
        return Trial(name, request, kept)
    return Trial(name, request, kept, partial(_begins, answer), answer)


def _plan(server: Probe, samples: Samples) -> Iterator[Trial]:
    answer, api = samples.answer, samples.api
    if api == "chat":
        newer = {"max_tokens": None, "max_completion_tokens": 2}
        yield from _cut_at(samples, "max_completion_tokens", 2, **newer).both_ways()
    if answer.exact or api == server.site.subject.text_api:
        yield from _cut_at(samples, "one_token", 1).both_ways()
    nulls = dict.fromkeys(_NAMES[api])
    unlimited = replace(
        answer.request, max_tokens=None, extra_body=answer.request.extra_body | nulls
    )
    if not nulls:
        return
    # A completion with no budget gets OpenAI's default of 16 tokens on some engines.
    if samples.finished and samples.comparable and api != "completion":
        trial = Trial("null", unlimited, None, partial(_whole, answer), answer)
    elif api != "responses":
        trial = Trial("null", replace(unlimited, stop=_LEASH))
    else:
        return
    yield from trial.both_ways() if answer.exact else [trial]


_sent = across_apis(text_apis, _plan)


@check(group="api", needs={"text"}, each=text_apis)
def budgets(server: Probe) -> Iterator[Said]:
    """Every way to set a budget holds, null too. A cut answer begins the whole one, and says that
    it was cut. A finished one says that it finished."""
    samples = samples_of(server)
    cut = _cut_at(samples, "cut", CUT).both_ways()
    sent = [*zip(cut, (samples.cut.unary, samples.cut.streamed), strict=True)]
    whole = Trial("whole", samples.answer.request, partial(_finished, samples.answer)).both_ways()
    sent += zip(whole, (samples.plain.unary, samples.plain.streamed), strict=True)
    return verdicts(server, [*sent, *_sent(server)])


def _kept(answer: Answer, budget: int, reply: Exchange) -> None:
    count = reply.output_tokens
    # With no usage, a word is still at least a token.
    if (made := count or len(reply.text.split()) // 2) > budget:
        message = f"a budget of {budget} got {made} tokens"
        raise Wrong("overrun", message, reply, expected=str(budget), received=str(made))
    if count is not None and reply.finish_reason == "length":
        insist(reply, "short", "the answer was cut before its budget", output_tokens=budget)
    # The known answer goes on for several tokens after this text, so no end token came here.
    goes_on = (answer.reply.output_tokens or 0) > budget + 1 and _is_start(answer, reply)
    if reply.finish_reason == "length" or (goes_on and count == budget):
        ended(reply, "length")


def _is_start(answer: Answer, reply: Exchange) -> bool:
    # A cut may leave a character, or the marker that opens reasoning, unfinished.
    whole = (answer.reply.reasoning + answer.text).split()
    start = (reply.reasoning + reply.text).rstrip("\ufffd").split()
    return "".join(whole).startswith("".join(start))


def _begins(answer: Answer, reply: Exchange) -> None:
    if answer.reply.reasoning and not reply.reasoning:
        return
    # The first tokens of another model may be white space or markers.
    silent = answer.exact and not reply.text.strip()
    if silent or not _is_start(answer, reply):
        message = "a longer budget does not extend this answer"
        raise Wrong("text", message, reply, expected=f"the start of {answer.text!r}")
    ended(reply, "length")


def _whole(answer: Answer, reply: Exchange) -> None:
    insist(reply, "text", "with no budget the answer is another", text=answer.text)
    ended(reply, "stop")


def _finished(answer: Answer, reply: Exchange) -> None:
    count, budget = reply.output_tokens, reply.max_tokens or 0
    # A large budget may be cut down by the context, or by the server's own cap.
    if answer.exact or (count is not None and count < budget <= 64):
        ended(reply, "stop")
    if reply.finish_reason == "stop" and reply.stop_sequence and reply.api == "messages":
        insist(reply, "stop_sequence", "it names a stop sequence, of none", stop_sequence=None)
