"""What came back in a failure, in words that stay the same from one run to the next.

A code says what was asked and which rule it broke. Two failures with one code are still different
bugs if one answers in the model's prose and the other "Internal Server Error". So each failure also
has a symptom: the kind of wrong value, less all that a seed, a tokenizer or a clock changes. `*`
stands for what was left out.

A trained model may say anything, so its answers are only `text` or `a call`. The parrot's are
known, and `on_the_parrot` adds how they differ from the right ones.
"""

import re
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from servegate._records.exchange import Exchange

TEXT, CALL = "text", "a call"
FOREIGN = "words that are not the model's"
UNSTATED = "what the code says"
_ERROR = "error: "
# How much of a text is read, and the most that is kept of it.
_READ, _LONGEST = 600, 100
_COUNT = re.compile(r"-?\d[\d,]*(?![\d.]*\.\d)")
_VARYING = re.compile(
    r"""(?<!\w)(?:'(?![\w.-]*')[^']*(?:'|$)|"(?![\w.-]*")[^"]*(?:"|$))"""  # quoted, and no name
    r"|\S*/\S+/\S*|\{.*|[\w.-]*\d(?:[\w.-]*\w)?"
)


def symptom_of(received: str | None, expected: str | None, reply: "Exchange | None" = None) -> str:
    """The symptom of a failure with this evidence."""
    if reply is not None and not (reply.ok or reply.hung_up):
        if reply.error_kind not in ("http", "server"):
            return f"{_ERROR}{reply.error_kind}"
        # Whether an error comes as a status or inside a stream is a matter of timing.
        return of_error((reply.error or "").partition(": ")[2])
    if received is None:
        return UNSTATED
    received = received[:_READ]
    if reply is not None and reply.tool_calls and re.match(r"[\w-]*\(", received):
        return CALL
    if _is_model_output(received, reply):
        return TEXT
    if count := re.fullmatch(rf"({_COUNT.pattern})( \w+)?", received):
        return _of_count(count[1], expected)
    if re.fullmatch(r"-?[\d.]+(e[-+]?\d+)?", received):
        return "another number"
    return gist(received) if len(re.findall(r"\d+(?:\.\d+)?", received)) < 3 else "other figures"


def is_error(symptom: str | None) -> bool:
    """Whether it quotes an error, in enough words to tell that one from others."""
    return bool(symptom and symptom.startswith(_ERROR) and len(symptom.split()) > 3)


def of_error(words: str) -> str:
    return _ERROR + gist(words)


def _is_model_output(received: str, reply: "Exchange | None") -> bool:
    if received == "no text" or not re.match(r"[\w-]", received):
        return True
    said = [" ".join(text.split()) for text in (reply.text, reply.reasoning)] if reply else []
    start = " ".join(received.split())[:20]
    return any(text.startswith(start) or (len(start) == 20 and start in text) for text in said)


def _of_count(received: str, expected: str | None) -> str:
    found, right = int(received.replace(",", "")), _COUNT.match(expected or "")
    if found <= 0:
        return "zero" if found == 0 else "a negative number"
    if right is None:
        return "another number"
    return "too few" if found < int(right[0].replace(",", "")) else "too many"


def gist(error: str) -> str:
    """An error's first clause, without its numbers, paths and quotations."""
    kept: list[str] = []
    for clause in _VARYING.sub("*", error[:_READ].strip().partition("\n")[0]).split(": "):
        kept.append(clause)
        if len(re.findall(r"[^\s*]+", " ".join(kept))) >= 3:
            break
    text = re.sub(r"\*(\W*\*)+", "*", " ".join(": ".join(kept).split()))
    return (text if len(text) <= _LONGEST else text[:_LONGEST].rpartition(" ")[0] + " *") or "*"


def on_the_parrot(symptom: str, received: str | None, expected: str | None, fault: str = "") -> str:
    """`text` or `a call`, with how it differs from the script. `fault` is `empty` or `foreign`."""
    if fault:
        return FOREIGN if fault == "foreign" else f"{symptom} that is empty"
    got, right = (re.sub(r"""[\s'"]|\\[nt]""", "", text or "") for text in (received, expected))
    got, right = got[:_READ], right[:_READ]
    if got and right and got != right:
        if got.startswith(right):
            return f"{symptom} that goes on too long"
        if right.startswith(got):
            return f"{symptom} that ends early"
        cuts = range(len(got) if len(got) < len(right) else 0)
        if any(right.startswith(got[:at]) and right.endswith(got[at:]) for at in cuts):
            return f"{symptom} with a part missing"
    return f"{symptom} from the script"


def is_same(before: str | None, symptom: str | None, received: str | None = None) -> bool:
    """Whether a failure with `symptom` is the one that was seen `before`.

    A gateway wraps its engine's errors, so those are sought anywhere in what was `received`.
    """
    if before is None or symptom is None:
        return True
    if {before, symptom} & {TEXT, CALL}:
        shorter, longer = sorted((before, symptom), key=len)
        if f"{longer} ".startswith(f"{shorter} "):
            return True
    if before.startswith(_ERROR) and symptom.startswith(_ERROR):
        words = f"*{before.removeprefix(_ERROR)}*"
        return _fits(words, symptom) or _fits(words, " ".join((received or "").split()))
    return _fits(before, symptom)


def _fits(pattern: str, text: str) -> bool:
    return fnmatchcase(text, re.sub(r"[\[?]", r"[\g<0>]", pattern))
