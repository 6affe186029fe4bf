from servegate._checks.define import check
from servegate._checks.media import QUESTIONS, SEVERAL
from servegate._checks.outcomes import NotSupported, Wrong
from servegate._checks.probe import Probe
from servegate._checks.showing import show_media
from servegate._records.exchange import Exchange


@check(group="basic", area="media", needs={"media"}, each=lambda subject: subject.media, late=True)
def media_tokens(server: Probe) -> str:
    """Each media item adds prompt tokens, and items of one size add the same."""
    if server.part == "transcription":
        raise NotSupported("the API does not count the audio's tokens")
    shown = server.gathered(show_media, server.part)
    singles = _added(server, QUESTIONS[server.part], shown.singles)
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
    for added, reply in _added(server, SEVERAL, shown.several) if shown.several else ():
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
