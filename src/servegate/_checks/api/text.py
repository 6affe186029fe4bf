"""The text of an answer is the model's: on each API, byte for byte, and after any other."""

import re
from collections.abc import Iterator
from functools import partial

from msgspec.structs import replace

from servegate._checks.api.judges import insist
from servegate._checks.api.samples import CUT, TEXT_APIS, samples_of
from servegate.extend import (
    END,
    Answer,
    BeyondModel,
    Exchange,
    Message,
    NotSupported,
    Probe,
    Said,
    Scenario,
    Subject,
    Wrong,
    apis_taking,
    check,
    judge_scenarios,
    on_each_api,
    parrot_of,
    quote,
    send_scenarios,
    unless_exact,
)

# Question -> a pattern for its answer. None holds its own answer, so an echo earns nothing.
_QUESTIONS = {
    "What is the capital of France?": "paris",
    "What is the capital of Italy?": "rome",
    "What is the capital of Japan?": "tokyo",
    "What color is the sky on a clear day?": "blue",
    "What color is grass?": "green",
    "What color is a ripe banana?": "yellow",
    "What is the opposite of hot?": "cold|cool",
    "How many days are in a week?": "7|seven",
}


@check(group="api", needs={"chat", "real_model"})
def easy_questions(server: Probe) -> str:
    """A trained model gets at least half of eight easy questions right."""
    requests = [server.request(question, tokens=24) for question in _QUESTIONS]
    replies = server.ask_together(requests, "an easy question")
    missed = [
        (question, answer, reply)
        for (question, answer), reply in zip(_QUESTIONS.items(), replies, strict=True)
        if not re.search(rf"\b({answer})\b", reply.reasoning + " " + reply.text, re.IGNORECASE)
    ]
    score = f"{len(replies) - len(missed)} of {len(replies)} easy questions were answered rightly"
    if len(missed) > len(replies) / 2:
        question, answer, reply = missed[0]
        message = f'only {score}: "{question}" got {quote(reply)}'
        raise Wrong("wrong", message, reply, expected=answer.partition("|")[0].capitalize())
    return score


@check(group="api", needs={"chat"}, each=lambda subject: TEXT_APIS(subject)[1:], alone=unless_exact)
def apis_agree(server: Probe) -> Iterator[Said]:
    """Completions, Responses and Messages give chat's text and counts for the same prompt."""
    own, chat = samples_of(server), samples_of(server, "chat")
    answer = chat.answer
    if answer.reply.reasoning or own.answer.reply.reasoning or not chat.comparable:
        raise BeyondModel("the model reasons first or is a miniature, so its APIs may differ")
    # The parrot's completion has the same script, in a prompt of another length.
    same_prompt = server.endpoint.templated or not answer.exact

    def agrees(reply: Exchange) -> None:
        right = answer.reply
        insist(reply, "text", f"the text is not that of the chat {right.id}", text=right.text)
        for name in ("output_tokens", "prompt_tokens")[: 1 + same_prompt]:
            if None not in (getattr(reply, name), count := getattr(right, name)):
                message = f"it counts other {name.replace('_', ' ')} than the chat {right.id}"
                insist(reply, name, message, **{name: count})

    if not (server.endpoint.templated or answer.exact):
        prompt = {server.endpoint.fields.prompt: _prompt_ids(server, answer)}
        request = replace(answer.request, api=own.api, extra_body=prompt)
        scenario = Scenario("token_ids", request, None, agrees, answer)
        return judge_scenarios(server, send_scenarios(server, [scenario]))
    scenario = Scenario("plain", own.plain.request, None, agrees, answer)
    return judge_scenarios(server, [(scenario, own.plain.unary)])


def _prompt_ids(server: Probe, answer: Answer) -> list[int]:
    reply = server.send(answer.asking(max_tokens=1, return_token_ids=True))
    if not reply.prompt_token_ids:
        raise NotSupported("the server does not show the prompt that it makes of a chat")
    return reply.prompt_token_ids


