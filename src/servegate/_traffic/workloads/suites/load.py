"""A suite of the plan, loaded: its questions as requests, and what describes them."""

import functools
import hashlib
from pathlib import Path
from typing import Any

import msgspec

from servegate._plan.cases import Suite
from servegate._records.errors import UsageError
from servegate._records.events import Emit, Note, silent
from servegate._records.request import Message, Modality, Request
from servegate._system.secrets import remember_body
from servegate._traffic.workloads.hub import require_extra
from servegate._traffic.workloads.suites import grade, textual, visual
from servegate._traffic.workloads.suites.columns import question_of
from servegate._traffic.workloads.suites.mmmu import mmmu_questions
from servegate._traffic.workloads.suites.question import Question, choose, prompt_parts
from servegate._traffic.workloads.suites.rows import read_rows

BUILTIN_SUITES = ("textual", "mmmu", "visual")
_GENERATED = {
    "textual": (textual.textual_questions, textual.VERSION),
    "visual": (visual.visual_questions, visual.VERSION),
}
_DEFAULT_SAMPLE = 100
_OUR_FIELDS = {"model", "messages", "stream", "max_tokens", "max_completion_tokens"}
_MAX_TOKENS = {"direct": 32, "step_by_step": 1024}


class LoadedSuite(msgspec.Struct, frozen=True, kw_only=True):
    """A workload with one request for each question."""

    spec: Suite
    questions: list[Question]
    max_tokens: int
    fingerprint: dict[str, Any]

    def request(self, index: int) -> Request:
        question = self.questions[index]
        return Request(
            messages=(Message("user", prompt_parts(question, self.spec.prompt)),),
            max_tokens=self.max_tokens,
            expected=question.expected,
            item=question.id,
            extra_body=self.spec.extra_body,
        )

    def conversation(self, index: int) -> None:
        return None


def suite_modalities(spec: Suite) -> frozenset[Modality]:
    """What a server must accept. It reads, and so validates, a user's file."""
    _validate(spec)
    if spec.source == "mmmu":
        require_extra("the suite mmmu", "huggingface_hub", "pyarrow")
    if spec.source in BUILTIN_SUITES:
        return frozenset({"text" if spec.source == "textual" else "image"})
    kinds: set[Modality] = {m.kind for q in _file(spec.source) for m in q.media.values()}
    return frozenset(kinds or {"text"})


def load_suite(spec: Suite, *, emit: Emit = silent) -> LoadedSuite:
    _validate(spec)
    count = spec.sample or _DEFAULT_SAMPLE
    sampling: dict[str, Any] = {"selection": spec.selection, "seed": spec.seed}
    malformed = 0
    if spec.source in _GENERATED:
        generate, version = _GENERATED[spec.source]
        questions = generate(count, spec.seed)
        origin = {"suite": spec.source, "generator": version, "seed": spec.seed}
    elif spec.source == "mmmu":
        commit, questions, malformed = mmmu_questions(spec, count, emit)
        origin = {"suite": "mmmu", "dataset_revision": commit, **sampling}
    else:
        questions, origin = list(_file(spec.source)), {"suite": "file"}
        if spec.sample:
            by_id = {question.id: question for question in questions}
            questions = [by_id[id] for id in choose(by_id, spec.sample, spec)]
            origin |= sampling
    if spec.sample and len(questions) + malformed < spec.sample:
        emit(Note(f"the suite {spec.title} has {len(questions)} items, so all of them are used"))
    max_tokens = spec.max_tokens or _MAX_TOKENS[spec.prompt]
    # Sorting a file's rows does not make it another suite.
    ordered = sorted(questions, key=lambda question: question.id)
    fingerprint = origin | {
        "items": len(questions),
        "item_ids": _digest([question.id for question in ordered]),
        "questions": _digest([_asked(question, spec.prompt) for question in ordered]),
        "answer_key": _digest([question.answers for question in ordered]),
        "grader": grade.VERSION,
        "prompt": spec.prompt,
        "max_tokens": max_tokens,
        "temperature": 0.0,
        "concurrency": spec.concurrency,
    }
    if spec.extra_body:
        fingerprint["extra_body"] = spec.extra_body
    return LoadedSuite(
        spec=spec, questions=questions, max_tokens=max_tokens, fingerprint=fingerprint
    )


def _validate(spec: Suite) -> None:
    remember_body(spec.extra_body)
    for key in spec.extra_body.keys() & _OUR_FIELDS:
        raise UsageError(f"extra_body cannot set {key}, which comes from the suite and the server")
    if spec.workers > spec.concurrency:
        raise UsageError(
            f"workers: {spec.workers} cannot share a concurrency of {spec.concurrency}"
        )
    if spec.revision is not None and spec.source != "mmmu":
        raise UsageError(f"revision would be ignored: the suite {spec.title} is not on the hub")
    drawn = spec.source in _GENERATED
    sampled = not drawn and (spec.source == "mmmu" or spec.sample)
    if spec.selection != "seeded" and not sampled:
        raise UsageError(f"selection would be ignored: the suite {spec.title} is not sampled")
    if spec.seed and not drawn and not (sampled and spec.selection == "seeded"):
        raise UsageError(f"seed would be ignored: the suite {spec.title} takes no seeded sample")


def _asked(question: Question, style: str) -> list[str]:
    return [
        part if isinstance(part, str) else part.content or hashlib.sha256(part.data).hexdigest()
        for part in prompt_parts(question, style)
    ]


def _digest(value: object) -> str:
    return hashlib.sha256(msgspec.json.encode(value)).hexdigest()[:16]


def _file(source: str) -> tuple[Question, ...]:
    path = Path(source).expanduser()
    try:
        status = path.stat()
    except OSError as error:
        raise UsageError(
            f"cannot read the suite {path}: {error.strerror}; "
            f"the built-in suites are {', '.join(BUILTIN_SUITES[:-1])} and {BUILTIN_SUITES[-1]}"
        ) from None
    return _parsed(path, (status.st_ino, status.st_size, status.st_mtime_ns))


# Planning asks for a suite's modalities once for each server, and decoding its media is slow.
@functools.lru_cache(maxsize=8)
def _parsed(path: Path, version: tuple[int, ...]) -> tuple[Question, ...]:
    rows = read_rows(path)
    if not rows:
        raise UsageError(f"the suite {path} has no questions")
    unnumbered = not any("id" in row for _, row in rows)
    questions, places = [], dict[str, str]()
    for number, (where, row) in enumerate(rows, start=1):
        try:
            question = question_of(row | {"id": number} if unnumbered else row, path.parent)
        except UsageError as error:
            raise UsageError(f"{path}, {where}: {error}") from None
        if question.id in places:
            raise UsageError(
                f"{path}, {where}: the id '{question.id}' is also on {places[question.id]}"
            )
        places[question.id] = where
        questions.append(question)
    return tuple(questions)
