"""Media reaches the model, is counted, is never stale, and does no harm in an odd encoding."""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from servegate._checks.basic._showing import Shown, misread, show_media
from servegate.extend import (
    BeyondModel,
    Exchange,
    Media,
    NotSupported,
    Probe,
    Said,
    Unjudged,
    Wrong,
    check,
    failure_code,
    media_question,
    media_request,
    odd_files,
    quote,
    refused,
    unanswered,
)

# Over all the shapes of probe. More is a server that is wrong some of the time.
_MOST_RETESTS = 2
# A parrot reads no numbers, and has the group `media` for these.
_NO_PARROT = {"media", "no_parrot"}


@check(group="basic", area="media", needs=_NO_PARROT, each=lambda subject: subject.media)
def perception(server: Probe) -> str:
    """The model reports the numbers that were drawn or spoken in its media."""
    shown = show_media(server, server.part)
    if shown.level == "read":
        return _read(shown)
    if shown.level == "differ":
        for contrast in shown.contrasts:
            contrast.verify()
        return f"the output follows {'; '.join(contrast.what for contrast in shown.contrasts)}"
    message = "the plan sets the level `tokens`, so answers are not judged"
    if server.part == "transcription" or all(r.prompt_tokens is None for r in shown.singles):
        raise Unjudged(f"{message}, and with no token counts nothing shows that the media arrives")
    raise NotSupported(message)


def _read(shown: Shown) -> str:
    tests = shown.tests
    for test in tests:
        for reading in test.readings:
            if number := reading.foreign(shown.issued):
                message = f"{test.what}: the answer has {number}, another request's number"
                raise misread("crossed", message, reading)
    for test in tests:
        if not test.passed:
            last = next(reading for reading in test.attempts[-1] if not reading.right)
            disordered = set(last.numbers) <= set(last.said)
            fault = "came back out of order" if disordered else "were misread"
            message = (
                f"{test.what}: the numbers {fault} in {len(test.attempts)} tries of "
                f"{len(test.attempts)}. If the model is too weak, lower `perception` in the plan"
            )
            raise misread("out_of_order" if disordered else "misread", message, last)
    missed = [next(r for r in a if not r.right) for test in tests for a in test.attempts[:-1]]
    if len(missed) > _MOST_RETESTS:
        message = f"{len(missed)} probes were misread, though each retest was right"
        raise misread("often_misread", message, missed[-1])
    message = f"read {'; '.join(test.what for test in tests)}"
    if misses := [reading for test in tests for reading in test.readings if not reading.right]:
        listed = ", ".join(f"{' '.join(r.numbers)} ({r.exchange.id})" for r in misses)
        message += f". Misread, then right on a retest with new numbers: {listed}"
    return message


@check(group="basic", area="media", needs=_NO_PARROT, each=lambda subject: subject.media, late=True)
def media_cache(server: Probe) -> str:
    """The same text with new media does not get the old answer."""
    shown = show_media(server, server.part)
    if shown.level == "tokens":
        raise NotSupported("the plan sets the level `tokens`, so answers are not judged")
    if shown.level == "differ":
        shown.contrasts[0].verify()
        return f"the output follows {shown.contrasts[0].what}"
    for position, reading in enumerate(shown.in_turn):
        earlier = {number for before in shown.in_turn[:position] for number in before.numbers}
        if number := reading.foreign(earlier):
            message = f"the same text with new media got the old answer, {number}"
            raise misread("old_answer", message, reading)
    if not any(reading.right for reading in shown.in_turn[1:]):
        raise BeyondModel("the model read too little to tell an old answer from a new one")
    return "the same text with new media got a new answer"


@check(group="basic", area="media", needs={"media"}, each=lambda subject: subject.media, late=True)
def media_tokens(server: Probe) -> str:
    """Each media item adds prompt tokens, and items of one size add the same."""
    if server.part == "transcription":
        raise NotSupported("the API does not count the audio's tokens")
    shown = show_media(server, server.part)
    singles = _added(server, media_question(server.part), shown.singles)
    if not singles:
        raise NotSupported("the server sends no usage")
    each, count = singles[0][0], server.spec.perception.images
    for added, reply in singles:
        if added <= 0:
            message = "the media was dropped: it added no prompt tokens"
            raise _miscounted("dropped", message, reply, "more than 0", added)
        if added != each:
            message = f"items of one size added {each} and {added} prompt tokens"
            raise _miscounted("unequal", message, reply, str(each), added)
    # A chat template may put a separator or a label between items.
    slack = min(max(3, each // 10), each // 2) * (count - 1)
    question = media_question(server.part, count)
    for added, reply in _added(server, question, shown.several) if shown.several else ():
        if abs(added - each * count) > slack:
            message = (
                f"one item adds {each} prompt tokens, but {count} of that size added {added}, so "
                "items were merged, dropped or repeated"
            )
            raise _miscounted("merged", message, reply, f"about {each * count}", added)
    return f"each item adds {each} prompt tokens"


def _added(server: Probe, question: str, replies: list[Exchange]) -> list[tuple[int, Exchange]]:
    """Each reply, with how many more prompt tokens it has than the question alone."""
    twin = server.request(question, api="chat", max_tokens=4, allow_empty=True)
    base = server.ask(twin, "a text-only twin").prompt_tokens
    counted = [(reply.prompt_tokens, reply) for reply in replies]
    return [(n - base, reply) for n, reply in counted if n is not None and base is not None]


def _miscounted(code: str, message: str, reply: Exchange, expected: str, added: int) -> Wrong:
    return Wrong(
        code,
        message,
        reply,
        expected=f"{expected} tokens beyond the text alone",
        received=f"{added} tokens",
        faulty={"prompt_tokens": None},
    )


@check(
    group="basic",
    area="media",
    needs=_NO_PARROT,
    each=lambda subject: [kind for kind in subject.media if kind != "video"],
    hurts=True,
)
def odd_media(server: Probe) -> Iterator[Said]:
    """Odd but ordinary files get an answer or a refusal, and the next request works."""
    kind = server.part
    plain, odd = odd_files(kind)
    replies = {name: _send(server, name, media) for name, media in odd.items()}
    twin = _send(server, f"a plain {kind} after odd ones", plain)
    handled = []
    for name, reply in replies.items():
        alike = reply.ok and twin.ok and reply.text.strip() == twin.text.strip()
        server.keep_twin(f"{kind}: {name}", alike)
        if reply.ok:
            handled.append(f"{name} was answered {'like' if alike else 'unlike'} its plain twin")
        elif refused(reply):
            handled.append(f"{name} was refused with {reply.status}")
        else:
            code = f"{re.sub('[^a-z0-9]+', '_', name.lower())}.{failure_code(reply)}"
            message = f"{name} caused {quote(reply)}"
            yield Wrong(code, message, reply, expected="an answer, or a 4xx refusal")
    if not twin.ok:
        raise unanswered(f"a plain {kind} after odd ones", twin)
    if handled:
        yield "; ".join(handled)


def _send(server: Probe, what: str, media: Media) -> Exchange:
    request = media_request(server, server.part, media)
    # A miniature's text soon wanders off on rounding errors alone.
    budget = 2 if server.model.is_random else request.max_tokens
    return server.send(replace(request, allow_empty=True, max_tokens=budget), what)
