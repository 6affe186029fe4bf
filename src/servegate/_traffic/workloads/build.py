"""From a case to its requests."""

from collections.abc import Iterable
from hashlib import sha256
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import Struct

from servegate._apis.table import endpoint_named
from servegate._plan.cases import Case, Prefix, Trace, dimensions
from servegate._plan.traces import TraceRows, read_trace
from servegate._records.events import Emit, Note, silent
from servegate._records.request import Media, Message, Request
from servegate._system.secrets import remember_body
from servegate._traffic.workloads.attachments import (
    Artist,
    NumberArtist,
    attachments,
    interleave,
    load_files,
    media_specs,
    position,
)
from servegate._traffic.workloads.datasets import read_rows
from servegate._traffic.workloads.draws import choose, draw, key_number
from servegate._traffic.workloads.rows import Row
from servegate._traffic.workloads.words import CountTokens, Vocabulary, calibrate

# Raise this when a case's requests change, so that older baselines become stale.
GENERATOR = 1
# Each open conversation's history is held in memory, here and in the server's cache.
_OPEN_CONVERSATIONS = 256
_KEPT_PREFIXES = 64


class CaseWorkload(Struct, frozen=True, kw_only=True):
    """A case's requests. Lengths and sizes follow the case's seed; words and media, the salt."""

    case: Case
    salt: int
    allow_empty: bool
    vocabulary: Vocabulary
    rows: tuple[Row, ...]
    files: dict[Path, Media]
    # How many conversations are planned, and how many of them take turns at a time.
    conversations: tuple[int, int]
    fingerprint: dict[str, Any]
    prompt_lengths: Literal["exact", "approximate"] | None
    times: TraceRows | None = None
    lengths: TraceRows | None = None
    artist: Artist = NumberArtist()
    # By group. Encoding a prefix's media again would give the same bytes, slowly.
    prefixes: dict[int, tuple[str | Media, ...]] = {}

    def request(self, index: int) -> Request:
        case = self.case
        shape, content = self.keys(index)
        number, turn = self._turn(index)
        placed = attachments(case, self.files, index, shape, content, self.artist)
        max_tokens = draw(case.output_tokens, shape + "/output")
        tokens = None
        if self.lengths:
            row_number = self.position(index)[1]
            tokens = self.lengths.input_tokens[row_number] or 1
            max_tokens = self.lengths.output_tokens[row_number] or max_tokens
        group, expected = None, None
        prefix: tuple[str | Media, ...] = ()
        if case.prefix is not None and turn == 0:
            # Warm-up has a prefix of its own, so that each timed group starts cold.
            group = None if index < 0 else _group(case.prefix, number)
            prefix = self._prefix(case.prefix, -1 if group is None else group)

        before: tuple[Message, ...] = ()
        after: tuple[Message, ...] = ()
        if case.api == "transcription":
            parts = interleave("", placed)
            expected = placed[0][1][0].content
        elif self.rows:
            row = self.rows[index % len(self.rows)]
            before, after, max_tokens = row.before, row.after, row.max_tokens or max_tokens
            at = position(case.dataset.at if case.dataset else 0, shape)
            parts = _tagged(row.parts, content) if case.fresh else row.parts
            if placed or row.media:
                parts = interleave(str(parts[0]), [(at, row.media), *placed])
            if prefix:
                parts = _joined(("\n",), parts)
        else:
            tokens = tokens or draw(case.input_tokens, shape + "/input")
            # A completion's later turns carry on one text.
            carries_on = turn and not endpoint_named(case.api).templated
            follows = isinstance(prefix[-1], str) if prefix else carries_on
            parts = interleave(self.vocabulary.text(tokens, content, opening=not follows), placed)

        return Request(
            messages=(*before, Message("user", _joined(prefix, parts)), *after),
            max_tokens=max_tokens,
            api=case.api,
            stream=case.stream,
            ignore_eos=case.ignore_eos and case.api != "transcription",
            extra_body=self.extra_body(index),
            allow_empty=self.allow_empty,
            expected=expected,
            group=group,
        )

    def conversation(self, index: int) -> int | None:
        return self._turn(index)[0] if self.case.turns > 1 and index >= 0 else None

    def due(self, index: int) -> float | None:
        return self.times.seconds[self.position(index)[1]] if self.times else None

    def position(self, index: int) -> tuple[int, int]:
        """The stage of a planned request, and its place in that."""
        stages, number = self.case.load, 0
        while index >= stages[number].requests:
            index, number = index - stages[number].requests, number + 1
        return number, index

    def extra_body(self, index: int) -> dict[str, Any]:
        case = self.case
        if not case.models:
            return case.extra_body
        names, shares = list(case.models), list(case.models.values())
        chosen = names[choose(len(names), shares, self.keys(index)[0] + "/model")]
        return case.extra_body | {"model": chosen}

    def _turn(self, index: int) -> tuple[int, int]:
        """Conversations go in batches, which take their first turns, then their second, ..."""
        if self.case.turns == 1 or index < 0:
            return index, 0
        total, width = self.conversations
        batch, offset = divmod(index, width * self.case.turns)
        rounds, place = divmod(index, total * self.case.turns)
        if rounds:  # A sweep sends more than was planned.
            number, turn = self._turn(place)
            return rounds * total + number, turn
        turn, member = divmod(offset, min(width, total - batch * width))
        return batch * width + member, turn

    def _prefix(self, prefix: Prefix, group: int) -> tuple[str | Media, ...]:
        if known := self.prefixes.get(group):
            return known
        shape, content = self.keys(f"group {group}")
        text = self.vocabulary.text(draw(prefix.tokens, shape), content, ending=False)
        parts = interleave(
            text, attachments(prefix, self.files, group, shape, content, self.artist)
        )
        if len(self.prefixes) >= _KEPT_PREFIXES:
            self.prefixes.clear()
        self.prefixes[group] = parts
        return parts

    def keys(self, name: int | str) -> tuple[str, str]:
        """What decides the lengths of something, and what decides its words."""
        shape = f"{self.case.seed}/{name}"
        return shape, f"{self.salt}/{self.case.name}/{shape}"


