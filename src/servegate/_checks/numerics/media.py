"""A fixed image, clip and sound: each is asked about once, and then again in other ways."""

import copy
import re
from collections.abc import Iterator

from msgspec.structs import replace

from servegate._checks.numerics._answers import fixed_answers
from servegate._checks.numerics._asking import Asker
from servegate.extend import (
    AnswerPair,
    BeyondModel,
    Exchange,
    FixedAnswer,
    Message,
    NotSupported,
    Probe,
    Request,
    Said,
    Subject,
    Wrong,
    check,
    circle,
    expect_agreement,
    fixture,
    keep_answer,
    media_prompt,
    moving_circle,
    near_twins,
    number_media,
    precision_of,
    tolerance_of,
)

# Any exchange of two channels turns orange into another colour.
_FIRST_COLOUR = "orange"
_COLOUR_QUESTION = "What color is the circle?"
# Any exchange of channels changes at least two of these, and a weak model may miss one.
_PRIMARIES = ("red", "green", "blue")
# White is left out, as the background is white.
_NAMES = r"\b(red|green|blue|orange|yellow|purple|violet|pink|cyan|teal|brown|black|gr[ae]y)\b"


def _images(subject: Subject) -> list[str]:
    return [kind for kind in subject.media if kind == "image"]


@fixture
def media_answer(server: Probe) -> tuple[Asker, FixedAnswer]:
    """The answer about the kind of media in `server.part`."""
    asker = Asker(server)
    return asker, keep_answer(server, asker.first(server.part, _request(asker, server.part)))


def _first_answer(server: Probe) -> tuple[Asker, FixedAnswer]:
    """The same for a check that asks on, so that its own requests are not the fixture's."""
    asker, first = media_answer(server, server.part)
    own = copy.copy(asker)
    own.server = server
    return own, first


def _media_precision(server: Probe) -> str | None:
    """Text shows the precision best, where the server takes any."""
    if server.subject.text_api:
        return fixed_answers(server).precision
    _, first = media_answer(server, server.part)
    server.keep_precision(precision := precision_of(server, [first.reply], []))
    return precision


def _request(asker: Asker, kind: str) -> Request:
    if kind == "image":
        return asker.request(circle(_FIRST_COLOUR), _COLOUR_QUESTION, tokens=10)
    if kind == "video":
        return asker.request(moving_circle(), "What happens in the video?", tokens=6)
    api = "transcription" if kind == "transcription" else "chat"
    return asker.request(*media_prompt(kind, number_media("audio", "4071")), tokens=12, api=api)


@check(group="numerics", area="media", needs={"media", "real_model"}, each=_images)
def colours(server: Probe) -> str:
    """The model names the colour of a circle, so the colour channels arrive in their order."""
    if server.model.perception != "read":
        raise NotSupported("the plan's level of perception does not ask the model to read")
    _, first = media_answer(server, server.part)
    if _FIRST_COLOUR in _named(first.reply):
        return f"an {_FIRST_COLOUR} circle was called {_FIRST_COLOUR}"
    requests = [
        server.request(circle(colour), _COLOUR_QUESTION, tokens=24, expected=colour)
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


@check(group="numerics", area="media", needs={"media", "no_parrot"}, each=_images)
def image_twins(server: Probe) -> Iterator[Said]:
    """A new image is right beside a cached one, and is not taken for a cached one that is alike."""
    asker, first = _first_answer(server)
    seen, question = first.request.messages[0].parts
    said = []
    if asker.arithmetic.has_cache and first.reply.logprobs:
        for difference, twin in near_twins(first.request.media[0]).items():
            turn = Message("user", (twin, question))
            other = asker.ask(difference, replace(first.request, messages=(turn,), max_tokens=2))
            gap = AnswerPair(first, other).gap
            if gap and gap.size <= tolerance_of("float32") / 10:
                message = f"an image that differs in its {difference} gets another's logprobs"
                raise Wrong(f"same_{difference}", message, other.reply, expected="other logprobs")
        said.append("images that differ only in their shape or a corner are told apart")

    if server.spec.perception.images > 1:
        requests = [
            asker.request("First:", one, "Then:", circle("blue"), "What changed?", tokens=2)
            for one in (seen, circle(_FIRST_COLOUR))
        ]
        # Only once the first has been sent is it known that the server takes two.
        if beside := asker.attempt("two images", requests[0]):
            pair = AnswerPair(keep_answer(server, asker.ask("two images", requests[1])), beside)
            closeness = expect_agreement([pair], "beside a cached image", _media_precision(server))
            said.append(f"beside a cached image, {closeness}")
    yield "; ".join(said) or NotSupported("it takes logprobs, or two images in a request")


@check(group="numerics", needs={"media", "no_parrot"}, each=lambda subject: subject.media)
def media_numbers(server: Probe) -> str:
    """An image, a clip or a sound gets the same logprobs when it comes from the media cache."""
    asker, first = _first_answer(server)
    precision = _media_precision(server)
    if not asker.arithmetic.has_cache:
        raise NotSupported(f"{server.engine.name} has no cache; the answer is kept for a baseline")
    shorter = (
        first.request if server.part == "transcription" else replace(first.request, max_tokens=2)
    )
    pair = AnswerPair(first, asker.ask(first.name, shorter))
    closeness = expect_agreement([pair], "when it is sent again", precision)
    return f"sent twice: {closeness}"
