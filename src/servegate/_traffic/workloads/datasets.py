"""Real prompts: VisionArena, ShareGPT and the user's own. Only the rows needed are read."""

import os
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any, Literal

from msgspec.structs import replace

from servegate._plan.cases import Case, Dataset
from servegate._records.errors import RunnerError, UsageError
from servegate._records.events import Emit, Note, silent
from servegate._records.request import Message
from servegate._system.text import shorten
from servegate._traffic.workloads.hub import parquet_files, reading, require_extra
from servegate._traffic.workloads.own_prompts import own_rows
from servegate._traffic.workloads.records import file_records, stream_records
from servegate._traffic.workloads.rows import Row

VISIONARENA = "lmarena-ai/VisionArena-Chat"
SHAREGPT = "anon8231489123/ShareGPT_Vicuna_unfiltered"
_SHAREGPT_FILE = "ShareGPT_V3_unfiltered_cleaned_split.json"
_ARENA_COLUMNS = ["images", "conversation"]
# Rows are held in memory; requests beyond them go round again.
_DEFAULT_ROWS = {"visionarena": 1_000, "sharegpt": 10_000, "jsonl": 100_000}
_ROLES: dict[str, Literal["system", "user", "assistant"]] = {
    "system": "system",
    "human": "user",
    "user": "user",
    **dict.fromkeys(("gpt", "chatgpt", "bing", "bard", "assistant"), "assistant"),
}
_CHARACTERS_PER_TOKEN = 4


def rows_wanted(case: Case) -> int:
    assert case.dataset is not None
    wanted = case.dataset.rows or _DEFAULT_ROWS[case.dataset.kind]
    return wanted if case.sweep else min(wanted, case.planned + case.warmup)


def read_rows(case: Case, emit: Emit = silent) -> list[Row]:
    """The first usable rows of the case's data set, as many as it will send."""
    dataset = case.dataset
    assert dataset is not None
    skipped: list[str] = []
    if dataset.kind == "visionarena":
        found = _arena_rows(dataset, skipped)
    elif dataset.kind == "sharegpt":
        found = _sharegpt_rows(dataset, skipped)
    else:
        assert dataset.path is not None
        found = own_rows(dataset.path, emit)
        if dataset.reply_lengths is False:
            found = (replace(row, max_tokens=None) for row in found)
    rows = list(islice(found, rows_wanted(case)))
    passed_over = (
        f"{len(skipped)} were passed over, the first because {skipped[0]}" if skipped else ""
    )
    if not rows:
        fault = UsageError if dataset.path else RunnerError
        source = dataset.path or dataset.repo or dataset.kind
        raise fault(f"the data set {source} has no usable row; {passed_over or 'it is empty'}")
    if skipped:
        emit(Note(f"{case.name}: {len(rows)} rows are used; {passed_over}"))
    return rows


def _arena_rows(dataset: Dataset, skipped: list[str]) -> Iterator[Row]:
    from servegate._traffic.media.images import sniff

    for number, record in enumerate(_arena_records(dataset), start=1):
        images = [
            image["bytes"]
            for image in _flattened(record["images"])
            if isinstance(image.get("bytes"), bytes)
        ]
        questions = (
            turn for turn in _flattened(record["conversation"]) if turn.get("role") == "user"
        )
        prompt = next(questions, {}).get("content")
        try:
            if not (images and isinstance(prompt, str) and prompt.strip()):
                raise UsageError(f"row {number} lacks an image or a user turn")
            what = f"an image of row {number}"
            media = tuple(sniff(data, what) for data in images[: dataset.max_images])
            if any(item.kind != "image" for item in media):
                raise UsageError(f"{what} is a clip or a sound")
        except UsageError as error:
            skipped.append(str(error))
        else:
            yield Row((prompt,), media=media)