# Indentation, blank lines, and the spaces that a tokenizer's clean-up takes out.
_CODE = "if a :\n    say ( b , c )  \n\n\n\t\tend .\r\n  - it 's   so !"


@on_each_api(TEXT_APIS)
def indented_code(server: Probe) -> list[Scenario]:
    samples = samples_of(server)
    judge = partial(insist, code="text", message="the text is not the script", text=_CODE)
    return Scenario("code", parrot_of(server).say(_CODE, samples.api).request, judge).both_ways()


@check(group="api", needs={"parrot"}, each=TEXT_APIS, alone=False)
def white_space(server: Probe) -> Iterator[Said]:
    """Indentation, blank lines and runs of spaces inside an answer come back as written."""
    return judge_scenarios(server, indented_code(server))


# So rare that tokenizers spell it in bytes.
_RARE = "𓅱"
_AFTER = "so the rest stays"


def _byte_apis(subject: Subject) -> list[str]:
    """Without a script it takes `logit_bias`, which not every API has."""
    return (TEXT_APIS if subject.model.is_exact else apis_taking("logit_bias"))(subject)


@on_each_api(_byte_apis)
def broken_characters(server: Probe) -> list[Scenario]:
    samples = samples_of(server)
    if samples.answer.exact:
        request = parrot_of(server).say(f"{_RARE} {_AFTER}", samples.api).request
        # With one more token after it, the script starts after the first of the character.
        last = Message("user", (*request.messages[-1].parts, END))
        request = replace(request, messages=(*request.messages[:-1], last))
        return Scenario("stray_byte", request, _rest_stays).both_ways()
    if len(tokens := server.token_ids(_RARE) or []) < 2:
        return []
    request = samples.answer.asking(max_tokens=1, logit_bias={str(tokens[-1]): 100})
    return Scenario("stray_byte", request).both_ways()


def _rest_stays(reply: Exchange) -> None:
    if reply.text.replace("\ufffd", "").strip() != _AFTER:
        message = "the text after a broken character is not the script's"
        raise Wrong("text", message, reply, expected=f'U+FFFD or nothing, then "{_AFTER}"')


@check(group="api", needs={"text"}, each=_byte_apis, alone=False)
def stray_bytes(server: Probe) -> Iterator[Said]:
    """Output that is only a part of a character is answered, and takes no other text with it."""
    nothing = NotSupported("the server tells no token that is part of a character")
    return judge_scenarios(server, broken_characters(server), nothing=nothing)


# Enough to come by every slot of a llama.cpp with its default settings.
_AT_ONCE = 4


@check(group="api", needs={"text"}, late=True)
def carry_over(server: Probe) -> Iterator[Said]:
    """Nothing of one request reaches the next: held text, half a character, stops or a budget."""
    samples = samples_of(server, server.subject.text_api)
    answer = samples.answer
    if not samples.comparable:
        raise NotSupported("a miniature's text is too unsteady to compare")
    text = answer.text
    # Each ends in the middle of something. Other checks judge their replies.
    earlier = [
        answer.asking(stop=(text[2:5] or " ",)),
        answer.asking(max_tokens=CUT, stop=(text + "§",), stream=True),
    ]
    if answer.exact:
        half = parrot_of(server).say("a🦜", max_tokens=3, allow_empty=True, stream=True).request
        earlier += [half, half]
    server.send_together(earlier)

    def unchanged(reply: Exchange) -> None:
        insist(reply, "text", "after unfinished answers, the next is another", text=text)

    # A fault of this kind shows once, so asking again would clear the server. Only the known
    # answer with its own start before it is proof enough on any server.
    def tainted(reply: Exchange) -> None:
        said, right = reply.text.strip(), text.strip()
        if (
            len(right) > 8
            and said.endswith(right)
            and right.startswith(said[: -len(right)].strip())
        ):
            unchanged(reply)

    scenarios = Scenario("next", answer.request, tainted, unchanged, answer).both_ways()
    return judge_scenarios(
        server, send_scenarios(server, scenarios * (_AT_ONCE // 2 if answer.exact else 1))
    )
