"""A reply's body as it came, up to a limit."""

from collections.abc import Iterable

from servegate._system.secrets import redact

# How much is kept for a probe, and for any other request if it fails.
MAX_RAW_PROBE = 4 << 20
MAX_RAW_LOAD = 64 << 10
# Read this far past the limit, so that a secret which lies across it can be found and hidden.
MARGIN = 8 << 10


def raw_text(pieces: Iterable[bytes], limit: int) -> tuple[str, bool]:
    """The text of at most `limit` bytes, and whether there were more."""
    kept = bytearray()
    for piece in pieces:
        kept += piece[: limit + MARGIN - len(kept)]
        if len(kept) == limit + MARGIN:
            break
    if len(kept) <= limit:
        return kept.decode(errors="replace"), False
    hidden = redact(kept.decode(errors="replace")).encode()
    end = len(hidden) - MARGIN if len(kept) == limit + MARGIN else limit
    return hidden[: max(0, min(end, limit))].decode(errors="ignore"), True
