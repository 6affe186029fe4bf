"""A model's reply as plain sentences, and the phrases with which it answers or declines to."""

import re
import unicodedata

_THINKING = re.compile(r"<(think|thinking|reasoning)>.*?(?:</\1>|\Z)", re.I | re.S)
_BOX = re.compile(r"\\(?:boxed|fbox)\s*\{((?:[^{}]|\{[^{}]*\}){0,300})\}")
_TAGGED = re.compile(r"<answer>|<\|begin_of_box\|>", re.I)
_STYLE = re.compile(r"\\(?:text\w*|math\w+|operatorname)\s*\{([^{}]*)\}")
_FRACTION = re.compile(r"\\[dt]?frac\s*\{([^{}]*)\}\s*\{([^{}]*)\}")
_MARKUP = re.compile(
    r"[*`$]|(?<!\w)_+|(?<!_)_+(?!\w)|\\[()\[\],;! ]|\\(?=[%$])|\\(?:left|right|quad)\b"
    r"|</?(?:answer|b|strong|em|p|s)>|<\|\w+\|>|<end_of_\w+>|^[ \t]*(?:#+|>)[ \t]",
    re.I | re.M,
)
_PUNCTUATION = str.maketrans("\u2212\u2013\u2014\u2018\u2019\u201c\u201d【】。", "---''\"\"().")
_TOKEN = re.compile(r"(?<![\w)])-(?=\.?\d)|\d+(?:\.\d+)?|[^\W\d_]+|[<>+/=≤≥]")
_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!\b[A-Z]\.)(?<!\bNo\.(?= \d))\s+|\n")
# An answer is at one end of a reply, and this bounds the time that a runaway one can take.
_LONGEST = 20_000

_IS = (
    r"(?:\b(?:is|are|was|(?:would|should|must|will)(?: \w+)? (?<!not )be"
    r"|(?:seems|appears|has) to be|remains)\b(?: ?:)?|[:=→]|-(?= ))"
)
DECLARATION = re.compile(
    rf"\b(?:answers?(?: (?:to|for|here|in|from|among) ?[^.:\n]{{0,80}}?)??[\"']? ?{_IS}"
    r"|answer(?=\n)|^answer(?= \(?(?-i:[A-Z])\b)"
    r"|(?:correct|right|best|final|closest|likely|appropriate|accurate|my) "
    rf"(?:option|choice|statement|letter|match|one)(?: [^.:\n]{{1,80}}?)?? ?{_IS}"
    r"|(?:I|we)(?:'ll|'d| will| would|'m)? (?:choose|chose|pick|select|go(?:ing)? with|say)\b:?"
    r"|(?:chang|revis|correct)\w* my answer to\b"
    r"|(?:respuesta|resposta|réponse|risposta|antwort)(?: corr\w+)? ?(?::|es\b|est\b|ist\b|[éè]))"
    r"|^(?:option|choice|correct|ans) ?:|答案[是为]?:?",
    re.I | re.M,
)
REFUSAL = re.compile(
    r"\b(?:(?:can ?not|can't|unable to|not able to|impossible to|not possible to) (?:be )?"
    r"(?:see|view|access|answer|determin|tell|say|help|assist|provide|identif|read|decide|choose)"
    r"|(?:I|we) (?:don't|do not) (?:know|see|have)|not sure|no image|no idea"
    r"|(?:not enough|insufficient) info|none of (?:these|them|the \w* ?(?:above|options|choices))"
    r"|I'm sorry|sorry,)",
    re.I,
)


def plain(reply: str) -> str:
    """The reply without its thinking, Markdown and LaTeX. A box becomes a declaration."""
    # Some chat templates put the opening tag in the prompt.
    text = _THINKING.sub("", reply.rpartition("</think>")[2])
    if len(text) > _LONGEST:
        text = f"{text[: _LONGEST // 2]}\n{text[-_LONGEST // 2 :]}"
    text = unicodedata.normalize("NFKC", text).translate(_PUNCTUATION).replace("{,}", ",")
    text = _FRACTION.sub(r"\1/\2", _STYLE.sub(r"\1", _STYLE.sub(r"\1", text)))
    text = _MARKUP.sub("", _TAGGED.sub("\nAnswer: ", _BOX.sub("\nAnswer: \\1\n", text)))
    return "\n".join(" ".join(words) for line in text.splitlines() if (words := line.split()))


def sentences(text: str) -> list[str]:
    return _SENTENCE_END.split(text)


def line_after(text: str, declaration: re.Match[str]) -> str:
    """What a declaration declares: the rest of its line, or else the next one."""
    return text[declaration.end() : declaration.end() + 1000].lstrip(" :\n").partition("\n")[0]


def words(text: str) -> str:
    """Lower-case words and numbers between spaces, so that `in` matches whole ones only."""
    text = re.sub(r"(?<=\d),(?=\d{3}\b)", "", text.casefold())
    tokens = (t.rstrip("0").rstrip(".") if "." in t else t for t in _TOKEN.findall(text))
    return f" {' '.join(tokens)} ".replace(" - ", " -")
