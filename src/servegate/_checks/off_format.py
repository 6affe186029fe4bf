"""Answers that are not in their template's format, through no fault of the server.

Some templates want tags in every answer, as Harmony does. Without a script, or steered off it by a
grammar or a penalty, the parrot writes none, which the real model never does.
"""

from msgspec.structs import replace

from servegate._models.parrot.build import style_of
from servegate._records.finding import Finding, Verdict
from servegate._servers.live import LiveServer


def unless_off_format(live: LiveServer, finding: Finding) -> Finding:
    """`n/a` where a parser refused such an answer. The scripts of `tools` have their tags."""
    engine = live.target.engine
    words = engine.parsers.unreadable
    is_refused = finding.verdict is Verdict.FAIL and words and words in finding.evidence
    if not (is_refused and live.spec.parrot and finding.area != "tools"):
        return finding
    if not style_of(live.spec, engine.name).wraps_text:
        return finding
    message = "this chat template wants tags in every answer, and here the parrot writes none"
    scope, verdict = finding.scope, Verdict.NOT_APPLICABLE
    found = scope.finding(finding.check, verdict, message, cause="model")
    return replace(found, part=finding.part, area=finding.area)
