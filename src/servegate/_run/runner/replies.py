"""Keeping the replies of an ordinary case, for a diff to compare them one by one."""

from typing import TYPE_CHECKING

from servegate._plan.cases import Case, Suite
from servegate._records.exchange import Exchange, Record
from servegate._run.runner.lifecycle import OpenRun

if TYPE_CHECKING:
    from servegate._run.results.reply_log import ReplyLog


def is_base(run: OpenRun) -> bool:
    """Whether this run is the side of a diff that the other will be judged by."""
    return run.keeps_replies and not run.earlier


def reply_log(run: OpenRun, work: Case | Suite) -> "ReplyLog | None":
    """None unless the run compares replies, and both sides would send the same requests."""
    if not (run.keeps_replies and isinstance(work, Case)):
        return None
    # Recorded traffic keeps its own. Later turns hold the answers, and a sweep follows the speed.
    if work.recorded or work.turns > 1 or work.sessions or work.sweep or work.prefill_decode:
        return None
    from servegate._run.results.reply_log import ReplyLog

    return ReplyLog(work, run.earlier.get(work.name), as_base=is_base(run))


def logging_to(log: "ReplyLog", record: Record) -> Record:
    def both(exchange: Exchange, body: bytes) -> None:
        record(exchange, body)
        if exchange.phase == "timed" and exchange.index is not None:
            log.add(exchange, body, exchange.index + 1)

    return both
