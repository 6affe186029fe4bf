"""One request with several answers: `n` choices, or a list of prompts."""

from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from servegate._checks.api.judges import insist
from servegate._checks.api.samples import CHOICE_APIS, CUT, samples_of
from servegate.extend import (
    DIE,
    Answer,
    Asked,
    Exchange,
    NotSupported,
    Probe,
    Said,
    Scenario,
    Untestable,
    Wrong,
    apis_taking,
    check,
    endpoint_named,
    judge_scenarios,
    on_each_api,
    parrot_of,
    send_scenarios,
    unless_exact,
)


def _as_many_as_asked(request: Asked, reply: Exchange) -> bool:
    if "n" not in endpoint_named(request.api).takes:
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


@on_each_api(CHOICE_APIS)
def two_choices(server: Probe) -> list[Scenario]:
    samples = samples_of(server)
    # vLLM takes `n` only with a temperature. So small a `top_p` is greedy all the same.
    request = samples.answer.asking(max_tokens=CUT, n=2, temperature=0.5, top_p=0.01)
    return Scenario("two_choices", request, _counted).both_ways()


@check(group="api", needs={"text"}, each=CHOICE_APIS, every_reply=_as_many_as_asked, alone=False)
def choice_count(server: Probe) -> Iterator[Said]:
    """Every reply has as many choices as were asked for, and usage counts them all."""
    return judge_scenarios(server, two_choices(server))


_SCRIPTS = ["1234567890" * 2, "7", "31415926"]
_THROWS, _CHOICES = 16, 3
_STOPPING = apis_taking("n", "top_p", "stop")


@on_each_api(_STOPPING)
def uneven_choices(server: Probe) -> Iterator[Scenario]:
    samples, parrot = samples_of(server), parrot_of(server)
    # Each choice ends at its first blue, which one throw in seven is.
    fields: dict[str, Any] = {"n": _CHOICES, "temperature": 1.0, "top_p": 1.0, "stop": " blue"}
    dice = parrot.say(DIE * _THROWS, samples.api, max_tokens=_THROWS, **fields).request
    yield from Scenario("choices", dice, _each_ends_alone).both_ways()
    if samples.api == "completion":
        requests = [said.request for said in parrot.say_all(_SCRIPTS, "completion")]
        listed = replace(requests[0], extra_body={"prompt": [one.text for one in requests]})
        yield from Scenario("list", listed, _scripts_in_order).both_ways()


@check(group="api", needs={"parrot"}, each=_STOPPING, alone=False)
def uneven_ends(server: Probe) -> Iterator[Said]:
    """Answers of one request that end at different times keep their places and their endings."""
    return judge_scenarios(server, uneven_choices(server))


def _each_ends_alone(reply: Exchange) -> None:
    if len(reply.all_choices) != _CHOICES:
        raise NotSupported(f"{_CHOICES} choices did not come, which `choice_count` judges", reply)
    for choice in reply.choices:
        # A stop string in the budget's last token makes both reasons true.
        left = _THROWS - len(choice.text.split())
        if left != 1 and choice.finish_reason != (right := "stop" if left else "length"):
            message = f"choice {choice.index} has {_THROWS - left} of {_THROWS} tokens"
            raise Wrong("finish", message, reply, expected=right, received=choice.finish_reason)


def _scripts_in_order(reply: Exchange) -> None:
    if (texts := [choice.text.strip() for choice in reply.all_choices]) != _SCRIPTS:
        message = "the prompts do not each get their own answer"
        raise Wrong("order", message, reply, expected=repr(_SCRIPTS), received=repr(texts))


@check(group="api", needs={"text"}, alone=unless_exact)
def completion_prompts(server: Probe) -> Iterator[Said]:
    """A list of prompts is answered in its order, and `echo` puts the prompt before the answer."""
    samples = samples_of(server, "completion")
    if not (samples.comparable and samples.cut.unary.ok):
        raise NotSupported("there is no steady completion to compare with")
    answer = Answer(samples.cut.request, samples.cut.unary, samples.answer.exact)
    prompt = answer.request.text
    # The parrot's other prompt starts its script some tokens in.
    other = prompt + " a b c d e f g h" if answer.exact else "1, 2, 3, 4,"

    def in_order(reply: Exchange) -> None:
        texts = [choice.text.strip() for choice in reply.all_choices]
        if texts == [answer.text.strip()] * 2 and not answer.exact:
            raise Untestable("the model continues both prompts alike", reply)
        if len(texts) != 2 or texts[1] != answer.text.strip() or texts[0] == texts[1]:
            message = "the second of two prompts does not get its own answer"
            expected = f"another text, then {answer.text!r}"
            raise Wrong("order", message, reply, expected=expected, received=repr(texts))

    def echoed(reply: Exchange) -> None:
        if reply.text.strip() == answer.text.strip():
            raise Wrong("ignored", "the prompt is not echoed", reply)

    def after_the_prompt(reply: Exchange) -> None:
        # The prompt is decoded from its tokens, so it may begin with a special one.
        if not reply.text.rstrip().endswith((prompt[-20:] + answer.text).strip()):
            insist(
                reply, "text", "this is not the prompt and its answer", text=prompt + answer.text
            )

    listed = Scenario("list", answer.asking(prompt=[other, prompt]), None, in_order, answer)
    echo = Scenario("echo", answer.asking(echo=True), echoed, after_the_prompt, answer)
    return judge_scenarios(server, send_scenarios(server, [*listed.both_ways(), *echo.both_ways()]))
