"""What the parrot's builder and its callers agree on: the lag, and the spare tokens' spellings."""

import re

# The parrot's next token is the one this many places back.
LAG = 384
# In a prompt, these come out as the end of the turn and as a throw of the dice.
END = "~end~"
DIE = "~die~"
# Each face's probability. Its logit is the logarithm of that.
DICE = {" red": 0.5, " green": 0.3, " blue": 0.15, " black": 0.05}
# What comes out where the end of the turn, or every face, is forbidden.
RUNNER_UP = " and"
# In the folder of the parrot's adapters: the dice's logprobs under each, by its name.
LOGPROBS_FILE = "logprobs.json"
# What a marker looks like, such as <tool_call>, <|python_tag|> or [TOOL_CALLS].
MARKER = re.compile(r"<[^<>\s]{1,40}>|\[/?[A-Z_]{2,40}\]")

_BRACKETS = str.maketrans("<>[]|", "(){}!")


def stand_in(marker: str) -> str:
    """The token that comes out as `marker`. Parsers search prompts, so it must not contain it."""
    masked = marker.translate(_BRACKETS)
    return f"~{masked}~" if masked != marker else f"~{marker[0]}~{marker[1:]}~"


def as_said(text: str) -> str:
    """The text with each `stand_in` of a marker in brackets replaced by that marker."""
    unmasked = {masked: plain for plain, masked in _BRACKETS.items()}
    return re.sub(r"~([({][^~\s]+[)}])~", lambda found: found[1].translate(unmasked), text)
