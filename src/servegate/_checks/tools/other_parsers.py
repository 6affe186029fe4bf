"""The engine's parsers that no family covers."""

from collections.abc import Iterator

from servegate._checks.tools._deltas import first_difference, send_scenarios_unmerged
from servegate._checks.tools._scenes import Scene, offered
from servegate.extend import (
    Exchange,
    NotSupported,
    Outcome,
    Probe,
    Scenario,
    Subject,
    Tool,
    Turn,
    Verdicts,
    Wrong,
    as_read,
    check,
    other_parsers_of,
    parrot_of,
    quote,
    serving_with,
)

_TEXTS = {"plain": "One fox, and a café.", "lines": "One fox:\n\n  - a < b\n  - 日本 🦜"}


class _NotCovered(NotSupported):
    def __init__(self, message: str, parser: str) -> None:
        super().__init__(message)
        self.received = parser


def _once(subject: Subject) -> list[None]:
    return [None] if subject.tries_other_parsers else []


@check(group="tools", needs={"parrot", "families"}, each=_once, hurts=True)
def other_parsers(server: Probe) -> Verdicts:
    """A parser of no family gives plain text back whole, and the same streamed and unary."""
    scenarios = {"tool": _scenarios(server, offered(Scene("any"))), "reasoning": _scenarios(server)}
    found: list[str | Outcome] = []
    with other_parsers_of(server) as parsers:
        counts = [f"{sum(some.values())} of {len(some)} {kind}" for kind, some in parsers.items()]
        found.append(f"families cover {' and '.join(counts)} parsers of this engine")
        for kind, some in parsers.items():
            for name in (name for name, is_covered in some.items() if not is_covered):
                try:
                    serving_with(server, kind, name)
                    sent = send_scenarios_unmerged(server, scenarios[kind])
                    if not any(_was_said(server, *pair) for pair in sent):
                        raise NotSupported(f"it may need its own model: {quote(sent[0][1])}")
                except NotSupported as why:
                    outcome = why.message
                else:
                    found += _faults(f"{kind}.{name}", sent)
                    outcome = "it got only plain text"
                message = f"not covered: no family has the {kind} parser {name}, and {outcome}"
                found.append(_NotCovered(message, name))
    return found


def _scenarios(server: Probe, tools: tuple[Tool, ...] = ()) -> list[Scenario]:
    parrot = parrot_of(server)
    # A reasoning parser is passed over if the prompt has closed the reasoning.
    fields = {"tools": tools} if tools else parrot.thinking(on=True)
    scripts = parrot.say_all([*map(Turn, _TEXTS.values())], "chat", **fields)
    named = (Scenario(name, one.request) for name, one in zip(_TEXTS, scripts, strict=True))
    return [one for scenario in named for one in scenario.both_ways()]


def _was_said(server: Probe, scenario: Scenario, reply: Exchange) -> bool:
    """A parser's grammar may allow no plain text."""
    return reply.ok and not parrot_of(server).was_steered(_TEXTS[scenario.name], reply)


def _faults(parser: str, sent: list[tuple[Scenario, Exchange]]) -> Iterator[Wrong]:
    title = "with the {} parser {}".format(*parser.split(".", 1))
    for (one, unary), (_, streamed) in zip(sent[::2], sent[1::2], strict=True):
        code, text = f"{parser}.{one.name}", _TEXTS[one.name]
        if text not in unary.reasoning + unary.text:
            message = f"{title}, plain text does not come back whole"
            yield Wrong(f"{code}.lost", message, unary, expected=repr(text), received=quote(unary))
        elif field := first_difference(as_read(unary), as_read(streamed)):
            yield Wrong(
                f"{code}.{field}",
                f"{title}, the stream differs from the unary reply in its {field}",
                streamed,
                expected=repr(as_read(unary)[field]),
                received=repr(as_read(streamed).get(field)),
            )
