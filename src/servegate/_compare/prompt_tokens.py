"""The length of a case's prompts against its baseline.

A run's salt picks the words of generated prompts and their media, but not their lengths or sizes.
So the mean length repeats, up to what a tokenizer makes of other words.
"""

from collections.abc import Iterator, Sequence
from statistics import fmean

from servegate._compare.schema import PromptLength
from servegate._records.finding import Finding, Verdict
from servegate._records.run import CaseResult

# Some chat templates hold today's date.
_DATE_TOKENS = 2
# The random tag in front of a `fresh` prompt has ten characters.
_TAG_TOKENS = 9


def prompt_length(cases: Sequence[CaseResult]) -> PromptLength | None:
    """Over the runs of one case. None where the length depends on more than the workload."""
    known = [own for case in cases if (own := _of_one_run(case))]
    if len(known) < len(cases) or not known:
        return None
    mean = fmean(one.mean for one in known)
    slack = max(one.slack + abs(one.mean - mean) for one in known)
    return PromptLength(round(mean, 2), round(slack, 2))


def _of_one_run(case: CaseResult) -> PromptLength | None:
    fields = case.fingerprint.fields if case.fingerprint else {}
    # Later turns hold the model's answers, and a sweep sends as many requests as it needs.
    varies = fields.get("turns", 1) != 1 or fields.get("sweep") or case.failed
    if varies or not (case.prompt_tokens and case.succeeded):
        return None
    mean = case.prompt_tokens / case.succeeded
    slack: float = _DATE_TOKENS + _TAG_TOKENS * bool(fields.get("fresh"))
    if case.prompt_lengths != "exact" and fields.keys() & {"input_tokens", "prefix"}:
        # No tokenizer confirmed that each word is one token.
        slack += 4 * mean**0.5
    return PromptLength(mean, slack)


def compare_prompt_length(old: PromptLength | None, case: CaseResult) -> Iterator[Finding]:
    new = prompt_length([case])
    if old is None or new is None:
        return
    change, slack = new.mean - old.mean, max(old.slack, new.slack)
    text = f"{old.mean:g} -> {new.mean:g} tokens a prompt, where {slack:.3g} either way is allowed"
    verdict = Verdict.PASS
    if abs(change) > slack:
        way = "longer" if change > 0 else "shorter"
        verdict, text = Verdict.FAIL, f"prompts are {abs(change):.4g} tokens {way}: {text}"
    yield case.scope.finding("baseline_prompt_tokens", verdict, text)
