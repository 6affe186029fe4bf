"""Which option a reply chose. Nothing is guessed: a reply that does not commit to one has none.

The last declaration ("Answer: B", a box, "B is correct") decides. A reply with none is read as a
bare label, then for the one letter or the one option's text that it asserts. Each reader returns a
letter, _UNDECIDED if the reply rules out a single one, or None to let the next reader try.
"""

import re
from collections.abc import Sequence
from string import ascii_uppercase as LETTERS

from servegate._traffic.workloads.suites.reply import (
    DECLARATION,
    REFUSAL,
    line_after,
    plain,
    sentences,
    words,
)

# Letter -> the `words` of that option.
_Options = dict[str, str]
_UNDECIDED = ""

_ENDORSED = re.compile(
    r"(?:(?<![\w)])\(?([A-Z])\)?|\(([A-Z])\) [^.\n(]{1,80}?) (?:is|would be|seems) (?:the |my )?"
    r"(?:(?:correct|right)(?= *(?:[.,!]|$|because|since|as\b|and\b))"
    r"|(?:(?:correct|right|best|final) )?answer|(?:correct|right|best) (?:option|choice|one))",
    re.M,
)
_SUPPOSED = re.compile(
    r"\b(?:(?:if|whether|suppose|assume|assuming|(?:n't|not) (?:think|say))(?: \w+){0,2}"
    r"|incorrect|wrong|tempting|other|second|next)[ -]$|n't (?:think|say)(?: \w+){0,2} $",
    re.I,
)
_ASIDE = re.compile(r"\bif\b.*\bwould\b|\b(?:I|we)\S*(?: \w+)? (?:ch|pick|select|say|go)", re.I)
_FILLER = re.compile(
    r"(?:[\s:\"'<>{]|-(?= )|(?:therefore|thus|then|clearly|definitely|probably|most likely|likely"
    r"|actually|indeed|the|option|choice|letter|answer)\b,?)*",
    re.I,
)
_LABEL = re.compile(r"[(\[] ?([A-Za-z]) ?[)\]]|([A-Za-z])(?:(?=/[A-Z]\b)|(?![\w+/&^=]|[-.']\w))")
_LABEL_ALONE = re.compile(r"(?:[Oo]ption )?[\"'(\[]*[A-Za-z][\"')\]]*[.:!]?")
_LABEL_FIRST = re.compile(r"(?:- )?(?:[Oo]ption )?\(?([A-Z])(?:(?:[.):,]| -)(?: |$)|$)")
_LABEL_LAST = re.compile(
    r"(?:\b(?:it's|is|be|so|therefore|thus|hence|actually|think|believe|guess|conclude|choose|pick)"
    r"|[a-z]{2}[,:]) \(?((?-i:[A-Z]))\)?[.!]?\Z",
    re.I,
)
_LABEL_MARKED = re.compile(r"(?<![\w)])\(([A-Z])\)|\b(?:[Oo]ption|[Cc]hoice|letter) \(?([A-Z])\b")
_SECOND_LABEL = re.compile(
    r"[).]? ?,? ?(?:or|and|&|/|,)(?: maybe| possibly| perhaps)? ?(?:[Oo]ption )?"
    r"(?:\([A-Z]\)|[B-HJ-Z]\b|[AI](?:$|[.,;)/]| (?:or|and)\b))"
    r"(?!\)? (?:is|being|are) (?:not|incorrect|wrong))"
    r"|.{0,80}? or (?:\([A-Z]\)|[A-Z][.)] )"
)
# Before these, "A" is no article and "I" no pronoun.
_FOLLOWS_A_LABEL = re.compile(r" (?:is|because|since|as|which|and|or|with|based|given|for)\b")
_CLAUSE_END = re.compile(
    r"(?:; |,? (?:so|because|since|while|but) |,? (?=rather than|instead of)|, (?=not ))"
    # A clause such as "so it is wrong" is about the one before it.
    r"(?!(?:it|they|this|that) \w+ (?:also )?(?:not|incorrect|wrong|unlikely|less likely))"
)
_DOUBT = re.compile(
    r"\b(?:not|never|neither|nor|cannot|incorrect|wrong|unlikely|less likely|eliminat\w+|exclud\w+"
    r"|rul\w+ out|rather than|instead of|whether|either|if|might|could|check|consider)\b"
    r"|\blet(?: me| us|'s)\b|n't\b|\?",
    re.I,
)
_SECOND_THOUGHT = re.compile(
    r"(?:^|[.!] )(?=(?:but |no )?wait|actually|on (?:second thought|reflection)|no,|correction"
    r"|however, (?:it|the answer)\b|sorry)",
    re.I | re.M,
)
_CONCLUSION = re.compile(r"(?:therefore|thus|so|hence|in conclusion|overall|this means)\b", re.I)


