"""Two requests that mean the same get the same reply."""

import re
from collections.abc import Callable, Mapping
from typing import Any

from servegate.extend import (
    GeneratedReplies,
    NotSupported,
    Outcome,
    Probe,
    Variation,
    Verdicts,
    check,
    differing_fields,
    failure_of,
    field_of,
    generated_replies,
    outcome_of,
)

Flat = Mapping[str, Any]
# The paths at which a request's reply and its twin's disagree.
Disagree = Callable[[Variation, Flat, Flat], list[str]]
_STATUS, _ERROR = "@status", "@error"
# A stream and a unary reply have these in forms of their own.
_OF_THE_FORM = re.compile(r"@.*|object|(.*/)?(id|call_id|\d+/index)")
_PROMPT_COUNTS = ("usage/prompt_tokens", "usage/input_tokens")
_OUTPUT_COUNTS = ("usage/completion_tokens", "usage/output_tokens")
_SENT_ALONE, _ROUNDS = 16, 3


@check(group="generated", needs={"text"}, late=True)
def generated_streams(server: Probe) -> Verdicts:
    """A stream adds up to the unary reply in every field, and is refused where that is."""
    sent = generated_replies(server)

    def twin(one: Variation) -> Variation | None:
        has_twin = one.streams and not one.again and "stream_options" not in one.fields
        return one.less("/stream") if has_twin else None

    def disagree(one: Variation, streamed: Flat, unary: Flat) -> list[str]:
        if _ERROR in streamed or _ERROR in unary:
            # A server may refuse to stream something, and a refusal may come after HTTP 200.
            is_refused = streamed[_STATUS] != 200 or (_ERROR in streamed and _ERROR in unary)
            return [] if is_refused else [_STATUS]
        # Only the streams of the published APIs are known to add up.
        if not (sent.exact and streamed.get("@order")):
            return []
        # Chat and completions send usage only on request.
        has_usage = any(path.startswith("usage/") for path in streamed)
        return [
            path
            for path in differing_fields(streamed, unary)
            if not _OF_THE_FORM.fullmatch(path) and (has_usage or not path.startswith("usage"))
            if _said(streamed, path) != _said(unary, path)
        ]

    return _judged(sent, twin, disagree, "a stream differs from the unary reply", "streams")


@check(group="generated", needs={"scenes"}, late=True)
def generated_defaults(server: Probe) -> Verdicts:
    """A field that is null, where the schema allows that, or has its default, is as if absent."""
    sent = generated_replies(server)

    def twin(one: Variation) -> Variation | None:
        return sent.without(one) if sent.default_of(one) else None

    def disagree(one: Variation, given: Flat, absent: Flat) -> list[str]:
        if _ERROR in given and _ERROR in absent:
            return []
        # A reply may repeat the field as it was sent.
        paths = differing_fields(given, absent)
        paths = [path for path in paths if path.partition("/")[0] not in one.fields]
        return paths if sent.exact else [path for path in paths if path == _STATUS]

    what = "null or the default is not the same as leaving the field out"
    return _judged(sent, twin, disagree, what, "nulls and defaults")


@check(group="generated", needs={"text"}, late=True)
def generated_counts(server: Probe) -> Verdicts:
    """Total tokens are prompt and output tokens, and a counting route agrees with `usage`."""
    sent = generated_replies(server)
    if not sent.exact:
        raise NotSupported("only a parrot's counts are kept")

    def twin(one: Variation) -> Variation | None:
        counted = sent.counted(one)
        return counted[1] if counted and counted[1] in sent.replies else None

    def numbers(one: Variation) -> tuple[str, Any, Any] | None:
        """A count, and what it must be."""
        flat, counted, other = sent.replies[one], sent.counted(one), twin(one)
        if counted and other:
            found = counted[0], flat.get(counted[0]), _first(sent.replies[other], _PROMPT_COUNTS)
        else:
            parts = [_first(flat, names) for names in (_PROMPT_COUNTS, _OUTPUT_COUNTS)]
            whole = sum(parts) if all(type(part) is int for part in parts) else None
            found = "total_tokens", flat.get("usage/total_tokens"), whole
        return found if type(found[1]) is type(found[2]) is int else None

    def faults(one: Variation) -> list[str]:
        name, said, right = numbers(one) or ("", 0, 0)
        return [f"{name} is too {'high' if said > right else 'low'}"] if said != right else []

    found: list[Outcome] = []
    for one, (symptom,) in sent.steady(faults, twin):
        _, said, right = numbers(one) or ("", 0, 0)
        what = "two counts of the same tokens differ"
        found += sent.wrong(one, what, symptom=symptom, expected=str(right), received=str(said))
    if not (count := sum(numbers(one) is not None for one in sent.judged)):
        raise NotSupported("its replies have no counts")
    return found or f"{count:,} counts agree"


