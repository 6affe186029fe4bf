"""Generated text of a chosen length in tokens, with no tokenizer on the load path."""

from collections.abc import Callable, Sequence
from hashlib import shake_128
from itertools import cycle, islice

from msgspec import Struct

from servegate._apis.table import endpoint_named
from servegate._records.errors import ServegateError

CountTokens = Callable[[str], int]

# Common enough to be one token each, after a space, in most vocabularies.
_WORDS = """
able air animal answer area arm art baby back bag ball bank base bed big bird black blue board boat
body book box boy bread bridge bright brother brown build business call camp car card care case cat
center chair change child city class clean clear close cloud cold color corner country cover cup
dark day deep desk dog door dream drive dry early earth east edge evening eye face family farm fast
father field fine fire fish flat floor flower food foot forest free fresh friend front fruit full
game garden gate gift girl glass gold good grass great green ground group hand happy hard head heart
heavy high hill home horse hot hour house ice idea iron island job key kind king lake land large
late leaf letter life light line little long low map market metal milk money month moon morning
mother mountain music name near new night north note ocean office oil old open page paper park party
path people picture place plan plant play point power quick quiet rain red rest rich ring river road
rock room round salt sand school sea season seat ship shop short side sign silver simple sister sky
sleep slow small snow soft song sound south space spring square star station step stone store street
strong summer sun sweet table tall team time town train tree trip true valley village voice walk
wall warm watch water wave week west wheel white wide wild wind window winter wood work world year
yellow young
""".split()  # noqa: SIM905
# The first word of a text has no space before it, which splits many longer words in two.
_OPENERS = ("a", "in", "on", "to", "it", "is", "we", "or", "at", "by", "the", "and")
# A model that is sent nothing but random words often answers with nothing. So does a completion
# after a finished sentence, which is why its ending is left open.
_QUESTION, _OPEN_END = ". Write a short story.", ". Once upon a time there"
_FEWEST_FRESH_WORDS = 8
_MOST_COUNTS = 48


class Vocabulary(Struct, frozen=True):
    """Words of one token each. If `exact`, a tokenizer has confirmed that."""

    words: tuple[str, ...]
    openers: tuple[str, ...]
    ending: str
    ending_tokens: int
    exact: bool

    def text(self, tokens: int, key: str, *, opening: bool = True, ending: bool = True) -> str:
        """`key` decides the words. Text that is not an `opening` starts with a space."""
        ends = ending and tokens >= self.ending_tokens + _FEWEST_FRESH_WORDS
        count = tokens - self.ending_tokens * ends
        if not count:
            return ""
        picks = shake_128(key.encode()).digest(count)
        words = [self.words[pick] for pick in picks]
        words[0] = self.openers[picks[0] % len(self.openers)] if opening else " " + words[0]
        return " ".join(words) + self.ending * ends


def _vocabulary(
    words: Sequence[str], openers: Sequence[str], ending: str, ending_tokens: int, *, exact: bool
) -> Vocabulary:
    # A byte picks a word.
    return Vocabulary(
        tuple(islice(cycle(words), 256)), tuple(openers), ending, ending_tokens, exact
    )


def calibrate(count_tokens: CountTokens | None, api: str) -> Vocabulary:
    """Keep the words that are one token each, in a few dozen counts. Each may be a round trip."""
    endpoint = endpoint_named(api)
    ending = "" if endpoint.modality != "text" else _QUESTION if endpoint.templated else _OPEN_END
    approximate = _vocabulary(_WORDS, _OPENERS, ending, 6, exact=False)
    if count_tokens is None:
        return approximate
    try:
        # Whatever the tokenizer adds to every text, such as a start token, is in here too.
        one = count_tokens("a")
        words: list[str] = []
        untested = [_WORDS]
        for _ in range(_MOST_COUNTS):
            if not untested:
                break
            some = untested.pop(0)
            extra = count_tokens(" ".join(["a", *some])) - one - len(some)
            if extra == 0:
                words += some
            elif 0 < extra < len(some) / 2:
                untested += [some[: len(some) // 2], some[len(some) // 2 :]]
        if len(words) < 32:
            return approximate
        openers = ["a", *(word for word in _OPENERS[1:] if count_tokens(word) == one)]
        ending_tokens = count_tokens("a" + ending) - one
        vocabulary = _vocabulary(sorted(words), openers, ending, ending_tokens, exact=True)
        for tokens in (3, 40, 600):
            if count_tokens(vocabulary.text(tokens, f"trial {tokens}")) - one + 1 != tokens:
                return approximate
    except ServegateError:
        return approximate
    return vocabulary