def extract_choice(reply: str, options: Sequence[str]) -> str | None:
    """The letter (A for the first option) that `reply` gives as its answer, or None."""
    text = plain(reply)
    known = {k: words(plain(str(option))) for k, option in zip(LETTERS, options, strict=False)}
    for reader in (_declared, _labelled, _asserted):
        if (letter := reader(text, known)) is not None:
            return letter if letter in known else None
    return None


def _declared(text: str, options: _Options) -> str | None:
    matches = [*DECLARATION.finditer(text)][-50:] + [*_ENDORSED.finditer(text)][-50:]

    def lead_in(match: re.Match[str]) -> str:
        return sentences(text[max(0, match.start() - 80) : match.start()])[-1]

    def rank(match: re.Match[str]) -> tuple[bool, int]:
        """An outright answer outranks later remarks, such as "if x held, it would be A"."""
        aside = match.re is _ENDORSED or _ASIDE.search(lead_in(match) + match[0])
        return not aside, match.end()

    for match in sorted(matches, key=rank, reverse=True):
        before = lead_in(match)
        if _SUPPOSED.search(before):
            continue
        if match.re is DECLARATION:
            letter = _stated(text, match, options)
        else:
            endorsed = {m[1] or m[2] for m in matches if m.re is _ENDORSED}
            several = re.search(r"\b[A-Z]\)?,? (?:or|and|nor) (?:[Oo]ption )?$", before)
            letter = _UNDECIDED if several or len(endorsed) > 1 else endorsed.pop()
        if letter is not None:
            return _revised(letter, text[match.end() :])
    return None


def _stated(text: str, declaration: re.Match[str], options: _Options) -> str | None:
    rows = text[declaration.end() :].split("\n", 3)
    if len(rows) > 2 and not rows[0] and all(map(_LABEL_FIRST.match, rows[1:3])):
        return None  # A list of the options follows.
    line = line_after(text, declaration)
    if (letter := _opening(line, options)) is not None:
        return letter
    sentence = sentences(line)[0]
    if (letter := _closing(sentence, options) or _spoken_for([sentence], options)) is not None:
        return letter
    declines = re.match(r"(?i)(?:none|neither|unknown|unclear|n/a|not (?:listed|among))\b", line)
    # A value that is no option is still the reply's last word.
    return _UNDECIDED if declines or REFUSAL.search(line) or re.match(r"-?\d", line) else None


def _revised(letter: str, rest: str) -> str:
    """A reply may take its answer back without declaring another in so many words."""
    _, *second_thoughts = _SECOND_THOUGHT.split(rest)
    if not second_thoughts:
        return letter
    thought = second_thoughts[-1]
    if last := _closing(thought, {}):
        return last
    named = _marked(sentences(thought)) | {m[1] or m[2] for m in _ENDORSED.finditer(thought)}
    if named:
        return named.pop() if len(named) == 1 else _UNDECIDED
    others = set(re.findall(r"\b[B-H]\b", thought)) - {letter}
    return _UNDECIDED if others or re.search(r"(?i)wrong|incorrect|mistake", thought) else letter


def _opening(line: str, options: _Options) -> str | None:
    """The option whose label or whole text the line opens with."""
    rest = _FILLER.sub("", line, count=1)
    label = _LABEL.match(rest)
    letter, after = (label[1] or label[2], rest[label.end() :]) if label else ("", "")
    if words(after).strip() and options.get(letter.upper()) == words(after):
        return letter.upper()
    # "B cells" and "E. coli" may be options' texts, but a lone "B" is a label.
    if not (label and label[1]) and (letter.upper() not in options or words(after).strip()):
        whole = {words(part) for part in (line, sentences(line)[0], sentences(rest)[0])}
        if same := [k for k, option in options.items() if option in whole and option.strip()]:
            return same[0] if len(same) == 1 else _UNDECIDED
    if not label or re.match(r"[).]? (?:is|was|seems) (?:not|incorrect|wrong)|\?", after):
        return None
    if _SECOND_LABEL.match(after):
        return _UNDECIDED
    if label[2] and re.match(r" [^(\[-]", after) and not _FOLLOWS_A_LABEL.match(after):
        own_text = words(after).startswith(options.get(letter, "\n"))
        is_word = letter.islower() or letter in "AI" or _named(rest, options) - {letter}
        if is_word and not own_text:
            return None
    return letter.upper()