def _arena_records(dataset: Dataset) -> Iterator[dict[str, Any]]:
    def records(parquet: Any) -> Iterator[dict[str, Any]]:
        if missing := set(_ARENA_COLUMNS) - set(parquet.schema_arrow.names):
            raise ValueError(f"it has no column {' or '.join(sorted(missing))}")
        # By row group, because pyarrow would otherwise read ahead through the whole file.
        for group in range(parquet.num_row_groups):
            for batch in parquet.iter_batches(16, [group], _ARENA_COLUMNS):
                yield from batch.to_pylist()

    if dataset.path is None:
        for file in parquet_files(dataset.repo or VISIONARENA, "data/train-", dataset.revision)[1]:
            with file.open() as parquet:
                yield from records(parquet)
        return
    require_extra("a Parquet file", "pyarrow")
    import pyarrow.parquet

    for path in _files(dataset.path, "**/*.parquet"):
        try:
            with path.open("rb") as local:
                yield from records(pyarrow.parquet.ParquetFile(local))
        except (OSError, ValueError, pyarrow.ArrowException) as error:
            cause = getattr(error, "strerror", None) or error
            raise UsageError(f"cannot read the Parquet file {path}: {cause}") from None


def _files(path: Path, pattern: str) -> list[Path]:
    return sorted(path.glob(pattern)) if os.path.isdir(path) else [path]  # noqa: PTH112 (never raises)


def _flattened(value: Any) -> list[dict[str, Any]]:
    """The mappings in a list, or in a list of lists."""
    if isinstance(value, list):
        return [entry for item in value for entry in _flattened(item)]
    return [value] if isinstance(value, dict) else []


def _sharegpt_rows(dataset: Dataset, skipped: list[str]) -> Iterator[Row]:
    for where, record in _sharegpt_records(dataset):
        if not isinstance(record, dict) or "conversations" not in record:
            raise UsageError(f"{where}: a ShareGPT record has the key `conversations`")
        spoken = [
            (str(turn.get("from")).strip().lower(), text)
            for turn in _flattened(record["conversations"])
            if isinstance(text := turn.get("value"), str) and text.strip()
        ]
        if unknown := [speaker for speaker, _ in spoken if speaker not in _ROLES]:
            skipped.append(f"{where} has the unknown speaker {shorten(unknown[0], 40)!r}")
            continue
        # Half of a surrogate pair, which scraped text may hold, cannot be sent as UTF-8.
        turns = [(_ROLES[who], text.encode(errors="replace").decode()) for who, text in spoken]
        # Long chats were split, so a record may open with the reply to a question that it lacks.
        while turns and turns[0][0] == "assistant":
            turns.pop(0)
        questions = [place for place, (role, _) in enumerate(turns) if role == "user"]
        if not questions:
            skipped.append(f"{where} has no user turn")
            continue
        end = questions[-1 if dataset.history else 0] + 1
        prompt = _tokens("".join(text for _, text in turns[:end]))
        reply = _tokens("".join(text for _, text in turns[end : end + 1]))
        if dataset.reply_lengths and not reply:
            skipped.append(f"{where} has no reply")
        elif not (_within(prompt, dataset.prompt_range) and _within(reply, dataset.reply_range)):
            skipped.append(f"{where} has a prompt of about {prompt} tokens and a reply of {reply}")
        else:
            messages = [Message(role, (text,)) for role, text in turns[:end]]
            yield Row.of(messages, reply if dataset.reply_lengths else None)


def _sharegpt_records(dataset: Dataset) -> Iterator[tuple[str, Any]]:
    if dataset.path is not None:
        for path in _files(dataset.path, "*.json*"):
            yield from file_records(path, "ShareGPT file")
        return
    require_extra("ShareGPT from the hub", "huggingface_hub")
    from huggingface_hub import HfFileSystem

    repo = dataset.repo or SHAREGPT
    remote = f"datasets/{repo}@{dataset.revision or 'main'}/{_SHAREGPT_FILE}"
    # A block size of 0 streams the file, so that the download ends with the last row needed.
    with reading(f"the data set {repo}"), HfFileSystem().open(remote, "rb", block_size=0) as file:
        yield from stream_records(file, _SHAREGPT_FILE)


def _tokens(text: str) -> int:
    """An estimate, so that every server is sent the same rows."""
    return -(-len(text) // _CHARACTERS_PER_TOKEN)


def _within(tokens: int, bounds: list[int]) -> bool:
    return not bounds or bounds[0] <= tokens <= bounds[1]
