"""The replies to recorded traffic as a baseline keeps them."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from servegate._compare.replies import HARMLESS, compare_replies
from servegate._records.replies import Digest, Replies
from servegate._records.run import CaseResult


def accepted_replies(cases: Sequence[CaseResult]) -> Replies | None:
    """The last run's digests, with text only if its case asks for that.

    A greedy answer on which the runs disagree is compared as a sampled one from then on.
    """
    runs = [case.replies for case in cases if case.replies]
    if not runs:
        return None
    lines = zip(*(run.digests for run in runs), strict=True)
    last = runs[-1]
    return Replies(digests=list(map(_accepted, lines)), texts=last.texts if last.keep_text else {})


def _accepted(lines: tuple[str, ...]) -> str:
    digests = [Digest.decode(line) for line in lines if line]
    answered = [digest for digest in digests if digest.end == "ok"]
    if not digests:
        return ""
    last = replace((answered or digests)[-1], id=None, again=None)
    if last.decoding not in ("greedy", "repeat"):
        # Only traits of a sampled reply are compared.
        last = replace(last, text=None, openings=None, calls=last.calls and "some")
    elif len({(one.text, one.calls, one.finish_reason) for one in answered}) > 1:
        last = replace(last, decoding="unsteady")
    if len({digest.prompt_tokens for digest in answered}) > 1:
        last = replace(last, prompt_tokens=None)
    return last.encode()


def loosened_replies(old: Replies | None, new: Replies | None) -> Iterator[str]:
    """What `new` lets through that `old` would have stopped."""
    if old and new and len(old.digests) == len(new.digests):
        case = CaseResult(name="", server="", release=None, planned=0, replies=new)
        for group in compare_replies(old, case, precision=None)[1]:
            if group.verdict not in HARMLESS:
                yield f"{group.title.lower()}: {group.count:,} of the recorded requests"
