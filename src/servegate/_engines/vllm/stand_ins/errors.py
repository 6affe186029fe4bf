"""How a stand-in tells servegate that it has failed, or that it is at work."""

import contextlib
import os
import time
from collections.abc import Iterator

_BEAT_SECONDS = 0.5
_last_beat = 0.0


class StandInError(RuntimeError):
    """servegate looks for this name in the server's log, and then takes the blame."""


@contextlib.contextmanager
def standing_in(name: str) -> Iterator[None]:
    global _last_beat
    if (now := time.monotonic()) - _last_beat > _BEAT_SECONDS:
        _last_beat = now
        with contextlib.suppress(KeyError, OSError):
            os.utime(os.environ["SERVEGATE_HEARTBEAT"])
    try:
        yield
    except Exception as error:
        raise StandInError(f"the stand-in for {name} failed: {error!r}") from error
