"""What the group shares: which settings a server owes, its requests, and whether it samples."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from servegate.extend import (
    DIE,
    Choice,
    Exchange,
    NotSupported,
    Probe,
    Request,
    Untestable,
    Wrong,
    apis_taking,
    endpoint_named,
    fixture,
    on_each_api,
    parrot_of,
    served,
)

EVERY_API = apis_taking()
# Two fair rounds of this many throws agree once in 10^14.
THROWS = 32


def is_sent(server: Probe, setting: str) -> bool:
    """Whether the setting is tried on this part's API."""
    return setting == "temperature" or endpoint_named(server.part).accepts(setting)


def is_owed(server: Probe, setting: str) -> bool:
    """Whether the setting is part of the API, or the engine claims it."""
    defined = setting == "temperature" or setting in endpoint_named(server.part).takes
    return defined or setting in server.engine.sampler.additions


@contextmanager
def if_owed(server: Probe, *settings: str) -> Iterator[None]:
    """Turn a failure into `n/a` if it is about a setting that this server does not owe."""
    try:
        yield
    except Wrong as wrong:
        for setting in settings:
            if not is_owed(server, setting):
                whose = f"neither the API nor the engine '{server.engine.name}' has {setting}"
                raise NotSupported(f"{whose}: {wrong.message}", wrong.reply) from None
        raise


def sampling_request(
    server: Probe, script: str, question: str, opening: str, **fields: Any
) -> Request:
    """A request on this part's API: a script for the parrot, or else a question or an opening."""
    fields = {"allow_empty": True} | _spelled(server, fields)
    if server.model.is_exact:
        return parrot_of(server).say(script, server.part, **fields).request
    prompt = question if endpoint_named(server.part).templated else opening
    return server.request(prompt, api=server.part, **fields)


def dice_request(server: Probe, throws: int, **fields: Any) -> Request:
    """A request on which the parrot throws its dice, with no cut-off but those in `fields`."""
    whole = {"top_p": 1.0} if fields.get("temperature") and is_sent(server, "top_p") else {}
    return sampling_request(server, DIE * throws, "", "", **{"max_tokens": throws} | whole | fields)


def high_entropy_request(server: Probe, tokens: int = 6, **fields: Any) -> Request:
    """A request that has a great many likely answers. Reasoning counts as part of them."""
    if server.model.is_exact:
        throws = server.engine.sampler.longest_run or max(tokens, THROWS)
        return dice_request(server, throws, **{"temperature": 1.0} | fields)
    question = "Write twenty random, unrelated words, and nothing else."
    hottest = endpoint_named(server.part).max_temperature
    fields = {"max_tokens": tokens, "temperature": hottest} | fields
    return sampling_request(server, "", question, "Twenty random words: apple, river,", **fields)


def generated(answer: Exchange | Choice) -> str:
    """All that the model wrote, whichever field it came in."""
    return f"{answer.reasoning.strip()} {answer.text.strip()}".strip()


def faces(answer: Exchange | Choice) -> list[str]:
    """The parrot's throws, spelled as in `DICE`."""
    return [f" {word}" for word in generated(answer).split()]


def _spelled(server: Probe, fields: Mapping[str, Any]) -> dict[str, Any]:
    names = server.engine.sampler.additions
    return {names.get(name, name): value for name, value in fields.items()}


@on_each_api(EVERY_API)
def _first_draws(server: Probe) -> list[Request]:
    return [high_entropy_request(server, stream=stream) for stream in (False, True)]


@fixture
def free_draws(server: Probe) -> Sequence[Exchange]:
    """Answers at a high temperature with no seed. If two agree, longer ones follow to decide."""
    replies = served([reply for _, reply in _first_draws(server)], "a temperature above 0")
    if differ(replies) or server.model.is_exact:
        return replies
    # The budgets differ, so that a gateway's cache of whole replies does not answer the second.
    tokens = long_enough(server, replies[0])
    longer = [high_entropy_request(server, tokens + more) for more in (0, 1)]
    replies = served(server.send_together(longer), "a temperature above 0")
    if not differ(replies) and min(len(generated(reply)) for reply in replies) < 40:
        raise Untestable("the answers are too short to show chance", replies[0])
    return replies


def long_enough(server: Probe, example: Exchange) -> int:
    """A budget that gets past any set opening, which is longest in a model that reasons."""
    reasons = server.reasoning or example.reasoning or example.text.lstrip().startswith("<")
    return 128 if reasons else 32


def differ(replies: Sequence[Exchange]) -> bool:
    # A budget may end inside a character.
    texts = sorted((generated(reply).rstrip("\ufffd") for reply in replies), key=len)
    return not all(texts[-1].startswith(text) for text in texts)


def require_chance(server: Probe) -> None:
    if not differ(free_draws(server, server.part)):
        raise Untestable("a high temperature changes nothing here, so this cannot show")
