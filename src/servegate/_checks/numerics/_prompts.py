"""The fixed prompts. Changing one is safe: a baseline compares only what was asked the same way."""

from servegate.extend import Message

_PEOPLE = ("the farmer", "a young girl", "the old king", "my brother", "a doctor")
_DEEDS = ("found", "sold", "carried", "painted", "lost", "bought", "cleaned")
_THINGS = ("three boxes", "a red boat", "two chairs", "some bread", "a small clock", "five books")
_PLACES = (
    *("near the river", "in the market", "on a hill", "behind the school", "under a bridge"),
    *("at the station", "by the sea", "in the garden", "on the road", "at the door", "in town"),
)
# Sentences in the long story, longest first. One is about 11 tokens in most vocabularies, so these
# pass positions 4,096, 2,048, 1,536, 1,024, 512 and 256.
LONG_SENTENCES = (400, 200, 142, 98, 49, 24, 8)
# Shorter tellings of the long story. Their answers show from where on a fault lies.
PART_SENTENCES = (186, 92, 45)
# Over two KV blocks of 128 tokens, so that a whole block follows the one in which twins differ.
TWIN_SENTENCES = 24

CONVERSATION = (
    Message("system", ("You are a ship's cook, and you talk about food whenever you can.",)),
    Message("user", ("My name is Zoë.  I live in\nOslo.",)),
    Message("assistant", ("Welcome aboard!",)),
    Message("user", ("What should I do today?",)),
)
QUESTION = "Describe a forest in winter."


def story(sentences: int, colour: str = "black") -> str:
    """Text to be continued, whose end asks for a word of its start."""
    told = "".join(_sentence(number) for number in range(sentences))
    return f"The key is under the {colour} stone.{told} They asked where the key was, and I said"


def _sentence(number: int) -> str:
    words = (some[number % len(some)] for some in (_PEOPLE, _DEEDS, _THINGS, _PLACES))
    return f" Then {' '.join(words)}."


def tokens_at_most(sentences: int) -> int:
    """A story with a chat template and its answer, in a usual vocabulary."""
    return sentences * 13 + 100