def _closing(text: str, options: _Options) -> str | None:
    """The label in an ending such as "so it is B", unless that is another option's own text."""
    last = sentences(text)[-1]
    label, clause = _LABEL_LAST.search(last), _CLAUSE_END.split(last)[-1]
    if not label or _DOUBT.search(clause) or len(re.findall(r"\b[A-H]\b", clause)) > 1:
        return None
    clash = words(label[1]) in options.values() and options.get(label[1]) != words(label[1])
    return None if clash else label[1]


def _labelled(text: str, options: _Options) -> str | None:
    """A reply that opens or closes with a label, unless it merely lists the options."""
    lines = text.split("\n")
    alone = [bool(_LABEL_ALONE.fullmatch(line)) for line in lines]
    if alone[-1] and not any(alone[-2:-1]):
        return _opening(lines[-1], options)
    if last := _closing(text, options):
        return last
    if len(lines) == 1 and words(text) in options.values():
        return _opening(text, options)
    if alone[0] and not any(alone[1:]):
        return _revised(_opening(lines[0], options) or _UNDECIDED, text)
    if _lists_options(text):
        return None
    for line in (lines[-1], lines[0]):
        opens = _LABEL_FIRST.match(line) or re.match(r"[A-Z] (?:because|since|\()|[a-z]\) ", line)
        if opens and (letter := _opening(line, options)) is not None:
            return _revised(letter, text)
    return None


def _lists_options(text: str) -> bool:
    """Whether two labels each open a line, or one opens a line and another follows in it."""
    labels = set()
    for line in text.split("\n"):
        if first := _LABEL_FIRST.match(line):
            labels |= {first[1], *re.findall(r" \(?([A-Z])[.)] ", sentences(line)[0])}
        if re.match(r"Option \([A-Z]\) ", line):
            labels |= {a or b for a, b in _LABEL_MARKED.findall(line)}
    return len(labels) > 1


def _asserted(text: str, options: _Options) -> str | None:
    """The one option that the conclusion, or else the whole reply, speaks for."""
    said = sentences(text)
    if _CONCLUSION.match(said[-1]) and (letter := _spoken_for(said[-1:], options)) is not None:
        return letter
    if _lists_options(text):
        said = [said[-1]] if not _LABEL_FIRST.match(text.rpartition("\n")[2]) else []
        return _spoken_for(said, options)
    if REFUSAL.search(text):
        return _only(_marked(said[-1:]))
    if len(marked := _marked(said)) > 1:
        return _only(_marked(said[-1:])) if re.search(r"\([A-Z]\)\.?$", text) else None
    letter = _spoken_for(said, options)
    # Where other options are discussed too, one that is merely left standing has not been chosen.
    others = [k for k, option in options.items() if k != letter and _stands_in(option, words(text))]
    leads = letter == _spoken_for(said[:1], options)
    return letter if leads or not others or (marked and _marked(said[-1:])) else None


def _spoken_for(said: list[str], options: _Options) -> str | None:
    return _only(_marked(said) or {k for sentence in said for k in _named(sentence, options)})


def _only(letters: set[str]) -> str | None:
    return None if not letters else letters.pop() if len(letters) == 1 else _UNDECIDED


def _marked(said: list[str]) -> set[str]:
    """Letters written as "(B)" or "option B", outside clauses that deny or doubt them."""
    clauses = (c for sentence in said for c in _CLAUSE_END.split(sentence) if not _DOUBT.search(c))
    return {a or b for clause in clauses for a, b in _LABEL_MARKED.findall(clause)}


def _named(sentence: str, options: _Options) -> set[str]:
    """Options whose text stands in the sentence, neither doubted nor inside a longer option's."""
    found = set()
    left = words(sentence)
    for option in sorted(set(options.values()), key=len, reverse=True):
        if not _stands_in(option, left):
            continue
        left = left.replace(option, " # ")
        own_doubts = len(_DOUBT.findall(option.replace("n t ", "n't ")))
        homes = [c for c in _CLAUSE_END.split(sentence) if option in words(c)] or [sentence]
        if any(len(_DOUBT.findall(home)) <= own_doubts for home in homes):
            found |= {letter for letter in options if options[letter] == option}
    return found


def _stands_in(option: str, text: str) -> bool:
    """A one-letter option, or "no" in mid-sentence, is too common a word to count."""
    if option == " no ":
        return text.startswith(option) or text.endswith(option)
    return option in text and not re.fullmatch(r" [a-z]? ", option)