def build_workload(
    case: Case,
    *,
    salt: int,
    count_tokens: CountTokens | None,
    allow_empty: bool,
    emit: Emit = silent,
) -> CaseWorkload:
    """Reads the case's files and data set, and calibrates its words."""
    remember_body(case.extra_body)
    files = load_files(case)
    rows = read_rows(case, emit) if case.dataset else [Row((text,)) for text in case.prompts]
    generated = not rows and case.api != "transcription"
    vocabulary = calibrate(count_tokens if generated or case.prefix else None, case.api)
    if files or any(_media(row) for row in rows):
        emit(Note(f"{case.name}: media files are sent unchanged, so a server may cache them"))
    trace = case.trace or Trace()
    times, lengths = (read_trace(path) if path else None for path in (trace.times, trace.lengths))
    fingerprint = _fingerprint(case, rows, files)
    if case.trace:
        digests = {
            "times": times and times.times_digest,
            "lengths": lengths and lengths.lengths_digest,
        }
        fingerprint["trace"] = digests
    return CaseWorkload(
        times=times,
        lengths=lengths,
        case=case,
        salt=salt,
        allow_empty=allow_empty,
        vocabulary=vocabulary,
        rows=tuple(rows),
        files=files,
        conversations=_conversations(case),
        fingerprint=fingerprint,
        prompt_lengths=None if not generated else "exact" if vocabulary.exact else "approximate",
    )


def _conversations(case: Case) -> tuple[int, int]:
    total = -(-case.planned // case.turns)
    if case.conversations:
        return -(-total // case.conversations) * case.conversations, case.conversations
    return total, min(total, max(_OPEN_CONVERSATIONS, *(s.concurrency or 1 for s in case.load)))


def _group(prefix: Prefix, number: int) -> int:
    use, group = divmod(number, prefix.groups)
    return group + (
        use // prefix.prompts_per_group * prefix.groups if prefix.prompts_per_group else 0
    )


def _tagged(parts: tuple[str | Media, ...], content: str) -> tuple[str | Media, ...]:
    """The first text gets a tag in front."""
    tag = f"[{key_number(content) >> 24:010x}] "
    for place, part in enumerate(parts):
        if isinstance(part, str):
            return (*parts[:place], tag + part, *parts[place + 1 :])
    return (tag, *parts)


def _joined(
    first: tuple[str | Media, ...], second: tuple[str | Media, ...]
) -> tuple[str | Media, ...]:
    """Text alone stays one string, which is the only content that some servers take."""
    parts = first + second
    texts = [part for part in parts if isinstance(part, str)]
    return ("".join(texts),) if first and len(texts) == len(parts) else parts


def _media(row: Row) -> list[Media]:
    return [part for part in row.contents if isinstance(part, Media)]


def _fingerprint(case: Case, rows: list[Row], files: dict[Path, Media]) -> dict[str, Any]:
    def media(holder: Case | Prefix) -> dict[str, Any]:
        described = {}
        for key, spec in media_specs(holder).items():
            described[key] = fields = msgspec.structs.asdict(spec)
            fields["files"] = [_digest([files[path]]) for path in spec.files]
            if "sizes" in fields:
                fields["sizes"] = ["{}x{}".format(*dimensions(size)) for size in fields["sizes"]]
        return described

    named = ("api", "stream", "ignore_eos", "extra_body", "seed", "turns", "conversations")
    fields = {
        "generator": GENERATOR,
        **{
            key: getattr(case, key)
            for key in (*named, "load", "stage_pause", "arrival", "sweep", "warmup")
        },
        "max_tokens": case.output_tokens,
        **media(case),
    }
    if rows:
        fields |= {"prompts": _digest(rows), "fresh": case.fresh}
    else:
        fields["input_tokens"] = case.input_tokens
    if case.dataset:
        fields["dataset"] = {"kind": case.dataset.kind, "at": case.dataset.at}
    if case.prefix:
        fields["prefix"] = msgspec.structs.asdict(case.prefix) | media(case.prefix)
    # Keys that are not used stay out, so that older fingerprints hold.
    if case.models:
        fields["models"] = case.models
    if case.sessions:
        fields["turns"] = case.sessions
    if case.sweep:
        fields["sweep"] = {
            k: v for k, v in msgspec.structs.asdict(case.sweep).items() if v is not None
        }
    plain: dict[str, Any] = msgspec.json.decode(msgspec.json.encode(fields))
    return plain


def _digest(records: Iterable[Row | Media]) -> str:
    digest = sha256()
    for record in records:
        digest.update(msgspec.msgpack.encode(record))
    return digest.hexdigest()[:16]
