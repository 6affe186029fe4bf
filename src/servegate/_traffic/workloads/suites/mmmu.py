"""MMMU's validation split (Yue et al., 2023), from the model hub."""

import sys
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from servegate._plan.cases import Suite
from servegate._records.errors import RunnerError, UsageError
from servegate._records.events import Emit, Note, Progress
from servegate._traffic.workloads.hub import HubFile, parquet_files
from servegate._traffic.workloads.suites.columns import question_of
from servegate._traffic.workloads.suites.question import Question, choose

T = TypeVar("T")
REPO = "MMMU/MMMU"
# Named here, so that a subject that is missing from a mirror or a revision is noticed.
SUBJECTS = """
    Accounting Agriculture Architecture_and_Engineering Art Art_Theory Basic_Medical_Science
    Biology Chemistry Clinical_Medicine Computer_Science Design Diagnostics_and_Laboratory_Medicine
    Economics Electronics Energy_and_Power Finance Geography History Literature Manage Marketing
    Materials Math Mechanical_Engineering Music Pharmacy Physics Psychology Public_Health Sociology
""".split()  # noqa: SIM905
_COLUMNS = ["id", "question", "options", "answer", *(f"image_{n}" for n in range(1, 8))]


def mmmu_questions(spec: Suite, count: int, emit: Emit) -> tuple[str, list[Question], int]:
    """The commit that was read, the sample, and how many malformed rows were left out of it.

    Only the row groups that hold the sample are fetched.
    """
    commit, listed = parquet_files(REPO, "", spec.revision)
    files = []
    for subject in SUBJECTS:
        if not (own := [file for file in listed if file.path.startswith(f"{subject}/validation")]):
            raise RunnerError(f"{REPO} has no validation file for {subject} at {commit}")
        files += own
    groups = dict(zip(files, _each(files, _ids, "listing MMMU's items", emit), strict=True))
    rows = Counter(id for file in files for group in groups[file] for id in group)
    if nameless := rows.pop(None, 0):
        emit(Note(f"{REPO} has {nameless} row{'s' * (nameless > 1)} with no id, left out"))
    chosen = choose(filter(None, rows), count, spec)
    malformed = {id: f"{rows[id]} rows have this id" for id in chosen if rows[id] > 1}
    wanted = set(chosen) - malformed.keys()

    def read(file: HubFile) -> list[Question]:
        return list(_questions(file, groups[file], wanted, malformed))

    needed = [file for file in files if any(wanted.intersection(group) for group in groups[file])]
    found = {q.id: q for some in _each(needed, read, "reading MMMU's items", emit) for q in some}
    reasons = [f"{id} of {REPO}: {malformed[id]}" for id in chosen if id in malformed]
    # So many would mean that we misread the data set, and what is left would be another suite.
    if not found or len(reasons) > max(1, len(chosen) // 10):
        raise RunnerError(
            f"{len(reasons)} of {len(chosen)} rows are malformed, such as {reasons[0]}"
        )
    for reason in reasons:
        emit(Note(f"left out the malformed row {reason}"))
    return commit, [found[id] for id in chosen if id in found], len(reasons)


def _each(files: list[HubFile], read: Callable[[HubFile], T], doing: str, emit: Emit) -> list[T]:
    pool = ThreadPoolExecutor(6)
    try:
        results = []
        for result in pool.map(read, files):
            results.append(result)
            emit(Progress(len(results), len(files), doing))
        return results
    finally:
        pool.shutdown(wait=not isinstance(sys.exception(), KeyboardInterrupt), cancel_futures=True)


def _ids(file: HubFile) -> list[list[str | None]]:
    """The ids in each row group."""
    with file.open() as parquet:
        if lacking := [name for name in _COLUMNS if name not in parquet.schema_arrow.names]:
            raise RunnerError(f"{file.path} of {REPO} has no column '{lacking[0]}'")
        if not parquet.metadata.num_rows:
            raise RunnerError(f"{file.path} of {REPO} has no items")
        tables = (parquet.read_row_group(n, ["id"]) for n in range(parquet.num_row_groups))
        return [table["id"].to_pylist() for table in tables]


def _questions(
    file: HubFile, groups: list[list[str | None]], wanted: set[str], malformed: dict[str, str]
) -> Iterator[Question]:
    """A row that cannot be read goes into `malformed`, with the reason."""
    with file.open() as parquet:
        for number, ids in enumerate(groups):
            if not (rows := [row for row, id in enumerate(ids) if id in wanted]):
                continue
            table = parquet.read_row_group(number, _COLUMNS)
            for row in (table.slice(row, 1).to_pylist()[0] for row in rows):
                try:
                    yield question_of(row, None)
                except UsageError as error:
                    malformed[row["id"]] = str(error)
