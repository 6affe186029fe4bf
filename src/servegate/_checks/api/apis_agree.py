from collections.abc import Iterator

from msgspec.structs import replace

from servegate._checks.answers import Answer
from servegate._checks.api._samples import samples_of, text_apis
from servegate._checks.api._trials import Trial, insist, send, verdicts
from servegate._checks.define import Said, check
from servegate._checks.outcomes import BeyondModel, NotSupported
from servegate._checks.probe import Probe
from servegate._records.exchange import Exchange


@check(group="api", needs={"chat"}, each=lambda subject: text_apis(subject)[1:])
def apis_agree(server: Probe) -> Iterator[Said]:
    """Completions, Responses and Messages give chat's text and counts for the same prompt."""
    own, chat = samples_of(server), samples_of(server, "chat")
    answer = chat.answer
    if answer.reply.reasoning or own.answer.reply.reasoning or not chat.comparable:
        raise BeyondModel("the model reasons first or is a miniature, so its APIs may differ")
    # The parrot's completion has the same script, in a prompt of another length.
    same_prompt = own.api != "completion" or not answer.exact

    def agrees(reply: Exchange) -> None:
        right = answer.reply
        insist(reply, "text", f"the text is not that of the chat {right.id}", text=right.text)
        for name in ("output_tokens", "prompt_tokens")[: 1 + same_prompt]:
            if None not in (getattr(reply, name), count := getattr(right, name)):
                message = f"it counts other {name.replace('_', ' ')} than the chat {right.id}"
                insist(reply, name, message, **{name: count})

    if own.api == "completion" and not answer.exact:
        prompt = {"prompt": _prompt_ids(server, answer)}
        request = replace(answer.request, api="completion", extra_body=prompt)
        return verdicts(server, send(server, [Trial("token_ids", request, None, agrees, answer)]))
    trial = Trial("plain", own.plain.request, None, agrees, answer)
    return verdicts(server, [(trial, own.plain.unary)])


def _prompt_ids(server: Probe, answer: Answer) -> list[int]:
    reply = server.send(answer.asking(max_tokens=1, return_token_ids=True))
    if not reply.prompt_token_ids:
        raise NotSupported("the server does not show the prompt that it makes of a chat")
    return reply.prompt_token_ids
