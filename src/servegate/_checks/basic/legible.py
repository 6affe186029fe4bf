import re
import string
import unicodedata

from servegate._apis.asked import Asked
from servegate._checks.define import check
from servegate._checks.outcomes import Wrong
from servegate._checks.probe import Probe
from servegate._records.exchange import Exchange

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
        _insist(reply)
    return True


@check(group="basic", area="text", needs={"text", "real_model"}, every_reply=_judge_reply)
def legible(server: Probe) -> str:
    """Plain questions get text that is not garbled, and no logprob is NaN."""
    question = "What is the capital of France?"
    requests = [server.request(question, tokens=16, stream=way) for way in (True, False)]
    replies = server.ask_together(requests, "a plain question")
    replies += [r for name in server.site.plain_cases for r in server.site.cases[name] if r.ok]
    for reply in replies:
        _insist(reply)
    return f"{len(replies)} answers are legible"


def _insist(reply: Exchange) -> None:
    if reason := garbled(reply.text or reply.reasoning):
        raise Wrong("garbled", f"the answer is garbled: {reason}", reply, expected="legible text")
