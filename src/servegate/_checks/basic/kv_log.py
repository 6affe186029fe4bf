import re
from collections.abc import Iterator

from servegate._checks.define import Said, rule
from servegate._checks.handoff import PairEvidence
from servegate._checks.outcomes import NotSupported, Wrong
from servegate._system.text import shorten

_TRANSFER_ERROR = re.compile(
    r"NIXL transfer failure|KV load failure|invalid KVTransferParams|NIXL_ERR_|\bUCX +ERROR"
    r"|Declining expired remote read|Releasing expired KV blocks|Potentially invalid KV blocks"
)


@rule(area="prefill/decode")
def kv_log(evidence: PairEvidence) -> Iterator[Said]:
    """Neither log of a prefill/decode pair holds a transfer error."""
    if not evidence.logs:
        raise NotSupported("servegate did not start these servers, so it cannot read their logs")
    errors = {
        role: lines
        for role, text in evidence.logs.items()
        if (lines := [line for line in text.splitlines() if _TRANSFER_ERROR.search(line)])
    }
    for role, lines in errors.items():
        message = f"the {role} server logged a transfer error: {shorten(lines[0], 300)}"
        yield Wrong(role, message, log="\n".join(lines[:10]))
    if not errors:
        yield "no transfer error in either log"
