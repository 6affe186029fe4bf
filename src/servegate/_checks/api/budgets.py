"""Token budgets hold, and a reply says whether one cut it."""

from collections.abc import Iterator
from functools import partial

from msgspec.structs import replace

from servegate._checks.api.judges import ended, insist
from servegate._checks.api.samples import (
    CHOICE_APIS,
    CUT,
    TEXT_APIS,
    Samples,
    samples_of,
)
from servegate.extend import (
    Answer,
    Asked,
    Exchange,
    NotSupported,
    Probe,
    Said,
    Scenario,
    Untestable,
    Wrong,
    check,
    endpoint_named,
    judge_scenarios,
    on_each_api,
    parrot_of,
    unless_exact,
)

# With no budget, these keep a model that would ramble to a few tokens.
_LEASH = (" ", "\n", ",", ".")


def _cut_at(samples: Samples, name: str, budget: int, **fields: object) -> Scenario:
    answer = samples.answer
    request = answer.asking(**(fields or {"max_tokens": budget}))
    kept = partial(_kept, samples, budget)
    if not (samples.comparable and samples.was_cut):
        return Scenario(name, request, kept)
    return Scenario(name, request, kept, partial(_begins, samples, budget), answer)


@on_each_api(TEXT_APIS)
def other_budgets(server: Probe) -> Iterator[Scenario]:
    samples = samples_of(server)
    answer, endpoint = samples.answer, server.endpoint
    for name in endpoint.fields.budgets[1:]:
        fields = {"max_tokens": None, name: 2}
        yield from _cut_at(samples, name, 2, **fields).both_ways()
    if answer.exact or server.api == server.subject.text_api:
        yield from _cut_at(samples, "one_token", 1).both_ways()
    if endpoint.without_budget == "refused":
        return
    nulls = dict.fromkeys(endpoint.fields.budgets)
    unlimited = replace(
        answer.request, max_tokens=None, extra_body=answer.request.extra_body | nulls
    )
    if samples.finished and samples.comparable and endpoint.without_budget == "unlimited":
        scenario = Scenario("null", unlimited, None, partial(_whole, answer), answer)
    elif "stop" in endpoint.takes:
        scenario = Scenario("null", replace(unlimited, stop=_LEASH))
    else:
        return
    yield from scenario.both_ways() if answer.exact else [scenario]


@check(group="api", needs={"text"}, each=TEXT_APIS, alone=unless_exact)
def budgets(server: Probe) -> Iterator[Said]:
    """Every way to set a budget holds, null too. A cut answer begins the whole one, and says that
    it was cut. A finished one says that it finished."""
    samples = samples_of(server)
    cut = _cut_at(samples, "cut", CUT).both_ways()
    sent = [*zip(cut, (samples.cut.unary, samples.cut.streamed), strict=True)]
    whole = Scenario(
        "whole", samples.answer.request, partial(_finished, samples.answer)
    ).both_ways()
    sent += zip(whole, (samples.plain.unary, samples.plain.streamed), strict=True)
    return judge_scenarios(server, [*sent, *other_budgets(server)])


