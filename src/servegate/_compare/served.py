"""Whether a server still answers each kind of request that it answered before.

A check passes on what it could judge, and a refused scenario only narrows that. So refusals are
compared apart from any check. A kind is an API and the features that a request uses, in words.
"""

from collections.abc import Iterator

from msgspec.structs import replace

from servegate._compare.schema import AcceptedServer, Against
from servegate._records.finding import Finding, Verdict
from servegate._records.run import ServerResult

CHECK = "baseline_requests"


def compare_served(old: AcceptedServer, new: ServerResult, against: Against) -> Iterator[Finding]:
    """One failure for each smallest set of features that is refused now."""
    served, refused = set(old.served), set(old.refused)
    lost = {
        kind: set(kind.split())
        for kind in sorted(new.refused.keys() & served)
        if kind not in refused or kind not in new.served
    }
    for kind, words in lost.items():
        if not any(other < words for other in lost.values()):
            api, *features = kind.split()
            what = f"with {', '.join(features)}" if features else "of the plainest kind"
            text = f"a {api} request {what} is refused, and {against} served it"
            code, request = ".".join(features) or "plain", new.refused[kind]
            found = new.scope.finding(CHECK, Verdict.FAIL, text, code=code, part=api)
            yield replace(found, request_id=request, expected="an answer", received="a refusal")
    if not lost and (again := served & set(new.served)):
        text = f"{len(again)} kinds of request are served, as in {against}"
        yield new.scope.finding(CHECK, Verdict.PASS, text)
