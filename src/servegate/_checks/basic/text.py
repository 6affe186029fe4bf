"""Plain text: it is legible, it is counted, and requests in one batch keep their own answers."""

import re
import string
import unicodedata

from msgspec.structs import replace

from servegate.extend import (
    PADDING,
    Asked,
    BeyondModel,
    Exchange,
    NotSupported,
    Probe,
    Readback,
    Request,
    Wrong,
    check,
    quote,
)

_ROUNDS = 3


@check(group="basic", area="text", needs={"text", "real_model"})
def batch(server: Probe) -> str:
    """Concurrent text requests of mixed lengths each get their own answer.

    A miss counts only if the same prompt is right alone, three times with new numbers.
    """
    readings: list[Readback] = []
    for _ in range(_ROUNDS):
        requests = [_echo(server, padding) for padding in (0, 1, 3, 8)]
        replies = server.ask_together(requests, "a concurrent text request")
        latest = [Readback((str(reply.expected),), reply) for reply in replies]
        readings += latest
        for reading in latest:
            if number := reading.foreign(server.numbers.issued):
                message = f"a request in a batch got {number}, another request's number"
                raise Wrong("crossed", message, reading.exchange, expected=reading.numbers[0])
        misses = [pair for pair in zip(requests, latest, strict=True) if not pair[1].right]
        if not misses:
            break
        request, missed = misses[0]
        alone = server.ask(request, "a text request")
        if not Readback(missed.numbers, alone).right:
            break
    else:
        message = f"a prompt was right alone and wrong in a batch, {_ROUNDS} times running"
        expected = f"{quote(alone)}, as alone in {alone.id}"
        raise Wrong("wrong_in_batch", message, missed.exchange, expected=expected)
    right = sum(reading.right for reading in readings)
    share = f"{right} of {len(readings)} concurrent requests repeated their own number"
    if right < len(readings) / 2:
        raise BeyondModel(f"only {share}, which is too little to tell answers apart")
    return f"{share}, and none another's"


def _echo(server: Probe, padding: int) -> Request:
    number = server.numbers.draw()
    text = f'{PADDING * padding}Repeat the number {number}. Say only "{number}".'
    return server.request(text, tokens=16, stream=True, expected=number)


# Tokenizers' spellings of a space and a newline, byte tokens, and UTF-8 read as Latin-1.
_UNDECODED = re.compile(r"[ĠĊ▁]|<0x[0-9A-F]{2}>|<unk>|Ã[\x80-\xbf]|â€")
_ONE_SCRIPT = {"HIRAGANA": "CJK", "KATAKANA": "CJK", "KATAKANA-HIRAGANA": "CJK"}


def garbled(text: str) -> str | None:
    """Why no healthy model would write `text`. Weak models ramble and repeat, so that passes."""
    # The token budget can cut the last character in two.
    marks = "".join(text.removesuffix("\ufffd").split())
    broken = sum(c == "\ufffd" or unicodedata.category(c) in ("Cc", "Co", "Cs") for c in marks)
    if broken > len(marks) / 10:
        return "it is full of replacement or control characters"
    if len(_UNDECODED.findall(marks)) >= 2:
        return "it has undecoded tokens or bytes"
    if len(marks) >= 4 and not marks.strip(string.punctuation):
        return "it is nothing but punctuation"
    scripts = {unicodedata.name(c, "?").split()[0] for c in marks if c.isalpha()}
    if len({_ONE_SCRIPT.get(script, script) for script in scripts}) >= 4:
        return "it jumbles four or more scripts"
    return None


def _judge_reply(request: Asked, reply: Exchange) -> bool:
    if reply.nan_logprobs:
        message = "a logprob is not a number, so the model's output is garbage"
        raise Wrong("nan_logprobs", message, reply, expected="finite logprobs", received="NaN")
    # Random prompts, and text forced beyond its end, make healthy models write nonsense. A probe
    # with an expected answer is a plain question.
    if reply.phase == "probe" and reply.expected:
        _expect_legible(reply)
    return True


@check(group="basic", area="text", needs={"text", "real_model"}, every_reply=_judge_reply)
def legible(server: Probe) -> str:
    """Plain questions get text that is not garbled, and no logprob is NaN."""
    question = "What is the capital of France?"
    requests = [server.request(question, tokens=16, stream=way) for way in (True, False)]
    replies = server.ask_together(requests, "a plain question")
    replies += [r for name in server.plain_cases for r in server.cases[name] if r.ok]
    for reply in replies:
        _expect_legible(reply)
    return f"{len(replies)} answers are legible"


def _expect_legible(reply: Exchange) -> None:
    if reason := garbled(reply.text or reply.reasoning):
        raise Wrong("garbled", f"the answer is garbled: {reason}", reply, expected="legible text")


def _can_be_true(request: Asked, reply: Exchange) -> bool:
    prompt, output = reply.prompt_tokens, reply.output_tokens
    if prompt is None or output is None:
        return False

    def wrong(code: str, what: str, expected: str, figure: int | None) -> Wrong:
        message = f"{what}: expected {expected}, and usage says {figure}"
        return Wrong(code, message, reply, expected=expected, received=str(figure))

    if reply.total_tokens not in (None, prompt + output):
        expected = f"a total of {prompt} + {output} = {prompt + output}"
        raise wrong("total", "the usage does not add up", expected, reply.total_tokens)
    # A probe's budget is judged by the check that set it.
    if reply.max_tokens is not None and reply.phase != "probe":
        most = reply.max_tokens * max(reply.n, len(reply.choices))
        if output > most:
            expected = f"at most {most} output tokens"
            raise wrong("over_budget", "the token budget was overrun", expected, output)
    if output == 0 and reply.text:
        expected = "at least 1 output token"
        raise wrong("uncounted", "text came back that was not counted", expected, output)
    if (cached := reply.cached_tokens) is not None and cached > prompt:
        expected = f"at most {prompt} cached tokens"
        raise wrong("cached", "more was cached than sent", expected, cached)
    return True


@check(group="basic", area="token counts", needs={"text"}, every_reply=_can_be_true)
def usage(server: Probe) -> str:
    """Every reply's usage adds up and keeps its budget, and streamed usage equals unary."""
    request = server.request("What is the capital of France?", tokens=16)
    streamed = server.ask(replace(request, stream=True), "a streamed question")
    unary = server.ask(request, "a unary question")
    for way, reply in (("streamed", streamed), ("unary", unary)):
        if reply.prompt_tokens is None or reply.output_tokens is None:
            message = f"the server sends no usage with a {way} reply"
            if server.engine.generic:
                raise NotSupported(message)
            missing = {"output_tokens": None}
            raise Wrong(
                "missing", message, reply, expected="token counts", received="none", faulty=missing
            )
    fields = ["prompt_tokens"]
    # Greedy text may differ between a cold and a warm cache, and its length with it.
    same = (streamed.text.strip(), streamed.reasoning) == (unary.text.strip(), unary.reasoning)
    if same or streamed.finish_reason == unary.finish_reason == "length":
        fields.append("output_tokens")
    for name in fields:
        expected, received = getattr(unary, name), getattr(streamed, name)
        if expected != received:
            raise Wrong(
                f"streamed_{name}",
                f"one request counts {received} {name.replace('_', ' ')} streamed and "
                f"{expected} unary",
                streamed,
                expected=f"{expected}, as in the unary {unary.id}",
                received=str(received),
                faulty={name: None},
            )
    return "streamed and unary usage agree, and totals add up"
