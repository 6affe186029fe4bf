"""What many of the group's scenarios ask of a reply."""

from typing import Any, Literal

from servegate.extend import Exchange, Wrong, endpoint_named


def insist(reply: Exchange, code: str, message: str, **right: Any) -> None:
    """Raise `Wrong` unless the one named field has this value. Outer white space does not count."""
    ((name, value),) = right.items()
    found = getattr(reply, name)
    if (found.strip() != value.strip()) if name == "text" else (found != value):
        faulty = {name: None if name == "text" else value}
        if name == "text" and value.strip() and reply.reasoning.strip() == value.strip():
            message += ": it came as reasoning"
        raise Wrong(code, message, reply, expected=repr(value), received=repr(found), faulty=faulty)


def ended(reply: Exchange, ending: Literal["finished", "cut", "stopped"]) -> None:
    """Raise `Wrong` unless the reply says, in its API's words, that it ended in this way."""
    endings = endpoint_named(reply.api).endings
    right = endings.word(ending, reply)
    if (said := getattr(reply, endings.field) or "nothing") != right:
        raise Wrong(
            "says_" + said.replace("/response.", "_in_"),
            f"a {ending} answer says {said}",
            reply,
            expected=right,
            received=said,
            faulty={endings.field: right},
            scenario=ending,
        )
