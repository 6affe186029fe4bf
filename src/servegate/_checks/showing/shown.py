"""A request that shows media to a parrot, with the judge of its reply."""

import dataclasses
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from servegate._checks.outcomes import NotSupported, Outcome, Wrong, unanswered, unsupported
from servegate._checks.parrot import parrot_of
from servegate._checks.parrot_driver import ParrotDriver
from servegate._checks.probe import Probe
from servegate._checks.scenarios import Scenario
from servegate._checks.showing import aim
from servegate._checks.showing.aim import LEAD, Part
from servegate._checks.showing.specimens import Specimen
from servegate._compare.steady import REFUSED
from servegate._engines.media import MediaHandling
from servegate._models.parrot.readout import TOKEN, pattern_of
from servegate._models.parrot.script import END
from servegate._records.exchange import Exchange
from servegate._records.request import Media, Message, Request
from servegate._system.text import shorten

# How early a reply begins if it is to begin inside a medium, or if turns follow that.
_WIDE_SLACK = 12


@dataclasses.dataclass(frozen=True, kw_only=True)
class Shown(Scenario):
    """`show` makes it. `said` is what the parrot must say, after some `=`."""

    said: str
    # A regular expression for each policy, and the readout of each known mistake.
    right: Mapping[str, str]
    mistakes: Mapping[str, str]
    # How many tokens come before the end token, where that is known.
    length: int | None = None
    is_optional: bool = False
    is_padded: bool = False
    # The name under which the server's way with it is recorded.
    behaviour: str | None = None

    def reading(self, reply: Exchange) -> str:
        """The policy by which the reply is right. Raises `Wrong` if there is none."""
        text = aim.heard(reply, padded=self.is_padded)
        way = next((name for name, one in self.right.items() if re.fullmatch(one, text)), None)
        if way is None:
            named = (name for name, one in self.mistakes.items() if _end_alike(one, text))
            got = next(named, None) or _compared(text, self.said)
            raise self._wrong("misread", f"the model got {got}", got, reply)
        made = reply.output_tokens
        if self.length and made and made - self.length not in (0, 1):
            message = (
                f"the positions after the media are wrong: {made} tokens came for {self.length}"
            )
            raise self._wrong("positions", message, "other positions", reply)
        return way

    def is_right(self, reply: Exchange) -> bool:
        with suppress(Wrong):
            return reply.ok and bool(self.reading(reply))
        return False

    def outcome(self, server: Probe, reply: Exchange) -> Outcome | None:
        if unsupported(reply) and not self.is_optional:
            return unanswered("the request", reply)
        outcome = super().outcome(server, reply)
        way = REFUSED if isinstance(outcome, NotSupported) else not outcome and self.reading(reply)
        if way and self.behaviour:
            server.behaves(self.behaviour, way)
        return outcome

    def _wrong(self, code: str, message: str, symptom: str, reply: Exchange) -> Wrong:
        received = shorten((reply.reasoning + reply.text).lstrip("="), 300) or "no text"
        wrong = Wrong(code, message, reply, expected=shorten(self.said, 300), received=received)
        wrong.symptom, wrong.faulty = symptom, {"text": None}
        return wrong


def show(
    server: Probe,
    name: str,
    *parts: Part | Specimen,
    api: str = "chat",
    optional: bool = False,
    **fields: Any,
) -> Shown:
    """A scenario in which the parrot says what these parts of a user's turn hold.

    A server may refuse one that is `optional`. `fields` are those of `shown_by` and of a request.
    """
    if server.model.sense == "transcription":
        shown = transcribed(name, parts[0], server.request(api="transcription", **fields))
    else:
        where = {key: fields.pop(key) for key in ("role", "after") if key in fields}
        like = server.request(*fields.pop("before", ()), api=api, **fields)
        shown = shown_by(parrot_of(server), server.engine.media, name, parts, like, **where)
    return dataclasses.replace(shown, is_optional=shown.is_optional or optional)


def transcribed(name: str, part: Part | Specimen, like: Request) -> Shown:
    (media,), specimen = _unwrapped([part])
    request = replace(like, messages=(Message("user", (media,)),))
    return _judged(name, request, [media], specimen)


def shown_by(
    parrot: ParrotDriver,
    handling: MediaHandling,
    name: str,
    given: Sequence[Part | Specimen],
    like: Request,
    *,
    role: Message = Message("user", ()),  # noqa: B008
    after: Sequence[Message] = (),
) -> Shown:
    """The parts go into a turn like `role`, between the turns of `like` and those `after`."""
    parts, specimen = _unwrapped(given)
    span, is_wide = aim.positions(parts), specimen.end_only or bool(after)
    early = _WIDE_SLACK if is_wide else aim.slack(parts)
    budget, is_padded = span + early + 8, False
    if handling.sound_tokens and any(isinstance(p, Media) and p.kind == "audio" for p in parts):
        if parts[1:] or is_wide:
            raise NotSupported(
                "it pads each sound, so the parrot reaches only the last one's start"
            )
        span, is_padded = aim.padded_positions(handling.sound_tokens), True
    like, room = parrot.room(like)
    turns = [replace(role, parts=aim.joined([LEAD, *parts])), *after]
    padding = END * (room - span - early - (parrot.distance(turns) if after else 0))
    turns[-1] = replace(turns[-1], parts=aim.joined([*turns[-1].parts, padding]))
    request = replace(like, messages=(*like.messages, *turns), max_tokens=budget + 8 * bool(after))
    shown = _judged(name, request, parts, specimen, goes_on=bool(after))
    length = None if after or is_padded else span + early
    return dataclasses.replace(shown, length=length, is_padded=is_padded)


def _unwrapped(given: Sequence[Part | Specimen]) -> tuple[list[Part], Specimen]:
    """The parts, and the specimen among them or else a plain one."""
    plain = Specimen(Media("image", "", b""), is_optional=False)
    specimen = next((one for one in given if isinstance(one, Specimen)), plain)
    return [one.media if isinstance(one, Specimen) else one for one in given], specimen


def _judged(
    name: str, request: Request, parts: list[Part], specimen: Specimen, *, goes_on: bool = False
) -> Shown:
    def whole(pattern: str) -> str:
        return (
            ".*" * specimen.end_only + pattern + (".*" if goes_on else r"\]?" * specimen.end_only)
        )

    policies = {way: whole(pattern_of(one)) for way, one in specimen.policies.items()}
    plain = {"read": whole(aim.pattern(parts, loosely=specimen.loosely))}
    said = aim.said_of(parts)
    return Shown(
        name,
        replace(request, expected=said, allow_empty=True),
        said=said,
        right=policies or plain,
        mistakes=specimen.mistakes,
        is_optional=specimen.is_optional,
    )


def _tokens(text: str) -> list[str]:
    return [*text] if text.isdecimal() else TOKEN.findall(text)


def _end_alike(one: str, other: str) -> bool:
    """A reply has only the end of what is longer than was meant."""
    pairs = [*zip(_tokens(one)[::-1], _tokens(other)[::-1], strict=False)]
    return len(pairs) > 2 and all(a == b for a, b in pairs)


def _compared(text: str, said: str) -> str:
    """How what was heard differs, in words that no seed changes."""
    got, wanted = _tokens(text), _tokens(said)
    if not got:
        return "no media"
    if len(got) != len(wanted):
        return f"{'more' if len(got) > len(wanted) else 'less'} than was sent"
    if got == wanted:
        return "other times" if "seconds" in said else "other text around the media"
    return "the media in another order" if sorted(got) == sorted(wanted) else "other content"
