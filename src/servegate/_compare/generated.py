"""Replies to generated requests against those of a base or a baseline."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from msgspec import UNSET, to_builtins
from msgspec.structs import replace

from servegate._compare.causes import Cause, Difference, Sightings, causes, differences
from servegate._compare.figures import some
from servegate._compare.schema import ACCEPT, Against
from servegate._records.finding import Finding, Scope, Verdict
from servegate._records.generated import Generated, RightValue, Scene
from servegate._records.run import ServerResult
from servegate._system.text import shorten
from servegate._traffic.generated.normal import (
    ERROR,
    STATUS,
    Flat,
    differing,
    generic,
    is_cache_count,
    merged,
    outcome_of,
)
from servegate._traffic.generated.stored import Replies, digest_of, packed, unpacked
from servegate._traffic.generated.surface import routes
from servegate._traffic.generated.variation import PLAIN, Variation, as_json

CHECK = "baseline_generated"
_VERBS = {"broken": "fails", "lost": "is refused", "gained": "no longer fails"}
# With no server to ask again, so many streams must differ alike.
_STREAMS_THAT_AGREE = 3


def comparable(old: Generated | None, new: Generated | None) -> bool:
    return bool(old and new and (old.form, old.model) == (new.form, new.model))


def compare_generated(old: Generated | None, now: ServerResult, against: Against) -> list[Finding]:
    """A failure for each cause of a difference, and a pass for each gain."""
    scope, new = now.scope, now.generated
    if old is None or new is None:
        return []
    if not comparable(old, new):
        if old.form != new.form:
            text = f"another release of servegate wrote its generated requests; {ACCEPT}"
            return [scope.finding(CHECK, Verdict.STALE, text)]
        text = f"not compared, since {against} has another kind of model, or another family"
        return [scope.finding(CHECK, Verdict.NOT_APPLICABLE, text)]
    before, after = unpacked(old), unpacked(new)
    same_scenes = {name for name, scene in new.scenes.items() if old.scenes.get(name) == scene}
    after = {one: flat for one, flat in after.items() if one in before and one.scene in same_scenes}
    found = differences(before, after)
    if against is Against.BASE or new.against == digest_of(old):
        confirmed = {*new.confirmed} & {*(old if against is Against.BASE else new).confirmed}
    else:
        found = dict(_without_doubt(found, before, after))
        confirmed = {one.key for shown in found.values() for one in shown}
    grouped = causes(
        found,
        Counter(one.route for one in after),
        by_size(new.scenes),
        lambda one: one.key in confirmed,
    )
    findings = [_finding(scope, cause, before, after, new, against) for cause in grouped]
    if all(cause.kind == "gained" for cause in grouped):
        what = "replies" if new.model else "structure of reply"
        text = f"{len(after):,} generated requests get the {what} that {against} gave"
        verdict = Verdict.PASS if after else Verdict.NOT_APPLICABLE
        findings.append(scope.finding(CHECK, verdict, text))
    return findings


def by_size(scenes: dict[str, Scene]) -> Callable[[Variation], tuple[object, ...]]:
    """Sorts requests by how much a reader must take in."""

    def size(one: Variation) -> tuple[object, ...]:
        given = sum(pointer[0] != "-" for pointer in one.edits)
        length = len(as_json(one.document(scenes[one.scene])))
        steps = (given or len(one.edits)) + (one.on(PLAIN) != one)
        return one.odd, steps, one.on(PLAIN) != one, one.route in routes(), length, one.key

    return size


def agreed(results: Sequence[ServerResult]) -> Generated | None:
    """For a baseline: the last run's replies, less what another of the runs gave otherwise."""
    if (last := results[-1].generated) is None:
        return None
    replies = unpacked(last)
    for other in (one.generated for one in results[:-1]):
        if other and comparable(last, other) and other.scenes == last.scenes:
            theirs = unpacked(other)
            replies = {one: merged(flat, theirs.get(one, flat)) for one, flat in replies.items()}
    return Generated(form=last.form, model=last.model, scenes=last.scenes, replies=packed(replies))


def _without_doubt(
    found: dict[Difference, Sightings], before: Replies, after: Replies
) -> Iterator[tuple[Difference, Sightings]]:
    """For saved results. Some requests were sent twice, which shows the fields that never stay."""
    unsteady = {
        generic(path)
        for side in (before, after)
        for one in side
        if one.again and (first := side.get(one.less("again")))
        for path in differing(first, side[one])
        if not (is_cache_count(path) or path.startswith("@") or "input_tokens" in path)
    }
    for difference, shown in found.items():
        is_sure = len(shown) >= _STREAMS_THAT_AGREE or not all(one.streams for one in shown)
        if is_sure and difference.field not in unsteady:
            yield difference, shown


def _finding(
    scope: Scope, cause: Cause, before: Replies, after: Replies, new: Generated, against: Against
) -> Finding:
    one, first = cause.smallest, cause.differences[0]
    was, now = (value_at(side[one], cause.path) for side in (before, after))
    if "…" in was and was.partition("…")[0] == now.partition("…")[0]:
        was, now = _own_words(was, now), _own_words(now, was)
    if first.field == STATUS:
        what = f"a request {_VERBS.get(cause.kind, 'has another outcome')}"
    else:
        fields = dict.fromkeys(each.field.lstrip("@") for each in cause.differences)
        what = f"{some([f'`{field}`' for field in fields], 3)} {cause.kind}"
    where = some(sorted({each.route for each in cause.requests}), 4)
    count = f"{len(cause.requests):,} request{'s' * (len(cause.requests) > 1)}"
    text = f"{what}, in {count} to {where}. The smallest: "
    text += shorten(one.in_words(new.scenes[one.scene]), 400)
    if cause.kind != "gained" and against is Against.BASELINE:
        text += f"; {ACCEPT}"
    found = scope.finding(
        CHECK,
        Verdict.PASS if cause.kind == "gained" else Verdict.FAIL,
        text,
        part=f"{cause.kind}.{one.trigger}",
        code=None if cause.kind == "gained" else first.field.lstrip("@").replace(" ", "_"),
        expected=was,
        received=now,
        request_id=new.shown.get(one.key),
    )
    right = RightValue(
        path=cause.path,
        value=before[one].get(cause.path, UNSET),
        exact_cache=one.again,
        only_structure=not new.model,
    )
    faulty = {"reply": to_builtins(right)} if found.code else None
    return replace(found, symptom=found.code and shorten(now, 100), faulty=faulty)


def _own_words(text: str, other: str) -> str:
    """Of two long texts that begin alike."""
    start, _, rest = text.partition("…")
    own = [word for word in rest.split() if word not in other.partition("…")[2].split()]
    return f"{start[:60]}… {' '.join(own)}".strip()


def value_at(flat: Flat, path: str) -> str:
    """As a finding shows it."""
    if path in (STATUS, ERROR):
        return outcome_of(flat)
    return (
        f"{path.lstrip('@').replace('/', '.')}: {as_json(flat[path]) if path in flat else 'absent'}"
    )
