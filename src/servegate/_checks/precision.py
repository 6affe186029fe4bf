"""Finds the precision in which a server computes. In doubt it is unknown, which tolerates most.

The flags of a server that we start may say. Otherwise its numbers must: logits in half precision
lie on a coarse grid, and only float32 reaches one number by two computations to five places.
"""

from collections.abc import Iterable, Sequence

from servegate._checks.probe import Probe
from servegate._compare.gaps import Gap, tolerance_of
from servegate._compare.greedy import scores
from servegate._records.exchange import Exchange
from servegate._servers.launch.precision import started_in_float32

# The logits of likely tokens are multiples of this in bfloat16, and in float16 if they are over 4.
_GRID = 2**-8
# Healthy noise stays under this share of a precision's tolerance.
_QUIET = 0.4


def precision_of(
    server: Probe, replies: Sequence[Exchange], gaps: Iterable[Iterable[Gap | None]]
) -> str | None:
    """`float32`, `mixed`, `half` or None. `gaps` has those of each way to reach a reply twice."""
    arithmetic = server.engine.arithmetic
    if started_in_float32(server.live):
        return "float32"
    if _on_a_grid(replies) or (arithmetic.lists_weights and not _float32_weights(server)):
        return "half"
    quiet = _QUIET * tolerance_of(arithmetic.best_precision)
    sizes = [[gap.size for gap in some if gap] for some in gaps]
    widest = [max(some) for some in sizes if some]
    # A fault in one way leaves the others quiet. Equal numbers may be one computation, done twice.
    agreeing = [size for size in widest if size <= quiet]
    return arithmetic.best_precision if len(agreeing) >= 2 and any(agreeing) else None


def _float32_weights(server: Probe) -> bool:
    match server.get("/v1/models").json():
        case {"data": [{"meta": {"size": int(size), "n_params": int(count)}}, *_]}:
            return size >= 3.99 * count
    return False


def _on_a_grid(replies: Sequence[Exchange]) -> bool:
    """Two logprobs of one position differ exactly as their logits do."""
    rows = [list(row.values()) for reply in replies for row in scores(reply)]
    steps = [(row[0] - rival) / _GRID for row in rows for rival in row[1:]]
    return sum(abs(step - round(step)) < 0.01 for step in steps) > len(steps) / 2 > 4
