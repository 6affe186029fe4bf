import os
import stat

import pytest

from servegate._records.errors import RunnerError
from servegate._system.files import write_atomic


@pytest.mark.parametrize("exists", [True, False])
def test_a_link_is_written_through_and_the_mode_stays(tmp_path, exists):
    target, link = tmp_path / "shared/file", tmp_path / "link"
    link.symlink_to("shared/file")
    if exists:
        write_atomic(target, b"old")
        target.chmod(0o640)
    write_atomic(link, b"new")
    assert (link.is_symlink(), target.read_bytes()) == (True, b"new")
    assert not exists or stat.S_IMODE(target.stat().st_mode) == 0o640
    assert list(target.parent.iterdir()) == [target]


def test_a_pipe_stays_one(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write_atomic(pipe, b"new")
        assert (reader.read(), pipe.is_fifo()) == (b"new", True)


def test_a_loop_of_links_is_an_error(tmp_path):
    (tmp_path / "loop").symlink_to("loop")
    with pytest.raises(RunnerError, match="symbolic links"):
        write_atomic(tmp_path / "loop", b"")
