"""Parquet files of a data set on the model hub, read by byte range instead of downloaded."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

from servegate._records.errors import RunnerError, ServegateError, UsageError
from servegate._system.text import shorten


@dataclass(frozen=True)
class HubFile:
    """A Parquet file at one commit. Nothing is fetched until it is opened."""

    repo: str
    revision: str
    path: str
    size: int

    @contextmanager
    def open(self) -> Iterator[Any]:
        """A `pyarrow.parquet.ParquetFile`. Any fault while it is open is a RunnerError."""
        import pyarrow.parquet
        from huggingface_hub import HfFileSystem

        remote = f"datasets/{self.repo}@{self.revision}/{self.path}"
        with (
            reading(f"{self.path} of the data set {self.repo}"),
            # pyarrow asks for exactly the columns it needs, so reading ahead would be waste.
            HfFileSystem().open(remote, "rb", size=self.size, cache_type="none") as file,
        ):
            yield pyarrow.parquet.ParquetFile(file)


def require_extra(what: str, *modules: str, key: str | None = None) -> None:
    """Refuse `what` if a module of the `datasets` extra is missing."""
    if missing := [module for module in modules if find_spec(module) is None]:
        raise UsageError(
            f"{what} needs {' and '.join(missing)}: reinstall servegate with its `datasets` extra",
            key=key,
        )


def parquet_files(repo: str, prefix: str, revision: str | None) -> tuple[str, list[HubFile]]:
    """The commit that `revision` names, and its Parquet files whose paths start with `prefix`."""
    require_extra(f"the data set {repo}", "huggingface_hub", "pyarrow")
    from huggingface_hub import HfApi

    with reading(f"the data set {repo} at revision {revision or 'main'}"):
        info = HfApi().dataset_info(repo, revision=revision, files_metadata=True, timeout=60)
        commit = str(info.sha)
        sizes = {entry.rfilename: entry.size for entry in info.siblings or ()}
        files = [
            HubFile(repo, commit, path, size or _size(repo, commit, path))
            for path, size in sorted(sizes.items())
            if path.startswith(prefix) and path.endswith(".parquet")
        ]
    if not files:
        raise RunnerError(f"the data set {repo} has no file {prefix}*.parquet at {commit}")
    return commit, files


def _size(repo: str, commit: str, path: str) -> int:
    """Ask for a size that a mirror left out of its listing."""
    from huggingface_hub import get_hf_file_metadata, hf_hub_url

    url = hf_hub_url(repo, path, repo_type="dataset", revision=commit)
    return get_hf_file_metadata(url).size or 0


@contextmanager
def reading(what: str) -> Iterator[None]:
    """Turn any fault while `what` is fetched into a RunnerError."""
    try:
        yield
    except ServegateError:
        raise
    # The hub client, its HTTP library (which changes between releases) and pyarrow share no base.
    except Exception as error:
        cause = shorten(str(error), 300) or type(error).__name__
        raise RunnerError(f"cannot read {what} from the model hub: {cause}") from error