@check(group="generated", needs={"parrot"}, late=True)
def generated_repeats(server: Probe) -> Verdicts:
    """A request gets the same reply alone as in a batch, and from the cache as afresh."""
    sent = generated_replies(server)
    typical = [one for one in sent.judged if not (one.odd or one.streams)]
    answered = [one for one in typical if _ERROR not in sent.replies[one]]
    # Those with the most fields in their reply use the most of the server's features.
    richest = sorted(answered, key=lambda one: (-len(sent.replies[one]), one.size))
    scenes = [one for one in answered if not one.edits and one.route == "chat"]
    chosen = list({one.trigger: one for one in richest if not one.again}.values())[:_SENT_ALONE]
    suspects = {one: set[str]() for one in (*scenes, *chosen)}
    tried, together, before = len(suspects), sent.replies, sent.replies
    for round_ in range(_ROUNDS):
        alone = sent.send_alone(suspects)
        now = {one: set(differing_fields(together[one], alone[one])) for one in suspects}
        if round_:
            # What differs between two replies in the same conditions is chance.
            steady = {one: {*differing_fields(before[one], alone[one])} for one in suspects}
            now = {one: (paths & suspects[one]) - steady[one] for one, paths in now.items()}
        before, suspects = alone, {one: paths for one, paths in now.items() if paths}
        if suspects and round_ < _ROUNDS - 1:
            together = sent.send_together(dict.fromkeys([*suspects, *answered[:48]]))
    found: list[Outcome] = []
    largest_first = sorted(suspects, key=lambda one: one.size, reverse=True)
    for one in {(one.route, field_of(min(suspects[one]))): one for one in largest_first}.values():
        path = min(suspects[one])
        found += sent.wrong(
            one,
            "a request gets another reply in a batch than alone",
            symptom=field_of(path),
            expected=_shown(before[one], path),
            received=_shown(together[one], path),
        )
    return found or f"{tried} requests got the same reply alone and from the cache as in a batch"


def _judged(
    sent: GeneratedReplies,
    twin: Callable[[Variation], Variation | None],
    disagree: Disagree,
    what: str,
    which: str,
) -> Verdicts:
    def paths_of(one: Variation) -> list[str] | None:
        if (other := twin(one)) is None or other not in sent.replies:
            return None
        replies = sent.replies[one], sent.replies[other]
        # That is a matter for `generated_errors`.
        if any(failure_of(flat) or not isinstance(flat[_STATUS], int) for flat in replies):
            return None
        return disagree(one, *replies)

    found: list[Outcome] = []
    for one, fields in sent.steady(lambda one: [*map(field_of, paths_of(one) or ())], twin):
        # Where a list has an item more, all that follows differs too.
        lengths = sorted((field for field in fields if field.endswith(".length")), key=len)
        named = lengths[:1] or fields[:3]
        path = next(path for path in paths_of(one) or () if field_of(path) == named[0])
        found += sent.wrong(
            one,
            what,
            symptom=", ".join(named),
            expected=_shown(sent.replies[twin(one) or one], path),
            received=_shown(sent.replies[one], path),
        )
    if not (count := sum(paths_of(one) is not None for one in sent.judged)):
        raise NotSupported(f"it answered no {which}")
    return found or f"{count:,} {which} gave what their twins did"


def _said(flat: Flat, path: str) -> Any:
    """A stream need not send what is null or empty, and cannot trim what it has sent."""
    value = flat.get(path)
    if isinstance(value, str) or path.endswith("#"):
        return (value.strip() if isinstance(value, str) else value) or None
    return value


def _first(flat: Flat, paths: tuple[str, ...]) -> Any:
    return next((flat[path] for path in paths if path in flat), None)


def _shown(flat: Flat, path: str) -> str:
    return (
        outcome_of(flat) if path == _STATUS else f"{field_of(path)}: {flat.get(path, 'absent')!r}"
    )
