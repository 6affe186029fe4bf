import re

from servegate._checks.define import check
from servegate._checks.numerics._media import COLOUR_QUESTION, FIRST_COLOUR, circle, first_sight
from servegate._checks.outcomes import BeyondModel, NotSupported, Wrong
from servegate._checks.probe import Probe
from servegate._records.exchange import Exchange

# Any exchange of channels changes at least two of these, and a weak model may miss one.
_PRIMARIES = ("red", "green", "blue")
# White is left out, as the background is white.
_NAMES = r"\b(red|green|blue|orange|yellow|purple|violet|pink|cyan|teal|brown|black|gr[ae]y)\b"


@check(
    group="numerics",
    area="media",
    needs={"media", "real_model"},
    each=lambda subject: [kind for kind in subject.media if kind == "image"],
)
def colours(server: Probe) -> str:
    """The model names the colour of a circle, so the colour channels arrive in their order."""
    if server.spec.perception.level not in (None, "read"):
        raise NotSupported("the plan's level of perception does not ask the model to read")
    _, first = server.gathered(first_sight, server.part)
    if FIRST_COLOUR in _named(first.reply):
        return f"an {FIRST_COLOUR} circle was called {FIRST_COLOUR}"
    requests = [
        server.request(circle(colour), COLOUR_QUESTION, tokens=24, expected=colour)
        for colour in _PRIMARIES
    ]
    replies = dict(zip(_PRIMARIES, server.ask_together(requests, "a colour"), strict=True))
    missed = [colour for colour, reply in replies.items() if colour not in _named(reply)]
    if len(missed) < 2:
        return f"{3 - len(missed)} of a red, a green and a blue circle were named rightly"
    wrong = {colour: named[0] for colour in missed if (named := _named(replies[colour]))}
    if len(wrong) < 2:
        raise BeyondModel("the model names no colour when asked for one", replies[missed[0]])
    message = ", and ".join(f"a {drawn} circle was called {said}" for drawn, said in wrong.items())
    swapped = all(wrong.get(said) == drawn for drawn, said in wrong.items())
    if swapped:
        message += f": the {' and '.join(wrong)} channels are swapped"
    colour = next(iter(wrong))
    raise Wrong("swapped" if swapped else "misnamed", message, replies[colour], expected=colour)


def _named(reply: Exchange) -> list[str]:
    return re.findall(_NAMES, reply.text.lower())
