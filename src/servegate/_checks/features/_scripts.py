"""What the group's checks have the parrot say, and how they judge that."""

from collections.abc import Mapping
from typing import Any

from servegate.extend import (
    DICE,
    DIE,
    Exchange,
    Probe,
    Request,
    Wrong,
    parrot_of,
    unanswered,
    words_in,
)

_WORDS = ("fox", "bird", "river", "stone", "garden", "winter", "paper", "bridge", "cloud", "music")
GREEDY_FACE = next(iter(DICE))


def fresh_script(server: Probe, words: int = 8) -> str:
    """It ends in two dice, and no earlier prompt began like it."""
    return "One " + " ".join(server.random.choices(_WORDS, k=words)) + f"{DIE} and{DIE}"


def reciting(server: Probe, script: str, api: str = "chat", **fields: Any) -> Request:
    return parrot_of(server).say(script, api, **fields).request


def expect_script(
    reply: Exchange,
    script: str,
    code: str,
    what: str,
    face: str = GREEDY_FACE,
    others: Mapping[str, str] | None = None,
) -> None:
    """Each die shows `face`. `others` says what another face would mean, for the message."""
    if not reply.ok:
        wrong = unanswered(what, reply)
        wrong.code = f"{code}.{wrong.code}"
        raise wrong
    if words_in(reply) == script.replace(DIE, face).split():
        return
    expected = f'"{script.replace(DIE, face)}"'
    if shown := next((f for f in DICE if words_in(reply) == script.replace(DIE, f).split()), None):
        meaning = (others or {}).get(shown, "other weights")
        wrong = Wrong(f"{code}.face", f"{what} is answered by {meaning}", reply, expected=expected)
        wrong.symptom = "another face of the dice"
        raise wrong
    raise Wrong(f"{code}.text", f"{what} gets the wrong text", reply, expected=expected)
