"""Which settings each API and engine owes, and requests whose answers are left to chance."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from servegate._checks.batches import api_of, apis
from servegate._checks.outcomes import NotSupported, Wrong
from servegate._checks.parrot import DIE, say
from servegate._checks.probe import Probe
from servegate._records.exchange import Choice, Exchange
from servegate._records.request import Request

EVERY_API = apis("chat", "completion", "responses", "messages")
# The two that have seeds, several choices, penalties and biases, and that engines add settings to.
OPENAI_APIS = apis("chat", "completion")
ADDITIONS = ("top_k", "min_p", "min_tokens", "repetition_penalty")
# The highest temperature that each API's maker allows.
_HOTTEST = {"chat": 2.0, "completion": 2.0, "responses": 2.0, "messages": 1.0}
# Two fair rounds of this many throws agree once in 10^14.
THROWS = 32


def is_sent(server: Probe, setting: str) -> bool:
    """Whether the setting is tried on this part's API."""
    if setting not in ADDITIONS or server.part in ("chat", "completion"):
        return True
    return (server.part, setting) == ("messages", "top_k")


def is_owed(server: Probe, setting: str) -> bool:
    """Whether the setting is part of the API, or the engine claims it."""
    own = setting not in ADDITIONS or server.part == "messages"
    return own or setting in server.engine.sampler.additions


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


def asking(server: Probe, script: str, question: str, opening: str, **fields: Any) -> Request:
    """A request on this part's API: a script for the parrot, or else a question or an opening."""
    fields = {"api": api_of(server), "allow_empty": True} | _spelled(server, fields)
    if server.site.subject.parrot:
        return say(server, script, **fields)
    return server.request(opening if server.part == "completion" else question, **fields)


def throwing(server: Probe, throws: int, **fields: Any) -> Request:
    """A request on which the parrot throws its dice, with no cut-off but those in `fields`."""
    whole = {"top_p": 1.0} if fields.get("temperature") else {}
    return asking(server, DIE * throws, "", "", **{"max_tokens": throws} | whole | fields)


def lottery(server: Probe, tokens: int = 6, **fields: Any) -> Request:
    """A request that has a great many likely answers. Reasoning counts as part of them."""
    if server.site.subject.parrot:
        throws = server.engine.sampler.longest_run or max(tokens, THROWS)
        return throwing(server, throws, **{"temperature": 1.0} | fields)
    question = "Write twenty random, unrelated words, and nothing else."
    fields = {"max_tokens": tokens, "temperature": _HOTTEST[server.part]} | fields
    return asking(server, "", question, "Twenty random words: apple, river,", **fields)


def written(answer: Exchange | Choice) -> str:
    """All that the model wrote, whichever field it came in."""
    return f"{answer.reasoning.strip()} {answer.text.strip()}".strip()


def faces(answer: Exchange | Choice) -> list[str]:
    """The parrot's throws, spelled as in `DICE`."""
    return [f" {word}" for word in written(answer).split()]


def _spelled(server: Probe, fields: Mapping[str, Any]) -> dict[str, Any]:
    names = server.engine.sampler.additions
    return {names.get(name, name): value for name, value in fields.items()}
