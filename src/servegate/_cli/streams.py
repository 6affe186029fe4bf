"""Standard output and error that go on working when nobody reads them, as after `| head -1`."""

import errno
import io
import os
import sys
from typing import Any


class _Unread(io.FileIO):
    """Drops what cannot be written because the pipe or the terminal is gone."""

    def write(self, data: Any, /) -> int:
        try:
            left = memoryview(data)
            while left:
                left = left[os.write(self.fileno(), left) :]
        except OSError as error:
            # A failure of standard error, such as a full disk, could not be reported anywhere.
            if error.errno not in (errno.EPIPE, errno.EIO) and self.fileno() != 2:
                raise
        return len(data)


def outlive_readers() -> None:
    """Let a command finish, write its results and exit with its own status, read or not."""
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name)
        if stream is not None and stream is getattr(sys, f"__{name}__"):
            stream.flush()
            # A BufferedWriter would write its bytes again if an interruption came inside `write`.
            raw = _Unread(stream.fileno(), "w", closefd=False)
            text = io.TextIOWrapper(raw, stream.encoding, stream.errors, line_buffering=True)
            setattr(sys, name, text)