def _kept(samples: Samples, asked: int, reply: Exchange) -> None:
    answer, budget, count = samples.answer, samples.granted(reply, asked), reply.output_tokens
    # With no usage, a word is still at least a token.
    if (made := count or len(reply.text.split()) // 2) > budget:
        message = f"a budget of {asked} got {made} tokens"
        raise Wrong("overrun", message, reply, expected=str(asked), received=str(made))
    if count is not None and reply.finish_reason == "length":
        insist(reply, "short", "the answer was cut before its budget", output_tokens=budget)
    # The known answer goes on for several tokens after this text, so no end token came here.
    goes_on = (answer.reply.output_tokens or 0) > budget + 1 and _is_start(answer, reply)
    if reply.finish_reason == "length" or (goes_on and count == budget):
        ended(reply, "cut")


def _is_start(answer: Answer, reply: Exchange) -> bool:
    # A cut may leave a character, or the marker that opens reasoning, unfinished.
    whole = (answer.reply.reasoning + answer.text).split()
    start = (reply.reasoning + reply.text).rstrip("\ufffd").split()
    return "".join(whole).startswith("".join(start))


def _begins(samples: Samples, budget: int, reply: Exchange) -> None:
    answer = samples.answer
    if answer.reply.reasoning and not reply.reasoning:
        return
    # The first tokens of another model may be white space or markers.
    silent = answer.exact and not reply.text.strip()
    if silent or not _is_start(answer, reply):
        message = "a longer budget does not extend this answer"
        raise Wrong("text", message, reply, expected=f"the start of {answer.text!r}")
    if samples.granted(reply, budget) == budget:
        ended(reply, "cut")


def _whole(answer: Answer, reply: Exchange) -> None:
    insist(reply, "text", "with no budget the answer is another", text=answer.text)
    ended(reply, "finished")


def _finished(answer: Answer, reply: Exchange) -> None:
    count, budget = reply.output_tokens, reply.max_tokens or 0
    # A large budget may be cut down by the context, or by the server's own cap.
    if answer.exact or (count is not None and count < budget <= 64):
        ended(reply, "finished")
    names_one = endpoint_named(reply.api).endings.names_stop_string
    if reply.finish_reason == "stop" and reply.stop_sequence and names_one:
        insist(reply, "stop_sequence", "it names a stop sequence, of none", stop_sequence=None)


# Most tokenizers spell the rare first character in four tokens, so nothing but a part of it is
# output at first. Then comes text, and a character after text.
_SCRIPT = "𓅱 so é 🦜 ok"


@on_each_api(TEXT_APIS)
def cuts_of_a_script(server: Probe) -> Iterator[Scenario]:
    samples, parrot = samples_of(server), parrot_of(server)
    request = parrot.say(_SCRIPT, samples.api, allow_empty=True).request
    count, first = parrot.count(_SCRIPT), parrot.count(_SCRIPT[0])
    budgets = range(1, count + 2) if samples.api == "chat" else (1, count - 2, count, count + 1)
    for budget in budgets:
        name = "first_character" if budget < first else "later" if budget <= count else "end_token"
        judge = partial(_cut_script, samples, budget, count)
        yield from Scenario(name, replace(request, max_tokens=budget), judge).both_ways()


@check(group="api", needs={"parrot"}, each=TEXT_APIS, alone=False)
def every_cut(server: Probe) -> Iterator[Said]:
    """A budget can end at any token, inside a character too, and gives the text up to there."""
    return judge_scenarios(server, cuts_of_a_script(server))


def _cut_script(samples: Samples, asked: int, count: int, reply: Exchange) -> None:
    budget, text = samples.granted(reply, asked), reply.text.strip().rstrip("\ufffd")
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
            ended(reply, "cut")


@on_each_api(CHOICE_APIS)
def past_the_end(server: Probe) -> list[Scenario]:
    samples = samples_of(server)
    if not (samples.finished and (count := samples.plain.unary.output_tokens)):
        return []
    request = samples.answer.asking(ignore_eos=True, max_tokens=count + 4)

    def ran_on(reply: Exchange) -> None:
        early = (reply.output_tokens or 0) < count + 4
        if early and server.engine.generic:
            raise NotSupported("it ignores the field, which is no part of OpenAI's API", reply)
        if reply.output_tokens is not None:
            message = "the answer does not fill its budget"
            insist(reply, "ended" if early else "overrun", message, output_tokens=count + 4)
        ended(reply, "cut")

    return Scenario("past_the_end", request, ran_on).both_ways()


@check(group="api", needs={"text"}, each=CHOICE_APIS, alone=False)
def ignore_eos(server: Probe) -> Iterator[Said]:
    """With `ignore_eos`, an answer that would end runs on to its budget."""
    if not server.engine.dialect.ignore_eos:
        raise NotSupported("the engine has no `ignore_eos`")
    nothing = Untestable("the model's answer has no end to run past")
    return judge_scenarios(server, past_the_end(server), nothing=nothing)


# No context, and no server's own cap on output, is this small.
_SMALLEST_CONTEXT, _SMALLEST_CAP = 250, 16
_OTHER_ENDS = (
    *("stop_token_ids", "include_stop_str_in_output", "no_stop_trim", "echo"),
    *("grammar", "structured_outputs", "regex", "ebnf", "json_schema", "guided_choice"),
)


def _agrees_with_budget(request: Asked, reply: Exchange) -> bool:
    budget, count = request.max_tokens, reply.output_tokens
    # Usage does not say how several choices share it.
    if not budget or count is None or request.n > 1 or reply.choices:
        return False
    roomy = (reply.prompt_tokens or _SMALLEST_CONTEXT) + count < _SMALLEST_CONTEXT
    if reply.finish_reason == "length" and count < min(budget, _SMALLEST_CAP) and roomy:
        message = f"it says that it was cut, after {count} of its {budget} tokens"
        raise Wrong(f"{request.api}.length", message, reply, faulty={"finish_reason": None})
    # An end token has no text, so where every token of the budget brought some, none came. A stop
    # or a grammar can end an answer without one.
    other_end = request.stop or request.schema or request.json_mode or request.tools
    spent = reply.finish_reason == "stop" and reply.chunks == count == budget
    if spent and not other_end and not any(map(request.field, _OTHER_ENDS)):
        message = f"it says that it finished, and all {budget} tokens of its budget were text"
        raise Wrong(f"{request.api}.stop", message, reply, faulty={"finish_reason": "length"})
    return True


@check(group="api", needs={"text"}, every_reply=_agrees_with_budget, alone=False)
def finish_reason(server: Probe) -> str:
    """Each reply's finish reason agrees with its budget."""
    if samples_of(server, server.subject.text_api).plain.unary.output_tokens is None:
        raise NotSupported("the server sends no usage")
    return "it agrees with the budget in whole answers and cut ones"
